import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import betaln

from bayesd import Settings, fit
from bayesd.answers import bridging
from bayesd.answers.evidence import marginal_likelihood
from bayesd.progress import unwatched
from tests.oracle import assert_evidence

NUTS = Settings(method="nuts", seed=1)
COUNTS = "y ~ poisson(rate); rate[1:N] ~ gamma(0.5, 1)"


def sparse_counts(size):
    y = np.arange(size) % 3
    return {"y": y, "N": size}, stats.nbinom.logpmf(y, 0.5, 0.5).sum()


def test_draws_that_round_to_a_bound_are_replaced_by_new_chains():
    posterior = fit("k ~ binomial(5, p); p ~ beta(1, 0.05)", {"k": 5}, NUTS)
    assert (posterior.values == 1).any()
    found = posterior.marginal_likelihood()
    assert abs(found.log_marginal_likelihood - betaln(6, 0.05) + betaln(1, 0.05)) < 4 * found.error


def test_it_draws_more_until_the_error_is_small(monkeypatch):
    data, exact = sparse_counts(40)
    posterior = fit(COUNTS, data, NUTS)
    found = posterior.marginal_likelihood()
    assert found.error < 0.02
    assert found == posterior.marginal_likelihood()
    assert_evidence(posterior, exact)
    monkeypatch.setattr(bridging, "TARGET_ERROR", 1)
    assert posterior.marginal_likelihood().error > 0.02


def test_runs_too_large_for_memory_are_pooled(monkeypatch):
    monkeypatch.setattr(bridging, "MOST_VALUES", 40 * 4000)
    data, exact = sparse_counts(40)
    found = fit(COUNTS, data, NUTS).marginal_likelihood()
    assert found.error < 0.02
    assert abs(found.log_marginal_likelihood - exact) < 4 * found.error


def test_it_says_when_time_ran_out():
    posterior = fit(COUNTS, sparse_counts(40)[0], NUTS)
    posterior.settings = NUTS.model_copy(update={"max_seconds": 1e-9})
    found = posterior.marginal_likelihood()
    assert found.error > 0.02
    assert "time ran out" in found.notes[-1]


def test_a_fit_of_the_prior_has_none():
    posterior = fit("y ~ cauchy(m, 1); m ~ normal(0, 1)", {"y": [1]}, Settings(prior_only=True))
    found = marginal_likelihood(posterior, unwatched)
    assert (found.log_marginal_likelihood, found.reliable) == (None, False)
    assert "prior_only" in found.notes[0]


def test_an_improper_posterior_is_not_trusted():
    posterior = fit("y ~ normal(a + b, 1); a ~ flat(); b ~ flat()", {"y": [1, 2]}, NUTS)
    assert not posterior.marginal_likelihood().reliable


@pytest.mark.parametrize("method", ["nuts", "metropolis"])
def test_a_short_fit_gets_a_precise_figure_and_a_warning(method):
    posterior = fit("y ~ normal(m, 1); m ~ normal(0, 1)", {"y": 1}, Settings(method=method, draws=8))
    found = posterior.marginal_likelihood()
    assert abs(found.log_marginal_likelihood - stats.norm.logpdf(1, 0, math.sqrt(2))) < 4 * found.error < 0.08
    assert not found.reliable


def test_a_count_that_cannot_be_summed_out():
    assert_evidence(
        fit("k ~ binomial(n, 0.3); n ~ poisson(rate); rate ~ gamma(20, 1)", {"k": 5}),
        stats.nbinom.logpmf(5, 20, 1 / 1.3),
    )
