"""An item of a batch has the numbers of a fit to its data alone, however it was computed."""

from itertools import chain

import numpy as np
import pytest
from scipy import stats

import bayesd
from bayesd.batches import Batch, items
from bayesd.errors import BayesdError, InputError
from bayesd.prediction import query
from bayesd.requests import Program, Template
from bayesd.schemas.questions import QueryRequest

COUNT = 12
SETTINGS = bayesd.Settings(seed=3, draws=200)


def program(code):
    return Program(kind="program", code=code)


def arms(rng):
    return {"y": rng.integers(0, 40, 2).tolist(), "n": rng.integers(40, 90, 2).tolist()}


AB = program("y ~ binomial(n, p); p[1:2] ~ beta(1, 1)")
LIFT = {"lift": "p[2] / p[1] - 1", "best": "p == max(p)"}
STACKABLE = {
    "no draws": Batch(AB, {}, SETTINGS),
    "expressions": Batch(AB, {}, SETTINGS, LIFT),
    "template": Batch(Template(kind="template", name="ab_test"), {"group": ["old", "new"]}, SETTINGS),
    "loops and locals": Batch(
        program("for k in 1:2 { rate = r[k] * n[k]; y[k] ~ poisson(rate); r[k] ~ gamma(2, 1) }; rate = sum(r)"),
        {},
        SETTINGS,
        {"mean": "sum(r[y] * n[y] for y in 1:2)"},
    ),
    "simplex": Batch(program("y ~ multinomial(w); w ~ dirichlet(n / 50); gap = w[1] - w[2]"), {}, SETTINGS),
    "regression": Batch(
        program("y ~ normal(a + b * n, sqrt(v)); a ~ normal(0, sqrt(v)); b ~ normal(0, sqrt(v)); v ~ inv_gamma(3, 2)"),
        {},
        SETTINGS,
        {"at": "a + 3 * b", "spread": "b / sqrt(v)"},
    ),
    "normal means": Batch(program("y ~ normal(m, n / 9); m[1:2] ~ normal(0, 9); d = m[1] - m[2]"), {}, SETTINGS),
}


@pytest.fixture
def fits_alone(monkeypatch):
    calls = []
    monkeypatch.setattr(items, "fit", lambda *arguments: calls.append(1) or bayesd.fit(*arguments))
    return calls


def run(batch, variations):
    return list(chain.from_iterable(batch.fit(variations)))


def assert_as_alone(batch, variations, results):
    for variation, result in zip(variations, results, strict=True):
        posterior = bayesd.fit(batch.source(variation), {}, batch.settings)
        rows = posterior.report.summary
        if batch.expressions:
            rows = rows + query(posterior, QueryRequest(expressions=batch.expressions)).summary
        assert [row.model_dump() for row in result.summary] == [pytest.approx(row.model_dump()) for row in rows]
        assert result.diagnostics == posterior.report.diagnostics


@pytest.mark.parametrize("name", STACKABLE)
def test_conjugate_items_are_stacked(name, fits_alone):
    variations = [arms(np.random.default_rng(k)) for k in range(COUNT)]
    results = run(STACKABLE[name], variations)
    assert len(fits_alone) == 1
    assert_as_alone(STACKABLE[name], variations, results)


def test_a_stack_too_large_for_dense_algebra(fits_alone):
    variations = [arms(np.random.default_rng(k)) for k in range(200)]
    results = run(STACKABLE["regression"], variations)
    assert len(fits_alone) == 1
    assert_as_alone(STACKABLE["regression"], variations[-3:], results[-3:])


def test_a_grid_of_priors(fits_alone):
    batch = Batch(program("y ~ binomial(n, p); p ~ beta(a, a)"), {"y": 3, "n": 10, "a": 1})
    grid = np.geomspace(0.5, 50, COUNT)
    lowers = [result.summary[0].lower for result in run(batch, [{"a": a} for a in grid])]
    np.testing.assert_allclose(lowers, stats.beta.ppf(0.025, grid + 3, grid + 7))
    assert len(fits_alone) == 1


def test_bad_items_fail_alone(fits_alone):
    variations = [arms(np.random.default_rng(k)) for k in range(60)]
    bad = {0: {"y": [5, 5]}, 7: {"y": [99, 1], "n": [9, 9]}, 8: 4, 30: {"y": ["a", "b"], "n": [9, 9]}}
    results = run(STACKABLE["expressions"], [bad.get(k, variation) for k, variation in enumerate(variations)])
    assert {k for k, result in enumerate(results) if isinstance(result, BayesdError)} == set(bad)
    assert "`y[1]`" in results[7].message
    assert len(fits_alone) < 12
    assert_as_alone(STACKABLE["expressions"], variations[9:30], results[9:30])


@pytest.mark.parametrize(
    ("code", "varied"),
    [
        ("y[1:K] ~ poisson(r); r[1:K] ~ gamma(2, 1)", lambda k: {"K": 3 - k % 3}),
        ("y ~ poisson(r[g]); r[levels(g)] ~ gamma(2, 1)", lambda k: {"g": [1, 1, 2 + k]}),
        ("y ~ poisson(r); r ~ gamma(2, 1); d = where(on, r, 0)", lambda k: {"on": k % 2}),
        ("y ~ poisson(r); r ~ gamma(2, 1); next ~ poisson(r)", lambda k: {"y": [k, 1, 2]}),
        ("y ~ poisson(r); r ~ gamma(2, 1)", lambda k: {"y": [k, None if k % 2 else 1, *range(k % 3)]}),
        ("y ~ poisson(r); r ~ lognormal(0, s)", lambda k: {"s": 0.3 + k}),
    ],
)
def test_items_that_differ_in_more_than_their_numbers(code, varied):
    batch, variations = Batch(program(code), {"y": [3, 0, 5]}, SETTINGS), [varied(k) for k in range(8)]
    assert_as_alone(batch, variations, run(batch, variations))


def test_faults_that_no_data_could_mend():
    for batch in (
        Batch(program("y ~")),
        Batch(AB, expressions={"a": "p +"}),
        Batch(Template(kind="template", name="")),
    ):
        with pytest.raises(InputError):
            batch.check()
