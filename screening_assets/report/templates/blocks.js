// The blocks of report/blocks.py, as elements.

const FOLDED_FROM = 16;
const FOLDED_LINKS_FROM = 40;
const NUMBER = /^[<>]? ?[-+−–]?[\d.,]*( × 10\S+|%| ± [\d.]+| \(\d+%\)| to [-+−]?[\d.,]+| of \d+)?$/;

/** A summary such as "At 1 µM (6 wells, 2 experiments): area −20%; in pieces", with each of its findings on a line. */
function summaryElement(text) {
  text = text.replace(/(?<=\d) (?=[µnmp]?M\b|h\b)/g, "\u00a0");
  const [, lead, findings] = text.match(/^(.*? experiments?\)?:) (.*)$/s) ?? [text, "", text];
  return make("span.summary", lead && make("span.lead", `${lead} `), findings.split(/(?<=; )/).map((finding) => make("span.finding", finding)));
}

function cellContent(cell) {
  if (cell?.type === "Link") return make("a", { href: `#${cell.address}` }, cell.text);
  if (cell?.style === "summary") return summaryElement(cell.text);
  if (cell?.type === "Marked") return make(`span.${cell.style}`, coded(cell.text));
  return cell && coded(cell);
}

const textOf = (cell) => cell?.text ?? cell ?? "";

/** Hides all but the first of a long list, behind a button. Printing shows them all. */
function unfolder(list, count, from) {
  if (count <= from) return null;
  list.classList.add("folded");
  const button = make("button.unfold", `Show all ${count.toLocaleString("en")}`);
  button.onclick = () => (list.classList.remove("folded"), button.remove());
  return button;
}

function tableElement({ title, caption, header, rows }) {
  const used = header.map((_, at) => at).filter((at) => rows.some((row) => textOf(row[at])));
  const styles = header.map((_, at) => (rows.every((row) => NUMBER.test(textOf(row[at]))) ? ".number" : ""));
  const cell = (row, at) => {
    const element = make(`td${styles[at]}`, cellContent(row[at]));
    element.dataset.heading = header[at];
    return element;
  };
  const body = make("tbody", rows.map((row) => make("tr", used.map((at) => cell(row, at)))));
  const head = make("thead", make("tr", used.map((at) => make(`th${styles[at]}`, { scope: "col" }, header[at]))));
  const table = make("div.scroll", make("table", head, body));
  return make("section.table", make("h3", title), table, unfolder(body, rows.length, FOLDED_FROM), caption && make("p.caption", coded(caption)));
}

function paragraphElement({ parts, style }) {
  const paragraph = make(`p.${style}`, parts.filter(Boolean).map((part) => [cellContent(part), " "].flat()));
  return style === "links" ? make("div", paragraph, unfolder(paragraph, parts.length - 1, FOLDED_LINKS_FROM)) : paragraph;
}

function choiceElement(label, names, figureOf, pageTitle) {
  const select = make("select", names.map((name) => make("option", name)));
  const chooser = names.length > 1 && make("label.chooser", `${label} `, select);
  let shown = figureElement(figureOf(names[0]), pageTitle, chooser);
  select.onchange = () => {
    const next = figureElement(figureOf(names[select.selectedIndex]), pageTitle, chooser);
    next.append(...shown.querySelectorAll(".terms"));
    next.style.minHeight = `${shown.offsetHeight}px`;
    shown.replaceWith(next);
    shown.release();
    shown = next;
    select.focus();
    next.draw().then(() => (next.style.minHeight = ""));
  };
  return shown;
}

const variant = ({ figure, values }, name) => ({
  ...figure,
  name: `${figure.title} of ${name}`,
  spec: { ...figure.spec, params: [{ name: "measurement", value: name }] },
  columns: { ...figure.columns, value: values[name] },
});

const shellWord = (word) => (/^[\w./:+][\w./:+-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function sheetElement({ plate, caption, images, wide }) {
  // The overlays lie beside the report, so a copy that was mailed or is served must not link to them.
  const atHome = location.protocol === "file:" && decodeURIComponent(location.pathname).endsWith(`/${index.study}/results/report.html`);
  const [exclude, correct] = [make("pre.exclude"), make("pre.correct")];
  const copier = (text) => make("button", { onclick: () => (getSelection().selectAllChildren(text), document.execCommand("copy")) }, "Copy");
  const lines = make(
    "div.ticked",
    { hidden: true },
    make("p", "To withdraw them, put this at the top of study.toml, or add them to its list: ", copier(exclude)),
    exclude,
    make("p", "To redraw their outlines, run this in the study's folder: ", copier(correct)),
    correct,
  );
  const boxes = images.map(() => make("input", { type: "checkbox" }));
  const tiles = images.map((image, at) =>
    make(
      `label.tile${image.problem ? ".problem" : ""}`,
      image.image && make("img", { src: image.image, alt: `Outlines in ${image.file}` }),
      make("span", boxes[at], image.well && make("b", ` ${image.well}`), ` ${image.condition.replace(/(\d) (?=\S+($|,))/g, "$1\u00a0")}`),
      image.problem && make("span.failed", image.problem),
      make("small", atHome ? make("a", { href: `./${image.overlay}`, target: "_blank" }, image.file) : image.file),
    ),
  );
  const onchange = () => {
    const files = images.filter((_, at) => boxes[at].checked).map((image) => image.file);
    lines.hidden = !files.length;
    exclude.textContent = `exclude = [${files.map((file) => JSON.stringify(`${plate}/${file}`)).join(", ")}]`;
    const dashes = [plate, ...files].some((word) => word[0] === "-") ? ["--"] : [];
    correct.textContent = ["screening correct", ...dashes, ...[".", plate, ...files].map(shellWord)].join(" ");
  };
  return make("section", make("p.caption", caption), make(wide ? "div.sheet.wide" : "div.sheet", { onchange }, tiles), lines);
}

const ELEMENTS = {
  Heading: ({ text }) => make("h2", cellContent(text)),
  Paragraph: paragraphElement,
  TextTable: tableElement,
  Figure: figureElement,
  Choice: ({ label, figures }, pageTitle) => choiceElement(label, Object.keys(figures), (name) => figures[name], pageTitle),
  Variants: (block, pageTitle) => choiceElement(block.label, Object.keys(block.values), (name) => variant(block, name), pageTitle),
  ThumbnailSheet: sheetElement,
  Fault: ({ message }) => make("p.banner.fault", `Something could not be drawn here (${message}).`),
};

/** Explains those of the page's `unexplained` terms that `text` uses, and strikes them off. */
function termsElement(text, unexplained) {
  const uses = (term) => {
    const first = /^[A-Z][a-z]/.test(term) ? `[${term[0]}${term[0].toLowerCase()}]` : term[0];
    return new RegExp(`(?<![\\p{L}\\p{N}_'-])${first}${term.slice(1)}${term[1] ? "s?" : ""}(?![\\p{L}\\p{N}_])`, "u").test(text);
  };
  const terms = [...unexplained].filter(uses);
  terms.forEach((term) => unexplained.delete(term));
  return terms.length ? make("dl.terms", terms.map((term) => make("div", make("dt", `${term}:`), " ", make("dd", coded(index.terms[term]))))) : "";
}

/** Puts blocks in a container, and draws their figures one by one so that the page stays alive. */
async function showBlocks(container, blocks, pageTitle, unexplained) {
  let verdicts = "";
  blocks.forEach((block, at) => {
    const element = ELEMENTS[block.type](block, pageTitle);
    container.append(element);
    const figure = block.type === "Choice" ? Object.values(block.figures)[0] : (block.figure ?? block);
    if (figure.type === "Figure") {
      const titles = JSON.stringify(figure.spec).match(/"title":("[^"]*"|\[[^\]]*\])/g) ?? [];
      const names = [figure.columns._panel, figure.columns.measurement].flat();
      element.append(termsElement([figure.title, figure.caption, ...titles, ...new Set(names)].join(" "), unexplained));
    } else if (block.type === "TextTable") {
      element.append(termsElement([block.title, block.caption, ...block.header.filter((_, column) => block.rows.some((row) => row[column])), ...block.rows.slice(0, 20).flat().map(textOf)].join(" "), unexplained));
    } else if (block.style === "verdict") {
      verdicts += ` ${block.parts.map(textOf).join(" ")}`;
      if (blocks[at + 1]?.style !== "verdict") container.append(termsElement(verdicts, unexplained));
    }
  });
  for (const figure of container.querySelectorAll("figure")) {
    if (figure.isConnected) await figure.draw().catch((error) => (figure.append(ELEMENTS.Fault(error)), console.error(error)));
    await new Promise((resolve) => setTimeout(resolve));
  }
}
