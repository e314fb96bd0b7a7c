// Choosing an example, from the menu or from the welcome.

import { button, byId, fill, h, prose } from "../dom.js";
import { FORMULAS, PROGRAMS } from "./models.js";
import { Simulator } from "./simulator.js";
import { SYSTEMS } from "./systems.js";

const STARTERS = [PROGRAMS[0], PROGRAMS[1], FORMULAS[1]];

export function offerExamples(form, templates, fit) {
  const ready = templates.map(({ title, example }) => ({ title, model: example.model, simulate: () => example.data }));
  const groups = { Programs: PROGRAMS, Formulas: FORMULAS, Systems: SYSTEMS, Templates: ready };
  const all = Object.values(groups).flat();
  const menu = byId("example");

  /** Returns whether the example was loaded. */
  function load(example) {
    const agreed = !form.holdsWork() || confirm("Replace your model and data with this example?");
    menu.value = agreed ? all.indexOf(example) : "";
    if (!agreed) return false;
    const { title, about = "", model, simulate } = example;
    form.load({ title, request: { model, data: simulate(new Simulator()) } });
    fill(byId("example-about"), prose(`${about} The data are simulated.`));
    return true;
  }

  const option = (example) => h("option", { value: all.indexOf(example) }, example.title);
  menu.append(...Object.entries(groups).map(([label, examples]) => h("optgroup", { label }, examples.map(option))));
  menu.addEventListener("change", () => menu.value && load(all[menu.value]));
  fill(
    byId("starters"),
    STARTERS.map((example) => button(example.title, () => load(example) && fit())),
  );

  // Once the request is edited it is the user's own, and the same example can be chosen again.
  const disown = () => {
    menu.value = "";
    fill(byId("example-about"));
  };
  byId("request").addEventListener("input", ({ isTrusted, target }) => isTrusted && target !== menu && disown());
  addEventListener("drop", disown);
}
