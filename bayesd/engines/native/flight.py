"""The cheap transition: a few steps of a length drawn beforehand, then a Metropolis test (Duane et al. 1987).

A flight of one step feels the standard normal's force instead of the target's, since so long a kick only adds noise.
That is the preconditioned Crank-Nicolson proposal (Cotter, Roberts, Stuart and White 2013).
"""

import math

from bayesd.engines.native.integrator import begin_step, diverged, finish_step, launch
from bayesd.engines.native.memory import inlined, internal
from bayesd.engines.native.randomness import uniform
from bayesd.engines.native.state import IN_FLIGHT, Chain, Job, move_to_tip

JITTER = 0.15  # Of the step, so that no direction keeps returning to where it began.


@internal
def begin_flight(job: Job, chain: Chain) -> None:
    launch(job, chain, job.flight_step * (1 + JITTER * (2 * uniform(chain) - 1)))
    chain.phase = IN_FLIGHT
    chain.remaining = job.flight_steps - job.flight_spread + int(uniform(chain) * (2 * job.flight_spread + 1))
    if job.flight_steps == 1:
        chain.force, chain.kick = 0, -chain.kick  # That force is minus the position.
    chain.flights += 1
    begin_step(job, chain, chain.momentum)


@inlined
def continue_flight(job: Job, chain: Chain, log_density: float) -> bool:
    """Finish a step. Either the tip moves on, or the transition is over and the result is false."""
    error = finish_step(job, chain, log_density)
    if job.flight_steps > 1 and diverged(job, chain, error):
        return False
    chain.remaining -= 1
    if chain.remaining:
        begin_step(job, chain, chain.momentum)
        return True
    accept = math.exp(-max(error, 0.0)) if math.isfinite(error) else 0.0
    chain.flight_accept_sum += accept
    if uniform(chain) < accept:
        move_to_tip(chain, log_density)
    return False
