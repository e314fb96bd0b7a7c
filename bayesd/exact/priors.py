"""Variables that no observation informs and whose arguments are known: their marginals are their priors."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from bayesd.arrays import Floats, Integers
from bayesd.distributions.base import Scalar
from bayesd.distributions.tails import log_mass_between
from bayesd.distributions.vectors import Dirichlet, MultiNormal
from bayesd.errors import InputError
from bayesd.exact.marginals import Beta, Marginals, PowerGamma, Standard, Stretched, StudentT, Table
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import Expr, index, lift
from bayesd.ir.functions import square
from bayesd.ir.tensor import scalar
from bayesd.language.model import Latent

MOST_TABLE_VALUES = 2_000_000
SPREADS_LISTED = 60  # Of a count with no upper bound. The table is used only if it holds all the probability.


def _both(below: Callable[[Floats], Any]) -> Callable[[Floats], tuple[Any, Any]]:
    return lambda z: (below(z), below(-z))


def _from_above(log_above: Callable[[Floats], Any]) -> Callable[[Floats], tuple[Any, Any]]:
    return lambda z: (-np.expm1(log_above(z)), np.exp(log_above(z)))


UNIFORM = Standard(0.5, 12**-0.5, lambda p: p, lambda z: (np.clip(z, 0, 1), np.clip(1 - z, 0, 1)), True)
LOGISTIC = Standard(0.0, math.pi / 3**0.5, special.logit, _both(special.expit), True)
LAPLACE = Standard(
    0.0,
    2**0.5,
    lambda p: np.where(p < 0.5, np.log(2 * p), -np.log(2 - 2 * p)),
    _both(lambda z: np.where(z < 0, 0.5 * np.exp(z), 1 - 0.5 * np.exp(-z))),
    True,
)
GUMBEL = Standard(
    np.euler_gamma,
    math.pi / 6**0.5,
    lambda p: -np.log(-np.log(p)),
    lambda z: (np.exp(-np.exp(-z)), -np.expm1(-np.exp(-z))),
)


def _half_t(nu: Floats) -> Standard:
    mean = np.where(nu > 1, np.sqrt(nu / math.pi) / special.poch((nu - 1) / 2, 0.5), np.inf)
    return Standard(
        mean,
        np.where(nu > 2, np.sqrt(nu / (nu - 2) - mean**2), np.inf),
        lambda p: np.where(p < 1, abs(special.stdtrit(nu, (1 - p) / 2)) * (p > 0), np.inf),
        lambda z: (
            special.betainc(0.5, nu / 2, 1 / (1 + nu / np.maximum(z, 0) ** 2)),
            2 * special.stdtr(nu, -z.clip(0)),
        ),
    )


def _lognormal(sigma: Floats) -> Standard:
    mean, tails = np.exp(sigma**2 / 2), _both(special.ndtr)
    return Standard(
        mean,
        mean * np.sqrt(np.expm1(sigma**2)),
        lambda p: np.exp(sigma * special.ndtri(p)),
        lambda z: tails(np.log(z.clip(0)) / sigma),
    )


def _weibull(shape: Floats) -> Standard:
    mean = special.gamma(1 + 1 / shape)
    return Standard(
        mean,
        mean * np.sqrt(np.expm1(special.gammaln(1 + 2 / shape) - 2 * special.gammaln(1 + 1 / shape))),
        lambda p: (-np.log1p(-p)) ** (1 / shape),
        _from_above(lambda z: -(z.clip(0) ** shape)),
    )


def _pareto(shape: Floats) -> Standard:
    mean = np.where(shape > 1, shape / (shape - 1), np.inf)
    sd = mean / np.sqrt(shape * (shape - 2))
    return Standard(mean, sd, lambda p: (1 - p) ** (-1 / shape), _from_above(lambda z: -shape * np.log(z.clip(1))))


def _normal(mean: Floats, sd: Floats) -> Marginals:
    return StudentT(np.full(mean.shape, np.inf), mean, sd)


def _uniform(lower: Floats, upper: Floats) -> Marginals:
    return Stretched(UNIFORM, lower, upper - lower)


# Each takes the canonical arguments of its distribution.
NAMED: dict[str, Callable[..., Marginals]] = {
    "normal": _normal,
    "student_t": StudentT,
    "cauchy": lambda loc, scale: StudentT(np.ones(loc.shape), loc, scale),
    "logistic": lambda loc, scale: Stretched(LOGISTIC, loc, scale),
    "laplace": lambda loc, scale: Stretched(LAPLACE, loc, scale),
    "gumbel": lambda loc, scale: Stretched(GUMBEL, loc, scale),
    "half_normal": lambda scale: PowerGamma(np.full(scale.shape, 0.5), 0.5 / scale**2, 2.0),
    "half_cauchy": lambda scale: Stretched(_half_t(np.ones(scale.shape)), 0.0, scale),
    "half_student_t": lambda nu, scale: Stretched(_half_t(nu), 0.0, scale),
    "lognormal": lambda mu, sigma: Stretched(_lognormal(sigma), 0.0, np.exp(mu)),
    "exponential": lambda rate: PowerGamma(np.ones(rate.shape), rate, 1.0),
    "gamma": lambda shape, rate: PowerGamma(shape, rate, 1.0),
    "chi_square": lambda nu: PowerGamma(nu / 2, np.full(nu.shape, 0.5), 1.0),
    "inv_gamma": lambda shape, scale: PowerGamma(shape, scale, -1.0),
    "weibull": lambda shape, scale: Stretched(_weibull(shape), 0.0, scale),
    "pareto": lambda minimum, shape: Stretched(_pareto(shape), 0.0, minimum),
    "beta": Beta,
    "uniform": _uniform,
    "flat": _uniform,
}


class KnownPrior:
    """One `~` statement, all of whose arguments come from the data."""

    def __init__(self, latent: Latent) -> None:
        self._latent = latent
        rows = Frame().instances(latent.written_loops, latent.when)
        self._loops = {variable: rows.column(variable) for variable in latent.written_loops}
        self.row_of = np.full(latent.array.size, -1)  # For each element, or -1 if it is another statement's.
        self.row_of[rows.offsets(latent.target)] = np.arange(rows.shape[0])

    def _frame(self, offsets: Integers) -> Frame:
        rows = self.row_of[offsets]
        return Frame().bind({variable: values[rows] for variable, values in self._loops.items()}, rows.size)

    def marginals(self, offsets: Integers) -> Marginals | None:
        source, frame, event = self._latent.source, self._frame(offsets), self._latent.event
        if source.name in NAMED:
            return NAMED[source.name](**{name: frame.column(value) for name, value in source.arguments.items()})
        if isinstance(source, Dirichlet) and event[0].args[0].lower > 1:
            own = frame.column(source.alpha.at(*event))
            return Beta(own, frame.column(source.alpha.reduce()) - own)
        if isinstance(source, MultiNormal):
            variance = source.chol.part(*event).map(square).reduce()
            return _normal(frame.column(source.mean.at(*event)), np.sqrt(frame.column(variance)))
        return _table(source, frame) if isinstance(source, Scalar) and source.support.discrete else None

    def probability(self, offsets: Integers, lower: float, upper: float) -> Floats | None:
        """By the cdf that the language uses, which truncations, mixtures and their kin have too."""
        source = self._latent.source
        if source.support.kind == "circle":
            return None
        try:
            start, end = (
                source.log_tails(lift(max(lower, -1e308)), strict=True),
                source.log_tails(lift(min(upper, 1e308))),
            )
        except InputError:
            return None
        found = np.exp(self._frame(offsets).column(log_mass_between(start, end)))
        return np.minimum(found, 1) if np.isfinite(found).all() else None


def _table(source: Scalar, frame: Frame) -> Table | None:
    support, centre = source.support, source.centre()
    value: Expr
    if support.kind == "finite" and support.values is not None:
        value, (position,) = support.values.general()
    elif support.kind == "integer":
        last = frame.column(support.upper)
        if centre is not None and not np.isfinite(last).all():
            last = np.minimum(last, frame.column(centre[0] + SPREADS_LISTED * (centre[1] + 1)))
        count = float((last - frame.column(support.lower)).max()) + 1
        if not count * frame.shape[0] <= MOST_TABLE_VALUES:
            return None
        position = index(math.floor(count))
        value = support.lower + position
    else:
        return None
    grid = frame.across([position])
    values, chances = grid.column(value).T, np.exp(grid.column(source.log_density(scalar(value)))).T
    chances = np.where(grid.column((value <= support.upper) & (position < position.args[0])).T != 0, chances, 0)
    totals = chances.sum(axis=1, keepdims=True)
    # A list of values that repeats one counts it twice, and is left to the draws like a table that falls short.
    return Table(values, chances / totals) if (abs(totals - 1) < 1e-9).all() else None
