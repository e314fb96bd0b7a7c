"""L-BFGS ascent (Liu and Nocedal 1989) with a backtracking line search, one trial point at a time."""

import math

from bayesd.engines.native.memory import Address, combine, copy, dot, inlined, internal, read, write
from bayesd.engines.native.state import CLIMBING, MOMENTUM_SUM, STACK, Chain, Job, move_to_tip, vector

MEMORY = 10  # Pairs of a move and its change of gradient. They borrow the tree's stack.
DIRECTION = MOMENTUM_SUM
NEGLIGIBLE_GAIN = 0.003  # In nats.


@inlined
def _pair(job: Job, chain: Chain, age: int) -> tuple[Address, Address, Address]:
    """A move, the fall in the gradient over it, and room for two numbers: their product and a coefficient."""
    move = vector(job, chain, STACK + 3 * ((chain.remembered - 1 - age) % MEMORY))
    return move, move + job.size, move + 2 * job.size


@internal
def _aim(job: Job, chain: Chain) -> None:
    """Overwrite the direction with the gradient times the inverse of the estimated curvature."""
    direction, size, pairs = vector(job, chain, DIRECTION), job.size, min(chain.remembered, MEMORY)
    copy(direction, chain.current + size, size)
    for age in range(pairs):
        move, fall, numbers = _pair(job, chain, age)
        coefficient = dot(move, direction, size) / read(numbers)
        write(numbers + 8, coefficient)
        combine(direction, 1.0, direction, -coefficient, fall, size)
    combine(direction, chain.inverse_curvature, direction, 0.0, direction, size)
    for age in range(pairs - 1, -1, -1):
        move, fall, numbers = _pair(job, chain, age)
        combine(direction, 1.0, direction, read(numbers + 8) - dot(fall, direction, size) / read(numbers), move, size)
    chain.slope = dot(direction, chain.current + size, size)


@inlined
def _try_stride(job: Job, chain: Chain) -> None:
    combine(chain.tip, 1.0, chain.current, chain.stride, vector(job, chain, DIRECTION), job.size)


@internal
def begin_climb(job: Job, chain: Chain) -> None:
    chain.phase, chain.remaining, chain.remembered, chain.inverse_curvature = CLIMBING, job.climb_calls, 0, 1.0
    _aim(job, chain)
    chain.stride = min(1.0, chain.step / math.sqrt(chain.slope))  # `step` bounds the length of the first move.
    _try_stride(job, chain)


@internal
def continue_climb(job: Job, chain: Chain, log_density: float) -> bool:
    """Judge the trial point. Either the tip moves to another, or the climb is over and the result is false."""
    size, gain, promised = job.size, log_density - chain.log_density, chain.stride * chain.slope
    chain.remaining -= 1
    usable = math.isfinite(gain + dot(chain.tip + size, chain.tip + size, size))
    if usable and gain >= 1e-4 * promised:
        change = chain.proposal
        combine(change, 1.0, chain.tip, -1.0, chain.current, size)
        combine(change + size, 1.0, chain.current + size, -1.0, chain.tip + size, size)
        move_to_tip(chain, log_density)
        curvature = dot(change, change + size, size)
        if curvature > 0.1 * promised:
            chain.remembered += 1
            move, fall, numbers = _pair(job, chain, 0)
            copy(move, change, 2 * size)
            write(numbers, curvature)
            chain.inverse_curvature, chain.stride = curvature / dot(fall, fall, size), 1.0
        else:  # Still as steep as before, so the curvature is not to be trusted and the stride was short.
            chain.stride *= 4
        _aim(job, chain)
        if chain.stride == 1 and max(gain, chain.slope) < NEGLIGIBLE_GAIN:
            return False
    else:
        chain.stride *= max(0.1, 0.5 * promised / (promised - gain)) if usable else 0.1
    if chain.remaining <= 0 or not chain.stride * chain.slope > 1e-12:
        return False
    _try_stride(job, chain)
    return True
