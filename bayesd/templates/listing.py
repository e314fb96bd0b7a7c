"""The templates as users see them. The HTTP layer imports this module, so it imports no NumPy."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from random import Random
from typing import Any, NamedTuple

from pydantic import Field, ValidationError

from bayesd.errors import InputError, suggestion
from bayesd.schemas.results import Result
from bayesd.templates import examples
from bayesd.templates import options as o


class Entry(NamedTuple):
    title: str
    equations: list[str]  # N(m, v) has variance v.
    data: str
    options: type[o.Options]
    example: Callable[[Random], examples.Table]
    forecasts: bool = False


SERIES = "`response`: a series, in time order."
COUNTS = "`response`: successes. `trials`: their number of trials, unless each row is one trial."
GROUPS = "`response`: numbers. `group`: a label for each."
ARCH = [
    "y[t] ~ N(μ[t], σ²[t]), ε[t] = y[t] − μ[t], δ[t] = 1 if ε[t] > 0, else 0",
    "σ²[t] = ω + Σ_b (θ[b,1] δ[t−b] + θ[b,2] (1 − δ[t−b])) ε²[t−b]",
]
ARCH_PRIORS = "α, φ ~ N(0, 1000); ω ~ half-Cauchy(25); θ ~ U(0, 1)"
POPULATION = "θ[j] ~ N(μ, τ²)"

ENTRIES = {
    "proportion": Entry(
        "A proportion", ["y ~ Binomial(n, p)", "p ~ Beta(1, 1)"], COUNTS, o.Counts, examples.proportion
    ),
    "ab_test": Entry(
        "An A/B test of proportions, with any number of arms",
        ["y[i] ~ Binomial(n[i], p[group[i]])", "p ~ Beta(1, 1)", "lift = p[treatment] / p[control] − 1"],
        f"{COUNTS} `group`: the arm of each row.",
        o.AbTest,
        examples.ab_test,
    ),
    "normal_mean": Entry(
        "A normal mean", ["y[i] ~ N(μ, σ²)", "p(μ, σ) ∝ 1 / σ"], "`response`: numbers.", o.Response, examples.sample
    ),
    "t_test": Entry(
        "The one-sample or paired t-test, with its Bayes factor",
        ["y[i] ~ N(μ₀ + δσ, σ²)", "δ ~ Cauchy(0, r); p(σ²) ∝ 1 / σ²"],
        "`response`: numbers. `minus`: their partners, if they are paired.",
        o.TTest,
        examples.sample,
    ),
    "two_sample_t_test": Entry(
        "The two-sample t-test, with its Bayes factor",
        ["y[i] ~ N(μ ± δσ / 2, σ²)", "δ ~ Cauchy(0, r); p(μ, σ²) ∝ 1 / σ²"],
        "`response`: numbers. `group`: one of two labels for each.",
        o.TwoSampleTTest,
        examples.two_samples,
    ),
    "two_level_normal": Entry(
        "The two-level normal model",
        ["y[i] ~ N(θ[group[i]], σ²)", POPULATION, "μ ~ N(ȳ, 100 s²); τ, σ ~ half-t(3, 2.5 s), where s is the sd of y"],
        GROUPS,
        o.Grouped,
        examples.groups,
    ),
    "meta_analysis": Entry(
        "The two-level normal model with known standard errors",
        [
            "y[i] ~ N(θ[group[i]], se[i]²)",
            POPULATION,
            "μ ~ N(ȳ, 100 s²); τ ~ half-t(3, s), where s² = var(y) + mean(se²)",
        ],
        f"{GROUPS} `se`: the standard error of each.",
        o.MetaAnalysis,
        examples.studies,
    ),
    "linear_regression": Entry(
        "Linear regression",
        ["y[i] ~ N(α + x[i]′β, σ²)", "α, β ~ N(0, 1000); σ ~ half-Cauchy(25)"],
        "`response` and `predictors`: numbers.",
        o.Regression,
        examples.regression,
    ),
    "change_point": Entry(
        "Regression with a change of slope",
        ["y[i] ~ N(α + β₁ x[i] + β₂ max(x[i] − θ, 0), σ²)", "α, β ~ N(0, 1000); σ ~ half-Cauchy(25); θ ~ U(bounds)"],
        "`response` and `predictor`: numbers.",
        o.ChangePoint,
        examples.change_point,
    ),
    "koyck": Entry(
        "Koyck's distributed lag",
        [
            "y[t] ~ N(α + φ y[t−1] + β z[t], σ²), z[t] = x[t] + λ z[t−1]",
            "α, β, φ ~ N(0, 1000); λ ~ U(0, 1); σ ~ half-Cauchy(25)",
        ],
        "`response` and `predictor`: series, in time order.",
        o.OnePredictor,
        examples.koyck,
        forecasts=True,
    ),
    "threshold_arch": Entry(
        "Threshold ARCH",
        [*ARCH, "μ[t] = α + Σ_a φ[a] y[t−a]", ARCH_PRIORS],
        SERIES,
        o.ThresholdArch,
        examples.threshold_arch,
        forecasts=True,
    ),
    "threshold_arch_in_mean": Entry(
        "Threshold ARCH-in-mean",
        [*ARCH, "μ[t] = α + Σ_a φ[a] y[t−a] + (γ₁ δ[t−1] + γ₂ (1 − δ[t−1])) σ²[t−1]", f"γ, {ARCH_PRIORS}"],
        SERIES,
        o.ThresholdArch,
        examples.threshold_arch_in_mean,
        forecasts=True,
    ),
    "garch": Entry(
        "GARCH(1,1)",
        [
            "y[t] ~ N(μ, σ²[t]), σ²[t] = ω + α (y[t−1] − μ)² + β σ²[t−1], σ²[1] = s², the variance of y",
            "μ ~ N(ȳ, s²); ω ~ half-normal(s²); α ~ U(0, 1); β ~ U(0, 1 − α)",
        ],
        SERIES,
        o.Response,
        examples.garch,
        forecasts=True,
    ),
    "var_ssvs": Entry(
        "A vector autoregression with stochastic search variable selection",
        [
            "y[t,j] ~ N(α[j] + Σ_l Σ_i Γ[i,j,l] Φ[i,j,l] y[t−l,i], σ[j]²)",
            "Γ ~ Bernoulli(0.5); Φ ~ N(0, 10) if Γ = 1, else N(0, 0.01)",
            "α ~ N(0, 1000); σ ~ half-Cauchy(25)",
        ],
        "`series`: columns in time order, with sds near 1 to suit the spike and the slab.",
        o.VarSsvs,
        examples.var,
        forecasts=True,
    ),
}


class TemplateDescription(Result):
    name: str
    title: str
    equations: list[str] = Field(description="With the default priors. N(m, v) has variance v.")
    code: str = Field(description="The program, before options change it.")
    data: str = Field(description="The columns that it reads, by the options that name them.")
    options: dict[str, Any] = Field(description="The JSON Schema of each option.")
    forecasts: bool = Field(description="Whether its predictions take `horizon`.")
    example: dict[str, Any] = Field(description="A fit request on simulated data.")


def program(name: str) -> str:
    return files("bayesd.templates").joinpath("programs", f"{name}.bayes").read_text(encoding="utf-8")


@cache
def catalogue() -> tuple[TemplateDescription, ...]:
    return tuple(_describe(name, entry) for name, entry in ENTRIES.items())


def _describe(name: str, entry: Entry) -> TemplateDescription:
    table = entry.example(Random(1))
    data = {column: [x if isinstance(x, str) else round(x, 3) for x in values] for column, values in table.items()}
    return TemplateDescription(
        name=name,
        title=entry.title,
        equations=entry.equations,
        code=program(name),
        data=entry.data,
        options=entry.options.model_json_schema()["properties"],
        forecasts=entry.forecasts,
        example={"model": {"kind": "template", "name": name}, "data": data},
    )


def read_options(name: str, given: dict[str, Any] | None) -> o.Options:
    """All that can be checked without the data."""
    if name not in ENTRIES:
        hint = suggestion(name, ENTRIES) or f" The templates are {', '.join(ENTRIES)}."
        raise InputError(f"There is no template `{name}`.{hint}", field="model.name")
    kind = ENTRIES[name].options
    try:
        return kind.model_validate(given or {})
    except ValidationError as error:
        fault = error.errors()[0]
        option = str(fault["loc"][0]) if fault["loc"] else "options"
        message = f"The option `{option}` is not valid: {fault['msg'].removeprefix('Value error, ').lower()}."
        if fault["type"] == "extra_forbidden":
            hint = suggestion(option, kind.model_fields) or f" Its options are {', '.join(kind.model_fields)}."
            message = f"`{name}` has no option `{option}`.{hint}"
        raise InputError(message, field=f"model.options.{option}") from None
