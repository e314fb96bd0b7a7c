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
UNITS = EDGES * 2.0**-52


@inlined
def _scrambled(counter: int) -> int:
    bits = np.uint64(counter)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@inlined
def _advanced(counter: int) -> int:
    return np.int64(np.uint64(counter) + np.uint64(0x9E3779B97F4A7C15))  # type: ignore[return-value]


@inlined
def random_bits(chain: Chain) -> int:
    chain.random = _advanced(chain.random)
    return _scrambled(chain.random)


@inlined
def uniform(chain: Chain) -> float:
    """A draw from the open interval (0, 1)."""
    return ((random_bits(chain) & (2**52 - 1)) + 0.5) * 2.0**-52


@inlined
def _across_layer(bits: int) -> tuple[int, float]:
    layer = bits & (LAYERS - 1)
    return layer, (bits >> 11) * UNITS[layer]


@internal
def _normal_from_fringe(chain: Chain, layer: int, value: float) -> float:
    """Finish a draw whose first try fell where its layer sticks out of the one above."""
    while layer:
        if HEIGHTS[layer] + uniform(chain) * (HEIGHTS[layer + 1] - HEIGHTS[layer]) < math.exp(-0.5 * value**2):
            return value
        layer, value = _across_layer(random_bits(chain))
        if abs(value) < EDGES[layer + 1]:
            return value
    while True:
        excess = -math.log(uniform(chain)) / TAIL_START
        if -2 * math.log(uniform(chain)) > excess * excess:
            return math.copysign(TAIL_START + excess, value)


@internal
def fill_normal(chain: Chain, target: Address, count: int) -> None:
    """Overwrite `target` with standard normal draws."""
    counter = chain.random  # Kept in a register.
    for at in range(target, target + 8 * count, 8):
        counter = _advanced(counter)
        layer, value = _across_layer(_scrambled(counter))
        if abs(value) >= EDGES[layer + 1]:
            chain.random = counter
            value = _normal_from_fringe(chain, layer, value)
            counter = chain.random
        write(at, value)
    chain.random = counter
