// What is shown of a fit that succeeded, and of a model that was checked.

import { Latest, computeJson, fitPath } from "./api.js";
import { banner, bullets, facts, failure, fill, folded, h, hint, notes, section, table } from "./dom.js";
import { downloads } from "./downloads.js";
import { fixed, measured, seconds, sentenceCase, whole } from "./format.js";
import { plots } from "./plots.js";

const FORMATS = { CSV: "csv", Parquet: "parquet", NetCDF: "netcdf", JSON: "json" };
const EXTENSIONS = { netcdf: "nc" };

export function verdictOf({ status, diagnostics }) {
  if (status !== "succeeded") return { tone: status === "failed" ? "bad" : "calm", label: sentenceCase(status) };
  return diagnostics.reliable ? { tone: "good", label: "Reliable" } : { tone: "warn", label: "Not reliable" };
}

/** `signal` ends whatever the report is still fetching. */
export function fitReport(fit, signal) {
  let vars = [];
  const [summary, pictures] = [summaryOf(fit, signal), plots(fit, signal)];
  const choose = (names) => {
    vars = names;
    summary.show(vars);
    pictures.show(vars);
  };
  choose([]);
  const draws = Object.entries(FORMATS).map(([label, format]) => ({
    label,
    file: () => ({ path: "/draws", query: { format, vars }, name: `draws.${EXTENSIONS[format] ?? format}` }),
  }));
  return [
    verdict(fit),
    figures(fit),
    notes(fit.notes),
    section("Summary", chooser(fit, choose), summary.element),
    fit.plots?.length > 0 && section("Plots", pictures.element),
    section("Download the draws", downloads(fit.id, draws)),
    detailsOf(fit),
  ];
}

export function checkReport(report) {
  const parts = [
    ["Parameters", report.parameters],
    ["Observed", report.observed],
    ["Predicted", report.predicted],
    ["Improper priors", report.improper_priors],
    ["Method", [report.method]],
  ];
  return [
    banner("calm", "The model can be fitted", h("p", {}, "It was checked against the data. Nothing was sampled.")),
    facts(parts.filter(([, names]) => names.length).map(([part, names]) => [part, names.join(", ")])),
    notes(report.notes),
    section("Its program", h("pre", { tabindex: 0 }, report.code)),
    detailsOf(report),
  ];
}

const detailsOf = ({ details }) =>
  Object.keys(details).length > 0 && folded("Details", JSON.stringify(details, null, 2));

function verdict(fit) {
  const { tone, label } = verdictOf(fit);
  const reason =
    fit.method === "exact"
      ? "The method is exact, so no sampler had to converge."
      : "The diagnostics found no problem.";
  return banner(tone, label, fit.diagnostics.reliable ? h("p", {}, reason) : bullets(fit.diagnostics.problems));
}

function figures({ method, diagnostics, timing, cached }) {
  const { max_rhat, min_ess_bulk, min_ess_tail, divergences } = diagnostics;
  const pairs = [
    ["Method", method],
    max_rhat !== null && ["Largest R-hat", fixed(max_rhat, 3)],
    min_ess_bulk !== null && ["Least ESS, bulk and tail", `${whole(min_ess_bulk)} and ${whole(min_ess_tail)}`],
    (method === "nuts" || divergences > 0) && ["Divergences", whole(divergences)],
    timing.total_s !== null && ["Time", seconds(timing.total_s) + (cached ? ", earlier" : "")],
  ];
  return facts(pairs.filter(Boolean));
}

/** Names between commas, where a comma in brackets belongs to its element: `mu, B[1,2]`. */
const namesIn = (text) => (text.match(/(?:\[[^\]]*\]|[^,])+/g) ?? []).map((name) => name.trim()).filter(Boolean);

function chooser({ summary }, choose) {
  const some = summary.slice(0, 2).map(({ name }) => name);
  const input = h("input", {
    "aria-label": "Variables",
    placeholder: `Variables to show, plot and download${some.length ? `: ${some.join(", ")}` : ""}`,
    spellcheck: "false",
    autocapitalize: "off",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    choose(namesIn(input.value));
  };
  return h("form", { class: "chooser", onsubmit }, input, h("button", {}, "Show"));
}

function summaryOf(fit, closed) {
  const [element, latest] = [h("div", { class: "stack" }), new Latest(closed)];
  const show = (vars) =>
    latest.run(
      async (signal) => {
        if (!vars.length) {
          const more = `These are the first ${fit.summary.length} rows. Name a variable to see the rest.`;
          return fill(element, summaryTable(fit.summary), !fit.summary_complete && hint(more));
        }
        fill(element, hint("Summarising…"));
        fill(
          element,
          summaryTable((await computeJson(fitPath(fit.id, "/summary"), { query: { vars }, signal })).summary),
        );
      },
      (error) => fill(element, failure("There is no summary", error)),
    );
  return { element, show };
}

function summaryTable(rows) {
  // Heavy tails inflate the sd, or leave it undefined, so the interval has a say in how many digits matter.
  const spreadOf = ({ sd, lower, upper }) =>
    Math.min(...[sd, (upper - lower) / 2].filter((width) => width > 0), Infinity);
  const located = (name) => (row) => measured(row[name], Number.isFinite(spreadOf(row)) ? spreadOf(row) : 0);
  const columns = [
    ["Mean", "mean", located("mean")],
    ["SD", "sd", located("sd")],
    ["2.5%", "lower", located("lower")],
    ["Median", "median", located("median")],
    ["97.5%", "upper", located("upper")],
    ["Bulk ESS", "ess_bulk", (row) => whole(row.ess_bulk)],
    ["Tail ESS", "ess_tail", (row) => whole(row.ess_tail)],
    ["R-hat", "rhat", (row) => fixed(row.rhat, 3)],
  ].filter(([, name]) => rows.some((row) => row[name] !== null));
  const cells = (row) => [row.name, ...columns.map(([, , format]) => format(row))];
  return table("Summary", ["Variable", ...columns.map(([label]) => label)], rows.map(cells));
}
