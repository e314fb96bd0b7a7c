// The result panel, which shows one thing at a time: a fit under way, a finished fit, a check or a comparison.

import { Latest, Problem, call, callJson, computeJson, fitPath } from "./api.js";
import { comparisonReport } from "./comparison.js";
import { announce, banner, button, byId, failure, fill, h, hint } from "./dom.js";
import { sentenceCase, titleOf } from "./format.js";
import { follow, isFinished } from "./progress.js";
import { checkReport, fitReport, verdictOf } from "./report.js";

const FIRST_WAIT = 0.5; // Seconds. Most fits end within it, and need no progress bar.

/** The fit on show is named in the address, so that a reload or a link opens it again. */
export const shownFit = () => new URLSearchParams(location.search).get("fit");

export class ResultPanel {
  #panel = byId("result");
  #welcome = [...this.#panel.children];
  #latest = new Latest();
  #onChange;

  /** `onChange` is called when another fit is shown, or the one on show has changed. */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  fit(form) {
    return this.#run("The model was not fitted", form, async (signal) => {
      const body = await form.read();
      const fit = await callJson("v1/fits", { body, query: { wait: FIRST_WAIT }, signal });
      await this.#showFit(fit, signal);
    });
  }

  check(form) {
    return this.#run("The model did not pass the check", form, async (signal) => {
      this.#show(checkReport(await computeJson("v1/models/check", { body: await form.read(), signal })));
      this.#reveal();
    });
  }

  open(id) {
    const task = async (signal) => this.#showFit(await callJson(fitPath(id), { query: { wait: 0 }, signal }), signal);
    return this.#run("The fit has no result", null, task, id);
  }

  compare(fits) {
    return this.#run("The fits were not compared", null, async (signal) => {
      this.#show(hint("Comparing the fits…"));
      this.#reveal();
      const body = JSON.stringify({ fits: fits.map(({ id }) => id) });
      this.#show(comparisonReport(await computeJson("v1/comparisons", { body, signal }), fits));
      announce("The comparison is ready.");
    });
  }

  clear() {
    this.#latest.abort();
    this.#locate(null);
    this.#show(this.#welcome);
  }

  /** Shows an error, in the form as well if it has a place there. */
  fail(heading, error, form) {
    this.#show(failure(heading, error));
    if (!form?.showFaults(error.faults)) this.#reveal();
  }

  async #run(heading, form, task, id = null) {
    this.#locate(id);
    this.#show(hint("Working…"));
    await this.#latest.run(task, (error) => this.fail(heading, error, form));
    this.#onChange();
  }

  async #showFit(fit, signal) {
    this.#locate(fit.id);
    if (isFinished(fit)) {
      this.#showOutcome(fit, signal);
      this.#reveal();
      return;
    }
    const { element, update } = progressBar(fit, () => call(fitPath(fit.id, "/cancel"), { method: "POST" }));
    this.#show(titleBlock(fit), element);
    this.#reveal();
    this.#onChange();
    this.#showOutcome(await follow(fit.id, update, signal), signal);
  }

  #showOutcome(fit, signal) {
    if (fit.status === "failed") throw new Problem(fit.error);
    const cancelled = fit.status === "cancelled";
    this.#show(
      titleBlock(fit),
      cancelled
        ? banner("calm", "Cancelled", h("p", {}, "Fit the same request to start it again."))
        : fitReport(fit, signal),
    );
    announce(`The fit has ended: ${verdictOf(fit).label}.`);
  }

  #show(...children) {
    const hadFocus = this.#panel.contains(document.activeElement);
    fill(this.#panel, children);
    if (hadFocus) this.#panel.focus({ preventScroll: true });
  }

  /** Brings the panel's top into view, unless it is there. Then someone who is typing keeps the caret. */
  #reveal() {
    const { top } = this.#panel.getBoundingClientRect();
    if (top >= 0 && top < innerHeight / 2) return;
    this.#panel.scrollIntoView();
    this.#panel.focus({ preventScroll: true });
  }

  #locate(id) {
    history.replaceState(null, "", id ? `?fit=${encodeURIComponent(id)}` : location.pathname);
  }
}

const titleBlock = (fit) => h("div", {}, h("h2", {}, titleOf(fit)), hint(`\`${fit.id}\``));

function progressBar(fit, cancel) {
  const [phase, bar, trouble] = [h("span"), h("progress", { "aria-label": "Progress" }), h("div")];
  const update = ({ progress }) => {
    phase.textContent =
      sentenceCase(progress.phase) + (progress.fraction ? `, ${Math.round(100 * progress.fraction)}%` : "…");
    if (progress.fraction) bar.value = progress.fraction;
    else bar.removeAttribute("value");
  };
  update(fit);
  const stop = button("Cancel", () =>
    cancel().catch((error) => fill(trouble, failure("The fit was not cancelled", error))),
  );
  return { element: h("div", { class: "stack" }, h("div", { class: "spread" }, phase, stop), bar, trouble), update };
}
