from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayesd import Settings, fit
from bayesd.answers.comparison import comparable, compare, stacking_weights
from bayesd.errors import InputError
from bayesd.schemas.assessments import Comparable

Y = np.random.default_rng(0).normal(30, 1, 8)
DATA = {"y": Y, "backwards": Y[::-1], "other": Y + 1, "k": [0, 1, 1, 0], "j": [1, 1, 0, 0]}
WIDE = "y ~ normal(m, 1); m ~ normal(0, 50)"
NULL = "y ~ normal(30, s); s ~ jeffreys()"


@cache
def record(code, prior_only=False):
    found = comparable(fit(code, DATA, Settings(prior_only=prior_only)))
    return Comparable.model_validate_json(found.model_dump_json())


def against(*codes, priors=None):
    return compare([record(code) for code in codes], "abc"[: len(codes)], priors)


def evidence(mean, sd):
    return stats.multivariate_normal(np.full(8, mean), np.eye(8) + sd**2).logpdf(Y)


def test_a_bayes_factor_past_the_range_of_a_float():
    found = against(WIDE, "y ~ normal(m, 1); m ~ normal(0, 0.1)")
    assert found.log_bayes_factors[0][1] == pytest.approx(evidence(0, 50) - evidence(0, 0.1))
    assert [model.posterior_probability for model in found.models] == [1, 0]
    assert_allclose([model.stacking_weight for model in found.models], [1, 0], atol=1e-6)


def test_prior_weights():
    found = against(WIDE, "y ~ normal(m, 1); m ~ normal(30, 1)", "y ~ normal(30, 1)", priors=[9, 1, 0])
    odds = np.array([9 * np.exp(evidence(0, 50)), np.exp(evidence(30, 1)), 0])
    assert_allclose([model.posterior_probability for model in found.models], odds / odds.sum())


@pytest.mark.parametrize("priors", [[1], [-1, 2], [0, 0], [np.nan, 1]])
def test_bad_prior_weights(priors):
    with pytest.raises(InputError, match="robabilities"):
        against(WIDE, WIDE, priors=priors)


@pytest.mark.parametrize(
    "rival",
    [
        "log_y = log(y); log_y ~ normal(m, 1); m ~ normal(0, 50)",
        "y[2:8] ~ normal(m, 1); m ~ normal(0, 50)",
        "log_likelihood += log_density(other, normal(m, 1)); m ~ normal(0, 50)",
    ],
)
def test_different_observations_are_refused(rival):
    with pytest.raises(InputError, match="different observations"):
        against(WIDE, rival)


@pytest.mark.parametrize(
    "rival",
    [
        "backwards ~ normal(m, 1)",
        "a = y[5:8]; b = exp(log(y[1:4])); a ~ normal(m, 1); b ~ normal(m, 1)",
        "log_likelihood += log_density(y, normal(m, 1))",
    ],
)
def test_the_same_observations_are_matched_under_any_name_or_order(rival):
    found = against(WIDE, rival + "; m ~ normal(0, 50)")
    assert abs(found.log_bayes_factors[0][1]) < 4 * found.log_bayes_factor_errors[0][1] + 1e-9
    spread = np.sqrt(8) * np.std(record(WIDE).pointwise)
    assert max(model.elpd_difference_se for model in found.models) < spread / 5


def test_equal_observations_in_another_order_are_not_stacked():
    found = against("k ~ bernoulli(p); p ~ beta(1, 1)", "j ~ bernoulli(p); p ~ beta(2, 2)")
    assert found.log_bayes_factors is not None
    assert found.models[0].stacking_weight is None


def test_a_fit_of_the_prior_is_refused():
    with pytest.raises(InputError, match="prior_only"):
        compare([record(WIDE), record(WIDE, True)], "ab")


TILTED = "y ~ normal(30, s); s ~ flat(lower=0); log_prior += "


@pytest.mark.parametrize(
    ("one", "other", "shared"),
    [
        (NULL, "y ~ normal(30 + d * s, s); d ~ cauchy(0, 1); s ~ jeffreys()", True),
        (NULL, "y ~ normal(m, s); m ~ flat(); s ~ jeffreys()", False),
        (NULL, "y ~ normal(30, var=v); v ~ jeffreys()", False),
        (NULL, "y ~ normal(30, s); s ~ flat(lower=0)", False),
        (TILTED + "-log(s)", "u = 0; " + TILTED + "-log(s)", True),
        (TILTED + "-log(s)", TILTED + "1 - log(s)", False),
        ("y ~ normal(b[1], 1); b[1:1] ~ flat()", "y ~ normal(b[1] + b[2] * backwards, 1); b[1:2] ~ flat()", False),
    ],
)
def test_bayes_factors_need_every_improper_prior_shared(one, other, shared):
    found = against(one, other)
    assert (found.log_bayes_factors is not None) == (found.models[0].posterior_probability is not None) == shared
    assert any("not shared" in note for note in found.notes) != shared
    assert found.models[0].stacking_weight is not None


def test_a_model_without_loo_keeps_its_bayes_factor():
    found = against(WIDE, "y ~ multi_normal(rep(0, 8), identity(8) + 2500)")
    assert found.log_bayes_factors[0][1] == pytest.approx(0, abs=1e-6)
    assert [model.elpd_loo is None for model in found.models] == [False, True]
    assert "separate observations" in " ".join(found.notes)


def test_stacking_recovers_the_shares_of_models_that_each_predict_a_part():
    elpd = np.where(np.repeat([0, 1], [30, 70]) == np.arange(3)[:, None], -5.0, -900.0)
    assert_allclose(stacking_weights(elpd), [0.3, 0.7, 0], atol=1e-5)


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("{}", "weighted({}, 0.5)", False),
        ("{}", "censored({}, right=y > 30.3)", False),
        ("censored({}, left=y > 30.3)", "censored({}, right=y > 30.3)", False),
        ("censored({}, until=y + 1)", "censored({}, until=y + 2)", False),
        ("{}", "weighted(censored({}, upper=99), 1)", True),
        ("censored({}, upper=max(y))", "censored({}, right=y == max(y))", True),
    ],
)
def test_weights_and_censoring_are_part_of_what_was_observed(one, other, alike):
    found = against(*(f"y ~ {form.format('normal(m, 1)')}; m ~ normal(30, 1)" for form in (one, other)))
    if alike:
        assert abs(found.log_bayes_factors[0][1]) < 4 * found.log_bayes_factor_errors[0][1] + 1e-9
    else:
        assert found.log_bayes_factors is found.models[0].stacking_weight is None
        assert "weight or censor" in found.notes[0]
