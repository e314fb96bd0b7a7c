"""What `auto` picks, and that it does not let a second mode go unnoticed."""

import numpy as np
import pytest
from scipy import integrate, stats

from bayesd import Settings, check, fit
from bayesd.answers.loo import loo
from bayesd.answers.sensitivity import sensitivity
from bayesd.errors import InputError
from bayesd.prediction import query
from bayesd.schemas.questions import QueryRequest

Y = [0.3, 1.2, -0.4, 2.2, 2.6, 1.9]


@pytest.mark.parametrize(
    ("code", "method"),
    [
        ("y ~ normal(m, 1); m ~ normal(0, 1)", "exact"),
        ("y ~ normal(m, s); m ~ normal(0, 1); s ~ half_normal(1)", "nuts"),
        ("y ~ normal(where(x > t, 2, 0), 1); t ~ uniform(0, 7)", "metropolis"),
        ("y ~ uniform(m - w, m + w); m ~ normal(0, 5); w ~ exponential(0.2)", "metropolis"),
        ("y ~ uniform(a, b); a ~ normal(0, 5); b ~ normal(0, 5)", "nuts"),
        ("y ~ normal(max(x - t, 0), 1); t ~ uniform(0, 7)", "nuts"),
        ("y ~ normal(m * z, 1); z[1:6] ~ bernoulli(0.5); m ~ normal(2, 1)", "nuts"),
        ("y ~ normal(m * n, 1); n ~ poisson(3); m ~ normal(2, 1)", "gibbs"),
    ],
)
def test_auto(code, method):
    assert check(code, {"y": Y, "x": np.arange(1, 7)}).method == method


TWO_MODES = "y ~ normal(theta^2, 0.5); theta ~ normal(2, 3)", {"y": [15.7, 16.4]}


@pytest.mark.parametrize("seed", range(3))
def test_nuts_admits_to_a_mode_that_no_chain_started_in(seed):
    assert not fit(*TWO_MODES, Settings(method="nuts", seed=seed)).report.diagnostics.reliable


def test_auto_weighs_both_modes_and_can_replay_it():
    def mass(start):
        def density(theta):
            return stats.norm.pdf([15.7, 16.4], theta**2, 0.5).prod() * stats.norm.pdf(theta, 2, 3)

        return integrate.quad(density, start, start + 2, points=[start + 1])[0]

    settings, exact = Settings(seed=1), mass(3) / (mass(3) + mass(-5))
    posterior = fit(*TWO_MODES, settings)
    assert (posterior.report.method, posterior.report.diagnostics.reliable) == ("smc", True)
    assert abs((posterior.values > 0).mean() - exact) < 4 * np.sqrt(exact * (1 - exact) / 400)
    np.testing.assert_array_equal(fit(*TWO_MODES, settings, replay=posterior.recipe).values, posterior.values)


def test_an_abc_fit_refuses_what_it_cannot_answer():
    settings = Settings(method="abc", abc={"summaries": {"centre": "mean(y)"}})
    posterior = fit("y ~ normal(m, 1); m ~ normal(0, 3)", {"y": Y}, settings)
    for ask in (loo, sensitivity, lambda fitted: query(fitted, QueryRequest(expressions={"big": "m > 1"}))):
        with pytest.raises(InputError, match="ABC"):
            ask(posterior)
