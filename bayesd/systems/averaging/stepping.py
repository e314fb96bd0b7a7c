"""One Markov chain over models: MC³ of Madigan and York (1995), with swaps.

Half the steps propose to flip a free predictor, and half to exchange one that is in for one that is out. Both are
symmetric, and a move that cannot be made is a rejection. The chain keeps part of the correlation matrix swept on its
predictors (Goodnight 1979), so a proposal takes a few operations, and only an accepted one takes size × predictors.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesd.arrays import Flags, Floats, Integers
from bayesd.systems.averaging.design import LEAST_UNEXPLAINED, SINGULAR
from bayesd.systems.averaging.kernels import inlined, internal, kernel
from bayesd.systems.averaging.shrinkage import Scoring, log_bayes_factor
from bayesd.systems.averaging.space import Space

SWEEPS_BETWEEN_REBUILDS = 1000  # Rounding errors add up.
ROUGH_PIVOT = 1e-5  # Undoing a smaller one loses too many digits, so a rebuild follows.
SIZE, SWEEPS, ACCEPTED = range(3)


class Target(NamedTuple):
    correlations: Floats
    always: int  # How many.
    needs: Flags
    related: Flags  # Whether a predictor has a parent or a child.
    log_odds: Floats
    log_size: Floats
    keys: Integers  # Random bits, whose exclusive or over a model's predictors identifies it.
    scoring: Scoring


class State(NamedTuple):
    members: Integers  # Every predictor: first those in `always`, then the rest of the model, then those left out.
    slots: Integers  # Where each is in `members`.
    rows: Floats  # The swept matrix, for the model's predictors by slot.
    diagonal: Floats
    response: Floats  # Its row. The last entry is the unexplained share.
    pivot_row: Floats  # Scratch.
    absent_parents: Integers
    present_children: Integers
    counters: Integers


class Best(NamedTuple):
    """The models of greatest weight that any chain has visited."""

    included: Flags
    log_weight: Floats
    keys: Integers


class Trace(NamedTuple):
    """The kept steps. Those with an axis of predictors describe the kept model with that predictor put in."""

    included: Flags  # (draws, predictors)
    log_weight: Floats
    unexplained: Floats
    log_odds_in: Floats  # Of the predictor, given the rest of the model.
    unexplained_in: Floats
    location_in: Floats
    leverage_in: Floats

    @staticmethod
    def empty(chains: int, draws: int, predictors: int) -> "Trace":
        wide = chains, draws, predictors
        return Trace(np.zeros(wide, np.bool_), *np.zeros((2, chains, draws)), *np.zeros((4, *wide)))

    def part(self, index: int | tuple[slice, slice]) -> "Trace":
        return Trace._make(field[index] for field in self)


def start(space: Space, target: Target, wanted: list[int]) -> State:
    """With as many of the wanted predictors as are allowed, taken in turn."""
    count, members = space.design.count, np.concatenate([space.prior.always, space.prior.free])
    state = State(
        members=members,
        slots=np.argsort(members),
        rows=np.zeros((space.design.largest_size, count + 1)),
        diagonal=np.zeros(count + 1),
        response=np.zeros(count + 1),
        pivot_row=np.zeros(count + 1),
        absent_parents=space.prior.needs.sum(axis=1),
        present_children=np.zeros(count, np.int64),
        counters=np.array([target.always, 0, 0]),
    )
    _enter(target, state, np.array(wanted, np.int64))
    return state


@kernel
def _enter(target: Target, state: State, wanted: Integers) -> None:
    _rebuild(target, state)
    for j in wanted:
        if _may_flip(target, state, j):
            _flip(target, state, j)


@kernel
def advance(
    target: Target, state: State, best: Best, trace: Trace, choices: Floats, patience: Floats, done: int, thin: int
) -> None:
    """Take a step for each uniform in `choices` and exponential in `patience`, after `done` others.

    It moves `state`, updates `best`, and writes every `thin`th step to `trace`.
    """
    count, always, members, slots = len(state.members), target.always, state.members, state.slots
    diagonal, response, log_odds = state.diagonal, state.response, target.log_odds
    size, current, odds = _position(target, state)
    worst, until_kept = _offer(target, state, best, current), thin - done % thin
    for step in range(len(choices)):
        choice, leaving, entering = 2 * choices[step], -1, -1
        unexplained, new_size, new_odds = response[count], size, odds
        if choice < 1 and always < count:
            j = members[always + int(choice * (count - always))]
            if _may_flip(target, state, j):
                sign = -1 if slots[j] < size else 1
                leaving, entering = (j, -1) if sign < 0 else (-1, j)
                unexplained -= response[j] ** 2 / diagonal[j]
                new_size, new_odds = size + sign, odds + sign * log_odds[j]
        elif always < size < count:
            place = (choice - 1) * (size - always)  # Its fraction is a second uniform.
            i, j = members[always + int(place)], members[size + int((place - int(place)) * (count - size))]
            ratio = state.rows[slots[i], j] / diagonal[i]
            pivot = diagonal[j] - ratio * state.rows[slots[i], j]
            barred = state.present_children[i] or state.absent_parents[j] or target.needs[j, i]
            if pivot >= SINGULAR and not barred:
                leaving, entering, new_odds = i, j, odds - log_odds[i] + log_odds[j]
                unexplained -= response[i] ** 2 / diagonal[i] + (response[j] - ratio * response[i]) ** 2 / pivot
        if leaving != entering and _log_weight(target, new_size, new_odds, unexplained) + patience[step] > current:
            for j in (leaving, entering):
                if j >= 0:
                    _flip(target, state, j)
            state.counters[ACCEPTED] += 1
            size, current, odds = _position(target, state)
            if current > worst:
                worst = max(worst, _offer(target, state, best, current))
        until_kept -= 1
        if until_kept == 0:
            _record(target, state, trace, (done + step) // thin)
            until_kept = thin


@inlined
def _log_weight(target: Target, size: int, odds: float, unexplained: float) -> float:
    factor = log_bayes_factor(target.scoring, size, max(unexplained, LEAST_UNEXPLAINED))
    return float(factor + target.log_size[size] + odds)


@internal
def _position(target: Target, state: State) -> tuple[int, float, float]:
    """The model's size, its log weight, and the sum of its predictors' log odds."""
    size, odds = state.counters[SIZE], 0.0
    for slot in range(size):
        odds += target.log_odds[state.members[slot]]
    return size, _log_weight(target, size, odds, state.response[len(state.members)]), odds


@inlined
def _may_flip(target: Target, state: State, j: int) -> bool:
    size = state.counters[SIZE]
    if state.slots[j] < size:
        return bool(state.slots[j] >= target.always and state.present_children[j] == 0)
    return bool(size < len(state.rows) and state.absent_parents[j] == 0 and state.diagonal[j] >= SINGULAR)


@internal
def _flip(target: Target, state: State, j: int) -> None:
    size, slot, rows = state.counters[SIZE], state.slots[j], state.rows
    sign = -1 if slot < size else 1
    edge = size - 1 if sign < 0 else size  # It changes places with the predictor at the model's edge.
    other = state.members[edge]
    state.members[slot], state.members[edge], state.slots[other], state.slots[j] = other, j, slot, edge
    if sign < 0:
        for column in range(rows.shape[1]):
            state.pivot_row[column] = rows[slot, column]
        for column in range(rows.shape[1]):
            rows[slot, column] = rows[edge, column]
    if target.related[j]:
        for k in range(len(state.members)):
            state.absent_parents[k] -= sign * target.needs[k, j]
            state.present_children[k] += sign * target.needs[j, k]
    state.counters[SIZE] += sign
    state.counters[SWEEPS] += 1
    if state.counters[SWEEPS] > SWEEPS_BETWEEN_REBUILDS or state.diagonal[j] < -1 / ROUGH_PIVOT:
        _rebuild(target, state)
    else:
        _sweep(target, state, j, edge, sign)


@internal
def _rebuild(target: Target, state: State) -> None:
    count = len(state.members)
    for column in range(count + 1):
        state.diagonal[column], state.response[column] = 1.0, target.correlations[count, column]
    for slot in range(state.counters[SIZE]):
        _sweep(target, state, state.members[slot], slot, int(np.int64(1)))  # A literal would be compiled apart.
    state.counters[SWEEPS] = 0


@internal
def _sweep(target: Target, state: State, j: int, others: int, sign: int) -> None:
    """Sweep j in, after the first `others` slots, or with a `sign` of -1 sweep it out, given its `pivot_row`."""
    rows, own, width = state.rows, state.pivot_row, len(state.pivot_row)
    if sign > 0:
        for column in range(width):
            own[column] = target.correlations[j, column]
        for slot in range(others):
            weight = target.correlations[j, state.members[slot]]
            for column in range(width):
                own[column] -= weight * rows[slot, column]
        for slot in range(others):
            own[state.members[slot]] = rows[slot, j]
    inverse = 1 / own[j]
    for slot in range(others):
        ratio = own[state.members[slot]] * inverse
        for column in range(width):
            rows[slot, column] -= ratio * own[column]
        rows[slot, j] = sign * ratio
    ratio = own[width - 1] * inverse
    for column in range(width):
        state.response[column] -= ratio * own[column]
        state.diagonal[column] -= inverse * own[column] * own[column]
    state.response[j], state.diagonal[j] = sign * ratio, -inverse
    if sign > 0:
        for column in range(width):
            rows[others, column] = own[column] * inverse
        rows[others, j] = -inverse


@internal
def _offer(target: Target, state: State, best: Best, log_weight: float) -> float:
    """Put the model among the best, in place of the worst. Returns a weight that the next must at least pass."""
    size, key, worst, known = state.counters[SIZE], 1, 0, False
    for slot in range(size):
        key ^= target.keys[state.members[slot]]
    for place in range(len(best.keys)):
        known |= best.keys[place] == key
    if known:
        return -math.inf
    for place in range(len(best.keys)):
        if best.log_weight[place] < best.log_weight[worst]:
            worst = place
    bar = float(best.log_weight[worst])
    if log_weight > bar:
        best.keys[worst], best.log_weight[worst] = key, log_weight
        for j in range(len(state.members)):
            best.included[worst, j] = state.slots[j] < size
    return bar


@internal
def _record(target: Target, state: State, trace: Trace, draw: int) -> None:
    size, current, odds = _position(target, state)
    unexplained = state.response[len(state.members)]
    trace.log_weight[draw], trace.unexplained[draw] = current, max(unexplained, LEAST_UNEXPLAINED)
    for j in range(len(state.members)):
        inside, pivot, product = state.slots[j] < size, state.diagonal[j], state.response[j]
        sign, flipped, gain = -1 if inside else 1, unexplained - product**2 / pivot, -math.inf
        if _may_flip(target, state, j):
            gain = _log_weight(target, size + sign, odds + sign * target.log_odds[j], flipped) - current
        trace.included[draw, j], trace.log_odds_in[draw, j] = inside, sign * gain
        if inside:
            figures = unexplained, product, -pivot
        else:
            figures = (flipped, product / pivot, 1 / pivot) if gain > -math.inf else (1.0, 0.0, 0.0)
        trace.unexplained_in[draw, j] = max(figures[0], LEAST_UNEXPLAINED)
        trace.location_in[draw, j], trace.leverage_in[draw, j] = figures[1], figures[2]
