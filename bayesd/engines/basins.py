"""Whether the chains are in the same place, and what to do about those that are not."""

import math

import numpy as np

from bayesd.arrays import Floats, Integers

SEPARATION = 6.0  # Between two chains' means, in standard deviations within chains.
NEGLIGIBLE_NATS = 20.0


def apart(positions: Floats) -> bool:
    """Whether the chains' whitened draws lie far from one another along some axis."""
    means = positions.sum(axis=1) / positions.shape[1]
    gaps = means.max(axis=0) - means.min(axis=0)
    if gaps.max() < SEPARATION:
        return False
    return bool((gaps > SEPARATION * np.sqrt(np.maximum(positions.var(axis=1).mean(axis=0), 1))).any())


def stranded(heights: Floats, log_volumes: Floats, dimension: int) -> tuple[Integers, Integers, float]:
    """The chains in modes of negligible mass, the other chains, and the least deficit of the former in nats.

    A chain must be low in density as well as in mass, since its volume is only a rough estimate.
    """
    masses = heights + log_volumes
    leader = masses.argmax()
    deficits = np.minimum(masses[leader] - masses, heights[leader] - heights)
    lost = deficits > NEGLIGIBLE_NATS + 2 * math.sqrt(dimension)
    return np.flatnonzero(lost), np.flatnonzero(~lost), float(deficits[lost].min(initial=np.inf))


def disagreement(points: Floats) -> float:
    """The largest ratio of the variance between half-chains to that within them, for (dimension, chains, draws)."""
    half = points.shape[2] // 2
    halves = points[:, :, : 2 * half].reshape(len(points), -1, half)[:, :, :: 1 + half // 500]
    return float(np.nan_to_num(halves.mean(axis=2).var(axis=1) / halves.var(axis=2).mean(axis=1), nan=np.inf).max())
