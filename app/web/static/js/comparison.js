// What is shown of a comparison of fits.

import { banner, bullets, h, hint, notes, section, table } from "./dom.js";
import { fixed, shortId, titleOf } from "./format.js";

const withError = (value, error, decimals) =>
  fixed(value, decimals) + (value !== null && Number(error?.toFixed(decimals)) ? ` ± ${fixed(error, decimals)}` : "");

/** A probability that rounds to an end is not shown as certain. */
const chance = (value) =>
  value === null || (value >= 0.001 && value <= 0.999) ? fixed(value, 3) : value < 0.5 ? "< 0.001" : "> 0.999";

const flagged = (text, isSound) => (isSound ? text : h("span", { class: "warn" }, `${text} (unreliable)`));

export function comparisonReport({ models, log_bayes_factors: factors, notes: remarks }, fits) {
  const sentences = remarks.map((remark) =>
    models.reduce((text, { fit }) => text.replaceAll(fit, `\`${shortId(fit)}\``), remark),
  );
  const name = (index) => [
    `${index + 1}. ${titleOf(fits[index])} `,
    h("code", { class: "hint" }, shortId(models[index].fit)),
  ];
  const evidenceIsSound = (model) => model.evidence_reliable || model.log_marginal_likelihood === null;
  const looIsSound = (model) => model.loo_reliable || model.elpd_loo === null;
  const evidence = models.map((model, index) => [
    name(index),
    flagged(withError(model.log_marginal_likelihood, model.error, 2), evidenceIsSound(model)),
    chance(model.posterior_probability),
  ]);
  const prediction = models.map((model, index) => [
    name(index),
    flagged(fixed(model.elpd_loo, 1), looIsSound(model)),
    withError(model.elpd_difference, model.elpd_difference_se, 1),
    fixed(model.stacking_weight, 3),
  ]);
  const isSound = models.every((model) => evidenceIsSound(model) && looIsSound(model));
  return [
    h("h2", {}, `Comparison of ${models.length} fits`),
    isSound ? notes(sentences) : banner("warn", "Some figures are not reliable", bullets(sentences)),
    // Without Bayes factors the marginal likelihoods cannot be compared, and a table would invite that.
    factors && section("Evidence", table("Evidence", ["Fit", "Log marginal likelihood", "Probability"], evidence)),
    factors &&
      section(
        "Log Bayes factors",
        hint("Row against column, in natural logarithms. Above 0 favours the row."),
        table(
          "Log Bayes factors",
          ["Fit", ...models.map((_, index) => `against ${index + 1}`)],
          factors.map((row, index) => [name(index), ...row.map((factor) => fixed(factor, 2))]),
        ),
      ),
    section(
      "Leave-one-out prediction",
      table("Prediction", ["Fit", "ELPD", "From the best", "Stacking weight"], prediction),
    ),
  ];
}
