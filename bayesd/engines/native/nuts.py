"""The No-U-Turn transition (Hoffman and Gelman 2014), one leaf at a time.

Draws are multinomial, and every merge makes Stan's three U-turn checks (Betancourt 2017). A finished subtree is known
by its first momentum, its last, and their sum over its leaves. The bits of a leaf's number say which subtrees it
begins or ends, so its momentum is written straight to the place on the stack where later merges look for it.
"""

import math

from bayesd.engines.native.integrator import begin_step, diverged, finish_step, launch
from bayesd.engines.native.memory import (
    PACK_BYTES,
    Address,
    broadcast,
    copy,
    inlined,
    internal,
    load,
    store,
    total,
    trailing_zeros,
)
from bayesd.engines.native.randomness import random_bits, uniform
from bayesd.engines.native.state import IN_TREE, MOMENTUM_SUM, STACK, Chain, Job, vector

Subtree = tuple[Address, Address, Address]
FIRST, LAST, SUM = range(3)
MAX_STEP = 1.5  # Three such steps pass a U-turn of the standard normal; longer ones would skip over it.


@inlined
def _stacked(job: Job, chain: Chain, level: int, part: int) -> Address:
    return vector(job, chain, STACK + 3 * level + part)


@inlined
def _momentum_of(job: Job, chain: Chain, leaf: int) -> Address:
    """An even leaf is kept under the level of the largest subtree it begins, an odd one under the largest it ends."""
    odd = leaf & 1
    return _stacked(job, chain, trailing_zeros((leaf + odd) | (1 << chain.depth)), odd)


@inlined
def _merge_turns(left: Subtree, right: Subtree, merged_sum: Address, size: int) -> bool:
    """Overwrite `merged_sum`, and say whether the two make a U-turn, together or either with one leaf of the other."""
    a = b = c = d = e = f = broadcast(0.0)
    for at in range(0, size, PACK_BYTES):
        left_first, left_last, left_sum = load(left[FIRST] + at), load(left[LAST] + at), load(left[SUM] + at)
        right_first, right_last, right_sum = load(right[FIRST] + at), load(right[LAST] + at), load(right[SUM] + at)
        both, left_longer, right_longer = left_sum + right_sum, left_sum + right_first, right_sum + left_last
        store(merged_sum + at, both)
        a, b = a + both * left_first, b + both * right_last
        c, d = c + left_longer * left_first, d + left_longer * right_first
        e, f = e + right_longer * left_last, f + right_longer * right_last
    least: float = min(total(a), total(b), total(c), total(d), total(e), total(f))
    return least <= 0


@inlined
def _begin_subtree(job: Job, chain: Chain) -> None:
    if random_bits(chain) < 0:
        chain.tip, chain.other_tip = chain.other_tip, chain.tip
        chain.tip_momentum, chain.other_momentum = chain.other_momentum, chain.tip_momentum
        chain.kick, chain.drift = -chain.kick, -chain.drift
    chain.momentum = chain.tip_momentum
    chain.leaf, chain.subtree_weight = 0, 0.0
    begin_step(job, chain, _stacked(job, chain, chain.depth, FIRST))


@internal
def begin_tree(job: Job, chain: Chain) -> None:
    launch(job, chain, chain.step)
    copy(chain.other_tip, chain.current, 2 * job.size)
    copy(chain.other_momentum, chain.momentum, job.size)
    copy(vector(job, chain, MOMENTUM_SUM), chain.momentum, job.size)
    chain.phase, chain.depth, chain.weight, chain.tree_accept = IN_TREE, 0, 1.0, 0.0
    _begin_subtree(job, chain)


@inlined
def grow_tree(job: Job, chain: Chain, log_density: float) -> bool:
    """Add the leaf at the tip. Either the tip moves on, or the transition is over and the result is false."""
    error = finish_step(job, chain, log_density)
    if diverged(job, chain, error):
        return False
    weight = math.exp(min(-error, 600.0))
    chain.tree_accept += min(weight, 1.0)
    chain.subtree_weight += weight
    if uniform(chain) * chain.subtree_weight < weight:
        copy(chain.proposal, chain.tip, 2 * job.size)
        chain.proposal_log_density = log_density

    leaves = chain.leaf + 1
    levels = trailing_zeros(leaves)
    subtree = (chain.momentum, chain.momentum, chain.momentum)
    for level in range(levels):
        first = _momentum_of(job, chain, leaves - (2 << level))
        sibling = (first, first, first)
        if level:
            sibling = (first, _stacked(job, chain, level, LAST), _stacked(job, chain, level, SUM))
        merged_sum = _stacked(job, chain, levels, SUM)
        if _merge_turns(sibling, subtree, merged_sum, job.size):
            return False
        subtree = (first, chain.momentum, merged_sum)
    if levels < chain.depth:
        chain.leaf = leaves
        begin_step(job, chain, _momentum_of(job, chain, leaves))
        return True

    if uniform(chain) * chain.weight < chain.subtree_weight:
        chain.current, chain.proposal = chain.proposal, chain.current
        chain.log_density = chain.proposal_log_density
    chain.weight += chain.subtree_weight
    tree = (chain.other_momentum, chain.tip_momentum, vector(job, chain, MOMENTUM_SUM))
    if chain.depth + 1 >= job.max_depth or _merge_turns(tree, subtree, tree[SUM], job.size):
        return False
    copy(chain.tip_momentum, chain.momentum, job.size)
    chain.depth += 1
    _begin_subtree(job, chain)
    return True


@inlined
def finish_tree(job: Job, chain: Chain) -> None:
    """Tally the tree and, in warm-up, move the step towards the target acceptance (Robbins and Monro 1951)."""
    leaves = (1 << chain.depth) + chain.leaf
    accept = chain.tree_accept / leaves
    chain.trees += 1
    chain.leaves += leaves
    chain.accept_sum += accept
    if job.gain > 0:
        change = job.gain * (accept - job.target_accept) / math.sqrt(chain.trees)
        chain.step = min(max(chain.step * math.exp(change), job.least_step), MAX_STEP)
        chain.log_step_sum += math.log(chain.step)
