"""What an engine knows of a model: a compiled log density over unconstrained coordinates."""

from typing import Protocol

import numpy as np

from bayesd.arrays import Floats


class Target(Protocol):
    """A log density and its gradient, computed for four points at once.

    Native code calls `void function(void *state)` at `address` with `state`. It reads `position` and overwrites
    `log_density` and `gradient`. A point with no density gives -inf or NaN, in its own lane only.
    """

    dimension: int
    address: int
    state: int
    position: Floats  # (dimension, LANES)
    gradient: Floats  # (dimension, LANES)
    log_density: Floats  # (LANES,)
    cost: float  # Vector operations in one call, estimated from the code and so the same in every run.
    tunable: bool  # Whether `retune` can do anything.

    def evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        """The log densities (n,) and gradients (n, dimension) of any number of points (n, dimension)."""

    def starts(self, rng: np.random.Generator, count: int, spread: float = 1.0) -> Floats:
        """Dispersed points (count, dimension) to start from. Some may have no density; `spread` scales the scatter."""

    def retune(self, points: Floats, rng: np.random.Generator) -> Floats:
        """Refit the coordinates of hierarchical effects to `points`, and return those points in the new coordinates.

        The coordinates start non-centred. Once they are fitted to points near the posterior, each effect is close to
        standard normal and independent of its prior's parameters. Every earlier position, gradient and metric is void.
        """
