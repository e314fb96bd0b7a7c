// The list of the caller's fits: opening, cancelling, deleting and choosing some to compare.

import { Latest, call, callJson, fitPath, pause } from "./api.js";
import { announce, button, byId, failure, fill, h } from "./dom.js";
import { moment, shortId, titleOf } from "./format.js";
import { isFinished } from "./progress.js";
import { verdictOf } from "./report.js";
import { shownFit } from "./result.js";

const PAGE = 10;
const FETCHED = 100;
const POLL_SECONDS = 2;

export class FitList {
  #result;
  #latest = new Latest();
  #selected = new Map(); // Fits by id.
  #wanted = PAGE;
  #drawn = "";

  constructor(result) {
    this.#result = result;
    byId("fits-refresh").addEventListener("click", () => this.refresh());
    byId("compare").addEventListener("click", () => result.compare([...this.#selected.values()]));
    byId("fits-more").addEventListener("click", () => {
      this.#wanted += 2 * PAGE;
      this.refresh();
    });
  }

  /** Reads the list, and goes on doing so while any fit in it is under way. */
  refresh() {
    return this.#latest.run(
      async (signal) => {
        for (;;) {
          const { fits, more } = await newest(this.#wanted, signal);
          fill(byId("fits-problem"));
          this.#draw(fits, more);
          if (fits.every(isFinished)) return;
          await pause(POLL_SECONDS);
        }
      },
      (error) => fill(byId("fits-problem"), failure("The fits cannot be listed", error)),
    );
  }

  #draw(fits, more) {
    byId("fits-empty").hidden = fits.length > 0;
    byId("fits-more").hidden = !more;
    // Rows are made again only when they change, which keeps a click or a screen reader from losing its place.
    const state = JSON.stringify([shownFit(), fits.map(({ id, status }) => [id, status])]);
    if (state === this.#drawn) return;
    this.#drawn = state;
    this.#selected = new Map([...this.#selected].filter(([id]) => fits.some((fit) => fit.id === id)));
    const focused = byId("fit-list").contains(document.activeElement) && document.activeElement.id;
    fill(
      byId("fit-list"),
      fits.map((fit) => this.#row(fit)),
    );
    if (focused) (byId(focused) ?? byId("fits")).focus({ preventScroll: true });
    this.#offerComparison();
  }

  #row(fit) {
    const { id } = fit;
    const [title, { tone, label }] = [titleOf(fit), verdictOf(fit)];
    const action = (name, onclick) =>
      button(name, onclick, { id: `${name}-${id}`, class: "quiet", "aria-label": `${name} ${title}, ${shortId(id)}` });
    const select = ({ target }) => {
      this.#selected[target.checked ? "set" : "delete"](id, fit);
      this.#offerComparison();
    };
    return h(
      "li",
      {},
      h("input", {
        type: "checkbox",
        id: `select-${id}`,
        "aria-label": `Select ${title}`,
        checked: this.#selected.has(id),
        disabled: fit.status !== "succeeded",
        onchange: select,
      }),
      h(
        "div",
        {},
        button(title, () => this.#result.open(id), {
          id: `open-${id}`,
          class: "link",
          "aria-current": String(id === shownFit()),
        }),
        h(
          "p",
          { class: "hint" },
          [!title.endsWith(shortId(id)) && shortId(id), fit.method, moment(fit.created_at)].filter(Boolean).join(" · "),
        ),
      ),
      h(
        "div",
        { class: "row" },
        h("span", { class: `badge ${tone}` }, label),
        !isFinished(fit) && action("Cancel", () => this.#change("cancelled", fitPath(id, "/cancel"), "POST")),
        action("Delete", () => this.#delete(id, title)),
      ),
    );
  }

  #offerComparison() {
    byId("compare").disabled = this.#selected.size < 2;
  }

  async #delete(id, title) {
    if (!confirm(`Delete “${title}”, with its draws?`)) return;
    if (!(await this.#change("deleted", fitPath(id), "DELETE"))) return;
    if (id === shownFit()) this.#result.clear();
  }

  async #change(outcome, path, method) {
    try {
      await call(path, { method });
    } catch (error) {
      fill(byId("fits-problem"), failure(`The fit was not ${outcome}`, error));
      return false;
    }
    announce(`The fit was ${outcome}.`);
    this.refresh();
    return true;
  }
}

async function newest(count, signal) {
  const fits = [];
  let cursor = "";
  while (cursor !== null && fits.length <= count) {
    const page = await callJson("v1/fits", { query: { limit: FETCHED, cursor }, signal });
    fits.push(...page.fits);
    cursor = page.next_cursor;
  }
  return { fits: fits.slice(0, count), more: fits.length > count };
}
