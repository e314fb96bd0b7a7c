"""Metropolis–Hastings steps in native code, one chain to a lane. NumPy supplies the random numbers."""

import math

from bayesd.arrays import LANES, Floats, Integers
from bayesd.engines.moves.mixture import NativeMixture, log_part
from bayesd.engines.native.memory import call
from bayesd.jit import jit

AXIS_ACCEPT = 0.3  # The best rate for Bactrian steps along one axis.


@jit()
def _log_proposal(mixture: NativeMixture, points: Floats, row: int) -> float:
    peak, total = -math.inf, 0.0
    for component in range(len(mixture[2])):
        part = log_part(mixture, component, points, row)
        if part > peak:
            peak, total = part, total * math.exp(peak - part) + 1
        else:
            total += math.exp(part - peak)
    return peak + math.log(total)


@jit()
def walk(
    kernel: tuple[int, int, Floats, Floats],
    chains: tuple[Floats, Floats, Floats, Floats],
    tuning: tuple[Floats, Floats, float],
    mixture: NativeMixture,
    plan: tuple[Integers, Floats, Floats, Floats],
    record: tuple[Integers, Floats, Floats],
    span: tuple[int, int],
) -> None:
    """Take the steps of `plan` that lie in `span`, overwriting `chains`, `record` and, with a gain, the step lengths.

    A move from 0 up is a step along that axis. Move -k is a leap to the k-th row of candidates from `mixture`.
    After a step whose slot is not negative, the chains' points and heights go into that slot of the record.
    """
    function, state, position, log_density = kernel
    points, heights, log_proposals, leaps = chains
    axes, lengths, gain = tuning
    moves, noise, thresholds, candidates = plan
    slots, kept_points, kept_heights = record
    count, dimension = points.shape
    for step in range(span[0], span[1]):
        move = moves[step]
        row = (-move - 1) * count
        for first in range(0, count, LANES):
            for lane in range(LANES):
                chain = first + lane
                if move < 0:
                    for k in range(dimension):
                        position[k, lane] = candidates[row + chain, k]
                else:
                    distance = lengths[chain, move] * noise[step, chain]
                    for k in range(dimension):
                        position[k, lane] = points[chain, k] + distance * axes[move, k]
            call(function, state)
            for lane in range(LANES):
                chain = first + lane
                rise, proposed = log_density[lane] - heights[chain], math.nan
                if move < 0:
                    if math.isnan(log_proposals[chain]):
                        log_proposals[chain] = _log_proposal(mixture, points, chain)
                    proposed = _log_proposal(mixture, candidates, row + chain)
                    rise += log_proposals[chain] - proposed
                accepted = -thresholds[step, chain] < rise < math.inf
                if accepted:
                    heights[chain], log_proposals[chain] = log_density[lane], proposed
                    leaps[chain] += move < 0
                    for k in range(dimension):
                        points[chain, k] = position[k, lane]
                if gain and move >= 0:
                    lengths[chain, move] *= math.exp(gain * (accepted - AXIS_ACCEPT))
        if slots[step] >= 0:
            for chain in range(count):
                kept_heights[chain, slots[step]] = heights[chain]
                for k in range(dimension):
                    kept_points[chain, slots[step], k] = points[chain, k]
