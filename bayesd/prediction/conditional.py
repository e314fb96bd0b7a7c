"""Draws that are made from another distribution's draws."""

from dataclasses import dataclass

import numpy as np

from bayesd.arrays import Floats
from bayesd.distributions import Distribution
from bayesd.ir.evaluate import Instances
from bayesd.ir.expr import Expr
from bayesd.ir.routines import ROUTINES
from bayesd.ir.tensor import Tensor

INNER_DRAWS = 400


@dataclass(frozen=True)
class ConditionalNormal:
    """The rest of a normal vector given some elements, by Matheron's rule (Hoffman and Ribak, 1991).

    This is how a Gaussian process reaches new points.
    """

    source: Distribution
    values: Tensor
    present: Tensor  # Which of the values are given.
    noisy: bool = True  # Otherwise it gives the conditional mean.

    def expressions(self) -> list[Expr]:
        return [*self.source.expressions(), self.values.reduce()]

    def draw(self, rng: np.random.Generator, instances: Instances) -> Floats:
        arguments = self.source.arguments
        values, present = instances.value(self.values), instances.value(self.present) != 0
        identity = np.eye(values.shape[1])
        if "chol" in arguments:
            factor = instances.value(arguments["chol"])
            covariance = factor @ factor.swapaxes(1, 2)
        else:
            precision = instances.value(arguments["precision"])
            covariance = ROUTINES["solve"](precision, np.broadcast_to(identity, precision.shape))
        free = self.source.draw(rng, instances) if self.noisy else instances.value(arguments["mean"])
        among_given = np.where(present[:, :, None] & present[:, None, :], covariance, identity)
        weights = ROUTINES["solve"](among_given, np.where(present, values - free, 0))
        return np.where(present, values, free + np.einsum("nij,nj->ni", covariance, weights))


@dataclass(frozen=True)
class SimulatedMean:
    """An expected value that has no formula."""

    source: Distribution

    def expressions(self) -> list[Expr]:
        return self.source.expressions()

    def draw(self, rng: np.random.Generator, instances: Instances) -> Floats:
        total = self.source.draw(rng, instances)
        for _ in range(INNER_DRAWS - 1):
            total = total + self.source.draw(rng, instances)
        return total / INNER_DRAWS
