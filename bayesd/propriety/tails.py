"""Reading three log densities, far out at distances that double, for whether a tail has finite mass."""

import math

import numpy as np

from bayesd.arrays import Flags, Floats

DOUBLINGS = np.array([1.0, 2.0, 4.0])
LOG_DISTANCE = 40.0  # On a log scale: four times as far, a value and its square are still within range.
LOG_START = 30.0  # A chain that has run off is brought back to here, for the same reason.
SLACK = 0.01
LARGEST_HEIGHT = 1e11  # Beside anything larger, rounding hides a fall.


def never_falls(heights: Floats) -> Flags:
    """`heights` is (..., starts, 3). From every start, the density falls no faster than 1 / distance nor ever more so.

    Parallel lines that all have infinite mass make the whole mass infinite (Tonelli), which one line would not.
    """
    first, second = np.moveaxis(heights[..., :2] - heights[..., 1:], -1, 0)
    slow = (second <= math.log(2) + SLACK) & (second <= first + SLACK)
    return np.asarray((slow & (abs(heights) < LARGEST_HEIGHT).all(axis=-1)).all(axis=-1))
