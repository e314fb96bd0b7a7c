"""Sorting one element's draws, and turning their ranks into normal scores.

Indexes are cast to unsigned in the inner loops, which spares Numba's test for a negative one.
"""

import functools

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from bayesd.arrays import Floats
from bayesd.jit import jit

Positions = NDArray[np.uint32]

LARGEST_PACKED = 1 << 16  # Past this many draws, a 32-bit key has too few bits left for the value.
RANGE_SAMPLE = 100
MOVES_PER_DRAW = 4  # What the insertion sort may spend before a plain sort is cheaper.


def sort_draws(draws: Floats, order: Positions, ordered: Floats) -> None:
    """Overwrite `order` with the positions that sort `draws`, and `ordered` with the sorted draws, NaN last.

    NumPy sorts 32-bit integers several times faster than it argsorts floats. So each key holds a coarse copy of the
    value above its position, and an insertion sort parts the few draws that the coarse copy could not tell apart.
    """
    if draws.size <= LARGEST_PACKED:
        position_bits = max(draws.size - 1, 1).bit_length()
        if _pack_keys(draws, position_bits, order):
            order.sort()
            if _unpack_keys(draws, position_bits, order, ordered):
                return
    order[:] = np.argsort(draws)
    draws.take(order, out=ordered)


@jit()
def _pack_keys(draws: Floats, position_bits: int, keys: Positions) -> bool:
    """Overwrite `keys`, spreading them over three times the range of a few draws, if that is finite and positive."""
    least, greatest = np.inf, -np.inf
    for i in range(0, draws.size, draws.size // RANGE_SAMPLE + 1):
        least, greatest = min(least, draws[i]), max(greatest, draws[i])
    top = float((1 << (32 - position_bits)) - 1)
    start, steps_per_unit = least - (greatest - least), top / (3 * (greatest - least))
    if not 0 < steps_per_unit < np.inf:
        return False
    position_range = np.uint32(1 << position_bits)
    for i in range(draws.size):
        step = (draws[i] - start) * steps_per_unit
        step = step if step < top else top
        keys[i] = np.int32(step if step > 0 else 0.0) * position_range + i
    return True


@jit()
def _unpack_keys(draws: Floats, position_bits: int, keys: Positions, ordered: Floats) -> bool:
    """Turn sorted `keys` into exactly sorted positions and overwrite `ordered`. Gives up on NaN, or if crowded."""
    position_mask = (1 << position_bits) - 1
    moves_left = MOVES_PER_DRAW * draws.size
    greatest = -np.inf
    for i in range(draws.size):
        position = np.uint32(keys[i] & position_mask)
        value = draws[position]
        keys[i], ordered[i] = position, value
        if value >= greatest:
            greatest = value
            continue
        place = i
        while place > 0 and ordered[place - 1] > value:
            keys[place], ordered[place] = keys[place - 1], ordered[place - 1]
            place -= 1
        keys[place], ordered[place] = position, value
        moves_left -= i - place
        if moves_left < 0 or np.isnan(value):
            return False
    return True


def score_table(count: int) -> Floats:
    """Normal scores (Blom 1958) of the ranks 1, 1.5, 2, ... `count`. Ties make the half ranks."""
    return _kept_score_table(count) if count <= LARGEST_PACKED else _score_table(count)


def _score_table(count: int) -> Floats:
    ranks = 1 + np.arange(2 * count - 1) / 2
    return np.asarray(ndtri((ranks - 3 / 8) / (count + 1 / 4)), dtype=np.float64)


_kept_score_table = functools.lru_cache(maxsize=8)(_score_table)


@jit()
def normal_scores(ordered: Floats, order: Positions, table: Floats, scores: Floats) -> None:
    """Overwrite `scores` with the normal score of each draw's rank. Tied draws share their average rank."""
    first = 0
    for last in range(ordered.size):
        if last + 1 < ordered.size and ordered[last] == ordered[last + 1]:
            continue
        score = table[np.uint64(first + last)]
        scores[order[last]] = score
        while first < last:
            scores[order[np.uint64(first)]] = score
            first += 1
        first = last + 1


@jit()
def fold(ordered: Floats, order: Positions, distances: Floats, distance_order: Positions) -> None:
    """Overwrite `distances` with the sorted distances from the median of an even number of draws, and their order.

    Each side of the median is sorted already, so this is a merge. It runs from both ends at once and without
    branches, because each step waits on a comparison that no processor can predict.
    """
    count, half = ordered.size, ordered.size // 2
    median = 0.5 * ordered[half - 1] + 0.5 * ordered[half]
    near_left, far_left = half - 1, 0
    for step in range(half):
        near_right, far_right = near_left + step + 1, count - 1 - step + far_left
        left, right = median - ordered[np.uint64(near_left)], ordered[np.uint64(near_right)] - median
        takes_left = int(left <= right)
        distances[step] = min(left, right)
        distance_order[step] = order[np.uint64(near_right - takes_left * (step + 1))]
        near_left -= takes_left

        left, right = median - ordered[np.uint64(far_left)], ordered[np.uint64(far_right)] - median
        takes_left = int(left > right)
        distances[np.uint64(count - 1 - step)] = max(left, right)
        distance_order[np.uint64(count - 1 - step)] = order[np.uint64(far_right - takes_left * (count - 1 - step))]
        far_left += takes_left
