"""Distributions over a finite list of values."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from bayesd.arrays import Floats
from bayesd.distributions.arguments import Increasing, Real, Simplex, Vector, Whole
from bayesd.distributions.base import Centre, Scalar, in_order
from bayesd.distributions.drawing import LARGEST_EXACT_COUNT, Batch, Drawn, category_draw
from bayesd.distributions.family import declare
from bayesd.distributions.real import Normal
from bayesd.distributions.requirements import Requirement
from bayesd.distributions.support import NEG_INF, Support
from bayesd.distributions.tails import Tails, log_mass_between
from bayesd.ir.expr import ONE, Expr, apply
from bayesd.ir.functions import (
    equal,
    inv_logit,
    largest,
    log,
    log1m_exp,
    maximum,
    minimum,
    smallest,
    softplus,
    total,
    where,
)
from bayesd.ir.tensor import Tensor, gather


def _log_chance(probabilities: Tensor, chosen: Callable[[Expr], Expr]) -> Expr:
    """The log of the total probability of the positions that pass a test."""
    chance = total(probabilities.shape[0], lambda k: where(chosen(k), probabilities.at(k), 0))
    return where(equal(chance, 0), NEG_INF, log(chance))


def _clamped(vector: Tensor, position: Expr) -> Expr:
    return gather(vector, (minimum(maximum(position, 0), vector.shape[0] - 1),))


def _category(latent: Floats, cuts: Tensor, batch: Batch) -> Drawn:
    return np.asarray((batch.padded(cuts, np.inf) < latent[:, None]).sum(axis=1) + 1)


class Finite(Scalar):
    def centre(self) -> Centre:
        support = self.support
        return 0.5 * (support.lower + support.upper), 0.3 * (support.upper - support.lower)


@declare("categorical")
class Categorical(Finite):
    p: Simplex

    @property
    def support(self) -> Support:
        return Support("integer", ONE, self.p.shape[0])

    def _log_density(self, x: Expr) -> Expr:
        return log(_clamped(self.p, x - 1))

    def _log_tails(self, x: Expr) -> Tails:
        return Tails(_log_chance(self.p, lambda k: k < x), _log_chance(self.p, lambda k: k >= x))

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return category_draw(rng, batch.padded(self.p, 0)) + 1

    def expectation(self, *at: Expr) -> Expr:
        return total(self.p.shape[0], lambda k: (k + 1) * self.p.at(k))


class Ordinal(Finite):
    """The category, counted from 1, in which a latent value falls among the cuts."""

    cuts: Tensor

    @property
    def support(self) -> Support:
        return Support("integer", ONE, self.cuts.shape[0] + 1)


@declare("ordered_logistic")
class OrderedLogistic(Ordinal):
    eta: Real
    cuts: Increasing

    def _log_density(self, x: Expr) -> Expr:
        # A difference of two logistic cdfs is a product of three factors, none of which cancels.
        has_floor, has_ceiling = x > 1, x <= self.cuts.shape[0]
        below, above = _clamped(self.cuts, x - 2), _clamped(self.cuts, x - 1)
        return (
            where(has_floor & has_ceiling, log1m_exp(below - above), 0)
            - where(has_floor, softplus(below - self.eta), 0)
            - where(has_ceiling, softplus(self.eta - above), 0)
        )

    def _log_tails(self, x: Expr) -> Tails:
        excess = self.eta - _clamped(self.cuts, x - 1)
        return Tails(-softplus(excess), -softplus(-excess))

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return _category(rng.logistic(batch(self.eta)), self.cuts, batch)

    def expectation(self, *at: Expr) -> Expr:
        return 1 + self.cuts.map(lambda cut: inv_logit(self.eta - cut)).reduce()


@declare("ordered_probit")
class OrderedProbit(Ordinal):
    eta: Real
    cuts: Increasing

    def _log_density(self, x: Expr) -> Expr:
        start, end = self._log_tails(x - 1), self._log_tails(x)
        return where(x <= 1, end.below, where(x > self.cuts.shape[0], start.above, log_mass_between(start, end)))

    def _log_tails(self, x: Expr) -> Tails:
        return Normal(mean=self.eta, sd=ONE).log_tails(_clamped(self.cuts, x - 1))

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return _category(rng.normal(batch(self.eta)), self.cuts, batch)

    def expectation(self, *at: Expr) -> Expr:
        return 1 + self.cuts.map(lambda cut: apply("Phi", self.eta - cut)).reduce()


@declare("discrete_uniform")
class DiscreteUniform(Finite):
    lower: Whole
    upper: Whole

    @property
    def support(self) -> Support:
        return Support("integer", self.lower, self.upper)

    def _joint_requirements(self) -> list[Requirement]:
        count = self.upper - self.lower + 1
        countable = Requirement(
            count <= LARGEST_EXACT_COUNT, count, f"`{self.name}` can span at most 2^53 values", True
        )
        return [*in_order(self.name, self.lower, self.upper, may_meet=True), countable]

    def _log_density(self, x: Expr) -> Expr:
        return -log(self.upper - self.lower + 1)

    def _log_tails(self, x: Expr) -> Tails:
        return Tails(log(x - self.lower + 1) + self._log_density(x), log(self.upper - x) + self._log_density(x))

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return batch(self.lower) + rng.integers(batch(self.upper - self.lower + 1).astype(np.int64))

    def expectation(self, *at: Expr) -> Expr:
        return 0.5 * (self.lower + self.upper)


@declare("discrete")
class Discrete(Finite):
    values: Vector
    probabilities: Simplex

    @property
    def support(self) -> Support:
        return Support("finite", self.values.reduce(smallest), self.values.reduce(largest), self.values)

    def contains(self, x: Tensor) -> list[Requirement]:
        matches = self.values.map(lambda value: equal(value, x.at())).reduce()
        return [Requirement(matches > 0, x.at(), f"{self._a_value} must be one of its values")]

    def _log_density(self, x: Expr) -> Expr:
        return _log_chance(self.probabilities, lambda k: equal(self.values.at(k), x))

    def log_tails(self, x: Expr, strict: bool = False) -> Tails:
        below = self.values.map(lambda value: value < x if strict else value <= x)
        return Tails(_log_chance(self.probabilities, below.at), _log_chance(self.probabilities, lambda k: ~below.at(k)))

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return batch(self.values)[np.arange(batch.count), category_draw(rng, batch.padded(self.probabilities, 0))]

    def expectation(self, *at: Expr) -> Expr:
        return total(self.values.shape[0], lambda k: self.values.at(k) * self.probabilities.at(k))
