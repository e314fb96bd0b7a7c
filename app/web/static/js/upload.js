// The data file: dropping or choosing it, the options for reading it, and what was read.

import { Latest, Problem, computeJson } from "./api.js";
import { banner, button, byId, fill, h, hint, notes, prose, table } from "./dom.js";
import { clearFaults, showFaults } from "./faults.js";
import { Fields } from "./fields.js";
import { counted, whole } from "./format.js";

const LONGEST_WAIT = 300; // Asking again would send the whole file again.

export class Upload {
  dataset = null;
  #file = null;
  #reading = Promise.resolve();
  #latest = new Latest();
  #options;
  #onChange;

  /** `onChange` is called when a file has been chosen, read or removed. */
  constructor(schema, onChange) {
    this.#options = new Fields("file", "", schema);
    this.#onChange = onChange;
    byId("file-options").append(this.#options.grid());
    byId("file-options").addEventListener("change", () => this.#read());
    byId("file-options").addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.target.localName !== "input") return;
      event.preventDefault(); // Here Enter reads the file again, and starts no fit.
      this.#read();
    });
    byId("file-choose").addEventListener("click", () => byId("file").click());
    byId("file").addEventListener("change", ({ target }) => {
      this.#choose([...target.files]);
      target.value = ""; // The same file may be chosen again once it has been corrected.
    });
    byId("file-remove").addEventListener("click", () => {
      this.remove();
      byId("file-choose").focus();
    });
    acceptDrops((files) => this.#choose(files));
  }

  get fileName() {
    return this.#file?.name;
  }

  /** The dataset's id once the file has been read, or undefined if there is no file. */
  async id() {
    for (let awaited; awaited !== this.#reading;) await (awaited = this.#reading);
    if (this.#file && !this.dataset) {
      throw new Problem({ detail: "The data file has not been read. Settle what it asks for, or remove it." });
    }
    return this.dataset?.id;
  }

  remove() {
    this.#latest.abort();
    this.#file = this.dataset = null;
    byId("upload").hidden = true;
    this.#onChange();
  }

  #choose([file, ...others]) {
    if (!file) return;
    this.#file = file;
    this.#options.write({});
    byId("file-options").open = false;
    byId("file-name").textContent = others.length
      ? `${file.name} (a fit takes one file, so only the first is read)`
      : file.name;
    byId("upload").hidden = false;
    this.#read();
  }

  #read() {
    this.dataset = null;
    this.#onChange();
    clearFaults(byId("upload"));
    this.#report(hint("Reading the file…"));
    this.#reading = this.#latest.run(
      async (signal) => {
        const query = { ...JSON.parse(this.#options.read() ?? "{}"), wait: LONGEST_WAIT };
        this.dataset = await computeJson("v1/datasets", { body: this.#file, query, signal });
        this.#report(columns(this.dataset), notes(this.dataset.notes), this.#remedies(this.dataset.notes.join(" ")));
        this.#onChange();
      },
      (error) => {
        this.#report(
          banner("bad", "The file was not read", h("p", {}, prose(error.message)), this.#remedies(error.message)),
        );
        showFaults(byId("file-options"), error.faults);
      },
    );
  }

  #report(...children) {
    fill(byId("file-report"), h("div", { class: "stack" }, children));
  }

  /** A button for each `option=value` that the service suggests. */
  #remedies(message) {
    const offers = new Map(
      [...message.matchAll(/`(\w+)=([^`]+)`/g)].map(([, name, value]) => [`${name}=${value}`, [name, value]]),
    );
    const buttons = [...offers]
      .filter(([, [name]]) => this.#options.byName.has(name))
      .map(([label, [name, value]]) => button(["Set ", h("code", {}, label)], () => this.#set(name, value)));
    return h("div", { class: "row" }, buttons);
  }

  #set(name, value) {
    const field = this.#options.byName.get(name);
    field.write(field.isList ? [...JSON.parse(field.read() ?? "[]"), value] : value);
    byId("upload").focus({ preventScroll: true }); // The button is about to go.
    this.#read();
  }
}

function columns({ rows, columns }) {
  const isTable = columns.every(({ shape }) => shape.length === 1 && shape[0] === rows);
  const cells = ({ name, type, missing, shape }) => [
    name,
    type,
    whole(missing),
    ...(isTable ? [] : [shape.join(" × ") || "1"]),
  ];
  return [
    hint(isTable ? `${counted(rows, "row")}, ${counted(columns.length, "column")}` : counted(columns.length, "value")),
    table("Columns", ["Column", "Type", "Missing", ...(isTable ? [] : ["Shape"])], columns.map(cells)),
  ];
}

/** The whole page takes a file, since a browser would leave the page to show one that missed its target. */
function acceptDrops(onFiles) {
  for (const name of ["dragover", "dragleave", "drop"]) {
    addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", name === "dragover");
      if (name === "drop") onFiles([...event.dataTransfer.files]);
    });
  }
}
