"""Enumeration against least squares on every subset."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayesd.errors import FitError
from bayesd.progress import unwatched
from bayesd.schemas.averaging import ModelAveraging
from bayesd.schemas.questions import PredictionRequest, QueryRequest
from bayesd.systems.averaging import enumeration, size_prior
from bayesd.systems.averaging.design import Design
from bayesd.systems.averaging.model_prior import ModelPrior
from tests.systems.averaging_oracle import Oracle, beta_binomial, column, fit, simulate

ROWS = 24
DATA = simulate(ROWS, 4)


def assert_matches(posterior, oracle, tolerance=1e-6):
    details, count = posterior.report.details, len(oracle.inclusion)
    assert posterior.report.method == "exact" and posterior.report.diagnostics.reliable
    assert_allclose(column(posterior, "included"), oracle.inclusion, rtol=tolerance)
    assert_allclose(details["size_prior"], oracle.size_prior, rtol=1e-9)
    assert_allclose(details["size_posterior"], oracle.size_posterior, rtol=100 * tolerance)
    means, sds = np.array([oracle.moments(f) for f in np.eye(count)]).T
    assert_allclose(column(posterior, "beta") / sds, means / sds, rtol=tolerance, atol=tolerance)
    assert_allclose(column(posterior, "beta", "sd"), sds, rtol=10 * tolerance)
    (intercept,), (mean, sd) = posterior.summary(["intercept"]), oracle.moments(-oracle.x_mean, 1 / oracle.rows)
    assert_allclose([intercept.mean, intercept.sd], [oracle.y_mean + mean, sd], rtol=10 * tolerance)
    positive = np.array([oracle.above(f, 0.0) for f in np.eye(count)]) / oracle.inclusion
    assert_allclose([row["positive_if_included"] for row in details["coefficients"]], positive, atol=3e-6)
    best = np.argsort(-oracle.weights)[:20]
    assert_allclose([m["probability"] for m in details["top_models"]], oracle.weights[best], rtol=100 * tolerance)
    factors = {tuple(np.flatnonzero(m.included) + 1): m.log_factor for m in oracle.models}
    for model in details["top_models"]:
        own = factors[tuple(int(name[1:]) for name in model["predictors"])]
        assert model["log_bayes_factor"] == pytest.approx(own, abs=10 * tolerance)


@pytest.mark.parametrize(
    ("request_", "g", "a"),
    [
        ({}, ROWS, None),
        ({"g": 0.5}, 0.5, None),
        ({"g": "RIC"}, 16, None),
        ({"g": "BRIC"}, ROWS, None),
        ({"g": "HQ"}, math.log(ROWS) ** 3, None),
        ({"g": "EBL"}, "EBL", None),
        ({"g": "hyper"}, "hyper", 2 + 2 / ROWS),
        ({"g": "hyper", "hyper_a": 4}, "hyper", 4),
    ],
)
def test_every_prior_on_g(request_, g, a):
    posterior, oracle = fit(DATA, **request_), Oracle(DATA, g, a, beta_binomial(1, 1))
    assert_matches(posterior, oracle)
    (shrinkage, sigma), half = posterior.summary(["shrinkage", "sigma"]), (ROWS - 1) / 2
    mean = oracle.expect(lambda m, s, scale: s)
    assert shrinkage.mean == pytest.approx(mean, abs=1e-6)
    assert shrinkage.sd**2 == pytest.approx(oracle.expect(lambda m, s, scale: (s - mean) ** 2), abs=1e-6)
    ratio = math.sqrt(half) * math.exp(math.lgamma(half - 0.5) - math.lgamma(half))
    assert sigma.mean == pytest.approx(ratio * oracle.expect(lambda m, s, scale: scale), rel=1e-6)
    certainty = [oracle.expect(lambda m, s, scale, j=j: 1.0 * (s * m.b[j] > 0)) for j in range(4)] / oracle.inclusion
    assert_allclose([row["sign_certainty"] for row in posterior.report.details["coefficients"]], certainty, atol=1e-6)


@pytest.mark.parametrize("g", [3, "EBL", "hyper"])
def test_draws_have_the_exact_moments(g):
    posterior = fit(simulate(12, 4, noise=1.5), {"draws": 10_000}, g=g)
    for row in posterior.summary():
        draws = posterior.draws([row.name]).values.ravel()
        assert abs(draws.mean() - row.mean) <= 4.5 * row.sd / 200 + 1e-12, row.name
        squares = np.square(draws - row.mean)
        assert abs(squares.mean() - row.sd**2) <= 4.5 * squares.std() / 200 + 1e-12, row.name


@pytest.mark.parametrize(
    ("request_", "log_prior"),
    [
        ({"inclusion": 0.2}, lambda flags: flags.sum() * math.log(0.25)),
        ({"inclusion": "beta(2, 1 / 2)"}, beta_binomial(2, 0.5)),
        ({"inclusion": {"x1": 0.01, "x4": 0.8}}, lambda flags: flags @ special.logit([0.01, 0.5, 0.5, 0.8])),
        ({"expected_size": 1}, beta_binomial(1, 3)),
        ({"size_weights": [5, 1, 2, 3, 9]}, lambda flags: math.log([5, 1, 2, 3, 9][flags.sum()])),
        ({"always": ["x3"], "expected_size": 2}, lambda flags: beta_binomial(1, 2, 1)(flags) if flags[2] else -np.inf),
        ({"always": ["x1", "x2", "x3", "x4"]}, lambda flags: 0.0 if flags.all() else -np.inf),
    ],
)
def test_every_prior_on_models(request_, log_prior):
    assert_matches(fit(DATA, **request_), Oracle(DATA, ROWS, None, log_prior))


@pytest.mark.parametrize("g", ["EBL", "hyper"])
def test_many_blocks_with_heredity_always_and_collinear_columns(g, monkeypatch):
    monkeypatch.setattr(enumeration, "BLOCK_BITS", 2)
    data = simulate(20, 7, seed=1)
    data["x7"] = data["x2"] - 3 * data["x3"]

    def log_prior(flags):
        allowed = flags[4] and flags[0] <= (flags[3] and flags[5]) and flags[5] <= flags[1]
        return beta_binomial(1, 1, 1)(flags) if allowed else -np.inf

    posterior = fit(data, g=g, always=["x5"], heredity={"x1": ["x4", "x6", "x5"], "x6": ["x2"]})
    assert_matches(posterior, Oracle(data, g, 2.1, log_prior))
    assert any("`x2`, `x3` and `x7` are collinear" in note for note in posterior.report.notes)


def test_more_predictors_than_rows():
    data = simulate(6, 7)
    assert_matches(fit(data, g="hyper", hyper_a=4), Oracle(data, "hyper", 4, beta_binomial(1, 1)))


@pytest.mark.parametrize(("rows", "noise"), [(30, 1e-3), (20_000, 1.0), (500, 100.0)])
def test_hyper_g_where_its_series_would_overflow(rows, noise):
    data = simulate(rows, 4, noise=noise)
    assert_matches(fit(data, g="hyper", hyper_a=3), Oracle(data, "hyper", 3, beta_binomial(1, 1)))


def test_hyper_g_with_a_predictor_that_is_orthogonal_to_the_response():
    data = {"y": np.tile([1.0, 1, -1, -1], 3), "x1": np.tile([1.0, -1], 6)}
    posterior = fit(data, g="hyper", hyper_a=3)
    assert posterior.report.details["top_models"][1]["log_bayes_factor"] == pytest.approx(math.log(1 / 2))
    (row,) = posterior.summary(["shrinkage"])
    assert abs(posterior.draws(["shrinkage"]).values.mean() - row.mean) < 4 * row.sd / math.sqrt(4000)


@pytest.mark.parametrize("g", [ROWS, "EBL", "hyper"])
def test_probabilities_are_exact_into_the_tails(g):
    posterior, oracle = fit(DATA, g=g), Oracle(DATA, g, 2 + 2 / ROWS, beta_binomial(1, 1))
    f = np.eye(4)[2]
    for at in np.array([-1, 0.5, 40]) * oracle.moments(f)[1]:
        found = posterior.probability("beta[x3]", lower=at)
        assert found.exact and found.probability == pytest.approx(oracle.above(f, at), rel=1e-5, abs=0)
    assert posterior.probability("beta[x3]", upper=0).probability == pytest.approx(1 - oracle.above(f, 0))
    above = oracle.above(-oracle.x_mean, 2 - oracle.y_mean, 1 / ROWS)
    assert posterior.probability("intercept", lower=2).probability == pytest.approx(above, rel=1e-6)
    assert posterior.probability("size", 1, 2).probability == pytest.approx(oracle.size_posterior[1:3].sum())


def test_a_tiny_chance_of_exclusion_keeps_its_digits():
    data = simulate(200, 3, noise=0.3)
    oracle = Oracle(data, 200, None, beta_binomial(1, 1))
    left_out = oracle.weights @ ~oracle.included[:, 0]
    assert left_out < 1e-50
    assert fit(data).probability("included[x1]", upper=0).probability == pytest.approx(left_out, rel=1e-8, abs=0)


@pytest.mark.parametrize("g", [ROWS, "hyper"])
def test_predictions_and_their_score(g):
    posterior, oracle = fit(DATA, g=g), Oracle(DATA, g, 2 + 2 / ROWS, beta_binomial(1, 1))
    new = simulate(3, 4, seed=5)
    functions = np.column_stack([new[f"x{j}"] for j in range(1, 5)]) - oracle.x_mean
    for kind, noise in (("mean", 1 / ROWS), ("observation", 1 + 1 / ROWS)):
        answer = posterior.predict(PredictionRequest(data=new, kind=kind, draws=True))
        for row, f in zip(answer.summary, functions, strict=True):
            mean, sd = oracle.moments(f, noise)
            assert_allclose([row.mean, row.sd], [oracle.y_mean + mean, sd], rtol=1e-6)
            draws = np.ravel(answer.draws[row.name])
            share = oracle.above(f, mean + sd, noise)
            assert stats.binomtest(int((draws > row.mean + sd).sum()), draws.size, share).pvalue > 1e-4
    densities = [oracle.density(f, y - oracle.y_mean, 1 + 1 / ROWS) for f, y in zip(functions, new["y"], strict=True)]
    assert answer.log_predictive_score == pytest.approx(-np.log(densities).mean(), abs=1e-6)


def test_replicates_keep_the_numbers_of_the_rows_that_were_not_dropped():
    data = DATA | {"x2": [None, *DATA["x2"][1:]]}
    posterior = fit(data)
    assert posterior.report.details["rows"] == ROWS - 1 and "Dropped 1" in posterior.report.notes[0]
    answer = posterior.predict()
    assert [row.name for row in answer.summary] == [f"y[{row}]" for row in range(2, ROWS + 1)]
    assert answer.log_predictive_score is None
    assert np.mean([row.mean for row in answer.summary]) == pytest.approx(DATA["y"][1:].mean())


def test_queries_see_the_joint_draws():
    posterior = fit(DATA)
    best = posterior.report.details["top_models"][0]
    held = " * ".join(f'included["{name}"]' for name in best["predictors"])
    (row,) = posterior.query(
        QueryRequest(expressions={"best": f"{held} * (size == {len(best['predictors'])})"})
    ).summary
    assert abs(row.mean - best["probability"]) < 4 * row.mcse


def test_the_marginal_likelihood_integrates_the_likelihood():
    """The slope is integrated as a normal, and the intercept and log σ² on grids."""
    data, g = simulate(8, 1, effects=[1.0]), 8
    x, y = data["x1"] - data["x1"].mean(), data["y"]
    errors = y - np.arange(-30, 36, 0.05)[:, None]
    terms = [
        stats.multivariate_normal.logpdf(errors, cov=variance * shape)
        for variance in np.exp(np.arange(-5, 7, 0.2))
        for shape in (np.eye(8), np.eye(8) + g * np.outer(x, x) / (x @ x))
    ]
    exact = special.logsumexp(terms) + math.log(0.05 * 0.2 / 2)
    found = fit(data).marginal_likelihood()
    assert found.log_marginal_likelihood == pytest.approx(exact, abs=1e-4)
    assert found.improper_priors == ["intercept", "sigma"]
    assert fit(data, g="EBL").marginal_likelihood().log_marginal_likelihood is None


def test_results_do_not_depend_on_units():
    scaled = {name: values * (1e150 if name == "y" else 1e-150) for name, values in DATA.items()}
    assert_allclose(column(fit(scaled), "beta_standardised", "sd"), column(fit(DATA), "beta_standardised", "sd"))


def test_the_size_prior_under_all_pairwise_interactions(monkeypatch):
    pairs = itertools.combinations(range(1, 9), 2)
    heredity = {f"x{9 + k}": [f"x{a}", f"x{b}"] for k, (a, b) in enumerate(pairs)}
    request = ModelAveraging(kind="model_averaging", response="y", heredity=heredity)
    prior, rng = ModelPrior(request, Design(request, simulate(60, 36))), np.random.default_rng(0)
    counts = [sum(math.comb(8, m) * math.comb(math.comb(m, 2), k - m) for m in range(min(k, 8) + 1)) for k in range(37)]
    mass = np.array(counts) * np.exp(prior.log_size)
    assert_allclose(np.exp(size_prior.size_prior(prior, rng, unwatched).log_mass), mass)

    monkeypatch.setattr(size_prior, "MOST_CHOICES", 50)
    estimates = [size_prior.size_prior(prior, rng, unwatched) for _ in range(100)]
    ratios = np.exp([estimate.log_mass for estimate in estimates]) / mass
    assert not estimates[0].exact
    assert (abs(ratios.mean(axis=0) - 1) < 4 * ratios.std(axis=0) / 10 + 1e-9).all()


def test_enumeration_says_when_it_runs_out_of_time():
    with pytest.raises(FitError, match="max_seconds"):
        fit(simulate(60, 30), {"max_seconds": 0.01}, search="enumerate")
