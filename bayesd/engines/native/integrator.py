"""A leapfrog step that is exact for the standard normal, in two halves around the gradient call.

It is the kick-rotate-kick splitting of Shahbaba, Lan, Johnson and Neal (2014) with kicks of tan(angle / 2), as in
Beskos et al. (2008). That simplifies to the usual leapfrog with a shorter drift: for a step of 2 tan(angle / 2), kick
by step / 2 and drift by sin(angle). Only what whitening leaves over then causes an energy error.
"""

from bayesd.engines.native.memory import PACK_BYTES, Address, broadcast, copy, dot, inlined, load, store, total
from bayesd.engines.native.randomness import fill_normal
from bayesd.engines.native.state import Chain, Job

DIVERGENCE = 1000.0  # The energy error past which a trajectory has diverged, as in Stan.


@inlined
def launch(job: Job, chain: Chain, step: float) -> None:
    """Put the tip at the current point with a fresh momentum."""
    chain.kick = 0.5 * step
    chain.drift = step / (1 + 0.25 * step * step)
    chain.force = job.size  # Where in a point the force is.
    chain.momentum = chain.tip_momentum
    store(chain.momentum + job.size - PACK_BYTES, broadcast(0.0))  # A divergence may have left NaN in the padding.
    fill_normal(chain, chain.momentum, job.dimension)
    copy(chain.tip, chain.current, 2 * job.size)
    chain.energy = 0.5 * dot(chain.momentum, chain.momentum, job.size) - chain.log_density


@inlined
def begin_step(job: Job, chain: Chain, momentum: Address) -> None:
    """Kick and drift. Moves the tip, and keeps its new momentum at `momentum`."""
    position, force, before, kick, drift = chain.tip, chain.tip + chain.force, chain.momentum, chain.kick, chain.drift
    for at in range(0, job.size, PACK_BYTES):
        kicked = load(before + at) + kick * load(force + at)
        store(momentum + at, kicked)
        store(position + at, load(position + at) + drift * kicked)
    chain.momentum = momentum


@inlined
def finish_step(job: Job, chain: Chain, log_density: float) -> float:
    """Kick with the new gradient, and return the energy error."""
    force, momentum, kick = chain.tip + chain.force, chain.momentum, chain.kick
    squares = broadcast(0.0)
    for at in range(0, job.size, PACK_BYTES):
        kicked = load(momentum + at) + kick * load(force + at)
        store(momentum + at, kicked)
        squares = squares + kicked * kicked
    chain.steps += 1
    error: float = 0.5 * total(squares) - log_density - chain.energy
    return error


@inlined
def diverged(job: Job, chain: Chain, error: float) -> bool:
    """Whether this energy error ends the trajectory, which is then counted. An infinite density does too."""
    if -1e300 < error < DIVERGENCE:
        return False
    chain.divergences += 1
    job.divergences += 1
    return True
