// The overview's list of treatments.

const FIRST_LINES = 150;
const FOLDED_FROM_GROUPS = 4;
const unfolded = new Set();
const ORDERS = {
  "": () => 0,
  name: (one, other) => one.name.localeCompare(other.name, "en", { numeric: true }),
  potency: (one, other) => (one.potency ?? Number.MAX_VALUE) - (other.potency ?? Number.MAX_VALUE),
};

function svgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Changes against the dose, about a line for no change. Unless it is a hit it spans 50% or more, so that noise looks flat. */
function smallCurve({ curve, hit }) {
  if (!curve.length) return null;
  const changes = curve.map(([, change]) => change);
  const [low, high] = [Math.min(0, ...changes), Math.max(0, ...changes)];
  const span = Math.max(high - low, hit ? 1 : 50);
  const y = (change) => 20 - (32 * (change - (low + high) / 2)) / span;
  const points = curve.map(([x, change]) => [4 + 84 * x, y(change)]);
  const last = Math.round(changes.at(-1));
  return svgElement(
    "svg",
    { class: hit ? "curve active" : "curve", width: 140, height: 44, role: "img", "aria-label": "Change with dose" },
    svgElement("line", { x1: 0, x2: 92, y1: y(0), y2: y(0) }),
    svgElement("polyline", { points: points.length > 1 ? points.join(" ") : `46,${y(0)} ${points[0]}` }),
    ...points.map(([cx, cy]) => svgElement("circle", { cx, cy, r: 2.3 })),
    svgElement("text", { x: 97, y: points.at(-1)[1] + 4 }, `${last > 0 ? "+" : last < 0 ? "−" : ""}${Math.abs(last)}%`),
  );
}

/** Of a treatment with many groups in one assay, only the first, which gets the `others`. */
function foldGroups(found) {
  const groups = new Map();
  const key = ({ line }) => `${line.address} ${line.assay}`;
  for (const each of found) groups.get(key(each))?.push(each) ?? groups.set(key(each), [each]);
  return found.flatMap((each) => {
    const [first, ...others] = groups.get(key(each));
    if (others.length + 1 < FOLDED_FROM_GROUPS || unfolded.has(each.line.address)) return [each];
    return each === first ? [{ ...each, others }] : [];
  });
}

function othersButton(line, others) {
  const onclick = () => (unfolded.add(line.address), listTreatments(Math.max(FIRST_LINES, byId("treatments").rows.length + others.length)));
  const hits = others.filter((other) => other.line.hit).length;
  return make("button.others", { onclick }, `${others.length} more groups, ${hits} hit${hits === 1 ? "" : "s"}`);
}

function lineElement({ line, doses, others }, repeated, withAssay) {
  const verdict = line.hit === null ? make("span.untested", "Untested") : line.hit ? make("span.hit", "Hit") : make("span.none", "No hit");
  const where = [withAssay && line.assay, line.group, line.role === "positive" && "positive control"].filter(Boolean).join(" · ");
  return make(
    `tr${repeated ? ".repeated" : ""}${line.hit ? ".active" : ""}`,
    make("th", { scope: "row" }, make("a", { href: `#${line.address}` }, line.name), make("small", where), others && othersButton(line, others)),
    make("td", verdict, make("small", line.q)),
    make("td", summaryElement(line.summary), doses.map((text) => make("mark", text)), make("small", line.evidence)),
    make("td", line.potencies.map((text) => make("div", text)), line.potencies.length > 0 && make("small", line.measurement)),
    make("td", smallCurve(line), line.curve.length > 0 && make("small", line.measurement)),
  );
}

function listTreatments(most = FIRST_LINES, folding = true) {
  const [typed, onlyHits] = [byId("search").value.trim(), byId("only-hits").checked];
  const query = parseQuery(typed);
  const exact = ({ line }) => Boolean(typed) && folded(line.name) === query.whole;
  const matches = index.lines
    .filter((line) => line.hit || !onlyHits)
    .map((line) => ({ line, doses: match(line, query) }))
    .filter(({ doses }) => doses)
    .sort((one, other) => exact(other) - exact(one) || ORDERS[byId("order").value](one.line, other.line));
  const found = folding && !typed ? foldGroups(matches) : matches;

  const withAssay = index.lines.some((line) => line.assay !== index.lines[0].assay);
  const repeats = (at) => found[at].line.address === found[at - 1]?.line.address;
  const body = make("tbody", found.slice(0, most).map((each, at) => lineElement(each, repeats(at), withAssay)));
  byId("treatments").tBodies[0].replaceWith(body);
  byId("more").hidden = found.length <= most;
  byId("more").textContent = `Show all ${found.length.toLocaleString("en")} lines`;

  const count = (lines) => new Set(lines.map((line) => line.address)).size.toLocaleString("en");
  const filters = [onlyHits && "hits only", typed && `matching “${typed}”`].filter(Boolean).join(", ");
  byId("shown").textContent = filters && `Filtered: ${count(found.map(({ line }) => line))} of ${count(index.lines)} treatments (${filters}).`;
  const plates = typed ? index.plates.filter((plate) => folded(plate.text).includes(query.whole)) : [];
  byId("found-plates").replaceChildren(...(plates.length ? ["Plates: ", ...plates.slice(0, 30).map(cellContent)] : []));
}

async function setUpOverview() {
  const unexplained = new Set(Object.keys(index.terms));
  if (index.lines.length) {
    for (const id of ["search", "only-hits", "order"]) byId(id).oninput = () => listTreatments();
    byId("more").onclick = () => listTreatments(Infinity);
    addEventListener("beforeprint", () => byId("overview").hidden || listTreatments(Infinity, false));
    listTreatments();
    const used = (words) => termsElement(index.lines.slice(0, FIRST_LINES).flatMap(words).join(" "), unexplained);
    byId("treatments").before(used((line) => ["Hit", line.q, ...line.potencies]));
    byId("treatments").after(used((line) => [line.summary, line.evidence]));
  }
  const { blocks } = await storedPage("");
  await showBlocks(byId("above"), blocks.filter((block) => block.type === "Choice"), index.study, unexplained);
  await showBlocks(byId("below"), blocks.filter((block) => block.type !== "Choice"), index.study, unexplained);
}
