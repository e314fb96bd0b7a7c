"""MC³ against enumeration."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import bayesd
from bayesd.engines import clock
from bayesd.schemas.questions import PredictionRequest
from bayesd.systems.averaging import chains, sampling
from tests.systems.averaging_oracle import column, fit, simulate

DATA = simulate(30, 8)
TWINS = DATA | {"x8": 2 * DATA["x1"], "x7": DATA["x2"] - DATA["x3"]}
CASES = {
    "defaults": (DATA, {}),
    "empirical Bayes": (DATA, {"g": "EBL", "inclusion": {"x4": 0.9, "x1": 0.1}}),
    "hyper-g": (DATA, {"g": "hyper", "hyper_a": 3, "always": ["x6"]}),
    "heredity": (DATA, {"heredity": {"x1": ["x4", "x5"], "x5": ["x6"], "x2": ["x4"]}, "inclusion": 0.5}),
    "collinear": (TWINS, {"inclusion": 0.6}),
    "at the empty and full models": (simulate(30, 2, effects=[0.1]), {"inclusion": 0.5}),
    "at the largest size": (simulate(7, 9), {"inclusion": 0.7, "g": 2}),
    "nothing free": (simulate(30, 3), {"always": ["x1", "x2", "x3"], "g": "hyper"}),
}


@pytest.mark.parametrize("case", CASES)
def test_sampling_agrees_with_enumeration(case):
    data, request = CASES[case]
    sampled, exact = fit(data, search="sample", **request), fit(data, **request)
    assert sampled.report.method == "mc3" and sampled.report.diagnostics.reliable
    for row, truth in zip(sampled.summary(), exact.summary(), strict=True):
        assert abs(row.mean - truth.mean) <= 4.5 * row.mcse + 1e-6 * truth.sd + 1e-12, row.name
    ours, theirs = sampled.report.details, exact.report.details
    error = 4.5 * 0.5 / np.sqrt(sampled.report.diagnostics.min_ess_bulk)  # Of any probability.
    assert ours["size_posterior"] == pytest.approx(theirs["size_posterior"], abs=error)
    for row, truth in zip(ours["coefficients"], theirs["coefficients"], strict=True):
        assert row["positive_if_included"] == pytest.approx(truth["positive_if_included"], abs=error)
        assert row["sd_if_included"] == pytest.approx(truth["sd_if_included"], rel=2 * error)
    log_error = sampled.state["total"]["error"]
    for model, truth in zip(ours["top_models"][:5], theirs["top_models"], strict=False):
        assert model["probability"] == pytest.approx(truth["probability"], rel=4.5 * log_error + 1e-9)
    if data is not TWINS:
        assert ours["size_prior"] == pytest.approx(theirs["size_prior"])
        evidence = [posterior.marginal_likelihood().log_marginal_likelihood for posterior in (sampled, exact)]
        assert evidence[0] == pytest.approx(evidence[1], abs=4.5 * log_error + 1e-9)


def test_a_predictor_that_no_draw_holds_still_gets_its_probability():
    request = {"inclusion": {"x8": 1e-9}}
    sampled, exact = fit(DATA, search="sample", **request), fit(DATA, **request)
    (row,) = sampled.summary(["included[x8]"])
    assert sampled.report.diagnostics.reliable and not sampled.draws(["included[x8]"]).values.any()
    assert 0 < row.mcse < 0.1 * row.mean and abs(row.mean - column(exact, "included[x8]")[0]) < 4 * row.mcse


def test_sampled_predictions():
    request = PredictionRequest(data=simulate(4, 8, seed=3))
    sampled, exact = fit(DATA, search="sample").predict(request), fit(DATA).predict(request)
    for row, truth in zip(sampled.summary, exact.summary, strict=True):
        assert abs(row.mean - truth.mean) < 4 * row.mcse
        assert row.sd == pytest.approx(truth.sd, rel=4 / np.sqrt(2 * row.ess_bulk))
    assert sampled.log_predictive_score == pytest.approx(exact.log_predictive_score, abs=0.03)


def test_auto_samples_many_predictors_and_finds_the_true_ones():
    posterior = fit(simulate(50, 80, noise=0.3, effects=[1, -1, 1]), g="BRIC", expected_size=4)
    assert posterior.report.method == "mc3" and posterior.report.diagnostics.reliable
    assert posterior.report.details["top_models"][0]["predictors"] == ["x1", "x2", "x3"]


@pytest.mark.parametrize(("noise", "request_"), [(0.1, {}), (1.0, {"expected_size": 2})])
def test_a_chain_caught_among_saturated_models_is_rescued(noise, request_):
    posterior = fit(simulate(50, 150, noise=noise), {"draws": 300, "warmup": 50}, g=1e6, **request_)
    assert posterior.report.diagnostics.reliable and posterior.draws(["size"]).values.max() < 10


def test_chains_that_stay_in_different_modes_are_unreliable(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_THINNING", 200)
    posterior = fit(DATA, search="sample", size_weights=[1e30, 1, 1e-30, 1e-30, 1e-30, 1e-30, 1e-30, 1, 1e30])
    assert not posterior.report.diagnostics.reliable
    assert "mix too slowly" in posterior.report.diagnostics.problems[0]
    assert not posterior.marginal_likelihood().reliable


def test_slow_chains_are_thinned_until_they_are_reliable():
    weights = [1, 1, 1e-2, 1e-2, 1e-2, 1, 10, 1e3, 1e6]
    data = simulate(30, 8, effects=[0.0])
    sampled, exact = fit(data, {"draws": 400}, search="sample", size_weights=weights), fit(data, size_weights=weights)
    (row,) = sampled.summary(["size"])
    assert sampled.report.diagnostics.reliable and sampled.report.details["thinning"] > 8 * sampling.STEPS_PER_PREDICTOR
    assert abs(row.mean - column(exact, "size")[0]) < 4 * row.mcse


def test_the_draws_depend_on_the_seed_and_not_on_how_the_work_is_sliced(monkeypatch):
    first = fit(DATA, {"seed": 1, "draws": 200}, search="sample")
    monkeypatch.setattr(chains, "STEPS_AT_ONCE", 77)
    again, other = (fit(DATA, {"seed": seed, "draws": 200}, search="sample") for seed in (1, 2))
    assert_array_equal(first.values, again.values)
    assert not np.array_equal(first.values, other.values)


def test_a_run_cut_short_is_unreliable_and_can_be_replayed(monkeypatch):
    def expire_later(self, rounds, charge=clock.Clock.charge):
        charge(self, rounds)
        self.deadline = 0 if self.rounds > 60_000 else self.deadline

    monkeypatch.setattr(chains, "STEPS_AT_ONCE", 5000)
    with monkeypatch.context() as patch:
        patch.setattr(clock.Clock, "charge", expire_later)
        cut = fit(DATA, search="sample")
    assert cut.values.shape[2] < 1000 and "`max_seconds` ran out" in cut.report.diagnostics.problems[0]
    request = {"kind": "model_averaging", "response": "y", "search": "sample"}
    assert_array_equal(bayesd.fit(request, DATA, replay=cut.recipe).values, cut.values)
