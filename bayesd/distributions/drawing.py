"""What random draws share: argument values for many instances at once, and a few robust generators."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bayesd.arrays import Floats
from bayesd.ir.evaluate import Instances
from bayesd.ir.expr import Expr
from bayesd.ir.functions import where
from bayesd.ir.tensor import Tensor

LARGEST_EXACT_COUNT = 2.0**53  # Past this a double cannot tell a count from its normal approximation.
_MAGNITUDE_BITS = np.int64(2**63 - 1)

Drawn = NDArray[Any]  # Of floats, integers or booleans.


class Drawable(Protocol):
    def draw(self, rng: np.random.Generator, instances: Instances) -> Floats: ...


class Batch:
    """The instances whose arguments are valid, so that NumPy's generators have nothing to refuse."""

    def __init__(self, instances: Instances, valid: NDArray[np.bool_]) -> None:
        self._instances, self._valid = instances, valid
        self.count = int(np.count_nonzero(valid))

    def __call__(self, argument: Expr | Tensor) -> Floats:
        """Its values, with a first axis of `count`."""
        values = self._instances.value(argument)
        return values if self.count == len(values) else values[self._valid]

    def padded(self, vector: Tensor, filler: float) -> Floats:
        """The values of a vector whose length may differ between instances."""
        return self(Tensor(vector.shape, lambda k: where(k < vector.shape[0], vector.at(k), filler)))

    def draw(self, rng: np.random.Generator, part: Drawable) -> Floats:
        return part.draw(rng, self._instances)[self._valid]

    def function(self, make: Callable[[Expr], Expr]) -> Callable[[Floats], Floats]:
        of_all = self._instances.function(make)

        def of_valid(x: Floats) -> Floats:
            spread = np.zeros(len(self._valid))
            spread[self._valid] = x
            return of_all(spread)[self._valid]

        return of_valid


def _rank(bits: NDArray[np.int64]) -> NDArray[np.int64]:
    """Between the bits of doubles and integers in the same order. It is its own inverse."""
    return np.where(bits < 0, bits ^ _MAGNITUDE_BITS, bits)


def invert_cdf(rng: np.random.Generator, log_cdf: Callable[[Floats], Floats], lower: Floats, upper: Floats) -> Floats:
    """Draw the least double whose cdf reaches a uniform level.

    Bisection on the doubles' ranks ends in 64 steps at any scale, and lands exactly on a point mass.
    """
    level = -rng.standard_exponential(len(lower))
    short, enough = (_rank(np.array(bound, dtype=np.float64).view(np.int64)) for bound in (lower, upper))
    short = short - 1
    for _ in range(64):
        middle = (short >> 1) + (enough >> 1) + ((short | enough) & 1)
        x = _rank(middle).view(np.float64)
        reached = log_cdf(x)
        # Only overflow at an absurd distance gives NaN, and its sign tells which tail that is.
        is_enough = np.where(np.isnan(reached), x > 0, reached >= level)
        short, enough = np.where(is_enough, short, middle), np.where(is_enough, middle, enough)
    return _rank(enough).view(np.float64) + 0.0


def keep_drawing(propose: Callable[[], Floats], accept: Callable[[Floats], NDArray[np.bool_]], rounds: int) -> Floats:
    """Rejection sampling. An instance with no luck in so many rounds is NaN."""
    drawn = propose()
    for _ in range(rounds):
        waiting = ~accept(drawn)
        if not waiting.any():
            return drawn
        drawn[waiting] = propose()[waiting]
    drawn[~accept(drawn)] = np.nan
    return drawn


def log_gamma_draw(rng: np.random.Generator, shape: Floats) -> Floats:
    """The log of a standard gamma draw, which a tiny shape does not underflow (Marsaglia and Tsang, 2000)."""
    return np.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential(shape.shape) / shape


def poisson_draw(rng: np.random.Generator, rate: Floats) -> Floats:
    exact = rate < LARGEST_EXACT_COUNT
    drawn = rng.poisson(np.where(exact, rate, 0)).astype(np.float64)
    drawn[~exact] = rng.normal(rate[~exact], np.sqrt(rate[~exact]))
    return drawn


def binomial_draw(rng: np.random.Generator, n: Floats, p: Floats) -> Floats:
    exact = n < LARGEST_EXACT_COUNT
    drawn = rng.binomial(np.where(exact, n, 0).astype(np.int64), p).astype(np.float64)
    n, p = n[~exact], p[~exact]
    rare = np.minimum(p, 1 - p)
    events = poisson_draw(rng, n * rare * (1 - rare)) + np.rint(n * rare * rare)  # Has the right mean and variance.
    drawn[~exact] = np.where(p < 0.5, events, n - events)
    return drawn


def category_draw(rng: np.random.Generator, probabilities: Floats) -> NDArray[np.intp]:
    """A position, counted from 0, in each row of probabilities."""
    running = np.cumsum(probabilities, axis=1)
    level = rng.random((len(running), 1)) * running[:, -1:]
    return np.asarray((running[:, :-1] <= level).sum(axis=1))
