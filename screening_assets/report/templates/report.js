"use strict";
// Users' text only ever enters the page as text nodes and attribute values.
const assays = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const fold = (name) => String(name ?? "").trim().toLowerCase();
const collator = new Intl.Collator(undefined, { numeric: true });
const COLUMN = { plate: 0, treatment: 1 };

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.querySelectorAll("th")) other.removeAttribute("aria-sort");
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: "value" in cell.dataset ? Number(cell.dataset.value) : cell.textContent };
  });
  keyed.sort(({ key: a }, { key: b }) => {
    if (a === "" || b === "") return (a === "") - (b === "");
    return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
  });
  for (const { row } of keyed) table.tBodies[0].append(row);
}

function filterHits() {
  const words = fold(byId("filter").value).split(/\s+/);
  const rows = [...byId("hit-table").tBodies[0].rows];
  for (const row of rows) {
    row.searched ??= fold([...row.cells].map((cell) => cell.textContent).join(" "));
    const wanted = row.classList.contains("hit") || !byId("only-hits").checked;
    row.hidden = !(wanted && words.every((word) => row.searched.includes(word)));
  }
  byId("shown").textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length} conditions`;
}

function cell(value, heading, assay) {
  const td = make("td", {});
  if (value === null) return td;
  if (typeof value === "number") td.dataset.value = value;
  if (heading === "Overlay") td.append(make("a", { href: value }, "open"));
  else if (heading === "Plate" || heading === "Treatment") {
    td.append(make("a", { href: "#look-up" }, value));
    Object.assign(td.firstChild.dataset, { kind: fold(heading), assay });
  } else td.append(value);
  return td;
}

function listing(title, { header, rows, omitted }, assay) {
  const parts = [make("h3", {}, title)];
  if (rows.length) {
    const used = header.map((_, at) => at).filter((at) => rows.some((row) => (row[at] ?? "") !== ""));
    const body = make("tbody", {});
    for (const row of rows) body.append(make("tr", {}, ...used.map((at) => cell(row[at], header[at], assay))));
    const head = make("thead", {}, make("tr", {}, ...used.map((at) => make("th", { tabIndex: 0 }, header[at]))));
    parts.push(make("div", { className: "scroll" }, make("table", {}, head, body)));
  }
  if (omitted) {
    const note = `To keep this file small, ${omitted} rows of this assay are only in \`screening sql\` and the export.`;
    parts.push(make("p", { className: "quiet" }, note));
  }
  return parts.length > 1 ? parts : [];
}

function picture(panel) {
  return make("figure", {}, make("img", { src: panel.src, alt: panel.title }), make("p", {}, panel.caption));
}

function describe({ kind, name, results }) {
  const isNamed = (other) => fold(other) === fold(name);
  const own = (list) => ({ ...list, rows: list.rows.filter((row) => isNamed(row[COLUMN[kind]])) });
  const parts = [make("h3", {}, `${name} (${kind}, ${results.assay} assay)`)];
  if (kind === "treatment") parts.push(...results.pictures.filter((panel) => isNamed(panel.title)).map(picture));
  else {
    parts.push(...results.heat_maps.filter((panel) => isNamed(panel.plate)).map(picture));
    const checks = results.checks.filter((check) => isNamed(check.plate));
    const rows = checks.map((check) => [check.check, check.passed ? "passed" : "failed", check.detail]);
    parts.push(...listing("Checks", { header: ["Check", "Result", "What was found"], rows }, results.assay));
  }
  parts.push(...listing("Replicates and their scores", own(results.wells), results.assay));
  parts.push(...listing("Files", own(results.files), results.assay));
  return parts;
}

const entries = assays.flatMap((results) =>
  Object.entries(COLUMN).flatMap(([kind, at]) => {
    const names = new Set([...results.wells.rows, ...results.files.rows].map((row) => row[at]));
    for (const name of kind === "plate" ? results.checks.map((check) => check.plate) : results.pictures.map((panel) => panel.title)) names.add(name);
    return [...names].filter((name) => name !== null).map((name) => ({ kind, name, results }));
  }),
);

function lookUp(name, accept = () => true) {
  const found = entries.filter((entry) => fold(entry.name) === fold(name) && accept(entry));
  const nothing = name ? [make("p", { className: "quiet" }, "Nothing in this file has that name.")] : [];
  byId("found").replaceChildren(...(found.length ? found.flatMap(describe) : nothing));
}

function activate({ target }) {
  if (target.matches("th")) sortBy(target);
  if (target.dataset.kind) {
    const { kind, assay } = target.dataset;
    byId("search").value = target.textContent;
    lookUp(target.textContent, (entry) => entry.kind === kind && entry.results.assay === assay);
    byId("look-up").scrollIntoView();
  }
}

for (const name of [...new Set(entries.map((entry) => entry.name))].sort(collator.compare)) {
  byId("names").append(make("option", { value: name }));
}
for (const heading of document.querySelectorAll("th")) heading.tabIndex = 0;
byId("search").addEventListener("input", (event) => lookUp(event.target.value));
document.addEventListener("click", activate);
document.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("th") && activate(event));
if (byId("hit-table")) {
  for (const id of ["filter", "only-hits"]) byId(id).addEventListener("input", filterHits);
  filterHits();
}
