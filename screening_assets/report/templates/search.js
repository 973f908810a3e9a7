// Matching what the reader types with treatments and doses.

const MICROMOLAR = { m: 1e6, mm: 1e3, um: 1, nm: 1e-3, pm: 1e-6 };
const DOSE = /(?<!\S)(\d*[.,]?\d+(?:e-?\d+)?) ?([munp]?m|[munp]?(?:g|i?u)\/[mu]?l|mg\/kg|gy|ppm|%)(?!\S)/g;

const folded = (text) => (text ?? "").normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "").replaceAll("μ", "u").replace(/\s+/g, " ").trim();

/** A dose in µM if it is molar, and its unit. */
const comparable = (dose, unit) => (Object.hasOwn(MICROMOLAR, unit) ? [dose * MICROMOLAR[unit], "um"] : [dose, unit]);
const alike = (one, other) => Math.abs(one - other) <= 5e-4 * one;

function parseQuery(typed) {
  const whole = folded(typed);
  const doses = [...whole.matchAll(DOSE)].map(([, number, unit]) => comparable(Number(number.replace(",", ".")), unit));
  return { whole, doses, words: whole.replace(DOSE, " ").split(" ").filter(Boolean) };
}

/** Whether `text` holds a word. A number must stand whole, so that "1" is not found in "10" or in "ML141". */
function holds(text, word) {
  return /^[\d.]+$/.test(word) ? text.split(/[^\p{L}\d.]+/u).includes(word) : text.includes(word);
}

/** Null if the line does not match. Otherwise what it did at the doses that were asked for, if any were. */
function match(line, query) {
  line.searched ??= folded([line.name, line.group, line.assay].join(" "));
  const missing = query.words.filter((word) => !holds(line.searched, word));
  if (!missing.length && !query.doses.length) return [];
  const asked = [...query.doses, ...missing.map((word) => [Number(word), null])];
  const found = asked.map(([dose, unit]) =>
    line.doses.find(([typed, typedUnit]) => {
      const [own, ownUnit] = comparable(typed, folded(typedUnit));
      return unit === null ? alike(dose, typed) : unit === ownUnit && alike(dose, own);
    }),
  );
  if (found.every(Boolean)) return found.map(([, , text]) => text);
  // The name of a mixture holds a dose.
  return query.doses.length && ` ${line.searched} `.includes(` ${query.whole} `) ? [] : null;
}
