// The model of a request: a panel of fields for each kind, of which one is shown.

import { byId, fill, folded, h, hint } from "./dom.js";
import { Fields, type, unfold } from "./fields.js";
import { sentenceCase } from "./format.js";
import { objectText } from "./json.js";

const TITLES = { structural_var: "Structural VAR", dcc_garch: "DCC-GARCH" };
const OFTEN_SET = ["family", "link", "series", "shocks"];
const WORDING = {
  code: {
    label: "Program",
    description: "A name that is in the data is observed. Any other with a distribution is unknown.",
    placeholder: "y ~ normal(mu, sigma)\nmu ~ normal(0, 10)\nsigma ~ half_normal(5)",
  },
  formula: { label: "Formula", description: "As in brms.", placeholder: "y ~ x + (1 | group)" },
};

const kindTitle = (kind) => TITLES[kind] ?? sentenceCase(kind);

/** A program, a formula or a system. */
class SchemaPanel {
  constructor(kind, { properties, required = [] }) {
    const names = Object.keys(properties).filter((name) => name !== "kind");
    const worded = names.map((name) => [
      name,
      { ...properties[name], ...WORDING[name], isRequired: required.includes(name) },
    ]);
    const isMain = (name) => required.includes(name) || OFTEN_SET.includes(name);
    const others = names.filter((name) => !isMain(name));
    this.kind = kind;
    this.fields = new Fields(kind, "model", Object.fromEntries(worded));
    this.element = h(
      "div",
      { class: "stack" },
      this.fields.grid(names.filter(isMain)),
      others.length > 0 && h("details", {}, h("summary", {}, "More options"), this.fields.grid(others)),
    );
  }

  members() {
    return this.fields.members();
  }

  write(model) {
    this.fields.write(model);
  }
}

class TemplatePanel {
  constructor(templates) {
    const body = h("div", { class: "stack" });
    const options = templates.map(({ name, title }) => h("option", { value: name }, title));
    const open = () => {
      this.template = templates.find(({ name }) => name === this.name.value);
      this.options = new Fields("option", "model.options", this.template?.options ?? {});
      if (!this.template) return;
      fill(
        body,
        h("pre", { class: "equations" }, this.template.equations.join("\n")),
        hint(this.template.data),
        h("details", {}, h("summary", {}, "Columns and options"), this.options.grid()),
        folded("Its program", this.template.code),
      );
    };
    this.name = h("select", { id: "template-name", "data-field": "model.name", oninput: open }, options);
    const label = h("label", { for: "template-name" }, "Template");
    this.element = h("div", { class: "stack" }, h("div", { class: "field" }, label, this.name), body);
    open();
  }

  members() {
    return { name: JSON.stringify(this.name.value), options: this.options.read() };
  }

  write({ name, options }) {
    type(this.name, name);
    this.options.write(options);
  }
}

export class ModelForm {
  #kind = byId("kind");
  #panels = new Map();

  constructor(kinds, templates) {
    for (const [kind, schema] of Object.entries(kinds)) {
      this.#panels.set(kind, kind === "template" ? new TemplatePanel(templates) : new SchemaPanel(kind, schema));
      this.#kind.append(h("option", { value: kind }, kindTitle(kind)));
    }
    fill(
      byId("model"),
      [...this.#panels.values()].map(({ element }) => element),
    );
    this.#kind.addEventListener("input", () => {
      for (const panel of this.#panels.values()) panel.element.hidden = panel !== this.#panel;
    });
    type(this.#kind, "program");
  }

  get #panel() {
    return this.#panels.get(this.#kind.value);
  }

  read() {
    return objectText({ kind: JSON.stringify(this.#kind.value), ...this.#panel.members() });
  }

  write(model) {
    type(this.#kind, model.kind);
    this.#panel.write(model);
    for (const control of this.#panel.element.querySelectorAll("[data-field]")) if (control.value) unfold(control);
  }
}
