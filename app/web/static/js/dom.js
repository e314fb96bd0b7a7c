// Building elements. Strings only ever become text nodes, so nothing that a user wrote is read as markup.

export const byId = (id) => document.getElementById(id);

/** An element. `onclick` and the like are listeners; attributes and children that are false or null are left out. */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity).filter(isShown)) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

const isShown = (value) => value !== false && value !== null && value !== undefined;

export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label);

/** A sentence from the service, with what it puts in backticks set as code. */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));

export const hint = (text) => h("p", { class: "hint" }, prose(text));

export const bullets = (sentences, attributes = {}) =>
  sentences.length > 0 &&
  h(
    "ul",
    attributes,
    sentences.map((sentence) => h("li", {}, prose(sentence))),
  );

export const notes = (sentences) => bullets(sentences, { class: "notes", "aria-label": "Notes" });

/** `tone` is good, warn, bad or calm. */
export const banner = (tone, heading, ...children) =>
  h("div", { class: `banner ${tone}`, role: tone === "bad" && "alert" }, h("strong", {}, heading), children);

export const failure = (heading, error) => banner("bad", heading, h("p", {}, prose(error.message)));

export const section = (heading, ...children) => h("section", {}, h("h3", {}, heading), children);

export const folded = (label, text) => h("details", {}, h("summary", {}, label), h("pre", { tabindex: 0 }, text));

export const facts = (pairs) =>
  h(
    "dl",
    { class: "facts" },
    pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );

/** A table that scrolls within the page. The first cell of each row names it. */
export function table(label, headings, rows) {
  const row = ([name, ...cells]) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, h("span", {}, name)),
      cells.map((cell) => h("td", {}, cell)),
    );
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      headings.map((heading) => h("th", { scope: "col" }, heading)),
    ),
  );
  return h(
    "div",
    { class: "scroll", tabindex: 0, role: "region", "aria-label": label },
    h("table", {}, head, h("tbody", {}, rows.map(row))),
  );
}

/** Says it to a screen reader. */
export function announce(text) {
  byId("announcer").textContent = text;
}
