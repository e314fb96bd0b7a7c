"""A dearer move, for coefficients so correlated that none can change without the others.

One element moves, and a whole block of coordinates is drawn from a normal fitted to their new conditional by one
Newton step with a measured Hessian. In a linear model that is the collapsed step of George and McCulloch (1997).
"""

import math

import numpy as np
from numpy.random import Generator

from bayesd.arrays import LANES, Floats, Integers
from bayesd.engines.gibbs.moves import assign, chance_of, keep, propose
from bayesd.engines.gibbs.state import Density, Lanes, Structure, Tuning
from bayesd.engines.native.memory import call, internal

NUDGE = 1e-3  # Times a coordinate's scale, or its size if that is larger.


@internal
def _fit_normal(density: Density, block: Integers, scales: Floats, factor: Floats, pull: Floats) -> None:
    """Overwrite `factor` with L, where L Lᵀ is minus the Hessian, and `pull` with L⁻¹ times the gradient."""
    size, origin = len(block), density.position.copy()
    for column in range(-1, size):
        moved = block[max(column, 0)]
        for lane in range(LANES if column >= 0 else 0):
            density.position[moved, lane] += NUDGE * max(scales[moved], abs(origin[moved, lane]))
        call(density.address, density.state)
        for lane in range(LANES):
            nudge = density.position[moved, lane] - origin[moved, lane]
            density.position[moved, lane] = origin[moved, lane]
            for row in range(max(column, 0), size):
                if column < 0:
                    pull[lane, row] = density.gradient[block[row], lane]
                else:
                    factor[lane, row, column] = (pull[lane, row] - density.gradient[block[row], lane]) / nudge
    for lane in range(LANES):  # Where the Hessian is not negative this gives NaN, and the move is rejected.
        for row in range(size):
            for column in range(row + 1):
                rest = factor[lane, row, column]
                for k in range(column):
                    rest -= factor[lane, row, k] * factor[lane, column, k]
                factor[lane, row, column] = rest / factor[lane, column, column] if column < row else math.sqrt(rest)
            for k in range(row):
                pull[lane, row] -= factor[lane, row, k] * pull[lane, k]
            pull[lane, row] /= factor[lane, row, row]


@internal
def jump_with_block(
    density: Density, structure: Structure, tuning: Tuning, lanes: Lanes, rng: Generator, element: int
) -> int:
    block, size = structure.block, len(structure.block)
    factor, pull, step = np.empty((LANES, size, size)), np.empty((LANES, size)), np.empty((LANES, size))
    proposed, ratios = np.empty(LANES), np.zeros(LANES)
    for lane in range(LANES):
        proposed[lane] = propose(structure, tuning, element, lanes.codes[element, lane], rng)
        density.codes[element, lane] = proposed[lane]
    _fit_normal(density, block, tuning.scales, factor, pull)
    for lane in range(LANES):
        for row in range(size - 1, -1, -1):
            noise = rng.standard_normal()
            rest = pull[lane, row] + noise
            for k in range(row + 1, size):
                rest -= factor[lane, k, row] * step[lane, k]
            step[lane, row] = rest / factor[lane, row, row]
            density.position[block[row], lane] += step[lane, row]
            ratios[lane] -= math.log(factor[lane, row, row]) - 0.5 * noise * noise
        density.codes[element, lane] = lanes.codes[element, lane]
    _fit_normal(density, block, tuning.scales, factor, pull)
    for lane in range(LANES):
        for row in range(size):
            noise = -pull[lane, row]
            for k in range(row, size):
                noise -= factor[lane, k, row] * step[lane, k]
            ratios[lane] += math.log(factor[lane, row, row]) - 0.5 * noise * noise
        density.codes[element, lane] = proposed[lane]
    call(density.address, density.state)
    for lane in range(LANES):
        if rng.random() < chance_of(ratios[lane] + density.values[0, lane] - lanes.log_density[lane]):
            keep(density, lanes, lane)
            lanes.codes[element, lane] = proposed[lane]
        density.codes[element, lane] = lanes.codes[element, lane]
    assign(density.position, lanes.position)
    return 2 * size + 3
