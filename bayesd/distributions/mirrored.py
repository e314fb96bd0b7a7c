"""The distribution of minus a variable."""

from typing import Any

from numpy.random import Generator

from bayesd.distributions.base import Centre, Distribution, Inner, Scalar
from bayesd.distributions.drawing import Batch, Drawn
from bayesd.distributions.family import declare
from bayesd.distributions.requirements import Requirement
from bayesd.distributions.support import Support
from bayesd.distributions.tails import Tails
from bayesd.errors import InputError
from bayesd.ir.expr import Expr
from bayesd.ir.tensor import Tensor, scalar


@declare("mirrored")
class Mirrored(Scalar):
    d: Inner

    @classmethod
    def assemble(cls, **arguments: Any) -> Distribution:
        if (inner := arguments["d"]).support.kind != "interval":
            raise InputError(f"Only a density on an interval can be mirrored, and `{inner.name}` is not one.")
        return cls(**arguments)

    @property
    def support(self) -> Support:
        return Support("interval", -self.d.support.upper, -self.d.support.lower)

    def contains(self, x: Tensor) -> list[Requirement]:
        return [*super().contains(x), *self.d.contains(scalar(-x.at()))]  # It knows whether the ends count.

    def _log_density(self, x: Expr) -> Expr:
        return self.d._log_density(-x)

    def log_tails(self, x: Expr, strict: bool = False) -> Tails:
        return self.d.log_tails(-x).mirrored()

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return -batch.draw(rng, self.d)

    def centre(self) -> Centre | None:
        inner = self.d.centre()
        return inner and (-inner[0], inner[1])

    def expectation(self, *at: Expr) -> Expr | None:
        inner = self.d.expectation()
        return None if inner is None else -inner
