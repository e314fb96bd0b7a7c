"""Every model in turn, a block at a time.

The free predictors are taken in a fixed sequence. A block's number says which of the first are in, and each of the rest
then doubles its models, by being eliminated from a copy of those so far. Only later predictors need updating, so a
model costs a few operations on average (Furnival 1971), in long vector loops, and no rounding error builds up.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from bayesd.arrays import Flags, Floats, Integers
from bayesd.progress import Monitor
from bayesd.systems.averaging.design import LEAST_UNEXPLAINED, SINGULAR
from bayesd.systems.averaging.kernels import internal, kernel
from bayesd.systems.averaging.shrinkage import Scoring, log_bayes_factor
from bayesd.systems.averaging.space import Space

BLOCK_BITS = 12
PADDING = 8  # Rows whose length is a power of two would crowd a few sets of the cache.


class Block(NamedTuple):
    """Consecutive models. One that is not allowed has a log weight of -inf, and its other figures mean nothing."""

    log_weight: Floats
    log_prior: Floats
    size: Integers
    unexplained: Floats
    location: Floats  # (functions, models)
    leverage: Floats
    # A model's (X'X)⁻¹, between the functions, is the sum of the outer squares of its column and its ancestors'.
    # Those of the first model's ancestors come after the block's own.
    direction: Floats


class _Tree(NamedTuple):
    """Column 0 is the response, and the others are the free predictors, with the first of the sequence last."""

    always: int  # How many.
    bits: Integers  # The bit of a model's number that each column has.
    parents: Integers  # As masks of those bits.
    log_odds: Floats
    log_size: Floats
    products: Floats  # What `always` leaves of the correlations.


class _Scratch(NamedTuple):
    """The last axis is of models, or of the steps that make them."""

    products: Floats  # (column, column, model): what the model's predictors leave of the correlations.
    weights: Floats  # (column, model): the same for one function's weights.
    ratios: Floats  # (column, step): the multiple of the eliminated column that each other one loses.
    scales: Floats  # One over the root of each step's pivot.


class _Functions(NamedTuple):
    """As `always` leaves them."""

    weights: Floats  # (function, column)
    leverage: Floats


class Enumeration:
    def __init__(self, space: Space, monitor: Monitor) -> None:
        design, prior = space.design, space.prior
        self.space, self.scoring = space, space.g.scoring(monitor)
        # Strong predictors come first, so that the blocks which lack them can be passed over as a whole.
        sequence = np.array(prior.parents_first(_strongest_first(space)), np.int64)
        self.bits = min(len(sequence), BLOCK_BITS)
        self.blocks = 1 << (len(sequence) - self.bits)
        self.order = np.roll(sequence, self.bits)  # The predictor of each bit.
        self._columns = sequence[::-1]
        bits = np.roll(np.arange(len(sequence)), -self.bits)[::-1]
        parents = prior.needs[np.ix_(self._columns, self._columns)] @ (1 << bits)
        columns = np.array([design.count, *self._columns])
        self._factor = design.regression(prior.always).factor
        self._explained = self._whitened(design.correlations[np.ix_(prior.always, columns)])
        self.tree = _Tree(
            always=len(prior.always),
            bits=np.append(0, bits),
            parents=np.append(0, parents),
            log_odds=np.append(0.0, prior.log_odds[self._columns]),
            log_size=prior.log_size,
            products=design.correlations[np.ix_(columns, columns)] - self._explained.T @ self._explained,
        )

    def _whitened(self, rows: Floats) -> Floats:
        return np.asarray(solve_triangular(self._factor, rows, lower=True))

    def included(self, numbers: Integers) -> Flags:
        found = np.ones((len(numbers), self.space.design.count), np.bool_)
        found[:, self.order] = numbers[:, None] >> np.arange(len(self.order)) & 1
        return found

    def walker(self, functions: Floats | None = None) -> "Walker":
        """`functions` (functions, predictors) are linear in the standardised coefficients."""
        functions = np.empty((0, self.space.design.count)) if functions is None else functions
        roots = self._whitened(functions[:, self.space.prior.always].T).T
        weights = -(roots @ self._explained)
        weights[:, 1:] += functions[:, self._columns]
        return Walker(self, _Functions(weights, np.square(roots).sum(axis=1)), roots)

    def likely(self, functions: Floats, log_total: float, floor: float) -> Iterator[tuple[Block, Floats, Integers]]:
        """Each block, the probabilities of those of its models that are above `floor`, and where they are in it."""
        scout, walker = self.walker(), self.walker(functions)
        for number in range(self.blocks):
            block = scout.visit(number)
            chances = np.exp(block.log_weight - log_total)
            kept = np.flatnonzero(chances > floor)
            yield walker.visit(number) if kept.size else block, chances[kept], kept


class Walker:
    def __init__(self, models: Enumeration, functions: _Functions, roots: Floats) -> None:
        self._models, self._functions, self._roots = models, functions, roots
        count, columns = 1 << models.bits, len(models.tree.bits)
        steps, room = count + columns - 1 - models.bits, count + columns + PADDING
        self._scratch = _Scratch(
            np.zeros((columns, columns, room)), np.zeros((columns, room)), np.zeros((columns, room)), np.zeros(room)
        )
        self._block = Block(
            log_weight=np.empty(count),
            log_prior=np.empty(count),
            size=np.empty(count, np.int64),
            unexplained=np.empty(count),
            location=np.empty((len(roots), count)),
            leverage=np.empty((len(roots), count)),
            direction=np.zeros((len(roots), steps + roots.shape[1])),
        )

    def visit(self, number: int) -> Block:
        """The caller may overwrite it, as the next visit does."""
        models, block = self._models, self._block
        _weigh(number << models.bits, models.bits, models.scoring, models.tree, self._scratch, block)
        if len(self._roots):
            _project(models.bits, self._functions, self._scratch, block)
            block.direction[:, block.direction.shape[1] - self._roots.shape[1] :] = self._roots
        return block


def with_descendants(weights: Floats, block: Block) -> Floats:
    """For each column of the block's `direction`, the total weight of the models that it is part of."""
    totals, half = np.empty(block.direction.shape[1]), len(weights)
    totals[:half] = weights
    while half := half // 2:
        totals[:half] += totals[half : 2 * half]
    totals[len(weights) :] = totals[0]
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


@internal
def _step(column: int, bits: int) -> tuple[int, int, int]:
    """How many models a column is eliminated from, where the new ones go, and where their steps do.

    A column that the block's number decides changes the first model in place.
    """
    if column > bits:
        return 1, 0, (1 << bits) + column - bits - 1
    count = 1 << (bits - column)
    return count, count, count


@internal
def _subtract(values: Floats, count: int, to: int, left: Floats, right: Floats) -> None:
    """Write the first `count` values, less `left` times `right`, at `to`."""
    result = values[to:]
    for m in range(count):
        result[m] = values[m] - left[m] * right[m]


@kernel
def _weigh(start: int, bits: int, scoring: Scoring, tree: _Tree, scratch: _Scratch, block: Block) -> None:
    """Overwrite the vectors of `block` for the 2^bits models from `start`, and keep their steps in `scratch`."""
    products, log_prior, sizes = scratch.products, block.log_prior, block.size
    for left in range(len(tree.bits)):
        for right in range(left + 1):
            products[left, right, 0] = tree.products[left, right]
    log_prior[0], sizes[0] = 0.0, tree.always
    for column in range(len(tree.bits) - 1, 0, -1):
        count, to, step = _step(column, bits)
        scales, taken = scratch.scales[step:], column <= bits or start >> tree.bits[column] & 1 == 1
        for m in range(count):
            pivot = products[column, column, m]
            allowed = taken and pivot >= SINGULAR and tree.parents[column] & ~(start + m) == 0
            scales[m] = 1 / math.sqrt(pivot) if allowed else 0.0
            if taken:
                log_prior[to + m] = log_prior[m] + tree.log_odds[column] if allowed else -np.inf
                sizes[to + m] = sizes[m] + 1
        for left in range(column):
            ratios, eliminated = scratch.ratios[left, step:], products[column, left]
            for m in range(count):
                ratios[m] = eliminated[m] * scales[m] * scales[m]
            for right in range(left + 1 if taken else 0):
                _subtract(products[left, right], count, to, ratios, products[column, right])
    for m in range(1 << bits):
        log_prior[m] += tree.log_size[sizes[m]]
        block.unexplained[m] = max(products[0, 0, m], LEAST_UNEXPLAINED)
        if log_prior[m] == -np.inf:
            sizes[m], block.unexplained[m] = 0, 1.0
        block.log_weight[m] = log_prior[m] + log_bayes_factor(scoring, sizes[m], block.unexplained[m])


@kernel
def _project(bits: int, functions: _Functions, scratch: _Scratch, block: Block) -> None:
    """Take each function through the steps that `_weigh` kept, and overwrite the rest of `block`."""
    weights = scratch.weights
    for f in range(len(functions.weights)):
        location, leverage = block.location[f], block.leverage[f]
        for column in range(len(weights)):
            weights[column, 0] = functions.weights[f, column]
        leverage[0], block.direction[f, 0] = functions.leverage[f], 0.0
        for column in range(len(weights) - 1, 0, -1):
            count, to, step = _step(column, bits)
            direction, scales, grown = block.direction[f, step:], scratch.scales[step:], leverage[to:]
            for m in range(count):
                direction[m] = weights[column, m] * scales[m]
            for m in range(count):
                grown[m] = leverage[m] + direction[m] * direction[m]
            for left in range(column if scales[0] > 0 or column <= bits else 0):
                _subtract(weights[left], count, to, scratch.ratios[left, step:], weights[column])
        for m in range(1 << bits):
            location[m] = -weights[0, m]
