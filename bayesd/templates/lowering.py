"""Options and columns -> the data of each template's program."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesd.analysis.summary import defined
from bayesd.columns import Columns
from bayesd.errors import InputError
from bayesd.language.build import build_model
from bayesd.language.data import Data
from bayesd.language.variables import show
from bayesd.language.writing import write_name
from bayesd.templates import options as o
from bayesd.templates.listing import ENTRIES, program
from bayesd.templates.priors import Priors, Range
from bayesd.templates.source import TemplateSource

POSITIVE, CHANCE = Range(0), Range(0, 1, closed=True)
SCALES = dict.fromkeys(("sigma", "sigma2", "tau", "omega"), POSITIVE)
DIRECTIONS = {"two_sided": 0, "greater": 1, "less": -1}


@dataclass
class Binding:
    inputs: dict[str, str | list[str]]  # The program's names for columns. The modelled one comes first.
    constants: dict[str, Any] = field(default_factory=dict)
    ranges: dict[str, Range] = field(default_factory=dict)
    fixed_labels: str | None = None


def lower(name: str, options: o.Options, given: Data) -> TemplateSource:
    table, code, chosen = Columns(given), program(name), dict(options.priors)
    binding = BINDERS[name](options, table)
    data = binding.constants | {
        own: table.column(columns) if isinstance(columns, str) else np.column_stack([table.used[c] for c in columns])
        for own, columns in binding.inputs.items()
    }
    has_bayes_factor = isinstance(options, o.EffectSize) and not chosen
    if isinstance(options, o.EffectSize):
        code += program("t_test_bayes_factor") if has_bayes_factor else ""
        if options.alternative != "two_sided":
            chosen.setdefault("delta", f"cauchy(0, {options.scale!r})")
    priors = Priors(code, chosen, SCALES | binding.ranges, data)
    source = TemplateSource(
        priors.code,
        data,
        table.notes + priors.notes,
        table=table,
        inputs=binding.inputs,
        observed=next(iter(binding.inputs)),
        is_series=ENTRIES[name].forecasts,
        fixed_labels=binding.fixed_labels,
    )
    if has_bayes_factor:
        _report_bayes_factor(source)
    _name_after_response(source, data)
    return source


def _name_after_response(source: TemplateSource, data: dict[str, Any]) -> None:
    """A column whose name the program cannot take stays `y` there, and only predictions are named after it."""
    column = source.inputs[source.observed]
    if not isinstance(column, str) or column == "y":
        return
    spelt = write_name(column)
    if spelt is None or column in data or column in re.findall(r"\w+", re.sub("#.*", "", source.code)):
        source.notes.append(f"The column `{column}` is called `y` in the program.")
        return
    source.code = re.sub(r"\by\b", lambda _: spelt, source.code)
    data[column], source.inputs[column], source.observed = data.pop("y"), source.inputs.pop("y"), column


def _report_bayes_factor(source: TemplateSource) -> None:
    variables = build_model(source.code, source.data).variables
    names = ("bayes_factor", "log_bayes_factor", "t_statistic", "df")
    figures = {name: float(np.asarray(variables[name].array.values)) for name in names}
    if not math.isfinite(figures["t_statistic"]):
        raise InputError(f"`{source.inputs['y']}` must vary within a group.", field=f"data.{source.inputs['y']}")
    source.details = {name: defined(figure) for name, figure in figures.items()}
    source.notes.append(
        f"The Bayes factor for an effect against none is {figures['bayes_factor']:.5g}"
        f" (log {figures['log_bayes_factor']:.5g}), from t = {figures['t_statistic']:.4g}"
        f" on {figures['df']:.0f} degrees of freedom."
    )


def _rows(options: o.Response, table: Columns, **others: tuple[str, str]) -> dict[str, str | list[str]]:
    """The response and other columns, each given by its name and its option, without their incomplete rows."""
    inputs: dict[str, str | list[str]] = {"y": table.take(options.response, "response")}
    inputs |= {name: table.take(*column, labels=name == "group") for name, column in others.items()}
    table.drop_incomplete_rows()
    return inputs


def _varying(options: o.Response, table: Columns, **others: tuple[str, str]) -> Binding:
    """For priors that are improper, or scaled by the response."""
    inputs = _rows(options, table, **others)
    table.insist_on_spread(str(inputs["y"]))
    return Binding(inputs)


def _normal_mean(options: o.Response, table: Columns) -> Binding:
    return Binding(_rows(options, table)) if "sigma" in options.priors else _varying(options, table)


def _counts(options: o.Counts, table: Columns, **others: tuple[str, str]) -> Binding:
    if options.trials or "n" in table.given:
        return Binding(_rows(options, table, trials=(options.trials or "n", "trials"), **others), {}, {"p": CHANCE})
    binding = Binding(_rows(options, table, **others), {"trials": 1}, {"p": CHANCE})
    if not np.isin(table.used[name := str(binding.inputs["y"])], (0, 1)).all():
        message = f"`{name}` holds more than 0 and 1, so name the column of its `trials`."
        raise InputError(message, field="model.options.trials")
    return binding


def _contrast(options: o.Contrast, table: Columns, binding: Binding) -> Binding:
    column = str(binding.inputs["group"])
    labels, named = {show(label): label for label in table.labels(column)}, {}
    if len(labels) < 2:
        raise InputError(f"`{column}` needs at least two labels.", field=f"data.{column}")
    for option, label in (("control", options.control), ("treatment", options.treatment)):
        if label is not None and show(label) not in labels:
            message = (
                f"The {option} must be one of the labels of `{column}`, and `{show(label)}` is not left among them."
            )
            raise InputError(message, field=f"model.options.{option}")
        if label is not None:
            named[option] = labels.pop(show(label))
    for option in ("control", "treatment"):
        binding.constants[option] = named[option] if option in named else labels.pop(next(iter(labels)))
    control, treatment = (show(binding.constants[option]) for option in ("control", "treatment"))
    table.notes.append(f"The treatment is `{treatment}`, and the control is `{control}`.")
    return binding


def _ab_test(options: o.AbTest, table: Columns) -> Binding:
    return _contrast(options, table, _counts(options, table, group=(options.group, "group")))


def _effect_size(options: o.EffectSize, binding: Binding) -> Binding:
    direction = DIRECTIONS[options.alternative]
    binding.constants |= {"scale": options.scale, "direction": direction}
    binding.ranges["delta"] = Range(0 if direction > 0 else -math.inf, 0 if direction < 0 else math.inf, closed=True)
    return binding


def _t_test(options: o.TTest, table: Columns) -> Binding:
    inputs = _rows(options, table, **({"minus": (options.minus, "minus")} if options.minus else {}))
    if options.minus:
        first, second = table.used.values()
        table.use_only("difference", first - second)
        inputs = {"y": "difference"}
    table.insist_on_spread(str(inputs["y"]))
    return _effect_size(options, Binding(inputs, {"null_value": options.null_value}))


def _two_sample_t_test(options: o.TwoSampleTTest, table: Columns) -> Binding:
    binding = _contrast(options, table, _varying(options, table, group=(options.group, "group")))
    binding.fixed_labels = column = str(binding.inputs["group"])
    if len(table.labels(column)) > 2 or table.rows < 3:
        raise InputError(f"`{column}` must hold exactly two labels, in three rows or more.", field=f"data.{column}")
    return _effect_size(options, binding)


def _two_level_normal(options: o.Grouped, table: Columns) -> Binding:
    return _varying(options, table, group=(options.group, "group"))


def _meta_analysis(options: o.MetaAnalysis, table: Columns) -> Binding:
    inputs = _rows(options, table, group=(options.group, "group"), se=(options.se, "se"))
    if table.rows < 2 or (table.used[str(inputs["se"])] <= 0).any():
        raise InputError(f"`{inputs['se']}` needs two rows or more, all above 0.", field=f"data.{inputs['se']}")
    return Binding(inputs)


def _linear_regression(options: o.Regression, table: Columns) -> Binding:
    response, predictors = table.take(options.response, "response"), table.take_all(options.predictors, "predictors")
    table.drop_incomplete_rows()
    return Binding({"y": response, "X": predictors}, {"predictors": predictors})


def _change_point(options: o.ChangePoint, table: Columns) -> Binding:
    inputs = _rows(options, table, x=(options.predictor, "predictor"))
    table.insist_on_spread(predictor := str(inputs["x"]))
    lower, upper = options.bounds or (float(table.used[predictor].min()), float(table.used[predictor].max()))
    if lower >= upper:
        raise InputError("`bounds` is [lower, upper], with lower below upper.", field="model.options.bounds")
    return Binding(inputs, {"bounds": [lower, upper]}, {"theta": Range(lower, upper, closed=True)})


def _times(table: Columns, response: str, longest_lag: int) -> dict[str, Any]:
    """Later nulls in the response are missing values, which the fit estimates."""
    if table.rows <= longest_lag:
        message = f"`{response}` has {table.rows:,} rows, too few for a lag of {longest_lag:,}."
        raise InputError(message, field=f"data.{response}")
    table.insist_on_values(response, until=longest_lag)
    return {"T": table.rows, "first": longest_lag + 1}


def _koyck(options: o.OnePredictor, table: Columns) -> Binding:
    response, predictor = table.take(options.response, "response"), table.take(options.predictor, "predictor")
    table.insist_on_values(predictor)
    return Binding({"y": response, "x": predictor}, _times(table, response, 1), {"lambda": CHANCE})


def _threshold_arch(options: o.ThresholdArch, table: Columns) -> Binding:
    response = table.take(options.response, "response")
    if max(options.variance_lags) >= table.rows:
        message = f"`{response}` has {table.rows:,} rows, too few for these `variance_lags`."
        raise InputError(message, field="model.options.variance_lags")
    constants = _times(table, response, max(options.lags)) | options.model_dump(include={"lags", "variance_lags"})
    return Binding({"y": response}, constants, {"theta": Range(0, closed=True)})


def _garch(options: o.Response, table: Columns) -> Binding:
    table.insist_on_values(response := table.take(options.response, "response"))
    table.insist_on_spread(response)
    return Binding({"y": response}, {"T": table.rows}, {"alpha": CHANCE, "beta": CHANCE})


def _var_ssvs(options: o.VarSsvs, table: Columns) -> Binding:
    series = table.take_all(options.series, "series")
    for name in series:
        table.insist_on_values(name)
    if options.spike_variance > options.slab_variance:
        raise InputError("`spike_variance` cannot be above `slab_variance`.", field="model.options.spike_variance")
    constants = _times(table, series[0], max(options.lags)) | {"series": series, "gated": options.selection == "gated"}
    constants |= options.model_dump(include={"lags", "inclusion", "slab_variance", "spike_variance"})
    return Binding({"table": series}, constants, {"Gamma": Range(0, 1, closed=True, whole=True)})


BINDERS: dict[str, Callable[[Any, Columns], Binding]] = {
    "proportion": _counts,
    "ab_test": _ab_test,
    "normal_mean": _normal_mean,
    "t_test": _t_test,
    "two_sample_t_test": _two_sample_t_test,
    "two_level_normal": _two_level_normal,
    "meta_analysis": _meta_analysis,
    "linear_regression": _linear_regression,
    "change_point": _change_point,
    "koyck": _koyck,
    "threshold_arch": _threshold_arch,
    "threshold_arch_in_mean": _threshold_arch,
    "garch": _garch,
    "var_ssvs": _var_ssvs,
}
