"""A random stream for each chain, whose whole state is one integer.

The bits are SplitMix64 (Steele, Lea and Flood 2014); normals come from the ziggurat of Marsaglia and Tsang (2000).
"""

import math

import numpy as np

from bayesd.arrays import Floats
from bayesd.engines.native.memory import Address, inlined, internal, write
from bayesd.engines.native.state import Chain

LAYERS = 256
TAIL_START = 3.6541528853610088  # Makes the layers' areas equal.


def _layer_edges() -> Floats:
    """Half-widths of the layers from the base up. The base is widened to hold the area of the tail."""
    height = math.exp(-0.5 * TAIL_START**2)
    area = TAIL_START * height + math.sqrt(math.pi / 2) * math.erfc(TAIL_START / math.sqrt(2))
    edges = [area / height, TAIL_START]
    while len(edges) < LAYERS:
        height += area / edges[-1]
        edges.append(math.sqrt(-2 * math.log(height)))
    return np.array([*edges, 0.0])


EDGES = _layer_edges()
HEIGHTS = np.exp(-0.5 * EDGES**2)


@inlined
def random_bits(chain: Chain) -> int:
    bits = np.uint64(chain.random) + np.uint64(0x9E3779B97F4A7C15)
    chain.random = np.int64(bits)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@inlined
def uniform(chain: Chain) -> float:
    """A draw from the open interval (0, 1)."""
    return ((random_bits(chain) & (2**52 - 1)) + 0.5) * 2.0**-52


@internal
def _normal_tail(chain: Chain) -> float:
    while True:
        excess = -math.log(uniform(chain)) / TAIL_START
        if -2 * math.log(uniform(chain)) > excess * excess:
            return TAIL_START + excess


@internal
def fill_normal(chain: Chain, target: Address, count: int) -> float:
    """Overwrite `target` with standard normal draws, and return the sum of their squares."""
    squares, end = 0.0, target + 8 * count
    while target < end:
        bits = random_bits(chain)
        layer = bits & (LAYERS - 1)
        value = (bits >> 11) * 2.0**-52 * EDGES[layer]
        if abs(value) >= EDGES[layer + 1]:
            if layer == 0:
                value = math.copysign(_normal_tail(chain), value)
            elif HEIGHTS[layer] + uniform(chain) * (HEIGHTS[layer + 1] - HEIGHTS[layer]) > math.exp(-0.5 * value**2):
                continue
        write(target, value)
        squares += value * value
        target += 8
    return squares
