// A fit's plots, one at a time. They are fetched with the key and shown as images, in which no script can run.

import { Latest, compute, fitPath } from "./api.js";
import { banner, button, fill, h, hint, prose } from "./dom.js";
import { downloads } from "./downloads.js";
import { sentenceCase } from "./format.js";

const TITLES = { irf: "Impulse responses", cumulative_irf: "Cumulative responses" };
const titleOf = (kind) => TITLES[kind] ?? sentenceCase(kind);

export function plots({ id, plots: kinds = [] }, closed) {
  let [kind, vars] = [kinds[0], []];
  const [figure, latest] = [h("div", { class: "plot stack" }), new Latest(closed)];
  const buttons = kinds.map((name) => button(titleOf(name), () => show(vars, name)));
  const files = ["svg", "png"].map((format) => ({
    label: `Save as ${format.toUpperCase()}`,
    file: () => ({ path: `/plots/${kind}`, query: { format, vars }, name: `${kind}.${format}` }),
  }));

  async function draw(signal) {
    fill(figure, hint("Drawing…"));
    const response = await compute(fitPath(id, `/plots/${kind}`), { query: { format: "svg", vars }, signal });
    const src = URL.createObjectURL(await response.blob());
    signal.addEventListener("abort", () => URL.revokeObjectURL(src));
    const image = h("img", { src, alt: `${titleOf(kind)} plot${vars.length ? ` of ${vars.join(", ")}` : ""}` });
    image.addEventListener("load", () => image.style.setProperty("--full-width", `${image.naturalWidth}px`));
    fill(figure, h("figure", { tabindex: 0 }, image), downloads(id, files, { class: "quiet" }));
  }

  function show(names, chosen = kind) {
    [vars, kind] = [names, chosen];
    buttons.forEach((element, index) => element.setAttribute("aria-pressed", kinds[index] === kind));
    if (kind)
      latest.run(draw, (error) => fill(figure, banner("warn", "There is no plot", h("p", {}, prose(error.message)))));
  }

  const choice = h("div", { class: "row kinds", role: "group", "aria-label": "Kind of plot" }, buttons);
  return { element: h("div", { class: "stack" }, choice, figure), show };
}
