"""How often the exact marginal likelihood lies within two reported errors: `python -m benchmarks.evidence [SEEDS]`."""

import math
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

import bayesd
from bayesd.arrays import Floats

LOG_SCALES = np.linspace(-14, 14, 2801)
SCALES = np.exp(LOG_SCALES)


class Case(NamedTuple):
    name: str
    code: str
    data: dict[str, Any]
    exact: float


def over_scales(log_density: Floats) -> float:
    """The log integral of a density given at `SCALES`. The trapezium rule is exact to rounding for such smooth ones."""
    return float(special.logsumexp(log_density + LOG_SCALES) + math.log(LOG_SCALES[1] - LOG_SCALES[0]))


def t_test(rng: np.random.Generator) -> Case:
    """A Cauchy prior is a normal one whose variance is inverse gamma (Rouder et al., 2009)."""
    n = 10
    y = rng.normal(1, 1, n)
    squares = y @ y - y.sum() ** 2 * SCALES / (1 + n * SCALES)
    given = math.lgamma(n / 2) - n / 2 * np.log(math.pi * squares) - np.log1p(n * SCALES) / 2
    code = "y ~ normal(delta * sqrt(v), var=v); delta ~ cauchy(0, 1 / sqrt(2)); v ~ jeffreys()"
    return Case("t-test", code, {"y": y}, over_scales(given + stats.invgamma.logpdf(SCALES, 0.5, scale=0.25)))


def hierarchy(rng: np.random.Generator) -> Case:
    y = rng.normal(0, 1.5, 20)
    given = stats.norm.logpdf(y[:, None], 0, np.sqrt(1 + SCALES)).sum(axis=0)
    code = "y ~ normal(theta, 1); theta[1:20] ~ normal(0, var=v); v ~ inv_gamma(1, 1)"
    return Case("hierarchy", code, {"y": y}, over_scales(given + stats.invgamma.logpdf(SCALES, 1)))


def angles(rng: np.random.Generator, concentration: float) -> Case:
    y = rng.vonmises(math.pi, concentration, 30)
    length = abs(np.exp(1j * y).sum())
    given = np.log(special.i0e(SCALES * length)) + SCALES * (length - 30) - 30 * np.log(math.tau * special.i0e(SCALES))
    code = "y ~ von_mises(mu, kappa); mu ~ circular_uniform(); kappa ~ gamma(2, 1)"
    return Case(f"angles, κ = {concentration}", code, {"y": y}, over_scales(given + stats.gamma.logpdf(SCALES, 2)))


def mixture(rng: np.random.Generator, gap: float) -> Case:
    """A sum over every assignment of eight points to three components."""
    y = rng.normal(gap * (np.arange(8) % 3 - 1), 1)
    member = np.arange(3)[:, None, None] == np.indices((3,) * 8).reshape(8, -1).T
    sizes, sums = member.sum(axis=2), member @ y
    each = special.gammaln(1 + sizes) - np.log1p(25 * sizes) / 2 + sums**2 / (2 * (sizes + 1 / 25))
    exact = special.logsumexp(each.sum(axis=0)) + math.log(2) - math.lgamma(11) + stats.norm.logpdf(y).sum()
    code = "y ~ mixture(w, normal(m[1], 1), normal(m[2], 1), normal(m[3], 1)); m[1:3] ~ normal(0, 5)\n"
    return Case(f"mixture, gap {gap}", code + "w ~ dirichlet([1, 1, 1])", {"y": y}, float(exact))


def cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    yield from (t_test(rng), hierarchy(rng), angles(rng, 2), angles(rng, 0.2), mixture(rng, 0), mixture(rng, 8))
    counts = np.array([5, 0, 9, 1])
    exact = float(stats.dirichlet_multinomial.logpmf(counts, [1, 1, 1, 1], np.array(15)))
    yield Case("simplex", "k ~ multinomial(p); p ~ dirichlet([1, 1, 1, 1])", {"k": counts}, exact)
    counts = np.arange(40) % 3
    exact = float(stats.nbinom.logpmf(counts, 0.5, 0.5).sum())
    yield Case("40 skewed rates", "y ~ poisson(r); r[1:40] ~ gamma(0.5, 1)", {"y": counts}, exact)


def main(seeds: int) -> None:
    print("| Model | Within two errors | Mean error | sd of miss / error | Reliable |\n| --- | --- | --- | --- | --- |")
    for case in cases():
        fits = (bayesd.fit(case.code, case.data, bayesd.Settings(method="nuts", seed=seed)) for seed in range(seeds))
        found = [fit.marginal_likelihood() for fit in fits]
        logs, errors, reliable = np.array([(f.log_marginal_likelihood, f.error, f.reliable) for f in found], float).T
        z = (logs - case.exact) / errors
        figures = f"{np.mean(abs(z) < 2):.0%} | {errors.mean():.4f} | {z.std():.2f} | {reliable.mean():.0%}"
        print(f"| {case.name} | {figures} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
