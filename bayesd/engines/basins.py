"""Whether the chains are in the same place, and what to do about those that are not."""

import math

import numpy as np

from bayesd.arrays import Floats
from bayesd.engines.chains import Chains

SEPARATION = 6.0  # Between two chains' means, in standard deviations within chains.
NEGLIGIBLE_NATS = 20.0
VALLEY_NATS = 2.0
WAYPOINTS = np.array([[0.0], [0.25], [0.47], [0.8]])  # Uneven, so as not to land on evenly spaced modes.


def apart(positions: Floats) -> bool:
    """Whether the chains' whitened draws lie far from one another along some axis."""
    means = positions.sum(axis=1) / positions.shape[1]
    gaps = means.max(axis=0) - means.min(axis=0)
    if gaps.max() < SEPARATION:
        return False
    return bool((gaps > SEPARATION * np.sqrt(np.maximum(positions.var(axis=1).mean(axis=0), 1))).any())


def on_one_ridge(chains: Chains, points: Floats) -> bool:
    """Whether the chains are about level, with no valley on the straight way from each to the first.

    Chains that are merely slow along some direction must be pooled, since their gaps are what shows that direction.
    """
    means = points.mean(axis=1, keepdims=True)
    heights = chains.evaluate(means + WAYPOINTS * (means[:1] - means))[0]
    ends = np.minimum(heights[:, :1], heights[0, 0])
    return bool(np.ptp(heights[:, 0]) < negligible(chains.dimension) and (heights > ends - VALLEY_NATS).all())


def deficits(heights: Floats, log_volumes: Floats) -> Floats:
    """How many nats each chain is below the one with most mass: in density too, since volumes are rough estimates."""
    masses = heights + log_volumes
    leader = masses.argmax()
    return np.asarray(np.minimum(masses[leader] - masses, heights[leader] - heights))


def negligible(dimension: int) -> float:
    """The deficit past which a mode has no mass to speak of, allowing for the noise in a short run's mean density."""
    return NEGLIGIBLE_NATS + 2 * math.sqrt(dimension)


def disagreement(points: Floats) -> float:
    """The largest ratio of the variance between half-chains to that within them, for (dimension, chains, draws)."""
    half = points.shape[2] // 2
    halves = points[:, :, : 2 * half].reshape(len(points), -1, half)[:, :, :: 1 + half // 500]
    return float(np.nan_to_num(halves.mean(axis=2).var(axis=1) / halves.var(axis=2).mean(axis=1), nan=np.inf).max())
