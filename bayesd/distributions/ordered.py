"""Independent elements, restricted to increasing order."""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.random import Generator

from bayesd.arrays import Floats
from bayesd.distributions import requirements as must
from bayesd.distributions.arguments import Domain
from bayesd.distributions.base import Distribution, Scalar, only_where
from bayesd.distributions.drawing import Batch, Drawn, keep_drawing
from bayesd.distributions.family import Family, axes, declare
from bayesd.distributions.requirements import Requirement, all_hold
from bayesd.distributions.support import Support
from bayesd.errors import InputError
from bayesd.ir.expr import ZERO, Expr, extent, index, lift
from bayesd.ir.functions import lgamma, total
from bayesd.ir.tensor import Shape, Tensor
from bayesd.ir.traverse import substitute

REJECTION_ROUNDS = 1000


class OrderedFamily(Family):
    """The last axis of the inner family, if it has any, runs along the ordered vector."""

    def _settle(self) -> None:
        self._inner_rank = self.batch.rank
        if self.batch.rank:
            self.axis = axes(self.batch.shape[-1:], self.batch.labels[-1:])
            self.batch = axes(self.batch.shape[:-1], self.batch.labels[:-1])

    def instance(self, position: Shape, event: Shape) -> Distribution:
        if not event[0].number:
            raise InputError("An `ordered` vector needs at least one element, and the same size in every iteration.")
        leading = position if self._inner_rank > 1 else ()
        return Ordered(d=lambda k: self._argument("d", (*leading, k)), size=event[0])


@declare("ordered", OrderedFamily)
class Ordered(Distribution):
    d: Annotated[Callable[[Expr], Scalar], Domain(nested=True)]  # The distribution of the element at a position.
    size: Expr
    event_rank = 1

    def __init__(self, d: Callable[[Expr], Scalar], size: Expr) -> None:
        super().__init__(d=d, size=size)
        self._position = index(size)
        self._general = d(self._position)
        if not self._general.support.continuous:
            raise InputError(f"`ordered` needs a continuous distribution, but `{self._general.name}` can give ties.")

    def _varies(self, expr: Expr) -> bool:
        return self._position.payload in expr.free and expr.lower < expr.upper

    @cached_property
    def alike(self) -> bool:
        """Whether the elements share one distribution, so that each order has probability 1 / K!."""
        return not any(map(self._varies, self._general.expressions()))

    @property
    def proper(self) -> bool:
        return self.alike and self._general.proper

    @property
    def support(self) -> Support:
        return Support("ordered", self.d(ZERO).support.lower, self.d(self.size - 1).support.upper)

    def expressions(self) -> list[Expr]:
        def summed(general: Expr) -> Expr:
            return total(self.size, lambda k: substitute(general, {self._position: k}))

        return [summed(expr) if self._position.payload in expr.free else expr for expr in self._general.expressions()]

    def _for_every_element(self, requirements: list[Requirement]) -> list[Requirement]:
        return [must.over(self._position, general) for general in requirements]

    def _joint_requirements(self) -> list[Requirement]:
        return self._for_every_element(self._general.requirements())

    def contains(self, x: Tensor) -> list[Requirement]:
        inside = self._for_every_element(self._general.contains(x.part(self._position)))
        return inside + must.increasing(x, self._a_value)

    def log_density(self, x: Tensor) -> Expr:
        support = self._general.support
        independent = total(self.size, lambda k: self.d(k).log_density(x.part(k)))
        if self._varies(support.lower) or self._varies(support.upper):
            # The vector's transform knows only its outermost bounds.
            return only_where(all_hold(self.contains(x)), lambda: independent)
        return independent + lgamma(self.size + 1) if self.proper else independent

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        elements = [self.d(lift(k)) for k in range(extent(self._position))]

        def independent() -> Floats:
            return np.stack([batch.draw(rng, element) for element in elements], axis=1)

        if self.alike:
            return np.sort(independent(), axis=1)
        return keep_drawing(independent, lambda x: np.all(np.diff(x, axis=1) > 0, axis=1), REJECTION_ROUNDS)
