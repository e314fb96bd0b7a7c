"""Distributions of single numbers, many of one family at a time: moments, quantiles and tails, straight from SciPy's
special functions, whose frozen distributions would cost more than the rest of an exact fit."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from bayesd.arrays import Floats

GOLDEN = (math.sqrt(5) - 1) / 2
GOLDEN_STEPS = 40  # The width is flat at its least, so rounding hides anything finer than 1e-8.
ROUNDING = 1e-12  # In a running total of probabilities.


class Marginals(ABC):
    """Every method gives an entry for each element."""

    @abstractmethod
    def moments(self) -> tuple[Floats, Floats]:
        """The mean and sd, which are not finite where they do not exist."""

    @abstractmethod
    def quantile(self, p: Floats | float) -> Floats: ...

    @abstractmethod
    def shortest(self, prob: float) -> tuple[Floats, Floats]:
        """The shortest interval that holds this much."""

    @abstractmethod
    def probability(self, lower: float, upper: float) -> Floats:
        """Ends included."""

    def describe(self) -> str | None:
        """The distribution of the first element, if it has a name."""
        return None


class Continuous(Marginals):
    @abstractmethod
    def tails(self, x: float) -> tuple[Floats, Floats]:
        """The probabilities below and above a point, each with all its digits."""

    def probability(self, lower: float, upper: float) -> Floats:
        (before, from_start), (up_to_end, after) = self.tails(lower), self.tails(upper)
        return np.clip(np.where(before > 0.5, from_start - after, up_to_end - before), 0, 1)

    def shortest(self, prob: float) -> tuple[Floats, Floats]:
        """Golden-section search on the probability left below it. A density may also peak at either end."""

        def width(below: Floats) -> Floats:
            return self.quantile(np.minimum(below + prob, 1)) - self.quantile(below)

        least = np.zeros_like(self.quantile(0.5))
        most = least + (1 - prob)
        ends, best = (least, most), GOLDEN * most
        narrowest = width(best)
        for _ in range(GOLDEN_STEPS):
            tried = np.where(
                best - least > most - best, most - GOLDEN * (most - least), least + GOLDEN * (most - least)
            )
            better = (found := width(tried)) < narrowest
            loser, best = np.where(better, best, tried), np.where(better, tried, best)
            narrowest = np.where(better, found, narrowest)
            least, most = np.where(loser < best, loser, least), np.where(loser < best, most, loser)
        for end in ends:
            better = (found := width(end)) <= narrowest * (1 + ROUNDING)
            best, narrowest = np.where(better, end, best), np.where(better, found, narrowest)
        return self.quantile(best), self.quantile(np.minimum(best + prob, 1))


def _call(name: str, *arguments: Floats) -> str:
    firsts = [float(argument[0]) + 0.0 for argument in arguments]
    return f"{name}({', '.join(format(x, '.15g' if x.is_integer() else '.6g') for x in firsts)})"


@dataclass(frozen=True)
class Beta(Continuous):
    a: Floats
    b: Floats

    def moments(self) -> tuple[Floats, Floats]:
        size = self.a + self.b
        return self.a / size, np.sqrt(self.a / size * (self.b / size) / (size + 1))

    def quantile(self, p: Floats | float) -> Floats:
        return np.asarray(special.betaincinv(self.a, self.b, p))

    def tails(self, x: float) -> tuple[Floats, Floats]:
        x = min(max(x, 0), 1)
        return np.asarray(special.betainc(self.a, self.b, x)), np.asarray(special.betaincc(self.a, self.b, x))

    def describe(self) -> str:
        return _call("beta", self.a, self.b)


@dataclass(frozen=True)
class PowerGamma(Continuous):
    """x^power is gamma: a rate or precision for 1, a variance for -1 and an sd for -2 (Stacy 1962)."""

    shape: Floats
    rate: Floats
    power: float

    def moments(self) -> tuple[Floats, Floats]:
        shape, step = self.shape, 1 / self.power
        first, second = (np.where(shape + k * step > 0, special.poch(shape, k * step), np.inf) for k in (1, 2))
        if abs(step) == 1:
            spread = np.where(np.isfinite(second), first / np.sqrt(shape + min(2 * step, 0)), np.inf)
        else:
            # The two moments cancel at a large shape, where the first terms of their series do better.
            series = step**2 / shape * (1 + (1 - 2 * step + step**2) / (2 * shape))
            spread = np.where(shape > 1e5, first * np.sqrt(series), np.sqrt(second - first**2))
        return first * self.rate**-step, spread * self.rate**-step

    def quantile(self, p: Floats | float) -> Floats:
        inverse = special.gammaincinv if self.power > 0 else special.gammainccinv
        return np.asarray((inverse(self.shape, p) / self.rate) ** (1 / self.power))

    def tails(self, x: float) -> tuple[Floats, Floats]:
        standard = self.rate * np.float64(max(x, 0) + 0.0) ** self.power
        below, above = special.gammainc(self.shape, standard), special.gammaincc(self.shape, standard)
        return (below, above) if self.power > 0 else (above, below)

    def describe(self) -> str:
        family = _call("gamma" if self.power > 0 else "inv_gamma", self.shape, self.rate)
        return {1.0: family, 2.0: f"sqrt({family})"}.get(abs(self.power), f"{family}^{1 / abs(self.power):.6g}")


@dataclass(frozen=True)
class StudentT(Continuous):
    """Normal where nu is infinite."""

    nu: Floats
    loc: Floats
    scale: Floats

    def moments(self) -> tuple[Floats, Floats]:
        return np.where(self.nu > 1, self.loc, np.nan), self.scale / np.sqrt(1 - 2 / self.nu)

    def quantile(self, p: Floats | float) -> Floats:
        p = np.asarray(p)
        standard = np.where(np.isinf(self.nu) | (p % 0.5 == 0), special.ndtri(p), special.stdtrit(self.nu, p))
        return np.asarray(self.loc + self.scale * standard)

    def shortest(self, prob: float) -> tuple[Floats, Floats]:
        return self.quantile((1 - prob) / 2), self.quantile((1 + prob) / 2)

    def tails(self, x: float) -> tuple[Floats, Floats]:
        z = (x - self.loc) / self.scale
        return special.stdtr(self.nu, z), special.stdtr(self.nu, -z)

    def describe(self) -> str:
        if np.isinf(self.nu[0]):
            return _call("normal", self.loc, self.scale)
        return _call("student_t", self.nu, self.loc, self.scale)


class Standard(NamedTuple):
    """A distribution before it is shifted and stretched."""

    mean: Floats | float
    sd: Floats | float
    quantile: Callable[[Any], Any]
    tails: Callable[[Floats], tuple[Any, Any]]
    symmetric: bool = False


@dataclass(frozen=True)
class Stretched(Continuous):
    standard: Standard
    loc: Floats | float
    scale: Floats

    def moments(self) -> tuple[Floats, Floats]:
        return self.loc + self.scale * self.standard.mean, self.scale * self.standard.sd

    def quantile(self, p: Floats | float) -> Floats:
        return np.asarray(self.loc + self.scale * self.standard.quantile(np.asarray(p)))

    def shortest(self, prob: float) -> tuple[Floats, Floats]:
        if self.standard.symmetric:
            return self.quantile((1 - prob) / 2), self.quantile((1 + prob) / 2)
        return super().shortest(prob)

    def tails(self, x: float) -> tuple[Floats, Floats]:
        return self.standard.tails((x - self.loc) / self.scale)


class Table(Marginals):
    """Listed values (elements, values), which may repeat, with probabilities that broadcast against them."""

    def __init__(self, values: Floats, probabilities: Floats) -> None:
        values, probabilities = np.broadcast_arrays(values, probabilities)
        order = np.argsort(np.where(probabilities > 0, values, np.inf), axis=1, kind="stable")
        self.probabilities = np.take_along_axis(probabilities, order, 1)
        self.values = np.where(self.probabilities > 0, np.take_along_axis(values, order, 1), 0)
        self._running = np.cumsum(self.probabilities, axis=1)

    def moments(self) -> tuple[Floats, Floats]:
        gaps = self.values - self.values[:, :1]  # So that a constant has an sd of exactly 0.
        mean = (self.probabilities * gaps).sum(axis=1)
        return self.values[:, 0] + mean, np.sqrt((self.probabilities * (gaps - mean[:, None]) ** 2).sum(axis=1))

    def quantile(self, p: Floats | float) -> Floats:
        place = (self._running >= np.reshape(p, (-1, 1)) * self._running[:, -1:] * (1 - ROUNDING)).argmax(axis=1)
        return np.asarray(self.values[np.arange(len(place)), place])

    def shortest(self, prob: float) -> tuple[Floats, Floats]:
        ends = np.empty((2, len(self.values)))
        for element, (values, own, running) in enumerate(
            zip(self.values, self.probabilities, self._running, strict=True)
        ):
            before = running - own
            last = np.searchsorted(running, before + prob * running[-1] * (1 - ROUNDING))
            first = np.flatnonzero((last < len(values)) & (own > 0))
            last = np.maximum(last[first], first)
            best = np.lexsort((before[first] - running[last], values[last] - values[first]))[0]
            ends[:, element] = values[first[best]], values[last[best]]
        return ends[0], ends[1]

    def probability(self, lower: float, upper: float) -> Floats:
        inside = (lower <= self.values) & (self.values <= upper)
        return np.asarray((self.probabilities * inside).sum(axis=1) / self.probabilities.sum(axis=1))
