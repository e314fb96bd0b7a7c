"""The examples in the OpenAPI document, on simulated data. Each runs as it stands."""

from random import Random
from typing import Any

Examples = dict[str, dict[str, Any]]

COIN: dict[str, Any] = {
    "model": {"kind": "program", "code": "r ~ binomial(n, p); p ~ beta(1, 1)"},
    "data": {"r": 55, "n": 91},
    "settings": {"seed": 1},
}
COINS: dict[str, Any] = COIN | {"variations": [{"r": 40}, {"r": 50}]}
TRIALS = "y ~ normal(theta, se); theta[1:4] ~ normal(mu, tau); mu ~ normal(0, 10); tau ~ half_normal(5)"
SUPPLY_AND_DEMAND = [
    ["truncated(student_t(3, 0.6, 0.6), lower=0)", 1],
    ["truncated(student_t(3, -0.6, 0.6), upper=0)", 1],
]
SURVEY = {
    "informant": ["a", "a", "b", "b", "c", "c"],
    "sp_name": ["nettle", "willow"] * 3,
    "food": [1, 0, 1, 0, 0, 0],
    "medicine": [1, 1, 0, 1, 1, 1],
}


def _example(summary: str, value: Any) -> dict[str, Any]:
    return {"summary": summary, "value": value}


def _fit(summary: str, data: dict[str, Any], **model: Any) -> dict[str, Any]:
    return _example(summary, {"model": model, "data": data})


def _fits() -> Examples:
    random = Random(1)
    x, z, noise = ([round(random.gauss(0, 1), 2) for _ in range(100)] for _ in range(3))
    table = {"y": [round(1 + 2 * a + e, 2) for a, e in zip(x[:12], noise, strict=False)], "x": x[:12], "z": z[:12]}
    pair = [round(0.6 * a + 0.8 * b, 2) for a, b in zip(x, z, strict=True)]
    trials = {"y": [2.8, 0.8, -0.3, 1.7], "se": [1.5, 1.0, 1.6, 1.1]}
    arms = {"y": [31, 44], "n": [400, 410], "group": ["control", "treatment"]}
    market = {"price": x[:24], "quantity": pair[:24]}
    return {
        "coin": _example("A proportion, which has a closed form", COIN),
        "trials": _fit("A hierarchical program", trials, kind="program", code=TRIALS),
        "regression": _fit("A formula", table, kind="formula", formula="y ~ x", priors={"b": "normal(0, 5)"}),
        "ab_test": _fit("A template", arms, kind="template", name="ab_test"),
        "model_averaging": _fit("Which predictors matter", table, kind="model_averaging", response="y"),
        "structural_var": _fit(
            "Supply and demand", market, kind="structural_var", series=list(market), A=SUPPLY_AND_DEMAND, lags=1
        ),
        "dcc_garch": _fit("Correlated returns", {"a": x, "b": pair}, kind="dcc_garch", correlation="constant"),
        "ethnobotany": _fit("A survey of plant uses", SURVEY, kind="ethnobotany"),
    }


def _question(fit: str, summary: str, value: dict[str, Any]) -> Examples:
    """It takes the name of the example whose fit it is asked of."""
    return {fit: _example(f"{summary}, of the fit example `{fit}`", value)}


def request_examples() -> dict[str, Examples]:
    """By operation id."""
    fits = _fits()
    return {
        "create_fit": fits,
        "check_model": {name: fits[name] for name in ("regression", "trials")},
        "create_batch": {"coins": _example("Two proportions", COINS | {"expressions": {"odds": "p / (1 - p)"}})},
        "create_dataset": {"csv": _example("A CSV file", "x,y\n1,2.9\n2,5.1\n3,7.2\n")},
        "query_fit": _question("coin", "The odds", {"expressions": {"odds": "p / (1 - p)", "biased": "p > 0.5"}}),
        "predict": _question("coin", "Heads in ten more tosses", {"data": {"n": 10}})
        | _question("regression", "Expected values for new rows", {"data": {"x": [0, 1]}, "kind": "mean"})
        | _question("structural_var", "A forecast", {"horizon": 4}),
        "get_conditional_effects": _question("regression", "The fitted line", {"effects": ["x"], "resolution": 5}),
    }
