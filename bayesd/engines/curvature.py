"""A metric from finite differences of the gradient at one point.

Each pass probes along the axes that the one before left, so no scale is assumed, and a condition number beyond double
precision is removed a part at a time. Where a dense metric costs too much, random probes balance the rows of the
Hessian instead (Bradley and Murray 2011).
"""

from typing import NamedTuple

import numpy as np

from bayesd.arrays import Floats
from bayesd.engines.chains import Chains
from bayesd.engines.metric import Metric

RANDOM_PROBES = 12
PASSES = 6
FLATTEST = 1e-8  # The least curvature that one pass believes, in the coordinates that the last pass left.


class Places(NamedTuple):
    points: Floats  # (chains, 1, dimension)
    heights: Floats  # (chains,) log densities.
    gradients: Floats  # (chains, 1, dimension)


def measure_curvature(chains: Chains, metric: Metric, places: Places, dense: bool, rng: np.random.Generator) -> Metric:
    """A shared metric centred on the highest of the places, refined from `metric`."""
    top = slice(leader := int(places.heights.argmax()), leader + 1)
    point, gradient, dimension = places.points[top], places.gradients[top], chains.dimension
    metric = Metric(point, metric.scale, metric.factor, metric.inverse)
    # On a slope with no curvature, a Newton step should promise no more than there can plausibly be to gain.
    headroom = 100 + 2 * abs(float(places.heights[leader]))
    probes = np.eye(dimension) if dense else np.sign(rng.random((RANDOM_PROBES, dimension)) - 0.5)
    for done in range(PASSES):
        # Short probes are safe at an unknown scale; long ones see past a kink or a flat top.
        length = 1e-4 if done == 0 else 0.3 if dense else 0.03
        slope = metric.whitened_gradients(gradient)[0, 0]
        falls = _falls(chains, metric, slope, probes, length)
        if not np.isfinite(falls.sum()):  # Against a wall, the other way may be open.
            falls = np.where(np.isfinite(falls), falls, _falls(chains, metric, slope, probes, -length))
        if done and dense and np.abs(falls - probes).max() < 0.3:
            break
        limits = (FLATTEST, 1e200 if done == 0 else 1 / FLATTEST)
        power = -0.5 if done < 3 else -0.25  # Damped once it seems to swing.
        if dense:
            axes, change = _dense_axes(falls, slope / headroom**0.5, limits, power)
            metric = metric.composed(point, axes[None])
        else:
            curvature = np.sqrt((falls * falls).mean(axis=0)) + slope * slope / headroom
            change = np.where(np.isfinite(curvature), curvature, 1e4).clip(*limits) ** power
            metric = Metric(point, metric.scale * change)
        if change.min() > 0.4 and change.max() < 2.5:
            break
    return metric


def _falls(chains: Chains, metric: Metric, slope: Floats, probes: Floats, length: float) -> Floats:
    """How fast the whitened gradient falls along each probe; NaN for a probe that leaves the support."""
    heights, gradients = chains.evaluate(metric.points(length * probes))
    falls: Floats = (slope - metric.whitened_gradients(gradients)[0]) / length + 0 * heights.T
    return falls


def _dense_axes(hessian: Floats, slope: Floats, limits: tuple[float, float], power: float) -> tuple[Floats, Floats]:
    """Axes along which the Hessian's magnitude plus the squared slope is one, and how much lengths change."""
    if not np.isfinite(hessian.sum()):  # A probe met a wall either way: shorten its axis.
        blocked = ~np.isfinite(hessian.sum(axis=1, keepdims=True))
        hessian = np.where(blocked | blocked.T, 0.0, hessian) + 1e4 * blocked * np.eye(len(hessian))
    lengths = np.fmin(np.fmax(np.abs(hessian.diagonal()) + slope * slope, limits[0]), limits[1]) ** power
    balanced = 0.5 * lengths[:, None] * (hessian + hessian.T) * lengths
    curvatures, directions = np.linalg.eigh(np.fmin(np.fmax(balanced, -1e100), 1e100))
    curvatures = np.abs(curvatures) + ((slope * lengths) @ directions) ** 2
    stretches = np.fmin(np.fmax(curvatures, FLATTEST), 1 / FLATTEST) ** power
    # The symmetric root turns the axes no more than it must, so each stays close to one of the target's coordinates.
    return (directions * stretches) @ directions.T * lengths, np.concatenate([lengths, stretches])
