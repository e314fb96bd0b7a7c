"""Every model in turn, a block at a time.

A model's number has a bit for each free predictor. Counting upwards walks a tree in which each model adds its lowest
bit to its parent, and only lower bits are left to eliminate. So a model costs a few operations on average, however
many predictors there are (Furnival 1971), and no rounding error builds up.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from bayesd.arrays import Flags, Floats, Integers
from bayesd.progress import Monitor
from bayesd.systems.averaging.design import LEAST_UNEXPLAINED, SINGULAR
from bayesd.systems.averaging.kernels import inlined, kernel
from bayesd.systems.averaging.shrinkage import Scoring, log_bayes_factor
from bayesd.systems.averaging.space import Space

BLOCK_BITS = 12


class Block(NamedTuple):
    """Consecutive models. One that is not allowed has a log weight of -inf, and no location, leverage or direction."""

    log_weight: Floats
    log_prior: Floats
    size: Integers
    unexplained: Floats
    location: Floats  # (models, functions)
    leverage: Floats
    # A model's (X'X)⁻¹, between the functions, is the sum of the outer squares of these over it and its ancestors.
    # The first model's ancestors come after the block's own rows.
    direction: Floats


class _Path(NamedTuple):
    """An entry for each depth from the root to the current model. Column 0 is the response, and 1 + b is bit b."""

    products: Floats  # (depth, column, column): what the predictors so far leave of the correlations.
    functions: Floats  # (depth, column, function): the same for the functions' weights.
    leverage: Floats
    log_odds: Floats


class _Rules(NamedTuple):
    always: int  # How many.
    parents: Integers  # For each bit, as a mask.
    log_odds: Floats
    log_size: Floats


class Enumeration:
    def __init__(self, space: Space, monitor: Monitor) -> None:
        design, prior = space.design, space.prior
        self.space, self._scoring = space, space.g.scoring(monitor)
        # Strong predictors get the high bits, so that the blocks which lack them can be passed over as a whole.
        self.order = np.array(prior.parents_first(_strongest_first(space))[::-1], np.int64)
        self.bits = min(len(self.order), BLOCK_BITS)
        self.blocks = 1 << (len(self.order) - self.bits)
        masks = prior.needs[np.ix_(self.order, self.order)] @ (1 << np.arange(len(self.order)))
        self._rules = _Rules(len(prior.always), masks, prior.log_odds[self.order], prior.log_size)
        columns = np.array([design.count, *self.order])
        self._factor = design.regression(prior.always).factor
        self._explained = self._whitened(design.correlations[np.ix_(prior.always, columns)])
        self._products = design.correlations[np.ix_(columns, columns)] - self._explained.T @ self._explained

    def _whitened(self, rows: Floats) -> Floats:
        return np.asarray(solve_triangular(self._factor, rows, lower=True))

    def included(self, numbers: Integers) -> Flags:
        found = np.ones((len(numbers), self.space.design.count), np.bool_)
        found[:, self.order] = numbers[:, None] >> np.arange(len(self.order)) & 1
        return found

    def walker(self, functions: Floats | None = None) -> "Walker":
        """`functions` (functions, predictors) are linear in the standardised coefficients."""
        functions = np.empty((0, self.space.design.count)) if functions is None else functions
        roots = self._whitened(functions[:, self.space.prior.always].T)
        depths, count = len(self.order) + 1, len(functions)
        path = _Path(
            np.zeros((depths,) * 3), np.zeros((depths, depths, count)), np.zeros((depths, count)), np.zeros(depths)
        )
        path.products[0], path.leverage[0] = self._products, np.square(roots).sum(axis=0)
        path.functions[0, 1:] = functions[:, self.order].T
        path.functions[0] -= self._explained.T @ roots
        return Walker(self.bits, self._scoring, self._rules, path, roots)

    def likely(self, functions: Floats, log_total: float, floor: float) -> Iterator[tuple[Block, Floats, Integers]]:
        """Each block, the probabilities of those of its models that are above `floor`, and where they are in it."""
        scout, walker = self.walker(), self.walker(functions)
        for number in range(self.blocks):
            block = scout.visit(number)
            chances = np.exp(block.log_weight - log_total)
            kept = np.flatnonzero(chances > floor)
            yield walker.visit(number) if kept.size else block, chances[kept], kept


class Walker:
    def __init__(self, bits: int, scoring: Scoring, rules: _Rules, path: _Path, roots: Floats) -> None:
        self._bits, self._scoring, self._rules, self._path = bits, scoring, rules, path
        models, count = 1 << bits, roots.shape[1]
        vectors = np.empty(models), np.empty(models), np.empty(models, np.int64), np.empty(models)
        direction = np.zeros((models + len(rules.parents) - bits + len(roots), count))
        direction[len(direction) - len(roots) :] = roots
        self._block = Block(*vectors, np.empty((models, count)), np.empty((models, count)), direction)

    def visit(self, number: int) -> Block:
        """The next visit overwrites it."""
        _visit(number << self._bits, self._bits, self._scoring, self._rules, self._path, self._block)
        return self._block


def with_descendants(weights: Floats, block: Block) -> Floats:
    """For each row of the block's `direction`, the total weight of the models that it is part of."""
    totals = np.empty(len(block.direction))
    own, step = totals[: len(weights)], 1
    own[:] = weights
    while step < len(own):
        own[:: 2 * step] += own[step :: 2 * step]
        step *= 2
    totals[len(own) :] = own[0]
    return totals


def _strongest_first(space: Space) -> list[int]:
    """By forward selection."""
    always, left = space.prior.always.tolist(), space.prior.free.tolist()
    products, order = space.design.correlations.copy(), list[int]()
    while left:
        gains = products[-1, left] ** 2 / np.maximum(products[left, left], SINGULAR)
        j = always.pop() if always else left.pop(int(gains.argmax()))
        if j in space.prior.free:
            order.append(j)
        if products[j, j] >= SINGULAR:
            products -= np.outer(products[j], products[j] / products[j, j])
    return order


@kernel
def _visit(start: int, bits: int, scoring: Scoring, rules: _Rules, path: _Path, block: Block) -> None:
    """Overwrite `block` with the 2^bits models from `start`. The walk first descends from the root to that one."""
    models, free, functions = 1 << bits, len(rules.parents), path.functions.shape[2]
    for row in range(models, models + free - bits):
        for f in range(functions):
            block.direction[row, f] = 0.0
    allowed, top = True, 0
    for bit in range(free - 1, bits - 1, -1):
        if allowed and start >> bit & 1:
            allowed = _add(start, bit, top, rules, path, block.direction, models + bit - bits)
            top += 1
    resume = 0 if allowed else models  # The models before this descend from one that is not allowed.
    depth = top
    for m in range(models):
        bit = 0
        while m and not m >> bit & 1:
            bit += 1
        if m:
            depth += 1 - bit  # Carrying cleared the lower bits.
            if m >= resume and not _add(start + m, bit, depth - 1, rules, path, block.direction, m):
                resume = m + (1 << bit)
        if m < resume:
            block.size[m], block.unexplained[m], block.log_prior[m], block.log_weight[m] = 0, 1.0, -np.inf, -np.inf
            continue
        size, unexplained = rules.always + depth, max(path.products[depth, 0, 0], LEAST_UNEXPLAINED)
        block.size[m], block.unexplained[m] = size, unexplained
        block.log_prior[m] = path.log_odds[depth] + rules.log_size[size]
        block.log_weight[m] = block.log_prior[m] + log_bayes_factor(scoring, size, unexplained)
        for f in range(functions):
            block.location[m, f] = -path.functions[depth, 0, f]
        for f in range(functions):
            block.leverage[m, f] = path.leverage[depth, f]


@inlined
def _add(model: int, bit: int, depth: int, rules: _Rules, path: _Path, direction: Floats, row: int) -> bool:
    """Eliminate a bit's column, which fills the path's next depth and a `row` of directions, if that is allowed."""
    products, functions, column = path.products, path.functions, bit + 1
    pivot, count = products[depth, column, column], functions.shape[2]
    if rules.parents[bit] & ~model or pivot < SINGULAR or rules.log_size[rules.always + depth + 1] == -np.inf:
        return False
    for left in range(column):
        ratio = products[depth, column, left] / pivot
        for right in range(left + 1):
            products[depth + 1, left, right] = products[depth, left, right] - ratio * products[depth, column, right]
        for f in range(count):
            functions[depth + 1, left, f] = functions[depth, left, f] - ratio * functions[depth, column, f]
    if count:
        scale = 1 / math.sqrt(pivot)
        for f in range(count):
            direction[row, f] = functions[depth, column, f] * scale
        for f in range(count):
            path.leverage[depth + 1, f] = path.leverage[depth, f] + direction[row, f] ** 2
    path.log_odds[depth + 1] = path.log_odds[depth] + rules.log_odds[bit]
    return True
