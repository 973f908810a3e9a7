// Drawing figures with Vega-Lite, and saving them.

const CANVAS_FROM_ROWS = 12_000;
const ERRORS_ONLY = 1;
const LEGEND_PX = 110;

function rowsOf(columns) {
  const names = Object.keys(columns);
  return columns[names[0]].map((_, at) => Object.fromEntries(names.map((name) => [name, columns[name][at]])));
}

function csvOf(columns) {
  const names = Object.keys(columns).filter((name) => name[0] !== "_" && columns[name].some((value) => value !== null));
  // A spreadsheet would run text that starts like a formula.
  const inert = (text) => (/^([\t\r]|\s*[=+\-@＝＋－＠])/.test(text) ? `'${text}` : text);
  const field = (value) => (typeof value === "string" ? `"${inert(value).replaceAll('"', '""')}"` : (value ?? ""));
  const rows = rowsOf(columns).map((row) => names.map((name) => field(row[name])));
  return `\ufeff${[names, ...rows].map((row) => row.join(",")).join("\n")}\n`;
}

function showTip(event, datum) {
  const tip = byId("tip");
  const hidden = (name) => name[0] === "_" || name === "part" || /_(start|end|index)$/.test(name);
  const facts = Object.entries(datum ?? {}).filter(
    ([name, value]) => !hidden(name) && ["string", "number"].includes(typeof value),
  );
  tip.hidden = facts.length < 2;
  tip.replaceChildren(...facts.map(([name, value]) => make("div", make("span.quiet", name.replaceAll("_", " ")), ` ${value}`)));
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.max(0, Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4))}px`;
}

/** Fewer panels abreast, and the legend below, where the screen is narrow. */
function fitted(spec, room) {
  const narrow = room < 600;
  const config = narrow ? { ...index.style, legend: { ...index.style.legend, orient: "bottom", columns: 3 } } : index.style;
  const panel = spec.usermeta?.panel_px;
  const fitting = Math.max(1, Math.floor((room - (narrow || panel < 200 ? 12 : LEGEND_PX)) / panel));
  return { ...spec, config, ...(panel && { columns: Math.min(spec.columns, fitting) }) };
}

async function draw(figure, holder) {
  const values = rowsOf(figure.columns);
  const spec = { ...fitted(figure.spec, holder.closest(".blocks").clientWidth), data: { values } };
  const renderer = values.length >= CANVAS_FROM_ROWS ? "canvas" : "svg";
  // With `ast`, Vega interprets its expressions, which the page's security policy would not let it compile.
  const options = { mode: "vega-lite", ast: true, actions: false, tooltip: false, defaultStyle: false, renderer, logLevel: ERRORS_ONLY };
  const { view } = await vegaEmbed(holder, spec, options);
  view.addEventListener("pointermove", (event, item) => showTip(event, item?.mark.marktype === "group" ? null : item?.datum));
  view.addEventListener("click", (_, item) => item?.datum?._address && (location.hash = item.datum._address));
  holder.onpointerleave = () => (byId("tip").hidden = true);
  return view;
}

/** A figure's element. Its `draw` is to be called once it is on the page. */
function figureElement(figure, pageTitle, chooser) {
  const holder = make("div.drawing", { role: "img", ariaLabel: figure.title });
  const name = `${pageTitle} - ${figure.name ?? figure.title}`.replace(/[^\p{L}\p{N} ()+,_-]+/gu, " ").replace(/ +/g, " ").slice(0, 120);
  let view;
  const saveSvg = async () => download(`${name}.svg`, "image/svg+xml", await (await view).toSVG());
  const saveCsv = () => download(`${name}.csv`, "text/csv", csvOf(figure.columns));
  const buttons = make("span.save", make("button", { onclick: saveSvg }, "SVG"), make("button", { onclick: saveCsv }, "CSV"));
  const element = make("figure", make("div.head", make("h3", figure.title), buttons), chooser, holder, make("figcaption", coded(figure.caption)));
  element.draw = () => (view ??= draw(figure, holder));
  element.release = async () => (await view)?.finalize();
  return element;
}
