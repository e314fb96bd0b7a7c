"""Queries, expected values, and results too large to hold at once."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from pytest import approx

import bayesd
from bayesd.errors import InputError, LimitError
from bayesd.ir.evaluate import constant
from bayesd.ir.expr import lift
from bayesd.prediction import outputs, predict, query
from bayesd.schemas.questions import PredictionRequest, QueryRequest
from tests.distributions.calls import draw
from tests.distributions.table import ARRAYS, SCALARS, each

GROUPS = "y ~ normal(a[g] + b * x, 1); a[levels(g)] ~ normal(0, 1); b ~ normal(0, 1); m[2:3] = b"
DATA = {"y": [1, 2, 3], "g": ["u", "v", "u"], "x": [1, 2, 6], "unused": [5, 5, 8]}


def test_queries(fixed):
    fit = fixed(GROUPS, DATA, 16, a=[1, 5], b=2)
    rows = fit.query(gap='a["v"] - a["u"]', twice="2 * a", m="m", extra="b * max(unused)", low="cdf(b, normal(2, 1))")
    expected = {"gap": 4, "twice[u]": 2, "twice[v]": 10, "m[2]": 2, "m[3]": 2, "extra": 16, "low": 0.5}
    assert {name: row.mean for name, row in rows.items()} == approx(expected)
    rows = fit.query({"x": [10, 20], "price": 3}, centred="b * (x - mean(x))", cost="price * mean(b * x)")
    assert [row.mean for row in rows.values()] == [14, 34, 90]


@pytest.mark.parametrize(
    ("code", "words", "column"),
    [
        ("1 + bb", "no variable `bb`. Did you mean `b`", 5),
        ('b + a["w"]', "no label `w`", 5),
        ("b +", "ends too soon", None),
        ("", "ends too soon", None),
        ("b; c ~ normal(0, 1)", "c", 4),
        ("b = 2", "cannot stand here", 3),
        ("g", "is text", 1),
        ("m[1] + 1", "no statement defines it", None),
        ("x + a", "shapes do not match", 3),
        ("rep(b, 100000, 100000)", "limit", 1),
    ],
)
def test_a_fault_points_into_the_expression(fixed, code, words, column):
    with pytest.raises(InputError, match=words) as caught:
        fixed(GROUPS, DATA, 16, a=[1, 5], b=2).query(fine="b", wrong=code)
    assert caught.value.field == "expressions.wrong"
    assert column in (None, caught.value.place.column)


def test_a_fitted_model_from_end_to_end():
    posterior = bayesd.fit("k ~ binomial(n, p); p ~ beta(1, 1)", {"k": 3, "n": 8}, bayesd.Settings(seed=1))
    (row,) = predict(posterior, PredictionRequest(data={"n": 20})).summary
    assert abs(row.mean - 8) < 4 * row.mcse
    (row,) = query(posterior, QueryRequest(expressions={"odds": "p / (1 - p)"})).summary
    assert abs(row.mean - 0.8) < 4 * row.mcse


def test_the_same_request_gives_the_same_answer(fixed):
    fit = fixed(GROUPS, DATA, 16, a=[1, 5], b=2)
    request = {"data": {"g": ["w"], "x": [0]}}
    assert fit.predict(**request) == fit.predict(**request) != fit.predict(**request, seed=1)


def test_angles_are_summarised_on_the_circle(fixed):
    fit = fixed("y ~ von_mises(mu, 4); mu ~ circular_uniform()", {"y": 3}, mu=3.1)
    row = fit.predict()["y"]
    assert abs(np.angle(np.exp(1j * (row.mean - 3.1)))) < 4 * row.mcse < 0.05


@each(SCALARS + ARRAYS)
def test_an_expected_value_is_the_mean_of_the_draws(row):
    distribution = row.call.instance(row.event_shape)
    at = [size - 1 if axis == 0 else 0 for axis, size in enumerate(row.event_shape)]
    expected = distribution.expectation(*map(lift, at))
    if expected is None or distribution.support.kind == "circle" or distribution.name == "multinomial":
        return
    if not np.isfinite(constant(expected)):
        assert "cauchy" in row.call.code()
        return
    drawn = draw(distribution, 4000)[(slice(None), *at)]
    assert abs(drawn.mean() - constant(expected)) <= 4.5 * drawn.std() / np.sqrt(len(drawn)) + 1e-12


def test_an_expected_value_without_a_formula_is_simulated(fixed):
    fit = fixed("y ~ truncated(laplace(mu, 1), lower=mu); mu ~ normal(0, 1)", {"y": 3}, 400, mu=2)
    row = fit.predict(kind="mean")["y"]
    assert abs(row.mean - 3) < 4.5 / np.sqrt(400 * 400)
    assert "no formula" in fit.answer.notes[0]


@pytest.mark.parametrize("interval", ["eti", "hdi"])
def test_many_rows_are_summarised_in_little_memory(fixed, interval):
    rng = np.random.default_rng(0)
    b, new = rng.normal(size=(6, 2000)), rng.normal(size=(3000, 6))
    fit = fixed("mu = X @ b; y ~ normal(mu, 1); b[1:6] ~ normal(0, 1)", {"X": new[:3], "y": [0] * 3}, 2000, b=b)
    (few,) = fit.predict(data={"X": new[-1:]}, kind="mean", interval=interval).values()
    tracemalloc.start()
    rows = fit.predict(data={"X": new}, kind="mean", interval=interval)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 3000 * 2000 / 3
    assert [row.mean for row in rows.values()] == approx(new @ b.mean(axis=1))
    for column in ("sd", "median", "lower", "upper"):
        assert getattr(rows["y[3000]"], column) == approx(getattr(few, column))
    assert np.mean([row.mcse / row.sd for row in rows.values()]) == approx(2000**-0.5, rel=0.25)
    with pytest.raises(LimitError, match="thin"):
        fit.predict(data={"X": new}, draws=True)


@pytest.mark.parametrize("thin", [1, 3])
def test_a_long_recurrence_runs_a_few_draws_at_a_time(fixed, monkeypatch, thin):
    monkeypatch.setattr(outputs, "STORED_VALUES", 200)
    code = "z[1] = b; for t in 2:T { z[t] = z[t-1] + b }; y ~ normal(z[T], 1); b ~ normal(0, 1)"
    b = np.arange(64.0)
    fit = fixed(code, {"y": 0, "T": 5}, 64, b=b)
    fit.predict(data={"T": 20}, kind="mean", vars=["y", "z[2]"], draws=True, thin=thin)
    chains = b.reshape(4, -1)[:, ::thin]
    assert fit.answer.draws == {"y": (20 * chains).tolist(), "z[2]": (2 * chains).tolist()}


def test_the_records_need_no_numpy():
    code = "import sys, bayesd.schemas.questions; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_quantiles_of_data_keep_their_fitted_values(fixed):
    fit = fixed("y ~ normal(b * (x - median(x)) / quantile(x, 0.75), 1); b ~ normal(0, 1)", DATA, 16, b=2)
    assert [row.mean for row in fit.predict(data={"x": [10, 22]}, kind="mean").values()] == approx([4, 10])


def test_censoring_flags_leave_the_formula_for_a_mean(fixed):
    fit = fixed("y ~ censored(weibull(2, s), right=x > 1); s ~ exponential(1)", DATA, 16, s=2)
    assert fit.predict(kind="mean")["y[3]"].mean == approx(np.sqrt(np.pi))
