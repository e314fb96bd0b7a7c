// Form fields made from JSON Schema. Each reads as JSON text, or as undefined when it is blank and the default holds.

import { h, prose } from "./dom.js";
import { editor } from "./editor.js";
import { checked, inline, layOut, objectText, parsed } from "./json.js";
import { alternatives } from "./schema.js";

const PLAIN = { spellcheck: "false", autocapitalize: "off", autocorrect: "off" };
const lines = (text) => text.split("\n").filter((line) => line.trim());
const commaSeparated = (text) =>
  text
    .split(",")
    .map((name) => name.trim())
    .filter(Boolean);
const meansJson = (text) => /^\s*[[{"]/.test(text) || parsed(text) !== undefined;

// Each style says how typed text becomes JSON text, and how a value becomes typed text.
const TEXT = { read: (text) => JSON.stringify(text.trim()), write: String };
const VERBATIM = { read: (text) => JSON.stringify(text), write: String };
const CODE = { ...VERBATIM, multiline: true };
const STRUCTURE = { read: checked, write: layOut, multiline: true };
const SCALAR = {
  read: (text, path) => (meansJson(text) ? checked(text, path) : TEXT.read(text)),
  write: (value) => (typeof value === "string" ? value : inline(value)),
};
const NAMES = {
  read: (text, path) => (text.trim()[0] === "[" ? checked(text, path) : layOut(commaSeparated(text))),
  write: (names) => (names.some((name) => /^[[\s]|,|\s$/.test(name)) ? layOut(names) : names.join(", ")),
  usage: "Separate them with commas.",
};
const LINES = {
  read: (text) => layOut(lines(text)),
  write: (items) => items.join("\n"),
  multiline: true,
  usage: "One on each line.",
};

const STYLES = { "model.code": CODE, "model.formula": CODE, "model.formulas": LINES, data: STRUCTURE, sheet: VERBATIM };

function styleOf(forms) {
  const all = (test) => forms.every(test);
  if (all(({ type }) => type === "string")) return TEXT;
  if (all(({ type, items }) => type === "array" && items?.type === "string")) return NAMES;
  if (all(({ type, items }) => type === "object" || (type === "array" && items?.type !== "integer"))) return STRUCTURE;
  return SCALAR;
}

function choicesOf(forms) {
  const choices = forms.map((form) => (form.type === "boolean" ? [true, false] : form.enum));
  return choices.every(Boolean) ? choices.flat().filter((choice) => String(choice).trim()) : null;
}

/** What a blank field shows: its default, if it has one. */
function placeholderOf(schema, style) {
  const usual = schema.default ?? {};
  const isEmpty = typeof usual === "object" && Object.keys(usual).length === 0;
  return isEmpty ? (schema.placeholder ?? "") : style.write(usual);
}

/** Sets a control as if it had been typed in, so that whatever depends on it follows. */
export function type(control, text) {
  control.value = text;
  control.dispatchEvent(new Event("input", { bubbles: true }));
}

export class Field {
  /** `path` is the field's place in a request, as the service's errors name it. */
  constructor(id, path, schema) {
    const forms = alternatives(schema);
    const choices = choicesOf(forms);
    const style = STYLES[path] ?? styleOf(forms);
    const placeholder = placeholderOf(schema, style);
    const attributes = { id, "data-field": path, "aria-describedby": `${id}-fault ${id}-hint` };
    if (choices) {
      const options = choices
        .filter((choice) => choice !== schema.default)
        .map((choice) => h("option", {}, String(choice)));
      this.control = h("select", attributes, h("option", { value: "" }, placeholder || "automatic"), options);
    } else {
      this.control = h(style.multiline ? "textarea" : "input", { ...attributes, ...PLAIN, placeholder });
    }
    this.path = path;
    this.style = style;
    this.isRequired = Boolean(schema.isRequired);
    const example = style === STRUCTURE && schema.examples && `For example, \`${inline(schema.examples[0])}\``;
    const usage = [schema.description, style.usage, example].filter(Boolean).join(" ");
    this.element = h(
      "div",
      { class: style.multiline ? "field wide" : "field" },
      h("label", { for: id }, schema.label ?? h("code", {}, path.split(".").pop())),
      style.multiline ? editor(this.control) : this.control,
      h("div", { id: `${id}-fault`, class: "fault" }),
      h("p", { id: `${id}-hint`, class: "hint" }, prose(usage)),
    );
  }

  get isList() {
    return this.style === NAMES;
  }

  read() {
    return this.control.value.trim() ? this.style.read(this.control.value, this.path) : undefined;
  }

  write(value) {
    type(this.control, value === undefined ? "" : this.style.write(value));
  }
}

/** The fields of one object in a request. */
export class Fields {
  constructor(id, path, properties) {
    const field = (name) => new Field(`${id}-${name}`, path ? `${path}.${name}` : name, properties[name]);
    this.byName = new Map(Object.keys(properties).map((name) => [name, field(name)]));
  }

  grid(names = [...this.byName.keys()]) {
    const fields = names.map((name) => this.byName.get(name));
    // Short fields go side by side, so wide ones between them would leave gaps.
    const isLate = (field) => Boolean(field.style.multiline) && !field.isRequired;
    return h(
      "div",
      { class: "fields" },
      fields.toSorted((a, b) => isLate(a) - isLate(b)).map(({ element }) => element),
    );
  }

  members() {
    return Object.fromEntries([...this.byName].map(([name, field]) => [name, field.read()]));
  }

  read() {
    return objectText(this.members());
  }

  write(values = {}) {
    for (const [name, field] of this.byName) field.write(values[name]);
  }
}

/** Opens whatever folds hide this control. */
export function unfold(control) {
  const fold = control.closest("details");
  if (fold) fold.open = true;
}
