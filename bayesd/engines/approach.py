"""From dispersed starts to the neighbourhood of the posterior, with a first metric from its curvature."""

from typing import Any, NamedTuple

import numpy as np

from bayesd.arrays import Flags, Floats
from bayesd.engines.chains import Chains
from bayesd.engines.metric import Metric
from bayesd.errors import InputError

SPREADS = (1.0, 1.0, 0.5, 2.0, 0.1, 4.0, 0.01, 10.0, 0.0, 1.0, 30.0, 100.0)
CLIMB_CALLS = 30
ROUNDS = 12
RANDOM_PROBES = 12
CURVATURE_PASSES = 6
FLATTEST = 1e-8  # The least curvature that one pass believes, in the coordinates that the last pass left.


class Foothold(NamedTuple):
    points: Floats  # (chains, 1, dimension)
    metric: Metric


def find_starts(chains: Chains, rng: np.random.Generator) -> Floats:
    """An independent point for each chain, with a finite density and gradient."""
    found = np.empty((0, chains.dimension))
    for attempt, spread in enumerate(SPREADS * 3):
        points = chains.target.starts(rng, chains.count * min(1 + attempt, 8), spread)
        log_densities, gradients = chains.evaluate(points)
        found = np.concatenate([found, points[np.isfinite(log_densities + (gradients * gradients).sum(axis=1))]])
        if len(found) >= chains.count:
            break
    if not len(found):
        raise InputError(
            "No starting point has a finite log density and gradient. Check that the data are possible under the "
            "model and that scales cannot be zero or negative, or give starting values in `settings.init`."
        )
    return found[np.arange(chains.count) % len(found), None]


def climb(chains: Chains, start: Foothold, calls: int, first_move: float = 1.0) -> tuple[Floats, Floats, Floats]:
    """The points, log densities and gradients that each chain reaches within `calls`."""
    chains.use(start.metric)
    positions, gradients = chains.climb(start.metric.positions(start.points), calls, first_move)
    return (
        start.metric.points(positions),
        chains.records["log_density"].copy(),
        start.metric.target_gradients(gradients),
    )


def approach(chains: Chains, start: Foothold, dense: bool, rng: np.random.Generator) -> Foothold:
    """Alternate short climbs with measurements of curvature until every chain is near a mode.

    The mode of a funnel is deep in its neck, so each chain keeps the place with the most mass around it (density times
    volume), not the highest. Pathfinder chooses along its path for the same reason (Zhang et al. 2022).
    """
    here, best, best_mass = start, start, None
    for round_ in range(ROUNDS):
        points, heights, gradients = climb(chains, here, CLIMB_CALLS, np.inf if round_ else 1.0)
        if np.ptp(heights) < 1 + 0.1 * chains.dimension:  # Probably one mode, so one measurement may do for all.
            top = slice(leader := int(heights.argmax()), leader + 1)
            metric = _measure(chains, here.metric.take(top), points[top], heights[top], gradients[top], dense, rng)
            arrived = _is_short(metric.positions(points)) and _is_short(metric.whitened_gradients(gradients))
            if arrived and (best_mass is None or (heights + metric.log_volume() > best_mass - 10).all()):
                return Foothold(points, metric)
        here = Foothold(points, _measure(chains, here.metric, points, heights, gradients, dense, rng))
        if best_mass is None:
            start_heights, start_gradients = chains.evaluate(start.points)
            metric = _measure(chains, start.metric, start.points, start_heights[:, 0], start_gradients, dense, rng)
            best, best_mass = Foothold(start.points, metric), start_heights[:, 0] + metric.log_volume()
        mass = heights + here.metric.log_volume()
        gains = mass - best_mass
        best, best_mass = _choose(gains > -3, here, best), np.fmax(mass, best_mass)
        if not (gains > 1).any() or _is_short(here.metric.whitened_gradients(gradients)):
            break
    return best


def scatter(chains: Chains, foothold: Foothold, starts: Floats, rng: np.random.Generator) -> Floats:
    """Points a typical distance from the footholds, since a mode is not typical and may lie against a wall."""
    points, metric = foothold
    floor = chains.evaluate(points)[0] - 5 - chains.dimension
    chosen, waiting = starts, np.ones(floor.shape, bool)
    for distance in (1.0, 1.0, 0.5, 0.5, 0.1, 0.1, 0.01, 0.01, 0.0):
        tried = metric._replace(centre=points).points(distance * rng.standard_normal(points.shape))
        heights, gradients = chains.evaluate(tried)
        good = waiting & ~(heights < floor) & np.isfinite(heights + gradients.sum(axis=2))
        chosen, waiting = np.where(good[..., None], tried, chosen), waiting & ~good
        if not waiting.any():
            break
    return chosen


def _is_short(whitened: Floats) -> bool:
    """Whether no chain's vector is longer than a draw from the standard normal."""
    return bool((whitened * whitened).sum(axis=2).max() < whitened.shape[2])


def _choose(where: Flags, first: Foothold, second: Foothold) -> Foothold:
    mask = where[:, None, None]
    pairs = zip(first.metric, second.metric, strict=True)
    parts: list[Any] = [None if a is None or b is None else np.where(mask, a, b) for a, b in pairs]
    return Foothold(np.where(mask, first.points, second.points), Metric(*parts))


def _measure(
    chains: Chains,
    metric: Metric,
    points: Floats,
    heights: Floats,
    gradients: Floats,
    dense: bool,
    rng: np.random.Generator,
) -> Metric:
    """A metric for each point, from finite differences of the gradient.

    Each pass probes along the axes that the one before left, so no scale is assumed, and a condition number beyond
    double precision is removed a part at a time. Where a dense metric costs too much, random probes balance the rows of
    the Hessian instead (Bradley and Murray 2011).
    """
    dimension = chains.dimension
    metric = Metric(points, metric.scale * np.ones_like(points), metric.factor, metric.inverse)
    # On a slope with no curvature, a Newton step should promise no more than there can plausibly be to gain.
    headroom = 100 + 2 * np.abs(heights)[:, None, None]
    probes = np.eye(dimension) if dense else np.sign(rng.random((RANDOM_PROBES, dimension)) - 0.5)
    for done in range(CURVATURE_PASSES):
        # Short probes are safe at an unknown scale; long ones see past a kink or a flat top.
        length = 1e-4 if done == 0 else 0.3 if dense else 0.03
        slopes = metric.whitened_gradients(gradients)
        falls = _falls(chains, metric, slopes, probes, length)
        if not np.isfinite(falls.sum()):  # Against a wall, the other way may be open.
            falls = np.where(np.isfinite(falls), falls, _falls(chains, metric, slopes, probes, -length))
        limits = (FLATTEST, 1e200 if done == 0 else 1 / FLATTEST)
        power = -0.5 if done < 3 else -0.25  # Damped once it seems to swing.
        if dense:
            axes, change = _dense_axes(falls, slopes, headroom, limits, power)
            metric = metric.composed(points, axes)
        else:
            curvature = np.sqrt((falls * falls).mean(axis=1, keepdims=True)) + slopes * slopes / headroom
            change = np.where(np.isfinite(curvature), curvature, 1e4).clip(*limits) ** power
            metric = Metric(points, metric.scale * change)
        if done and change.min() > 0.4 and change.max() < 2.5:
            break
    return metric


def _falls(chains: Chains, metric: Metric, slopes: Floats, probes: Floats, length: float) -> Floats:
    """How fast the whitened gradient falls along each probe; NaN for a probe that leaves the support."""
    heights, gradients = chains.evaluate(metric.points(length * probes))
    return (slopes - metric.whitened_gradients(gradients)) / length + 0 * heights[..., None]


def _dense_axes(
    hessian: Floats, slopes: Floats, headroom: Floats, limits: tuple[float, float], power: float
) -> tuple[Floats, Floats]:
    """Axes along which the Hessian's magnitude is one, and the factors by which lengths change."""
    if not np.isfinite(hessian.sum()):  # A probe met a wall: shorten its axis.
        blocked = ~np.isfinite(hessian.sum(axis=2, keepdims=True))
        hessian = np.where(blocked | blocked.mT, 0.0, hessian) + 1e4 * blocked * np.eye(hessian.shape[1])
    diagonal = np.abs(hessian.diagonal(axis1=1, axis2=2))[:, None] + slopes * slopes / headroom
    lengths = np.fmin(np.fmax(diagonal, limits[0]), limits[1]) ** power
    balanced = (lengths.mT * (hessian + hessian.mT) * lengths).clip(-1e100, 1e100)
    curvatures, directions = np.linalg.eigh(0.5 * balanced)
    curvatures = np.abs(curvatures)[:, None] + ((slopes * lengths) @ directions) ** 2 / headroom
    stretches = np.fmin(np.fmax(curvatures, FLATTEST), 1 / FLATTEST) ** power
    return (directions * stretches).mT * lengths, np.concatenate([lengths, stretches])
