"""The priors on g, and what each makes of a model: its Bayes factor, and its shrinkage s = g / (1 + g).

See Liang, Paulo, Molina, Clyde and Berger (2008), "Mixtures of g priors for Bayesian variable selection". Their
hypergeometric functions overflow, so hyper-g is integrated over log g, and tabulated for the searches.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesd.arrays import Floats, Integers
from bayesd.progress import Monitor, Progress, unwatched
from bayesd.schemas.averaging import ModelAveraging
from bayesd.systems.averaging.design import Design
from bayesd.systems.averaging.kernels import along, inlined, interpolate, kernel, stencil

FIXED, EMPIRICAL, HYPER = range(3)
NODES = 64
REACH = 60.0  # In log g. The slowest tail, that of one predictor, falls as g^(-1/2).
_STEPS = np.linspace(-1, 1, NODES)


class Scoring(NamedTuple):
    """A prior on g, as native code takes it."""

    kind: int
    half_freedom: float  # (N - 1) / 2
    g: float
    log_growth: float  # log(1 + g)
    table: Floats  # For hyper-g, by size and by place.


class Shrinkage(NamedTuple):
    """Expectations within each model. They are of 1 - s, which keeps its digits when g is large."""

    lost: Floats
    lost_squared: Floats
    noise: Floats  # Of √(1 - s R²), to which sigma is proportional.

    @property
    def mean(self) -> Floats:
        return 1 - self.lost

    @property
    def square(self) -> Floats:
        return 1 - 2 * self.lost + self.lost_squared

    def residual(self, unexplained: Floats) -> Floats:
        """E[1 - s R²]"""
        return self.lost + self.mean * unexplained

    def spread(self, unexplained: Floats) -> Floats:
        """E[s (1 - s R²)]"""
        return self.lost - self.lost_squared + self.square * unexplained


def residual(g: Floats, unexplained: Floats) -> Floats:
    """1 - s R²"""
    return (1 + g * unexplained) / (1 + g)


@inlined
def log_bayes_factor(scoring: Scoring, size: int, unexplained: float) -> float:
    """Against the model with no predictor."""
    half, g, log_growth = scoring.half_freedom, scoring.g, scoring.log_growth
    if size == 0:
        return 0.0
    odds = max(1 - unexplained, 0.0) / unexplained
    if scoring.kind == HYPER:
        place = math.log(1 + half * odds) * max(48.0, 4 * math.sqrt(size))  # As `HyperG._places` has it.
        first, weights = stencil(place, scoring.table.shape[1])
        return along(scoring.table, size, first, weights) - half * math.log(unexplained)
    if scoring.kind == EMPIRICAL:
        g = max(odds * (2 * half - size) / size - 1, 0.0)
        log_growth = math.log(1 + g)
    return (half - size / 2) * log_growth - half * math.log(1 + g * unexplained)


@kernel
def log_bayes_factors(scoring: Scoring, sizes: Integers, unexplained: Floats, found: Floats) -> None:
    """Overwrites `found`."""
    for m in range(len(sizes)):
        found[m] = log_bayes_factor(scoring, sizes[m], unexplained[m])


class GPrior(ABC):
    """Methods take the size of each model, and the share of variance that it leaves unexplained."""

    node_count = 1

    def __init__(self, design: Design) -> None:
        self.design, self.half_freedom = design, (design.rows - 1) / 2

    @abstractmethod
    def scoring(self, monitor: Monitor) -> Scoring: ...

    @abstractmethod
    def nodes(self, sizes: Integers, unexplained: Floats) -> tuple[Floats, Floats]:
        """Values of g and their posterior probabilities, each as (models, nodes)."""

    def draw(self, sizes: Integers, unexplained: Floats, rng: np.random.Generator) -> Floats:
        """Of g."""
        return self.nodes(sizes, unexplained)[0][:, 0]

    def shrinkage(self, sizes: Integers, unexplained: Floats) -> Shrinkage:
        return _expectations(*self.nodes(sizes, unexplained), unexplained)


def _expectations(g: Floats, chances: Floats, unexplained: Floats) -> Shrinkage:
    lost = 1 / (1 + g)
    terms = lost, lost**2, np.sqrt(residual(g, unexplained[:, None]))
    return Shrinkage(*(np.einsum("mn,mn->m", chances, term) for term in terms))


class FixedG(GPrior):
    def __init__(self, design: Design, g: float) -> None:
        super().__init__(design)
        self.g = float(g)

    def scoring(self, monitor: Monitor) -> Scoring:
        return Scoring(FIXED, self.half_freedom, self.g, math.log1p(self.g), np.empty((0, 0)))

    def nodes(self, sizes: Integers, unexplained: Floats) -> tuple[Floats, Floats]:
        return np.full((len(sizes), 1), self.g), np.ones((len(sizes), 1))


class EmpiricalG(GPrior):
    """Each model has the g that is best for it: its F statistic less 1, or 0."""

    def scoring(self, monitor: Monitor) -> Scoring:
        return Scoring(EMPIRICAL, self.half_freedom, 0.0, 0.0, np.empty((0, 0)))

    def nodes(self, sizes: Integers, unexplained: Floats) -> tuple[Floats, Floats]:
        statistic = (1 - unexplained) / unexplained * (self.design.rows - 1 - sizes) / np.maximum(sizes, 1)
        return np.maximum(statistic - 1, 0)[:, None], np.ones((len(sizes), 1))


class HyperG(GPrior):
    """Tables run along a model's `strength`, in which everything is smooth."""

    node_count = NODES

    def __init__(self, design: Design, a: float) -> None:
        super().__init__(design)
        self.a = a
        self._made: Floats | None = None

    def strength(self, unexplained: Floats) -> Floats:
        return np.log1p(self.half_freedom * np.maximum(1 - unexplained, 0) / unexplained)

    def unexplained_at(self, strength: Floats) -> Floats:
        return self.half_freedom / (self.half_freedom + np.expm1(strength))

    @property
    def greatest_strength(self) -> float:
        return float(self.strength(np.array(self.design.least_unexplained)))

    @staticmethod
    def _places(sizes: Integers | int) -> Floats:
        """Entries to a unit of strength. Larger models turn more sharply from weak to strong."""
        return np.asarray(np.maximum(48.0, 4 * np.sqrt(sizes)))

    def scoring(self, monitor: Monitor) -> Scoring:
        return Scoring(HYPER, self.half_freedom, 0.0, 0.0, self._tables(monitor)[0])

    def _tables(self, monitor: Monitor = unwatched) -> Floats:
        """By size and place: the log Bayes factor less its steep part, then the fields of `Shrinkage`."""
        if self._made is not None:
            return self._made
        largest = self.design.largest_size
        tables = np.zeros((4, largest + 1, int(self.greatest_strength * self._places(largest)) + 4))
        # Without predictors g keeps its prior, under which 1 - s is beta(a/2 - 1, 1).
        tables[1:, 0] = np.array([1 - 2 / self.a, (self.a - 2) / (self.a + 2), 1])[:, None]
        for size in range(1, largest + 1):
            monitor(Progress("compiling", size / largest))
            entries = int(self.greatest_strength * self._places(size)) + 4
            unexplained = self.unexplained_at(np.arange(entries) / self._places(size))
            g, chances, log_factor = self._integrate(np.full(entries, size), unexplained)
            tables[0, size, :entries] = log_factor + self.half_freedom * np.log(unexplained)
            tables[1:, size, :entries] = _expectations(g, chances, unexplained)
        self._made = tables
        return tables

    def shrinkage(self, sizes: Integers, unexplained: Floats) -> Shrinkage:
        places, found = self.strength(unexplained) * self._places(sizes), np.empty((3, len(sizes)))
        for table, row in zip(self._tables()[1:], found, strict=True):
            interpolate(table, sizes, places, row)
        return Shrinkage(*found)

    def nodes(self, sizes: Integers, unexplained: Floats) -> tuple[Floats, Floats]:
        """For the empty model, where g changes nothing, they are arbitrary."""
        return self._integrate(sizes, unexplained)[:2]

    def _integrate(self, sizes: Integers, unexplained: Floats) -> tuple[Floats, Floats, Floats]:
        """Nodes, their probabilities and the log Bayes factor, by the trapezium rule in asinh(log g - its mode)."""
        half, left = self.half_freedom, unexplained[:, None]
        power = half - (sizes[:, None] + self.a) / 2  # The density is (1 + g)^power (1 + g left)^-half.
        square, linear = left * (half - power - 1), 1 + left + power - half * left
        mode = (linear + np.sqrt(linear**2 + 4 * square)) / (2 * square)
        curvature = half * mode * left / (1 + mode * left) ** 2 - power * mode / (1 + mode) ** 2
        width = 2 / np.sqrt(np.maximum(curvature, 0.25))
        end = np.arcsinh(REACH / width)
        log_g = np.log(mode) + width * np.sinh(end * _STEPS)
        g = np.exp(log_g)
        log_density = log_g + power * np.log1p(g) - half * np.log1p(g * left)
        peak = log_density.max(axis=1, keepdims=True)
        mass = np.exp(log_density - peak) * np.cosh(end * _STEPS) * (width * end * 2 / (NODES - 1))
        total = mass.sum(axis=1, keepdims=True)
        return g, mass / total, (peak + np.log(total * (self.a / 2 - 1)))[:, 0]

    def draw(self, sizes: Integers, unexplained: Floats, rng: np.random.Generator) -> Floats:
        """R² / (1 + g (1 - R²)) has a beta distribution, cut off at R²."""
        first, explained, uniform = (sizes + self.a) / 2 - 1, np.maximum(1 - unexplained, 0), rng.random(len(sizes))
        second = np.maximum(self.half_freedom - first, 1e-8)
        below = special.betainc(first, second, explained)
        with np.errstate(all="ignore"):
            share = special.betaincinv(first, second, uniform * below) / explained
        share = np.where(below > 1e-250, share, uniform ** (1 / first))  # The limit as R² falls to 0.
        return np.asarray((1 / np.clip(share, 1e-100, 1) - 1) / unexplained)


def g_prior(request: ModelAveraging, design: Design) -> GPrior:
    rows, square = design.rows, design.count**2
    named: dict[str, float] = {"UIP": rows, "RIC": square, "BRIC": max(rows, square), "HQ": math.log(rows) ** 3}
    if request.g == "hyper":
        return HyperG(design, 2 + 2 / named[request.hyper_a] if isinstance(request.hyper_a, str) else request.hyper_a)
    if request.g == "EBL":
        return EmpiricalG(design)
    return FixedG(design, named[request.g] if isinstance(request.g, str) else request.g)
