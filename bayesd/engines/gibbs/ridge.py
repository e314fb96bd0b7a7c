"""A move for many counts that trade off against a few parameters, as abundance does against detection.

Each side pins the other down, so moves of one side at a time only creep. This one shifts both along the ridge.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesd.arrays import LANES, Flags, Floats
from bayesd.engines.gibbs.moves import assign, chance_of, keep
from bayesd.engines.gibbs.state import Density, Lanes, Structure, Tuning
from bayesd.engines.native.memory import call, internal

SLIDES = 4  # In each sweep.
MOST_DRAWS = 250  # Of each chain, from which the ridge is learnt.


def find_ridge(points: Floats, counts: Flags) -> tuple[Floats, float]:
    """The slope of each row of `points` on the mean of the counts, and the sd of that mean.

    `points` are (dimension + elements, chains, draws). `counts` marks elements; the others stay still.
    """
    rows = points[:, :, :: 1 + points.shape[2] // MOST_DRAWS].reshape(len(points), -1)
    dimension = len(points) - len(counts)
    level = rows[dimension:][counts].mean(axis=0)
    level -= level.mean()
    slopes = rows @ level / (level @ level)
    slopes[dimension:][~counts] = 0
    return slopes, float(level.std())


@internal
def slide(density: Density, structure: Structure, tuning: Tuning, lanes: Lanes, rng: Generator) -> int:
    """Shift the counts' mean by a whole number. Shifts are rounded at random, which keeps the proposal symmetric."""
    dimension, allowed = len(lanes.position), np.ones(LANES)
    for lane in range(LANES):
        jump = tuning.ridge_width * rng.random() * rng.standard_normal()
        distance = math.copysign(1 + np.floor(abs(jump)), jump)
        for row in range(dimension):
            density.position[row, lane] += distance * tuning.ridge[row]
        for element in range(len(lanes.codes)):
            code = lanes.codes[element, lane] + np.floor(distance * tuning.ridge[dimension + element] + rng.random())
            if structure.lower[element] <= code <= structure.upper[element]:
                density.codes[element, lane] = code
            else:  # Leaving just this one behind would not be symmetric.
                allowed[lane] = 0.0
    call(density.address, density.state)
    for lane in range(LANES):
        if rng.random() < allowed[lane] * chance_of(density.values[0, lane] - lanes.log_density[lane]):
            keep(density, lanes, lane)
            for element in range(len(lanes.codes)):
                lanes.codes[element, lane] = density.codes[element, lane]
    assign(density.position, lanes.position)
    assign(density.codes, lanes.codes)
    return 1
