// Saving a fit's draws or plots. A plain link could not carry the key.

import { compute, fitPath } from "./api.js";
import { button, failure, fill, h, hint } from "./dom.js";
import { shortId } from "./format.js";

const KEEP_MILLISECONDS = 60_000; // The browser reads the blob some time after the click.

/** A button for each offer, whose `file()` gives a path under the fit, a query and a name. */
export function downloads(id, offers, attributes = {}) {
  const status = h("div", { "aria-live": "polite" });

  async function save({ path, query, name }) {
    fill(status, hint(`Preparing ${name}…`));
    try {
      const href = URL.createObjectURL(await (await compute(fitPath(id, path), { query })).blob());
      h("a", { href, download: `${shortId(id)}-${name}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), KEEP_MILLISECONDS);
      fill(status);
    } catch (error) {
      fill(status, failure("Nothing was saved", error));
    }
  }

  const buttons = offers.map(({ label, file }) => button(label, () => save(file()), attributes));
  return h("div", { class: "stack" }, h("div", { class: "row" }, buttons), status);
}
