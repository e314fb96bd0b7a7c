"""The log density and gradient of a target at any number of points."""

import numpy as np

from bayesd.arrays import Floats
from bayesd.engines.native.machine import evaluate_rows
from bayesd.engines.target import Target


def evaluate(target: Target, points: Floats) -> tuple[Floats, Floats]:
    """The log densities (n,) and gradients (n, dimension) of `points` (n, dimension)."""
    points = np.require(points, np.float64, ["C", "W"])  # Numba would compile again for any other kind of array.
    if points.ndim != 2 or points.shape[1] != target.dimension:
        raise ValueError(f"points of shape {points.shape} for a target of dimension {target.dimension}")
    log_densities, gradients = np.empty(len(points)), np.empty(points.shape)
    lanes = (target.position, target.gradient, target.log_density)
    evaluate_rows(target.address, target.state, lanes, (points, gradients, log_densities))
    return log_densities, gradients
