"""From dispersed starts to the neighbourhood of the posterior, with a first metric."""

import numpy as np

from bayesd.arrays import Floats
from bayesd.engines.chains import Chains
from bayesd.engines.curvature import Places, measure_curvature
from bayesd.engines.metric import Metric, unit_metric
from bayesd.errors import InputError

SPREADS = (1.0, 1.0, 0.5, 2.0, 0.1, 4.0, 0.01, 10.0, 0.0, 1.0, 30.0, 100.0)
CLIMB_CALLS, SHORT_CLIMB_CALLS = 40, 10
SMOOTH_BEND = 4.0
CLIFF = 1000.0  # Times the depth of the centre.
ROUNDS = 15
SMALL = 40  # Up to this dimension a dense metric always costs little.
MASS_SLACK = 3.0  # In nats.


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
    return _off_the_cliffs(chains, found[np.arange(chains.count) % len(found), None], rng)


def _off_the_cliffs(chains: Chains, starts: Floats, rng: np.random.Generator) -> Floats:
    """Move towards the centre the starts that lie absurdly far below it, as under exp(b * x) where x is large."""
    centre = chains.target.starts(rng, 1, 0.0)
    floor = -CLIFF * (np.abs(chains.evaluate(centre)[0][0]) + chains.dimension)
    for _ in range(30):
        if not (low := chains.evaluate(starts)[0] < floor).any():
            break
        starts = np.where(low[..., None], centre + (starts - centre) / 3, starts)
    return starts


def climb(chains: Chains, points: Floats, metric: Metric, calls: int, first_move: float = 1.0) -> Places:
    """Where each chain gets to within `calls`, by itself."""
    chains.use(metric)
    positions, gradients = chains.climb(metric.positions(points), calls, first_move)
    heights = np.fmax(chains.records["log_density"], -np.inf)  # NaN is lowest.
    return Places(metric.points(positions), heights, metric.target_gradients(gradients))


def approach(chains: Chains, starts: Floats, dense: bool, rng: np.random.Generator) -> tuple[Floats, Metric]:
    """Points near a mode for every chain, and a metric that is dense only if allowed and worth its cost."""
    metric = unit_metric(chains.dimension)
    if chains.dimension <= SMALL:
        return _ascend(chains, starts, metric, True, rng)
    # In many dimensions the mode is far from the mass, and a Hessian is dear: go there only if the way is smooth.
    points, metric = _ascend(chains, starts, metric, False, rng)
    if dense and _bend(chains, metric, rng) < SMOOTH_BEND:
        return _ascend(chains, points, metric, True, rng)
    return points, metric


def _bend(chains: Chains, metric: Metric, rng: np.random.Generator) -> float:
    """How far the whitened gradient is from linear over a typical distance from the centre. Zero for a Gaussian."""
    offsets = rng.standard_normal((1, 3, chains.dimension))
    positions = np.concatenate([offsets, -offsets, 0 * offsets[:, :1]], axis=1)
    gradients = metric.whitened_gradients(chains.evaluate(metric.points(positions))[1])[0]
    return float((((gradients[:3] + gradients[3:6]) / 2 - gradients[6]) ** 2).sum() / 3)


def _ascend(
    chains: Chains, starts: Floats, metric: Metric, dense: bool, rng: np.random.Generator
) -> tuple[Floats, Metric]:
    """Alternate short climbs with measurements of curvature.

    The mode of a funnel is deep in its neck, so climbing ends when the mass around the highest chain (density times
    volume) falls. Pathfinder chooses along its path for the same reason (Zhang, Carpenter, Gelman and Vehtari 2022).
    """
    start_heights, start_gradients = chains.evaluate(starts)
    start, start_metric = Places(starts, np.fmax(start_heights[:, 0], -np.inf), start_gradients), metric
    points, heights, mass = starts, np.array(-np.inf), -np.inf
    for done in range(ROUNDS if dense else 2 * ROUNDS):
        places = climb(chains, points, metric, CLIMB_CALLS if dense else SHORT_CLIMB_CALLS, np.inf if done else 1.0)
        if (places.heights - heights).max() < 1:
            break
        measured = measure_curvature(chains, metric, places, dense, rng)
        if (reached := _mass(places, measured)) < mass - MASS_SLACK:
            break
        points, heights, metric, mass = places.points, places.heights, measured, reached
        if _is_short(metric.whitened_gradients(places.gradients)):
            break
    if mass < _mass(start, start_metric) - MASS_SLACK:  # Perhaps even the first climb went too far.
        start_metric = measure_curvature(chains, start_metric, start, dense, rng)
        if mass < _mass(start, start_metric) - MASS_SLACK:
            return starts, start_metric
    return points, metric


def scatter(chains: Chains, points: Floats, metric: Metric, starts: Floats, rng: np.random.Generator) -> Floats:
    """Points a typical distance from the given ones, since a mode is not typical and may lie against a wall."""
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


def _mass(places: Places, metric: Metric) -> float:
    return float(places.heights.max() + metric.log_volume()[0])
