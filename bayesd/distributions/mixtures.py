"""Mixtures of distributions, and of one distribution with a point mass at zero."""

import operator
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.random import Generator

from bayesd.distributions.arguments import Probability, Simplex
from bayesd.distributions.base import Centre, Distribution, Inner, Scalar, only_where
from bayesd.distributions.drawing import Batch, Drawn, category_draw
from bayesd.distributions.family import Family, declare
from bayesd.distributions.requirements import Requirement, all_hold
from bayesd.distributions.restricted import excused
from bayesd.distributions.support import NEG_INF, Kind, Support, higher, lesser
from bayesd.distributions.tails import Tails, either, from_above, log_add_all
from bayesd.errors import InputError
from bayesd.ir.expr import FALSE, TRUE, ZERO, Expr
from bayesd.ir.functions import add_all, equal, exp, log, log1m_exp, log1p, sqrt, square, weighted, where
from bayesd.ir.tensor import Shape, Tensor, describe


class MixtureFamily(Family):
    variadic = True

    def _settle(self) -> None:
        self.components = [component for component in self.extra if isinstance(component, Family)]
        if not self.components or len(self.components) < len(self.extra):
            raise InputError(
                "After its weights, `mixture` takes distributions: `mixture(w, normal(0, 1), normal(3, 1))`."
            )
        weights, self.axis = self.axis, None
        if weights is not None and weights.shape[0].number != len(self.components):
            raise InputError(
                f"`mixture` needs one distribution for each weight, but it has {len(self.components)}"
                f" and its weights are {describe(weights.shape)}."
            )
        self.event_rank = self.components[0].event_rank
        for component in self.components:
            if component.event_rank != self.event_rank:
                raise _unlike(self.components[0].name, component.name)
            self._share_batch(component.batch)
            if self.event_rank and component.axis is not None:
                self._share_axis(component.axis, f"`{component.name}` gives {describe(component.shape)}")

    def instance(self, position: Shape, event: Shape) -> Distribution:
        components = [component.instance(position, event) for component in self.components]
        for component in components:
            if self.event_rank and component.support != components[0].support:
                raise _unlike(components[0].name, component.name)
        mixture = Mixture if self.event_rank else ScalarMixture
        return mixture(weights=self._argument("weights", position), components=components)


def _unlike(first: str, second: str) -> InputError:
    return InputError(f"`mixture` cannot mix `{first}` with `{second}`: they give different kinds of value.")


@declare("mixture", MixtureFamily)
class Mixture(Distribution):
    """Of components that share one support."""

    weights: Simplex
    components: Sequence[Distribution]

    @property
    def arguments(self) -> Mapping[str, Any]:
        return {"weights": self.weights, "components": self.components}

    def parts(self) -> list[Distribution]:
        return list(self.components)

    @property
    def support(self) -> Support:
        return self.components[0].support

    def contains(self, x: Tensor) -> list[Requirement]:
        return self.components[0].contains(x)

    def _mix(self, logs: Sequence[Expr]) -> Expr:
        return log_add_all([log(self.weights.at(k)) + term for k, term in enumerate(logs) if term is not NEG_INF])

    def log_density(self, x: Tensor) -> Expr:
        return self._mix([component.log_density(x) for component in self.components])

    def replicating(self, x: Tensor) -> Distribution:
        return type(self)(weights=self.weights, components=[part.replicating(x) for part in self.components])

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        drawn = np.stack([batch.draw(rng, component) for component in self.components])
        return drawn[category_draw(rng, batch(self.weights)), np.arange(batch.count)]

    def expectation(self, *at: Expr) -> Expr | None:
        means = [mean for part in self.components if (mean := part.expectation(*at)) is not None]
        terms = [weighted(self.weights.at(k), mean) for k, mean in enumerate(means)]
        return add_all(terms) if len(means) == len(self.components) else None


class ScalarMixture(Mixture, Scalar):
    """Its components may have different supports, and some may have point masses."""

    @property
    def support(self) -> Support:
        supports = [component.support for component in self.components]
        kinds = {support.kind for support in supports}
        kind: Kind = "interval" if all(support.continuous for support in supports) else "mixed"
        if kinds in ({"integer"}, {"circle"}):
            kind = supports[0].kind
        lower, upper = reduce(lesser, [s.lower for s in supports]), reduce(higher, [s.upper for s in supports])
        return Support(kind, lower, upper)

    def _conditions(self, x: Tensor) -> tuple[list[Requirement], list[Expr]]:
        """What every component asks of x, and what each asks besides."""
        asked = [component.contains(x) for component in self.components]
        common = set.intersection(*({requirement.holds for requirement in own} for own in asked)) - {FALSE}
        besides = [all_hold(requirement for requirement in own if requirement.holds not in common) for own in asked]
        return [requirement for requirement in asked[0] if requirement.holds in common], besides

    def contains(self, x: Tensor) -> list[Requirement]:
        common, besides = self._conditions(x)
        in_any = reduce(operator.or_, besides)
        text = f"{self._a_value} must be possible under one of its components"
        return common if in_any is TRUE else [*common, Requirement(in_any, x.at(), text)]

    def has_mass_at(self, x: Expr) -> Expr:
        return reduce(operator.or_, [component.has_mass_at(x) for component in self.components])

    def log_density(self, x: Tensor) -> Expr:
        # Beside a point mass, a density counts for nothing.
        contested = self.has_mass_at(x.at()) if self.support.kind == "mixed" else FALSE

        def term(component: Distribution, inside: Expr) -> Expr:
            return only_where(inside & (~contested | component.has_mass_at(x.at())), lambda: component.log_density(x))

        return self._mix(list(map(term, self.components, self._conditions(x)[1])))

    def _log_density(self, x: Expr) -> Expr:
        return self.log_density(Tensor((), lambda: x))

    def log_tails(self, x: Expr, strict: bool = False) -> Tails:
        below, above = zip(*(component.log_tails(x, strict) for component in self.components), strict=True)
        return Tails(self._mix(below), self._mix(above))

    def centre(self) -> Centre | None:
        centres = [centre for component in self.components if (centre := component.centre())]
        if len(centres) < len(self.components):
            return None
        mean = add_all([self.weights.at(k) * middle for k, (middle, _) in enumerate(centres)])
        scatter = [self.weights.at(k) * (square(m - mean) + square(spread)) for k, (m, spread) in enumerate(centres)]
        return mean, sqrt(add_all(scatter))


class WithZeros(Scalar):
    p_zero: Expr
    d: Scalar

    @abstractmethod
    def _log_share(self) -> Expr:
        """The log of the factor on `d` away from zero."""

    def _log_own_zero(self) -> Expr:
        """The log probability that `d` itself gives zero."""
        return only_where(self.d.has_mass_at(ZERO), lambda: self.d._log_density(ZERO))

    def _log_elsewhere(self, x: Expr) -> Expr:
        inner = self.d.support
        # A discrete parameter ranges over the whole support, which takes in any gap between zero and `d`.
        has_gap = inner.kind == "integer" and (inner.lower.upper > 1 or inner.upper.lower < -1)
        return self._log_share() + only_where(
            self.d.has_mass_at(x) if has_gap else TRUE, lambda: self.d._log_density(x)
        )

    @property
    def support(self) -> Support:
        inner = self.d.support
        kind: Kind = "integer" if inner.kind == "integer" else "mixed"
        return Support(kind, lesser(inner.lower, ZERO), higher(inner.upper, ZERO))

    def contains(self, x: Tensor) -> list[Requirement]:
        return excused(self.d.contains(x), equal(x.at(), 0))

    def has_mass_at(self, x: Expr) -> Expr:
        return equal(x, 0) | self.d.has_mass_at(x)

    def log_tails(self, x: Expr, strict: bool = False) -> Tails:
        inner, share = self.d.log_tails(x, strict), self._log_share()
        zero_is_below = x > 0 if strict else x >= 0
        return either(zero_is_below, from_above(share + inner.above), from_above(share + inner.below).mirrored())

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return np.where(rng.random(batch.count) < batch(self.p_zero), 0.0, batch.draw(rng, self.d))

    def centre(self) -> Centre | None:
        return self.d.centre()

    def expectation(self, *at: Expr) -> Expr | None:
        inner = self.d.expectation()
        return None if inner is None else exp(self._log_share()) * inner


@declare("zero_inflated")
class ZeroInflated(WithZeros):
    p_zero: Probability
    d: Inner

    def _log_share(self) -> Expr:
        return log1p(-self.p_zero)

    def _log_density(self, x: Expr) -> Expr:
        own = self._log_own_zero()
        at_zero = log_add_all([log(self.p_zero), own if own is NEG_INF else self._log_share() + own])
        return where(equal(x, 0), at_zero, self._log_elsewhere(x))


@declare("hurdle")
class Hurdle(WithZeros):
    p_zero: Probability
    d: Inner

    def _log_share(self) -> Expr:
        return log1p(-self.p_zero) - log1m_exp(self._log_own_zero())

    def _joint_requirements(self) -> list[Requirement]:
        text = f"the `{self.d.name}` in `hurdle` must be able to give something other than 0"
        return [Requirement(self._log_own_zero() < 0, self._log_own_zero(), text)]

    def _log_density(self, x: Expr) -> Expr:
        return where(equal(x, 0), log(self.p_zero), self._log_elsewhere(x))

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        if self._log_own_zero() is NEG_INF:
            return super()._sample(rng, batch)
        return Scalar._sample(self, rng, batch)
