"""The native loop, which can stop after any move and go on later."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesd.arrays import LANES, Floats, Integers
from bayesd.engines.gibbs.blocks import jump_with_block
from bayesd.engines.gibbs.moves import fill_scales, fly, jump, refresh, sweep_colours
from bayesd.engines.gibbs.ridge import SLIDES, slide
from bayesd.engines.gibbs.state import Density, Lanes, Structure, Tuning
from bayesd.engines.native.memory import call
from bayesd.jit import jit

DRAW, GROUP, MOVE = range(3)
MOST_PAIRS = 8


class Groups(NamedTuple):
    """The fields of `Lanes`, for every group of four chains."""

    position: Floats
    codes: Floats
    gradient: Floats
    log_density: Floats


class Record(NamedTuple):
    cursor: Integers
    points: Floats  # (dimension + elements, chains, draws)
    forces: Floats  # (dimension, chains, draws): gradients times the scales. Empty after warm-up.
    divergences: Floats  # (groups, LANES)


@jit()
def advance(
    density: Density,
    terms: Density,
    structure: Structure,
    tuning: Tuning,
    groups: Groups,
    record: Record,
    rng: Generator,
    gain: float,
    budget: int,
) -> int:
    """Make moves until the record is full or `budget` calls are spent. Returns the calls."""
    cursor, dimension, elements = record.cursor, len(density.position), len(density.codes)
    singles, calls, loaded = len(structure.singly), 0, -1
    pairs = min(elements // 4 + 1, MOST_PAIRS) if elements > 1 else 0
    scales = np.empty((dimension, LANES))
    while cursor[DRAW] < record.points.shape[2] and calls < budget:
        draw, group, move = cursor[DRAW], cursor[GROUP], cursor[MOVE]
        lanes = Lanes(groups.position[group], groups.codes[group], groups.gradient[group], groups.log_density[group])
        if loaded != group:  # Not counted, since it depends on where a slice ends.
            refresh(density, lanes)
            loaded = group
        if move < singles + pairs:
            first = structure.singly[move] if move < singles else int(rng.random() * elements)
            second = first if move < singles else (first + 1 + int(rng.random() * (elements - 1))) % elements
            calls += jump(density, structure, tuning, lanes, rng, gain, first, second)
            cursor[MOVE] += 1
            continue
        if move < singles + pairs + tuning.block_moves:
            calls += jump_with_block(density, structure, tuning, lanes, rng, int(rng.random() * elements))
            cursor[MOVE] += 1
            continue
        if len(structure.colours):
            calls += sweep_colours(terms, structure, tuning, lanes, rng, gain) + refresh(density, lanes)
        for _ in range(SLIDES if len(tuning.ridge) else 0):
            calls += slide(density, structure, tuning, lanes, rng)
        if dimension:
            calls += fly(density, structure, tuning, lanes, rng, gain, record.divergences[group])
        if len(record.forces):
            fill_scales(structure, tuning, lanes.codes, scales)
        for lane in range(min(LANES, record.points.shape[1] - LANES * group)):
            chain = LANES * group + lane
            for row in range(dimension):
                record.points[row, chain, draw] = lanes.position[row, lane]
            for row in range(elements):
                record.points[dimension + row, chain, draw] = lanes.codes[row, lane]
            for row in range(len(record.forces)):
                record.forces[row, chain, draw] = scales[row, lane] * lanes.gradient[row, lane]
        cursor[MOVE], cursor[GROUP] = 0, (group + 1) % len(groups.position)
        cursor[DRAW] += cursor[GROUP] == 0
    return calls


@jit()
def evaluate(density: Density, points: Floats, values: Floats, gradients: Floats) -> None:
    """Overwrite `values` (count,) and `gradients` (dimension, count) for `points` (dimension + elements, count)."""
    dimension, count = gradients.shape
    for first in range(0, count, LANES):
        for row in range(len(points)):
            target = density.position[row] if row < dimension else density.codes[row - dimension]
            for lane in range(LANES):
                target[lane] = points[row, min(first + lane, count - 1)]
        call(density.address, density.state)
        for lane in range(min(LANES, count - first)):
            values[first + lane] = density.values[0, lane]
            for row in range(dimension):
                gradients[row, first + lane] = density.gradient[row, lane]
