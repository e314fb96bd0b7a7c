import math

import numpy as np
import pytest

from bayesd import Settings, fit
from bayesd.answers.sensitivity import sensitivity

MODEL = "y ~ normal(m, s); m ~ normal(0, t)"


def test_shifts_match_the_conjugate_formula():
    # With powers a on the prior and b on the likelihood, the mean is 4b / (a + b) and the variance 1 / (a + b).
    (row,) = sensitivity(fit(MODEL, {"y": 4, "s": 1, "t": 1}, Settings(draws=10_000))).sensitivity
    slack = 4 * 4 / math.sqrt(40_000)  # The products that are averaged have an sd under 4.
    assert row.prior.mean_shift / math.log(2) == pytest.approx(-math.sqrt(2), abs=slack)
    assert row.likelihood.mean_shift / math.log(2) == pytest.approx(math.sqrt(2), abs=slack)
    assert row.prior.sd_change / math.log(2) == pytest.approx(-1 / 4, abs=slack)


@pytest.mark.parametrize(
    ("y", "s", "t", "verdict"), [(1, 1, 100, "robust"), (6, 1, 1, "conflict"), (1, 100, 1, "prior_driven")]
)
def test_verdicts(y, s, t, verdict):
    assert sensitivity(fit(MODEL, {"y": y, "s": s, "t": t})).sensitivity[0].verdict == verdict


def test_a_fit_of_the_prior_has_no_likelihood():
    (row,) = sensitivity(fit(MODEL, {"y": 1, "s": 1, "t": 1}, Settings(prior_only=True))).sensitivity
    assert (row.likelihood, row.verdict) == (None, "prior_only")
    assert row.prior.distance > 0.05


def test_a_hierarchy_has_only_its_top_scaled_and_always_shown():
    code = "y ~ normal(u, 1); u[1:250] ~ normal(0, t); t ~ half_normal(10)"
    found = sensitivity(fit(code, {"y": np.random.default_rng(0).normal(0, 3, 250)}, Settings(draws=200)))
    assert (found.scaled_priors, found.complete) == (["t"], False)
    assert (found.sensitivity[-1].name, found.sensitivity[-1].verdict) == ("t", "robust")


def test_an_angle_is_measured_on_the_circle():
    code = "y ~ von_mises(m, 20); m ~ von_mises(c, 20)"
    rows = [sensitivity(fit(code, {"y": c + 0.3, "c": c - 0.3})).sensitivity[0] for c in (0, math.pi)]
    assert rows[0].prior.mean_shift == pytest.approx(rows[1].prior.mean_shift, abs=4 * 2 / math.sqrt(400))
    assert rows[1].prior.mean_shift < -0.4
