"""Bad requests are refused by name, and doubtful ones get a note."""

import numpy as np
import pytest

import bayesd
from bayesd.errors import FitError, InputError, LimitError
from bayesd.schemas.questions import PredictionRequest
from tests.systems.dcc_oracle import fit, returns

DATA = returns(2, 120)
X = DATA["x"]


@pytest.mark.parametrize(
    ("model", "changes", "field", "words"),
    [
        ({"series": ["x"]}, {}, "model.series", "two"),
        ({"series": []}, {}, "model.series", "two"),
        ({"series": ["x", "x"]}, {}, "model.series", "`x`"),
        ({"series": ["x", "y3"]}, {}, "model.series", "`y3`"),
        ({}, {"x": [*X[:50], None, *X[51:]]}, "data.x", "Row 51"),
        ({}, {"x": np.ones(120)}, "data.x", "vary"),
        ({}, {"x": X * 1e80}, "data.x", "units"),
        ({}, {"twice": 2 * X}, "model.series", "`x`, `twice`"),
        ({}, {name: x[:99] for name, x in DATA.items()}, "data", "100 rows"),
        ({"correlation": "constant", "dynamics": "diagonal"}, {}, "model.dynamics", "dynamics"),
        ({"priors": {"gamma": 0}}, {}, "model.priors.gamma", "no parameter"),
        ({"priors": {"mu[w]": 0}}, {}, "model.priors.mu[w]", "no such element"),
        ({"priors": {"a[1]": 0}}, {}, "model.priors.a[1]", "no such element"),
        ({"priors": {"omega": 0}}, {}, "model.priors.omega", "between"),
        ({"priors": {"omega": "jeffreys()"}}, {}, "model.priors.omega", "improper"),
        ({"distribution": "student_t", "priors": {"nu": "flat()"}}, {}, "model.priors.nu", "improper"),
        ({"priors": {"a": "poisson(1)"}}, {}, "model.priors.a", "continuous"),
        ({"priors": {"a": "uniform(2, 3)"}}, {}, "model.priors.a", "outside"),
        ({"priors": {"a": "normal(b, 1)"}}, {}, "model.priors.a", "`b`"),
        ({"priors": {"a": "beta(1, 1); x ~ flat()"}}, {}, "model.priors.a", "prior of `a`"),
        ({"priors": {"a": 0.2, "b": 0.8}}, {}, "model.priors.a", "no room"),
        ({"priors": {"alpha[x]": 0.3, "beta": "uniform(0.8, 1)"}}, {}, "model.priors.alpha[x]", "no room"),
        ({"variance": "gjr", "priors": {"alpha": 0.1, "gamma": -0.2}}, {}, "model.priors.alpha", "no room"),
        ({"dynamics": "diagonal", "priors": {"A": 0, "B[x]": 0.1, "B[y2]": 0.99}}, {}, "model.priors.A", "no room"),
    ],
)
def test_refusals(model, changes, field, words):
    with pytest.raises(InputError) as refusal:
        bayesd.check({"kind": "dcc_garch", **model}, DATA | changes)
    assert refusal.value.field == field
    assert words in refusal.value.message


@pytest.mark.parametrize(
    ("estimation", "name", "value"),
    [
        ("joint", "method", "smc"),
        ("joint", "init", {"a": 0.1}),
        ("two_stage", "method", "nuts"),
        ("fixed_margins", "prior_only", True),
    ],
)
def test_settings_that_cannot_be_heeded(estimation, name, value):
    with pytest.raises(InputError, match=name):
        fit(DATA, {name: value}, estimation=estimation)


def test_limits_of_size_and_time():
    with pytest.raises(LimitError, match="draws"):
        fit(DATA, {"draws": 1_000_000})
    with pytest.raises(LimitError, match="series"):
        fit({f"s{k}": X for k in range(101)})
    with pytest.raises(FitError, match="max_seconds"):
        fit(DATA, {"max_seconds": 1e-6}, estimation="two_stage")


def test_rows_keep_their_numbers_and_doubts_are_noted():
    data = {name: [None, *x] for name, x in DATA.items()} | {"t": np.arange(121)}
    posterior = fit(data, estimation="two_stage", priors={"a": "beta(2, 50)"})
    notes = " ".join(posterior.report.notes)
    assert all(words in notes for words in ("Rows 2 to 121", "`t` is very like", "prior of `a` is not used"))
    assert posterior.summary(["volatility"])[0].name == "volatility[2,x]"
    assert posterior.predict(PredictionRequest(horizon=1)).summary[0].name == "y[122,x]"
    with pytest.raises(InputError, match="no `y2`"):
        posterior.predict(PredictionRequest(data={"x": [1.0]}))
    with pytest.raises(InputError, match="`w` is not one"):
        posterior.plot("volatility", ["w"])
