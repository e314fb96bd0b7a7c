// The whole request: model, data and settings. What is typed survives a reload of the tab.

import { byId, fill, prose } from "./dom.js";
import { clearFaults, showFaults } from "./faults.js";
import { Field, Fields, type, unfold } from "./fields.js";
import { objectText, parsed } from "./json.js";
import { ModelForm } from "./model.js";
import { recall, remember } from "./storage.js";
import { Upload } from "./upload.js";

const VALUES = {
  label: "Values",
  description: "JSON: an object of numbers and lists, or a list of rows. These add to a file's columns.",
  placeholder: '{"y": [2.8, 0.8, -0.3, 1.7]}',
};

export class RequestForm {
  #form = byId("request");
  #values = new Field("data", "data", VALUES);
  #model;
  #settings;
  #upload;
  #example = null; // The example that was loaded: its values as text, and the draft that it made.

  constructor(schemas, templates) {
    this.#model = new ModelForm(schemas.kinds, templates);
    this.#settings = new Fields("settings", "settings", schemas.settings);
    this.#upload = new Upload(schemas.upload, () => this.#onFile());
    byId("values").append(this.#values.element);
    byId("settings").append(this.#settings.grid());
    this.#restore();
    this.#form.addEventListener("input", ({ target }) => clearFaults(target.closest(".field") ?? target));
    this.#values.control.addEventListener("input", () => this.#warnOfOverrides());
    addEventListener("pagehide", () =>
      remember(sessionStorage, "draft", { texts: this.#draft(), example: this.#example }),
    );
    this.#form.inert = false;
  }

  /** The body of a fit request, as JSON text. */
  async read() {
    clearFaults(this.#form);
    const dataset = JSON.stringify(await this.#upload.id());
    return objectText({
      model: this.#model.read(),
      dataset,
      data: this.#values.read(),
      settings: this.#settings.read(),
    });
  }

  showFaults(faults) {
    return showFaults(this.#form, faults);
  }

  /** Whether loading an example would lose something that was typed or uploaded. */
  holdsWork() {
    const typed = this.#controls().some((control) => control.localName !== "select" && control.value.trim());
    return Boolean(this.#upload.fileName) || (typed && !this.#isExample());
  }

  load({ request }) {
    this.#upload.remove();
    for (const control of this.#controls()) if (control.localName !== "select") type(control, "");
    this.#model.write(request.model);
    this.#values.write(request.data);
    this.#settings.write(request.settings);
    this.#example = { values: this.#values.control.value, draft: JSON.stringify(this.#draft()) };
  }

  #isExample() {
    return this.#example?.draft === JSON.stringify(this.#draft());
  }

  #controls() {
    return [...this.#form.querySelectorAll("[data-field]:not(#upload *)")];
  }

  #draft() {
    return this.#controls()
      .filter(({ value }) => value)
      .map(({ id, value }) => [id, value]);
  }

  #restore() {
    const { texts = [], example = null } = recall(sessionStorage, "draft") ?? {};
    this.#example = example;
    for (const [id, text] of texts) {
      const control = byId(id); // Looked up in turn, because choosing a template makes its fields.
      if (!control) continue;
      type(control, text);
      unfold(control);
    }
  }

  #onFile() {
    // Left in place, an example's simulated values would replace the file's columns.
    if (this.#upload.fileName && this.#values.control.value === this.#example?.values) this.#values.write(undefined);
    this.#warnOfOverrides();
  }

  #warnOfOverrides() {
    const columns = this.#upload.dataset?.columns ?? [];
    const values = columns.length ? [parsed(this.#values.control.value)].flat()[0] : null;
    const names = columns.filter(({ name }) => Object.hasOwn(values ?? {}, name)).map(({ name }) => `\`${name}\``);
    fill(byId("overrides"), names.length > 0 && prose(`These values replace the file's ${names.join(", ")}.`));
  }
}
