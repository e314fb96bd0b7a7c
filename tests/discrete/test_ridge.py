"""An N-mixture model, whose counts trade off against detection, against sums and quadrature."""

import numpy as np
from scipy import stats
from scipy.special import logsumexp, softmax

import bayesd
from tests.oracle import assert_moments

CODE = """
rate ~ gamma(4, 0.1); p ~ beta(4, 4)
for i in 1:15 { N[i] ~ poisson(rate); for j in 1:3 { y[i, j] ~ binomial(N[i], p) } }
"""


def test_abundance_and_detection():
    rng = np.random.default_rng(3)
    y = rng.binomial(rng.poisson(40, (15, 1)), 0.5, (15, 3))
    counts, rates, chances = np.arange(260), np.linspace(15, 170, 150), np.linspace(0.08, 0.95, 150)
    seen = stats.binom.logpmf(y[:, :, None, None], counts, chances[:, None]).sum(axis=1)
    sites = np.exp(seen) @ stats.poisson.pmf(counts[:, None], rates)
    heights = np.log(sites + 1e-300).sum(axis=0) + stats.gamma.logpdf(rates, 4, scale=10)
    heights += stats.beta.logpdf(chances, 4, 4)[:, None]

    posterior = bayesd.fit(CODE, {"y": y}, {"seed": 1, "max_seconds": 120})
    diagnostics = posterior.report.diagnostics
    assert diagnostics.reliable
    assert posterior.values[0].size < 100 * diagnostics.min_ess_bulk  # Without sliding it takes several hundred.
    for name, grid, axis in (("rate", rates, 0), ("p", chances, 1)):
        weights = softmax(logsumexp(heights, axis=axis))
        mean = weights @ grid
        assert_moments(posterior, name, mean, np.sqrt(weights @ (grid - mean) ** 2))
