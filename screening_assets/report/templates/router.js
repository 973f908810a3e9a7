// Showing the page that the address names. `body[data-shown]` has that address once all of it is drawn.

const studyTitle = document.title;
const scrolled = new Map();
let overviewReady;
let address;

async function storedPage(wanted) {
  if (!Object.hasOwn(index.chunks, wanted)) return { kind: "", title: "This report has no such page", blocks: [] };
  return (await unpack(`chunk-${index.chunks[wanted]}`)).find((page) => page.address === wanted);
}

async function route() {
  scrolled.set(address, scrollY);
  const wanted = (address = location.hash.slice(1));
  delete document.body.dataset.shown;
  const page = wanted && (await storedPage(wanted));
  if (wanted !== address) return;

  byId("tip").hidden = true;
  byId("page").querySelectorAll("figure").forEach((figure) => figure.release());
  byId("page").replaceChildren();
  byId("page").hidden = !page;
  byId("overview").hidden = Boolean(page);
  document.title = page ? `${page.title} · ${studyTitle}` : studyTitle;
  for (const link of document.querySelectorAll("nav a:not(.home)")) link.ariaCurrent = link.hash.slice(1) === wanted ? "page" : null;

  let drawn;
  if (page) {
    const blocks = make("div.blocks");
    byId("page").append(make("header", make("p.kind", [index.study, page.kind].filter(Boolean).join(" · ")), make("h1", page.title)), blocks);
    drawn = showBlocks(blocks, page.blocks, page.title, new Set(Object.keys(index.terms)));
  } else {
    drawn = overviewReady ??= setUpOverview();
  }
  scrollTo(0, scrolled.get(wanted) ?? 0);
  const start = scrollY;
  await drawn;
  if (wanted !== address) return;
  if (scrollY === start) scrollTo(0, scrolled.get(wanted) ?? 0);
  document.body.dataset.shown = wanted;
}

unpack("index").then((unpacked) => {
  index = unpacked;
  history.scrollRestoration = "manual";
  addEventListener("hashchange", route);
  route();
});
