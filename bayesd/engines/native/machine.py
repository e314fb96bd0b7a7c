"""The entry points. Each chain runs until it needs a gradient, so none waits for another's trajectory."""

import numpy as np

from bayesd.arrays import LANES, Floats
from bayesd.engines.native.climb import begin_climb, continue_climb
from bayesd.engines.native.flight import begin_flight, continue_flight
from bayesd.engines.native.memory import Address, call, copy, inlined, internal, read
from bayesd.engines.native.nuts import begin_tree, finish_tree, grow_tree
from bayesd.engines.native.state import (
    CHAIN_BYTES,
    CLIMBING,
    END_MOMENTA,
    ENTRY_BYTES,
    IDLE,
    IN_FLIGHT,
    IN_TREE,
    POINTS,
    START,
    STARTING,
    Chain,
    Job,
    chain_at,
    job_at,
    move_to_tip,
    record_draw,
    vector,
)
from bayesd.engines.native.whitening import differentiate, export_four
from bayesd.jit import jit


@inlined
def _begin_transition(job: Job, chain: Chain) -> None:
    if chain.flights_due:
        chain.flights_due -= 1
        begin_flight(job, chain)
    else:
        chain.flights_due = job.tree_period - 1
        begin_tree(job, chain)


@internal
def _respond(job: Job, chain: Chain, log_density: float) -> None:
    """Use the gradient at the tip, and move the tip to where the next one is needed."""
    if chain.phase == IN_TREE:
        if grow_tree(job, chain, log_density):
            return
        finish_tree(job, chain)
    elif chain.phase == IN_FLIGHT:
        if continue_flight(job, chain, log_density):
            return
    elif chain.phase == CLIMBING:
        if continue_climb(job, chain, log_density):
            return
    else:
        move_to_tip(chain, log_density)
        if job.climb_calls:
            begin_climb(job, chain)
            return
    if chain.phase != STARTING:
        record_draw(job, chain)
    if chain.recorded < job.wanted:
        _begin_transition(job, chain)
    else:
        chain.phase = IDLE
        job.unfinished -= 1


@jit()
def begin(address: Address) -> None:
    """Set every chain of the job at `address` to start from its `START` vector, with empty tallies."""
    job = job_at(address)
    job.unfinished, job.divergences = job.chain_count, 0
    for index in range(job.chain_count):
        chain = chain_at(job.chains + index * CHAIN_BYTES)
        chain.current, chain.proposal = vector(job, chain, POINTS), vector(job, chain, POINTS + 2)
        chain.tip, chain.other_tip = vector(job, chain, POINTS + 4), vector(job, chain, POINTS + 6)
        chain.tip_momentum, chain.other_momentum = vector(job, chain, END_MOMENTA), vector(job, chain, END_MOMENTA + 1)
        copy(chain.tip, vector(job, chain, START), job.size)
        chain.phase, chain.row = STARTING, job.draws + index * job.wanted * job.row_bytes
        chain.journal, chain.steps = job.journal + index * job.wanted * ENTRY_BYTES, 0
        chain.flights_due = chain.recorded = chain.divergences = chain.trees = chain.leaves = chain.flights = 0
        chain.log_step_sum = chain.accept_sum = chain.flight_accept_sum = chain.log_density_sum = 0.0


@jit()
def advance(address: Address, rounds: int) -> int:
    """Give every busy chain up to `rounds` gradients. Returns the rounds done; `unfinished` ends at zero."""
    job = job_at(address)
    for done in range(rounds):
        for first in range(0, job.chain_count, LANES):
            group, busy = job.chains + first * CHAIN_BYTES, 0
            for lane in range(LANES):
                busy |= chain_at(group + lane * CHAIN_BYTES).phase
            if not busy:
                continue
            differentiate(job, first)
            job.calls += 1
            for lane in range(LANES):
                chain = chain_at(group + lane * CHAIN_BYTES)
                if chain.phase != IDLE:
                    _respond(job, chain, read(job.log_density + 8 * lane))
        if job.divergences >= job.divergence_limit:
            job.unfinished = 0
        if not job.unfinished:
            return done + 1
    return rounds


@jit()
def export(address: Address, count: int, points: Floats, offset: int) -> None:
    """Write the last job's first `count` draws, at least four, into `points` (dimension, chains, draws) at `offset`."""
    job = job_at(address)
    for index in range(points.shape[1]):
        row = np.int64(points.ctypes.data) + index * points.strides[1] + 8 * offset
        for draw in range(0, count, LANES):
            first = min(draw, count - LANES)
            export_four(job, index, first, row + 8 * first, points.strides[0])  # type: ignore[arg-type]


@jit()
def evaluate_rows(
    function: Address, state: Address, lanes: tuple[Floats, Floats, Floats], rows: tuple[Floats, Floats, Floats]
) -> None:
    """Overwrite the gradients and log densities in `rows` for its points, through the target's arrays in `lanes`."""
    position, gradient, log_density = lanes
    points, gradients, log_densities = rows
    count, dimension = points.shape
    for first in range(0, count, LANES):
        for lane in range(LANES):
            for index in range(dimension):
                position[index, lane] = points[min(first + lane, count - 1), index]
        call(function, state)
        for lane in range(min(LANES, count - first)):
            log_densities[first + lane] = log_density[lane]
            for index in range(dimension):
                gradients[first + lane, index] = gradient[index, lane]
