// Making elements, and unpacking the stored pages. Text only ever becomes text nodes.
"use strict";

const byId = (id) => document.getElementById(id);

/** An element such as `make("a.quiet", {href}, "text")`. Children that are null or false are skipped. */
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.className = classes.join(" ").trim();
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  for (const child of children.flat(2)) if (child || child === 0) element.append(child);
  return element;
}

/** Text in which pairs of backticks mark code. */
const coded = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? make("code", part) : part));

async function unpack(id) {
  const text = atob(byId(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function download(name, type, content) {
  const href = URL.createObjectURL(new Blob([content], { type }));
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** What all pages share: the overview's lines, the glossary, the figures' style, and where each page is stored. */
let index;
