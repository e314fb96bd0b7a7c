// A textarea with line numbers, which can mark a place in its text.

import { fill, h } from "./dom.js";

const TOKEN = /^(?:[\p{L}\p{N}_.]+|.)/u;

export function editor(textarea) {
  const lines = h("div", { class: "lines", "aria-hidden": "true" });
  const draw = () =>
    fill(
      lines,
      textarea.value.split("\n").map((line) => h("div", { class: "line" }, line)),
    );
  textarea.addEventListener("input", draw);
  draw();
  return h("div", { class: "editor" }, h("div", { class: "sheet" }, lines, textarea));
}

const linesOf = (textarea) => textarea.previousElementSibling;

/** Marks a place and puts the caret there. Lines and columns count from 1, and columns count code points. */
export function markPlace(textarea, line, column) {
  const texts = textarea.value.split("\n");
  const index = Math.min(line, texts.length) - 1;
  const before = [...texts[index]].slice(0, (column ?? 1) - 1).join("");
  const rest = texts[index].slice(before.length);
  const token = rest.match(TOKEN)?.[0] ?? " ";
  const mark = h("mark", {}, token);
  fill(linesOf(textarea).children[index], before, mark, rest.slice(token.length)).classList.add("wrong");
  const caret = [...texts.slice(0, index), before].join("\n").length;
  textarea.setSelectionRange(caret, caret);
  return mark;
}

export function unmarkPlaces(root) {
  for (const line of root.querySelectorAll(".line.wrong")) fill(line, line.textContent).classList.remove("wrong");
}
