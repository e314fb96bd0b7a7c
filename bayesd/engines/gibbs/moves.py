"""The transitions. Each leaves the posterior as it is, moves `lanes` in place and returns its number of calls.

`gain` is the rate at which they adapt their tuning, and is zero after warm-up.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesd.arrays import LANES, Floats
from bayesd.engines.gibbs.state import LEVELS, Density, Lanes, Structure, Tuning
from bayesd.engines.native.integrator import DIVERGENCE
from bayesd.engines.native.memory import call, internal

STEP, LENGTH, ACCEPT = range(3)
MOST_STEPS = 256
UNTURNED = 0.75  # The share of trajectories that should end before they turn back.
IDLE = 0.1  # Without a chance of staying, two fair coins would flip in step for ever.
PLAIN = 0.2  # The share of moves that leave the partners be, in case their conditional is far from normal.
LEAP = 0.15  # The share of proposals that are uniform over a wide but finite range.
WALK_ACCEPT = 0.35


@internal
def assign(target: Floats, source: Floats) -> None:
    for row in range(len(source)):
        for lane in range(LANES):
            target[row, lane] = source[row, lane]


@internal
def chance_of(log_ratio: float) -> float:
    """Of acceptance. An undefined or infinite density is never accepted."""
    return math.exp(min(log_ratio, 0.0)) if log_ratio < math.inf else 0.0


@internal
def keep(density: Density, lanes: Lanes, lane: int) -> None:
    lanes.log_density[lane] = density.values[0, lane]
    for row in range(len(lanes.position)):
        lanes.position[row, lane], lanes.gradient[row, lane] = density.position[row, lane], density.gradient[row, lane]


@internal
def refresh(density: Density, lanes: Lanes) -> int:
    """Put the chains in the kernel, where every move expects to find them and leaves them."""
    assign(density.position, lanes.position)
    assign(density.codes, lanes.codes)
    call(density.address, density.state)
    for lane in range(LANES):
        keep(density, lanes, lane)
    return 1


@internal
def _level(structure: Structure, element: int, code: float) -> int:
    return int(code - structure.lower[element]) if structure.upper[element] - structure.lower[element] < LEVELS else 0


@internal
def fill_scales(structure: Structure, tuning: Tuning, codes: Floats, scales: Floats) -> None:
    """The metric may depend on the discrete elements, since a trajectory holds them still."""
    for row in range(len(scales)):
        for lane in range(LANES):
            scales[row, lane] = tuning.scales[row]
    for element in range(len(codes) if structure.owned else 0):
        for slot in range(structure.partner_starts[element], structure.partner_starts[element + 1]):
            for lane in range(LANES):
                curvature = tuning.curvatures[slot, _level(structure, element, codes[element, lane])]
                scales[structure.partners[slot], lane] /= math.sqrt(curvature)


@internal
def _add_product(target: Floats, weight: float, factor: Floats, transposed: bool, source: Floats) -> None:
    for row in range(len(target)):
        a, b, c, d = (
            (0.0, 0.0, 0.0, 0.0) if len(factor) else (source[row, 0], source[row, 1], source[row, 2], source[row, 3])
        )
        for k in range(len(factor)):
            entry = factor[k, row] if transposed else factor[row, k]
            a, b = a + entry * source[k, 0], b + entry * source[k, 1]
            c, d = c + entry * source[k, 2], d + entry * source[k, 3]
        target[row, 0] += weight * a
        target[row, 1] += weight * b
        target[row, 2] += weight * c
        target[row, 3] += weight * d


@internal
def _kick(momentum: Floats, step: float, factor: Floats, scales: Floats, gradient: Floats, scratch: Floats) -> None:
    for row in range(len(momentum)):
        for lane in range(LANES):
            scratch[row, lane] = scales[row, lane] * gradient[row, lane]
    _add_product(momentum, step, factor, True, scratch)


@internal
def fly(
    density: Density, structure: Structure, tuning: Tuning, lanes: Lanes, rng: Generator, gain: float, diverged: Floats
) -> int:
    """Hamiltonian Monte Carlo with a random step and length (Neal 2011). Adds any divergences to `diverged`."""
    dimension, flight = len(lanes.position), tuning.flight
    scales, momentum = np.empty((dimension, LANES)), np.empty((dimension, LANES))
    travelled, scratch = np.zeros((dimension, LANES)), np.empty((dimension, LANES))
    errors, outward = np.zeros(LANES), np.zeros(LANES)
    fill_scales(structure, tuning, lanes.codes, scales)
    step = flight[STEP] * (0.6 + 0.6 * rng.random())
    steps = int(min(flight[LENGTH] * (0.4 + 0.9 * rng.random()) / step + 1, MOST_STEPS))
    for row in range(dimension):
        for lane in range(LANES):
            momentum[row, lane] = rng.standard_normal()
            errors[lane] -= 0.5 * momentum[row, lane] ** 2
    _kick(momentum, 0.5 * step, tuning.factor, scales, lanes.gradient, scratch)
    for left in range(steps, 0, -1):
        for row in range(dimension):
            for lane in range(LANES):
                scratch[row, lane] = 0.0
                travelled[row, lane] += momentum[row, lane]
        _add_product(scratch, step, tuning.factor, False, momentum)
        for row in range(dimension):
            for lane in range(LANES):
                density.position[row, lane] += scales[row, lane] * scratch[row, lane]
        call(density.address, density.state)
        _kick(momentum, step if left > 1 else 0.5 * step, tuning.factor, scales, density.gradient, scratch)
    for row in range(dimension):
        for lane in range(LANES):
            errors[lane] += 0.5 * momentum[row, lane] ** 2
            outward[lane] += travelled[row, lane] * momentum[row, lane]
    for lane in range(LANES):
        error = errors[lane] + lanes.log_density[lane] - density.values[0, lane]
        diverged[lane] += 0.0 if error < DIVERGENCE else 1.0
        chance = chance_of(-error)
        if rng.random() < chance:
            keep(density, lanes, lane)
        flight[STEP] *= math.exp(gain * (chance - flight[ACCEPT]))
        flight[LENGTH] *= math.exp(0.5 * gain * chance * ((outward[lane] > 0) - UNTURNED))
    flight[STEP] = min(max(flight[STEP], 1e-100), 1.5)
    flight[LENGTH] = min(max(flight[LENGTH], 1.0), 100.0)
    assign(density.position, lanes.position)
    return steps


@internal
def propose(structure: Structure, tuning: Tuning, element: int, code: float, rng: Generator) -> float:
    """A symmetric proposal. One that would leave the range stays put."""
    lower, upper, choice = structure.lower[element], structure.upper[element], rng.random()
    if upper - lower < LEVELS or (choice < IDLE + LEAP and upper - lower < math.inf):
        other = lower + np.floor(rng.random() * (upper - lower))
        proposed = other + (other >= code)
    else:
        jump = tuning.strides[element] * rng.standard_normal()
        proposed = code + math.copysign(1 + np.floor(abs(jump)), jump)
    return proposed if choice > IDLE and lower <= proposed <= upper else code


@internal
def _adapt_stride(tuning: Tuning, element: int, gain: float, chance: float) -> None:
    tuning.strides[element] = min(max(tuning.strides[element] * math.exp(gain * (chance - WALK_ACCEPT)), 0.7), 1e12)


@internal
def _propose_pair(density: Density, structure: Structure, first: int, second: int, rng: Generator) -> None:
    """Swap two values, or shift both, which crosses ridges and keeps the totals that data may fix."""
    for lane in range(LANES):
        a, b, choice = density.codes[first, lane], density.codes[second, lane], int(6 * rng.random())
        a, b = (b, a) if choice >= 4 else (a + 2 * (choice & 1) - 1, b + (choice & 2) - 1)
        if (
            structure.lower[first] <= a <= structure.upper[first]
            and structure.lower[second] <= b <= structure.upper[second]
        ):
            density.codes[first, lane], density.codes[second, lane] = a, b


@internal
def jump(
    density: Density,
    structure: Structure,
    tuning: Tuning,
    lanes: Lanes,
    rng: Generator,
    gain: float,
    first: int,
    second: int,
) -> int:
    """Move one element, or two if they differ, and draw their partners from a normal guess at their new conditional.

    The guess is one Newton step with a learnt curvature, as in Gamerman (1997). Where it is right, as it is for a
    regression coefficient, the move is that of an indicator with its coefficient integrated out.
    """
    starts, calls, ratios = structure.partner_starts, 1, np.zeros(LANES)
    if first == second:
        for lane in range(LANES):
            density.codes[first, lane] = propose(structure, tuning, first, lanes.codes[first, lane], rng)
    else:
        _propose_pair(density, structure, first, second, rng)
    call(density.address, density.state)
    movers = 2 if first != second and structure.owned else 1
    if starts[first + 1] - starts[first] + starts[second + 1] - starts[second] > 0 and rng.random() > PLAIN:
        calls, before = 3, density.gradient.copy()
        for backwards in range(2):
            for mover in range(movers):
                element = second if mover else first
                for slot in range(starts[element], starts[element + 1]):
                    row = structure.partners[slot]
                    for lane in range(LANES):
                        curvature = tuning.curvatures[slot, _level(structure, element, density.codes[element, lane])]
                        root, newton = math.sqrt(curvature), density.gradient[row, lane] / curvature
                        if backwards:
                            noise = root * (lanes.position[row, lane] - density.position[row, lane] - newton)
                        else:
                            noise = rng.standard_normal()
                            density.position[row, lane] += newton + noise / root
                        ratios[lane] += (2 * backwards - 1) * (math.log(root) - 0.5 * noise * noise)
            for lane in range(LANES):  # Between the old values and the new, so the way back is weighed first.
                for mover in range(1 + (first != second)):
                    element = second if mover else first
                    held = density.codes[element, lane]
                    density.codes[element, lane], lanes.codes[element, lane] = lanes.codes[element, lane], held
            call(density.address, density.state)
        if gain > 0 and first == second:
            _learn_curvatures(density, structure, tuning, lanes, before, first, gain)
    for lane in range(LANES):
        chance = chance_of(ratios[lane] + density.values[0, lane] - lanes.log_density[lane])
        if gain > 0 and first == second and density.codes[first, lane] != lanes.codes[first, lane]:
            _adapt_stride(tuning, first, gain, chance)
        if rng.random() < chance:
            keep(density, lanes, lane)
            lanes.codes[first, lane], lanes.codes[second, lane] = (
                density.codes[first, lane],
                density.codes[second, lane],
            )
        density.codes[first, lane], density.codes[second, lane] = lanes.codes[first, lane], lanes.codes[second, lane]
    assign(density.position, lanes.position)
    return calls


@internal
def _learn_curvatures(
    density: Density, structure: Structure, tuning: Tuning, lanes: Lanes, before: Floats, element: int, gain: float
) -> None:
    """From the secant between the gradients before and after the partners moved."""
    for slot in range(structure.partner_starts[element], structure.partner_starts[element + 1]):
        row = structure.partners[slot]
        for lane in range(LANES):
            level = _level(structure, element, density.codes[element, lane])
            moved = density.position[row, lane] - lanes.position[row, lane]
            ratio = (before[row, lane] - density.gradient[row, lane]) / moved / tuning.curvatures[slot, level]
            if ratio > 0:
                tuning.curvatures[slot, level] *= math.exp(min(2 * gain, 0.5) * min(max(math.log(ratio), -5.0), 5.0))


@internal
def sweep_colours(
    terms: Density, structure: Structure, tuning: Tuning, lanes: Lanes, rng: Generator, gain: float
) -> int:
    """Move all the elements of a colour with one call, each judged by its own terms (Gonzalez et al. 2011)."""
    assign(terms.position, lanes.position)
    assign(terms.codes, lanes.codes)
    call(terms.address, terms.state)
    current, starts = terms.values.copy(), structure.colour_starts
    for colour in range(len(starts) - 1):
        members = structure.colours[starts[colour] : starts[colour + 1]]
        for element in members:
            for lane in range(LANES):
                terms.codes[element, lane] = propose(structure, tuning, element, lanes.codes[element, lane], rng)
        call(terms.address, terms.state)
        for element in members:
            own = structure.terms[structure.term_starts[element] : structure.term_starts[element + 1]]
            for lane in range(LANES):
                ratio = 0.0
                for term in own:
                    ratio += terms.values[term, lane] - current[term, lane]
                if gain > 0 and terms.codes[element, lane] != lanes.codes[element, lane]:
                    _adapt_stride(tuning, element, gain, chance_of(ratio))
                if rng.random() < chance_of(ratio):
                    lanes.codes[element, lane] = terms.codes[element, lane]
                    for term in own:
                        current[term, lane] = terms.values[term, lane]
                terms.codes[element, lane] = lanes.codes[element, lane]
    return len(starts)
