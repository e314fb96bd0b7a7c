"""The draws of A, D and B, against importance sampling and the conjugate formulas."""

from itertools import chain, repeat
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesd
from bayesd.engines import clock
from bayesd.errors import FitError
from bayesd.fitting import restore
from bayesd.settings import Settings
from bayesd.systems.svar import walkers
from tests.systems.svar_oracle import (
    MARKET,
    SIGNED,
    Drawing,
    Oracle,
    assert_same_distribution,
    columns,
    drawn,
    fit,
    simulate,
    split,
    t3,
)

Y = simulate(MARKET, 120)
LONG_RUN = [{"equation": 2, "series": "a", "variance": 0.1}]
SIGNS = [[t3(0.6, 0.6, 1), 1], [t3(-0.6, 0.6, -1), 1]]
NO_SIGNS = [[t3(0.3, 1), 1], [t3(-0.2, 1), 1]]
ROOT = np.random.default_rng(0).normal(size=(3, 5))
GIVEN = {"mean": (0.3 * np.eye(5, 2)).tolist(), "precision": (9 * ROOT.T @ ROOT).tolist()}  # Of rank 3.


def compare(y, elements, count=200_000, further=lambda A: 0, priors=None, settings=None, **fields):
    texts, distributions = split(elements)
    posterior = fit(y, settings, A=texts, priors=priors or {}, **fields)
    oracle = Oracle(y, prior_only=posterior.settings.prior_only, **fields)
    assert_same_distribution(posterior, *oracle.weighted(distributions, count, further))
    return posterior, oracle


def assert_conjugate_draws(posterior, oracle):
    """Given A, the scaled precisions are gamma and the whitened coefficients are independent standard normals."""
    n, k = oracle.n, oracle.X.shape[1]
    A, D, B = drawn(posterior, "A", n, n), drawn(posterior, "D", n), drawn(posterior, "B", n, k)
    for i, rates in enumerate(oracle.rates(A)[1].T):
        assert stats.kstest(rates / D[:, i], stats.gamma(oracle.kappa[i] + oracle.T / 2).cdf).pvalue > 1e-4
        misses = (B[:, i] - A[:, i] @ (oracle.W[i] @ oracle.R[i]).T) / np.sqrt(D[:, [i]])
        white = np.linalg.solve(np.linalg.cholesky(oracle.W[i]), misses.T)
        assert np.abs(white.mean(axis=1)).max() < 4.5 / np.sqrt(len(A))
        assert np.abs(np.cov(white) - np.eye(k)).max() < 4.5 * np.sqrt(2 / len(A))


@pytest.mark.parametrize(
    "fields",
    [
        {"long_run": LONG_RUN},
        {"lag_prior": "flat", "kappa": 0, "lags": 3},
        {"lag_prior": {"tightness": 0.05, "decay": 2, "constant": 3, "own_lag": 0.5}, "kappa": [0, 40]},
        {"lag_prior": GIVEN, "long_run": [*LONG_RUN, {"equation": 2, "series": "b", "variance": 0.01}]},
    ],
)
def test_supply_and_demand(fields):
    posterior, oracle = compare(Y, SIGNS, **fields)
    assert_conjugate_draws(posterior, oracle)
    details = posterior.report.details
    assert details["rows"] == oracle.T
    assert_allclose([details["Omega"], details["S"]], [oracle.Omega, oracle.S], rtol=1e-10)


def test_modes_on_both_sides_of_a_zero_determinant_are_weighed():
    posterior, _ = compare(Y, NO_SIGNS)
    assert 0.1 < posterior.probability("det_A", upper=0).probability < 0.5


def test_priors_far_wider_than_the_data():
    posterior, _ = compare(simulate(MARKET, 25), [[t3(0, 30), 1], [t3(5, 10), 1]], 400_000)
    assert posterior.report.method == "metropolis"


def test_a_discrete_prior():
    halves = ("discrete([1, 1.2], [0.3, 0.7])", Drawing(lambda count, rng: rng.choice([1, 1.2], count, p=[0.3, 0.7])))
    compare(Y, [[halves, 1], SIGNS[1]], 50_000)


def test_mirrored_and_skewed_priors_and_those_on_the_determinant_and_an_impact():
    def further(A):
        det, impact = np.linalg.det(A), np.linalg.inv(A)[:, 1, 0]
        return stats.nct(5, 2, 0.6, 0.4).logpdf(det) + np.where(
            impact > 0.15, stats.norm(0.3, 0.1).logpdf(impact), -np.inf
        )

    elements = [
        [("inverted_beta(6, 3)", stats.betaprime(3, 6, 1)), 1],
        [("-beta(2, 4)", Drawing(lambda count, rng: -rng.beta(2, 4, count))), ("2 / 2", 1)],
    ]
    texts, distributions = split(elements)
    priors = {"det_A": "noncentral_t(5, 2, 0.6, 0.4)", "H[2, 1]": "truncated(-normal(-0.3, 0.1), lower=0.15)"}
    assert_same_distribution(fit(Y, A=texts, priors=priors), *Oracle(Y).weighted(distributions, 50_000, further))


def test_three_series_with_zeros_that_tie_all_the_rows_together():
    y = simulate([[1, -0.8, 0], [0, 1, -0.9], [0.7, 0, 1]], 50)
    compare(y, [[1, t3(-0.3, 1), 0], [0, 1, t3(-0.3, 1)], [t3(0, 1), 0, 1]], 400_000, lags=1)


def test_three_series_with_every_element_free_and_a_wall():
    y = simulate([[1, -0.5, 0.2], [0.6, 1, -0.7], [-0.4, 0.6, 1]], 30)
    elements = [[1, t3(-0.4, 0.6, -1), t3(0, 0.6)], [t3(0.5, 0.6), 1, t3(-0.5, 0.6)], [t3(0, 0.6), t3(0.5, 0.6), 1]]

    def further(A):
        return np.where(np.linalg.inv(A)[:, 2, 0] > 0, 0, -np.inf)

    posterior, oracle = compare(y, elements, 500_000, further, {"H[3,1]": "flat(lower=0)"}, lags=1)
    assert_conjugate_draws(posterior, oracle)


def test_four_series_as_in_the_oil_market():
    y = simulate([[1, 0, -0.15, 0], [0, 1, 0.05, 0], [1, -0.7, 0.35, -1], [-0.2, 0, -0.3, 1]], 30)
    elements = [
        [1, 0, t3(-0.1, 0.2, -1), 0],
        [0, 1, t3(0.05, 0.1, 1), 0],
        [1, t3(-0.7, 0.2, -1), t3(0.3, 0.2, 1), -1],
        [t3(0, 0.5), 0, t3(0, 0.5), 1],
    ]
    compare(y, elements, 400_000, lags=1, lag_prior={"own_lag": 0.5})


def test_a_very_thin_ridge_agrees_with_its_limit():
    """With endless data, one element fixes the other, and the density along the ridge is known."""
    y = simulate(MARKET, 50_000)
    posterior, omega = fit(y, A=next(split(NO_SIGNS)), kappa=0, lag_prior="flat"), Oracle(y).Omega
    a = np.tan(np.linspace(-np.pi / 2, np.pi / 2, 20_001)[1:-1])
    slope = a * omega[0, 0] + omega[0, 1]
    b = -(a * omega[0, 1] + omega[1, 1]) / slope
    A = np.moveaxis(np.array([[a, a**0], [b, a**0]]), -1, 0)
    width = np.sqrt(np.einsum("dij,jk,dik->di", A, omega, A).prod(axis=1)) / np.abs(slope)
    weights = stats.t(3, 0.3).pdf(a) * stats.t(3, -0.2).pdf(b) * width * (1 + a**2)
    assert_same_distribution(posterior, A, weights / weights.sum())


def test_a_recursive_model_with_flat_priors_is_a_regression():
    posterior, oracle = fit(Y, A=[[1, 0], ["flat()", 1]], lag_prior="flat", kappa=0), Oracle(Y)
    (row,), omega = posterior.summary(["A[2,1]"]), oracle.Omega
    assert posterior.report.diagnostics.reliable
    assert abs(row.mean + omega[0, 1] / omega[0, 0]) < 4 * row.mcse
    constants = posterior.summary(["det_A", "H[1,2]", "irf[0,a,2]", "variance_share[0,a,1]"])
    assert [(row.mean, row.sd) for row in constants] == [(1, 0), (0, 0), (0, 0), (1, 0)]


def test_flat_priors_along_the_ridge_are_not_called_reliable():
    assert not fit(Y, A=[["flat(lower=0)", 1], ["flat(upper=0)", 1]]).report.diagnostics.reliable


def test_a_row_with_no_fixed_scale_goes_to_smc():
    posterior, _ = compare(Y, [[t3(0.6, 0.6), t3(1, 0.3, 1)], [t3(-0.6, 0.6, -1), 1]])
    assert posterior.report.method == "smc"


def test_smc_takes_over_from_walkers_that_do_not_mix(monkeypatch):
    monkeypatch.setattr(walkers, "LONGEST_MEMORY", 0)
    posterior, _ = compare(Y, SIGNS)
    assert posterior.report.method == "smc"


@pytest.mark.parametrize("own_lag", [1, 0])
def test_the_prior(own_lag):
    fields = {"long_run": LONG_RUN, "lag_prior": {"own_lag": own_lag}}
    posterior, oracle = compare(Y, SIGNS, 50_000, settings={"prior_only": True}, **fields)
    assert_conjugate_draws(posterior, oracle)
    assert any("long-run" in note for note in posterior.report.notes) == (own_lag == 0)


def test_the_prior_heeds_a_restriction_on_the_determinant():
    def further(A):
        return np.where(np.linalg.det(A) < 0, 0, -np.inf)

    compare(Y, NO_SIGNS, 50_000, further, {"det_A": "flat(upper=0)"}, {"prior_only": True})


@pytest.mark.parametrize(("fields", "last"), [({"lag_prior": "flat"}, "D[2]"), ({"kappa": 0}, "H[2,2]")])
def test_an_improper_prior_keeps_what_is_proper(fields, last):
    posterior = fit(Y, {"prior_only": True}, **fields)
    assert posterior.summary()[-1].name == last
    assert "irf" not in posterior.layout.variables
    assert any("improper" in note for note in posterior.report.notes)


def test_units_do_not_matter():
    scaled = [[prior.replace("0.6", "0.6e-12"), 1] for prior, _ in SIGNED]
    ours, theirs = fit(Y, {"draws": 100}), fit(Y * [1e9, 1e-3] + [1e12, 0], {"draws": 100}, A=scaled)
    assert_allclose(*(drawn(each, "variance_share[4,a,1]") for each in (ours, theirs)), rtol=1e-6)


def test_a_fit_is_repeated_by_its_seed_and_opened_from_what_is_stored():
    model = {"kind": "structural_var", "A": SIGNED, "lags": 2}
    settings = Settings(seed=3, chains=3, draws=205)
    first, again = (bayesd.fit(model, columns(Y), settings) for _ in range(2))
    opened = restore(model, columns(Y), settings, first.values, first.recipe)
    assert first.values.shape[1:] == (3, 205)
    assert (
        first.summary(["history[50,a,1]"]) == again.summary(["history[50,a,1]"]) == opened.summary(["history[50,a,1]"])
    )


def test_a_fit_that_ran_out_of_time_says_so_and_is_replayed(monkeypatch):
    model, settings = {"kind": "structural_var", "A": SIGNED, "lags": 2}, Settings(seed=3, draws=50_000)

    def running_out_after(looks):
        readings = chain(repeat(0.0, looks), repeat(1e300))
        monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=readings.__next__))
        return bayesd.fit(model, columns(Y), settings)

    with pytest.raises(FitError, match="max_seconds"):
        running_out_after(10)
    first = running_out_after(2000)
    monkeypatch.undo()
    assert "Time ran out" in first.report.diagnostics.problems[0]
    assert np.array_equal(bayesd.fit(model, columns(Y), settings, replay=first.recipe).values, first.values)
