"""The records that hold all the sampler's state between two gradient calls.

A vector is `size` bytes, padded with zeros to whole packs. A point is two adjacent vectors: a whitened position and
the gradient there.
"""

from typing import Any

import numpy as np

from bayesd.engines.native.memory import Address, copy, inlined, record_view, write

MAX_DEPTH = 10

# The vectors of one chain, by index.
CENTRE, SCALE, START, SCRATCH, REDUCED, MOMENTUM_SUM = range(6)
END_MOMENTA = 6  # Two vectors.
POINTS = 8  # Four points.
STACK = 16  # Three vectors for each level of a tree.
VECTORS = STACK + 3 * (MAX_DEPTH + 1)

# What a chain will do with the gradient that it waits for.
IDLE, STARTING, CLIMBING, IN_TREE, IN_FLIGHT = range(5)

# What is noted beside each draw, under ArviZ's names. The first three are running totals.
JOURNAL = ("diverging", "n_steps", "acceptance_rate", "step_size", "energy")
TOTALS = 3
ENTRY_BYTES = 8 * len(JOURNAL)


def _layout(integers: str, floats: str) -> np.dtype[np.void]:
    fields = [(name, "i8") for name in integers.split()] + [(name, "f8") for name in floats.split()]
    return np.dtype(fields, align=True)


Job = Any  # What all the chains are asked to do. Python writes it.
JOB = _layout(
    integers="""
        function state position gradient log_density
        dimension size chains chain_count
        dense rank matrices matrix_bytes matrix_stride
        climb_calls wanted draws journal row_bytes max_depth tree_period flight_steps flight_spread
        divergence_limit divergences calls unfinished
    """,
    floats="target_accept gain least_step flight_step",
)

Chain = Any
CHAIN = _layout(
    integers="""
        random phase vectors row journal
        current proposal tip other_tip momentum tip_momentum other_momentum force
        depth leaf remaining remembered
        flights_due recorded divergences trees leaves flights steps
    """,
    floats="""
        step kick drift log_density proposal_log_density energy weight subtree_weight tree_accept
        stride slope inverse_curvature
        log_step_sum accept_sum flight_accept_sum log_density_sum
    """,
)
CHAIN_BYTES = CHAIN.itemsize

job_at = record_view(JOB)
chain_at = record_view(CHAIN)


@inlined
def vector(job: Job, chain: Chain, index: int) -> Address:
    address: Address = chain.vectors + index * job.size
    return address


@inlined
def move_to_tip(chain: Chain, log_density: float) -> None:
    chain.current, chain.tip = chain.tip, chain.current
    chain.log_density = log_density


@inlined
def record_draw(job: Job, chain: Chain) -> None:
    """Append the current position to the chain's draws, with its gradient if the rows have room."""
    copy(chain.row, chain.current, job.row_bytes)
    chain.row += job.row_bytes
    write(chain.journal, float(chain.divergences))
    write(chain.journal + 8, float(chain.steps))
    write(chain.journal + 16, chain.accept_sum + chain.flight_accept_sum)
    write(chain.journal + 24, 2 * abs(chain.kick))
    write(chain.journal + 32, chain.energy)
    chain.journal += ENTRY_BYTES
    chain.recorded += 1
    chain.log_density_sum += chain.log_density
