"""Every distribution beside an independent account of it. A new one joins all the shared tests with one row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf, log, pi

import numpy as np
import pytest
from scipy import special, stats

from tests.distributions.calls import Call


@dataclass
class ScalarRow:
    call: Call
    reference: Callable  # The log probability at an atom, and the log density elsewhere.
    points: Sequence[float]  # Inside the support: an ordinary one first, and some far into the tails.
    edges: Sequence[float] = ()  # The ends of the intervals on which the density is smooth.
    atoms: Sequence[float] = ()
    fixed: Sequence[float] = ()  # Arguments that cannot be parameters, or in which the density has a kink.
    event_shape = ()


@dataclass
class ArrayRow:
    call: Call
    reference: Callable  # The log density at one point.
    points: Sequence
    marginals: Sequence = field(default_factory=list)  # Pairs of a statistic of the draws and its distribution.
    fixed: Sequence[float] = ()

    @property
    def event_shape(self):
        return np.shape(self.points[0])


LINE, HALF, CIRCLE = (-inf, inf), (0, inf), (-pi, pi)
COUNTS = range(3000)


def cut(distribution, mass):
    density = distribution.logpmf if hasattr(distribution, "logpmf") else distribution.logpdf
    return lambda x: density(x) - log(mass)


def with_atoms(elsewhere, atoms):
    return lambda x: np.select([x == at for at in atoms], list(atoms.values()), elsewhere(x))


def mixed(*parts):
    return lambda x: special.logsumexp([log(weight) + density(x) for weight, density in parts], axis=0)


def listed(values, probabilities):
    return with_atoms(lambda _: -inf, dict(zip(values, np.log(probabilities), strict=True)))


def scaled(density, factor):
    return lambda x: density(x) + log(factor)


def noncentral_t(nu, ncp, loc, scale):
    """By the parabolic cylinder function, since SciPy's own loses its digits in the light tail."""

    def log_density(x):
        z = (np.asarray(x, dtype=float) - loc) / scale
        pull = ncp * np.sin(np.arctan(z / np.sqrt(nu)))
        tilt = np.log(special.pbdv(-nu - 1, -pull)[0] / special.pbdv(-nu - 1, 0)[0]) + pull**2 / 4 - ncp**2 / 2
        return stats.t(nu, loc, scale).logpdf(x) + tilt

    return log_density


NORMAL, GAMMA, POISSON = stats.norm(0.5, 2), stats.gamma(2.5, scale=1 / 1.5), stats.poisson(3.5)
normal, gamma, poisson = Call("normal", 0.5, 2), Call("gamma", 2.5, 1.5), Call("poisson", 3.5)
NEG_BINOMIAL, T = stats.nbinom(2.5, 2.5 / 6.5), stats.t(3.5, 0.5, 2)
neg_binomial, student_t = Call("neg_binomial", 4, 2.5), Call("student_t", 3.5, 0.5, 2)
WIDE = [1.3, -90, -2, 0.5, 4, 100]

# fmt: off
SCALARS = [
    ScalarRow(normal, NORMAL.logpdf, WIDE, LINE),
    ScalarRow(Call("normal", 0.5, var=4), NORMAL.logpdf, WIDE, LINE),
    ScalarRow(Call("normal", precision=0.25, mean=0.5), NORMAL.logpdf, WIDE, LINE),
    ScalarRow(student_t, T.logpdf, [*WIDE, 0.5 + 1e-7, 0.501, -1e6], LINE),
    ScalarRow(Call("cauchy", 0.5, 2), stats.cauchy(0.5, 2).logpdf, [*WIDE, -1e6], LINE),
    ScalarRow(Call("logistic", 0.5, 2), stats.logistic(0.5, 2).logpdf, [*WIDE, -2000, 2000], LINE),
    ScalarRow(Call("laplace", 0.4, 2), stats.laplace(0.4, 2).logpdf, WIDE, (-inf, 0.4, inf)),
    ScalarRow(Call("gumbel", 0.5, 2), stats.gumbel_r(0.5, 2).logpdf, [1.3, -14, -2, 100, 2000], LINE),
    ScalarRow(Call("skew_normal", 0.5, 2, 3), stats.skewnorm(3, 0.5, 2).logpdf, [1.3, -30, -2, 0.5, 4, 100], LINE),
    ScalarRow(Call("noncentral_t", 3.5, -2, 0.5, 2), noncentral_t(3.5, -2, 0.5, 2), [*WIDE, -3.5, -1e6], LINE),
    ScalarRow(Call("half_normal", 2), stats.halfnorm(0, 2).logpdf, [1.3, 1e-9, 5, 100], HALF),
    ScalarRow(Call("half_cauchy", 2), stats.halfcauchy(0, 2).logpdf, [1.3, 1e-9, 5, 1e6], HALF),
    ScalarRow(Call("half_student_t", 3.5, 2), scaled(stats.t(3.5, 0, 2).logpdf, 2), [1.3, 1e-9, 5, 1e6], HALF),
    ScalarRow(Call("lognormal", 0.5, 0.7), stats.lognorm(0.7, 0, np.exp(0.5)).logpdf, [1.3, 1e-9, 5, 1e5], HALF),
    ScalarRow(Call("exponential", 1.5), stats.expon(0, 1 / 1.5).logpdf, [1.3, 1e-12, 900], HALF),
    ScalarRow(gamma, GAMMA.logpdf, [1.3, 1e-12, 5, 900], HALF),
    ScalarRow(Call("inv_gamma", 2.5, 1.5), stats.invgamma(2.5, 0, 1.5).logpdf, [1.3, 1e-3, 0.2, 1e6], HALF),
    ScalarRow(Call("weibull", 1.7, 2), stats.weibull_min(1.7, 0, 2).logpdf, [1.3, 1e-12, 5, 150], HALF),
    ScalarRow(Call("chi_square", 3.5), stats.chi2(3.5).logpdf, [1.3, 1e-12, 5, 2000], HALF),
    ScalarRow(Call("pareto", 0.8, 2.5), stats.pareto(2.5, 0, 0.8).logpdf, [1.3, 0.8001, 1e6], (0.8, inf)),
    ScalarRow(Call("uniform", -1, 3), stats.uniform(-1, 4).logpdf, [1.3, -0.999, 2.999], (-1, 3)),
    ScalarRow(Call("flat", -1, 3), stats.uniform(-1, 4).logpdf, [1.3, -0.999, 2.999], (-1, 3)),
    ScalarRow(Call("beta", 2.5, 1.5), stats.beta(2.5, 1.5).logpdf, [0.3, 1e-12, 0.9, 0.99999], (0, 1)),
    ScalarRow(Call("inverted_beta", 2.5, 1.5), stats.betaprime(1.5, 2.5, 1).logpdf, [1.3, 1.001, 5, 1e6], (1, inf)),
    ScalarRow(Call("mirrored", gamma), lambda x: GAMMA.logpdf(-x), [-1.3, -1e-12, -5, -900], (-inf, 0)),
    ScalarRow(Call("circular_uniform"), stats.uniform(-pi, 2 * pi).logpdf, [1.3, -3.1, 3.1], CIRCLE),
    ScalarRow(Call("von_mises", 2.8, 3), stats.vonmises(3, 2.8).logpdf, [1.3, -3.1, -0.3, 2.8, 3.1], CIRCLE),
    ScalarRow(Call("von_mises", -7, 900), stats.vonmises(900, -7).logpdf, [-0.7, -3.1, -0.8, 0, 2.4, 3.1], CIRCLE),
    ScalarRow(Call("bernoulli", 0.3), stats.bernoulli(0.3).logpmf, [1, 0], atoms=[0, 1]),
    ScalarRow(Call("binomial", 900, 0.3), stats.binom(900, 0.3).logpmf, [260, 0, 1, 300, 899, 900], atoms=range(901),
              fixed=[900]),
    ScalarRow(Call("beta_binomial", 12, 2.5, 1.5), stats.betabinom(12, 2.5, 1.5).logpmf, [4, 0, 11, 12],
              atoms=range(13), fixed=[12]),
    ScalarRow(poisson, POISSON.logpmf, [2, 0, 7, 400], atoms=COUNTS),
    ScalarRow(neg_binomial, NEG_BINOMIAL.logpmf, [2, 0, 7, 2000], atoms=COUNTS),
    ScalarRow(Call("categorical", [0.2, 0.5, 0.3]), listed([1, 2, 3], [0.2, 0.5, 0.3]), [2, 1, 3], atoms=[1, 2, 3]),
    ScalarRow(Call("ordered_logistic", 0.4, [-1, 0.2, 2]),
              listed([1, 2, 3, 4], np.diff(stats.logistic(0.4).cdf([-inf, -1, 0.2, 2, inf]))), [2, 1, 3, 4],
              atoms=[1, 2, 3, 4]),
    ScalarRow(Call("ordered_probit", 0.4, [-1, 0.2, 2]),
              listed([1, 2, 3, 4], np.diff(stats.norm(0.4).cdf([-inf, -1, 0.2, 2, inf]))), [2, 1, 3, 4],
              atoms=[1, 2, 3, 4]),
    ScalarRow(Call("discrete_uniform", -2, 5), stats.randint(-2, 6).logpmf, [1, -2, 5], atoms=range(-2, 6),
              fixed=[-2, 5]),
    ScalarRow(Call("discrete", [0.8, -1, 0.25, 0.8], [0.1, 0.2, 0.3, 0.4]), listed([-1, 0.25, 0.8], [0.2, 0.3, 0.5]),
              [0.8, -1, 0.25], atoms=[-1, 0.25, 0.8], fixed=[[0.8, -1, 0.25, 0.8]]),
    ScalarRow(Call("truncated", normal, lower=-1, upper=3), stats.truncnorm(-0.75, 1.25, 0.5, 2).logpdf,
              [1.3, -0.99, 2.99], (-1, 3)),
    ScalarRow(Call("truncated", normal, lower=80.5), stats.truncnorm(40, inf, 0.5, 2).logpdf, [80.6, 82], (80.5, inf)),
    ScalarRow(Call("truncated", normal, -81.5, -79.5), stats.truncnorm(-41, -40, 0.5, 2).logpdf, [-79.6, -81],
              (-81.5, -79.5)),
    ScalarRow(Call("truncated", student_t, lower=0.5), cut(T, 0.5), [1.3, 0.51, 1e4], (0.5, inf)),
    ScalarRow(Call("truncated", gamma, upper=0.4), cut(GAMMA, GAMMA.cdf(0.4)), [0.3, 1e-6], (0, 0.4)),
    ScalarRow(Call("truncated", Call("von_mises", 1, 2), -1, 2),
              cut(stats.vonmises(2, 1), np.diff(stats.vonmises(2, 1).cdf([-1, 2]))[0]), [1.3, -0.9], (-1, 2)),
    ScalarRow(Call("truncated", poisson, 2, 6), cut(POISSON, POISSON.cdf(6) - POISSON.cdf(1)), [3, 2, 6],
              atoms=range(2, 7), fixed=[2, 6]),
    ScalarRow(Call("truncated", neg_binomial, lower=19.5), cut(NEG_BINOMIAL, NEG_BINOMIAL.sf(19)), [22, 20, 90],
              atoms=COUNTS[20:], fixed=[19.5]),
    ScalarRow(Call("truncated", Call("flat"), -1, 3), stats.uniform(-1, 4).logpdf, [1.3, 2.9], (-1, 3)),
    ScalarRow(Call("truncated", Call("jeffreys"), 0.1, 30), stats.loguniform(0.1, 30).logpdf, [1.3, 29], (0.1, 30)),
    ScalarRow(Call("censored", normal, -1, 3), with_atoms(NORMAL.logpdf, {-1: NORMAL.logcdf(-1), 3: NORMAL.logsf(3)}),
              [3, -1, 1.3], (-1, 3), [-1, 3], fixed=[-1, 3]),
    ScalarRow(Call("censored", poisson, 1, 6), with_atoms(POISSON.logpmf, {1: POISSON.logcdf(1), 6: POISSON.logsf(5)}),
              [6, 1, 3], atoms=range(1, 7), fixed=[1, 6]),
    ScalarRow(Call("weighted", gamma, 1), GAMMA.logpdf, [1.3, 5], HALF, fixed=[1]),
    ScalarRow(Call("censored", gamma, right=0), GAMMA.logpdf, [1.3, 5], HALF, fixed=[0]),
    ScalarRow(Call("mixture", [0.3, 0.7], normal, student_t), mixed((0.3, NORMAL.logpdf), (0.7, T.logpdf)), WIDE, LINE),
    ScalarRow(Call("mixture", [0.2, 0.5, 0.3], normal, gamma, Call("uniform", -1, 3)),
              mixed((0.2, NORMAL.logpdf), (0.5, GAMMA.logpdf), (0.3, stats.uniform(-1, 4).logpdf)), [-0.5, *WIDE],
              (-inf, -1, 0, 3, inf)),
    ScalarRow(Call("mixture", [0.3, 0.7], poisson, Call("binomial", 5, 0.4)),
              mixed((0.3, POISSON.logpmf), (0.7, stats.binom(5, 0.4).logpmf)), [7, 0, 5], atoms=COUNTS, fixed=[5]),
    ScalarRow(Call("mixture", [0.3, 0.7], Call("bernoulli", 0.4), normal),
              with_atoms(scaled(NORMAL.logpdf, 0.7), {0: log(0.18), 1: log(0.12)}), [1, 0, 1.3, -2], LINE, [0, 1]),
    ScalarRow(Call("zero_inflated", 0.3, poisson),
              with_atoms(scaled(POISSON.logpmf, 0.7), {0: log(0.3 + 0.7 * POISSON.pmf(0))}), [0, 2, 400], atoms=COUNTS),
    ScalarRow(Call("zero_inflated", 0.3, normal), with_atoms(scaled(NORMAL.logpdf, 0.7), {0: log(0.3)}), [0, *WIDE],
              LINE, [0]),
    ScalarRow(Call("hurdle", 0.3, neg_binomial),
              with_atoms(cut(NEG_BINOMIAL, NEG_BINOMIAL.sf(0) / 0.7), {0: log(0.3)}), [2, 0, 1, 400], atoms=COUNTS),
    ScalarRow(Call("hurdle", 0.3, gamma), with_atoms(scaled(GAMMA.logpdf, 0.7), {0: log(0.3)}), [0, 1.3, 900], HALF,
              [0]),
]
# fmt: on

MEAN, COV = [0.5, -1, 2], np.array([[2, 0.6, -0.4], [0.6, 1, 0.3], [-0.4, 0.3, 1.5]])
SCALE, CONTRAST = COV[:2, :2], np.array([1, -2, 0.5])
VECTORS, SHARES = [[0.1, 0.4, 1.2], [30, -20, 5]], [[0.2, 0.5, 0.3], [1e-9, 0.4, 0.6 - 1e-9]]
MATRICES = [[[1.5, -0.4], [-0.4, 0.9]], [[40, 19], [19, 10]]]
CORRELATION = np.array([[1, 0.3, -0.2, 0.1], [0.3, 1, 0.5, 0], [-0.2, 0.5, 1, -0.4], [0.1, 0, -0.4, 1]])
MULTI_NORMAL = stats.multivariate_normal(MEAN, COV)
CONTRAST_MEAN, CONTRAST_SD = CONTRAST @ MEAN, np.sqrt(CONTRAST @ COV @ CONTRAST)
CONTRASTED = [(lambda x: x @ CONTRAST, stats.norm(CONTRAST_MEAN, CONTRAST_SD))]


def element(*position):
    return lambda x: x[(slice(None), *position)]


def lkj(eta, matrix):
    """Equation 16 of Lewandowski, Kurowicka and Joe (2009)."""
    left = len(matrix) - np.arange(1, len(matrix))
    shape = eta + (left - 1) / 2
    log_volume = np.sum((2 * eta - 2 + left) * left * log(2) + left * special.betaln(shape, shape))
    return (eta - 1) * np.linalg.slogdet(matrix)[1] - log_volume


def lkj_factor(eta, chol):
    return lkj(eta, chol @ chol.T) + np.arange(len(chol))[::-1] @ np.log(np.diag(chol))


def correlation(size, eta):
    return stats.beta(eta - 1 + size / 2, eta - 1 + size / 2, -1, 2)


def order_statistic(distribution, rank, size):
    return (lambda x: distribution.cdf(x[:, rank - 1]), stats.beta(rank, size + 1 - rank))


def independent(distribution, factor):
    return lambda x: distribution.logpdf(x).sum() + log(factor)


# fmt: off
ARRAYS = [
    ArrayRow(Call("multi_normal", MEAN, COV), MULTI_NORMAL.logpdf, VECTORS, CONTRASTED),
    ArrayRow(Call("multi_normal", MEAN, chol=np.linalg.cholesky(COV)), MULTI_NORMAL.logpdf, VECTORS, CONTRASTED),
    ArrayRow(Call("multi_normal", MEAN, precision=np.linalg.inv(COV)), MULTI_NORMAL.logpdf, VECTORS, CONTRASTED),
    ArrayRow(Call("multi_normal", 0.5, SCALE), stats.multivariate_normal([0.5, 0.5], SCALE).logpdf, [[0.1, 0.4]],
             [(element(1), stats.norm(0.5, 1))]),
    ArrayRow(Call("multi_student_t", 4.5, MEAN, COV), stats.multivariate_t(MEAN, COV, 4.5).logpdf, VECTORS,
             [(lambda x: x @ CONTRAST, stats.t(4.5, CONTRAST_MEAN, CONTRAST_SD))]),
    ArrayRow(Call("dirichlet", [2, 0.7, 4]), stats.dirichlet([2, 0.7, 4]).logpdf, SHARES,
             [(element(1), stats.beta(0.7, 6)), (element(2), stats.beta(4, 2.7))]),
    ArrayRow(Call("multinomial", SHARES[0]), lambda x: stats.multinomial(x.sum(), SHARES[0]).logpmf(x),
             [[4, 0, 7], [1, 2, 0]], [(element(1), stats.binom(11, 0.5))]),
    ArrayRow(Call("multinomial", SHARES[0], 11), stats.multinomial(11, SHARES[0]).logpmf, [[4, 0, 7]],
             [(element(0), stats.binom(11, 0.2)), (element(2), stats.binom(11, 0.3))], fixed=[11]),
    ArrayRow(Call("lkj", 3, 1), lambda _: -log(pi**2 / 2), [CORRELATION[:3, :3]], [(element(2, 1), correlation(3, 1))],
             fixed=[3]),
    ArrayRow(Call("lkj", 4, 2.5), lambda x: lkj(2.5, x), [CORRELATION],
             [(element(0, 1), correlation(4, 2.5)), (element(3, 2), correlation(4, 2.5))], fixed=[4]),
    ArrayRow(Call("lkj_cholesky", 3, 1.5), lambda x: lkj_factor(1.5, x), [np.linalg.cholesky(CORRELATION[:3, :3])],
             [(lambda x: (x[:, 1] * x[:, 2]).sum(axis=1), correlation(3, 1.5))], fixed=[3]),
    ArrayRow(Call("wishart", 4.5, SCALE), stats.wishart(4.5, SCALE).logpdf, MATRICES,
             [(lambda x: x.sum(axis=(1, 2)) / SCALE.sum(), stats.chi2(4.5))]),
    ArrayRow(Call("inv_wishart", 4.5, SCALE), stats.invwishart(4.5, SCALE).logpdf, MATRICES,
             [(lambda x: SCALE.sum() / x.sum(axis=(1, 2)), stats.chi2(3.5))]),
    ArrayRow(Call("ordered", normal), independent(NORMAL, 6), [[-1, 0.2, 3]], [order_statistic(NORMAL, 1, 3)]),
    ArrayRow(Call("ordered", gamma), independent(GAMMA, 2), [[0.2, 3]], [order_statistic(GAMMA, 2, 2)]),
    ArrayRow(Call("ordered", Call("uniform", -1, 3)), independent(stats.uniform(-1, 4), 6), [[-0.5, 0.2, 2]],
             [order_statistic(stats.uniform(-1, 4), 2, 3)]),
    ArrayRow(Call("mixture", [0.3, 0.7], Call("multi_normal", [1, 2], SCALE), Call("multi_normal", [0, 2], np.eye(2))),
             mixed((0.3, stats.multivariate_normal([1, 2], SCALE).logpdf),
                   (0.7, stats.multivariate_normal([0, 2]).logpdf)), [[0.1, 0.4], [50, 60]],
             [(element(0), stats.Mixture([stats.Normal(mu=1, sigma=2**0.5), stats.Normal()], weights=[0.3, 0.7]))]),
]
# fmt: on


def each(rows):
    return pytest.mark.parametrize("row", rows, ids=lambda row: row.call.code()[:60])
