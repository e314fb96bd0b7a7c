"""A truncated Student t has a formula for its mean, and draws by its quantile function."""

import numpy as np
import pytest
from scipy import integrate, stats

import bayesd
from bayesd.schemas.questions import PredictionRequest


@pytest.mark.parametrize(
    ("nu", "lower", "upper"),
    [(4, 9, np.inf), (2.5, -np.inf, -20), (1, 3, 8), (0.5, -2, 1.5), (30, -1, 3), (7, 60, 61), (3, -np.inf, np.inf)],
)
def test_its_mean_and_draws(nu, lower, upper):
    code = f"y ~ truncated(student_t({nu}, 1, 2), lower={lower}, upper={upper})"
    posterior = bayesd.fit(code, {}, bayesd.Settings(prior_only=True, seed=1))
    whole = stats.t(nu, 1, 2)
    mass = whole.sf(lower) - whole.sf(upper)
    mean = integrate.quad(lambda y: y * whole.pdf(y) / mass, lower, upper)[0]
    answer = posterior.predict(PredictionRequest(kind="mean"))
    assert answer.summary[0].mean == pytest.approx(mean, rel=1e-6)
    assert not answer.notes
    shares = (whole.sf(lower) - whole.sf(posterior.draws(["y"]).values.ravel())) / mass
    assert stats.kstest(shares, "uniform").pvalue > 1e-3
