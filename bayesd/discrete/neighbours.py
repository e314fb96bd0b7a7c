"""What lies next to each discrete element: the coordinates that it switches, and the terms that read it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array

from bayesd.arrays import Integers
from bayesd.discrete.conditioning import Conditioned
from bayesd.discrete.factors import Expander, downstream, make_factor, slots_of
from bayesd.distributions.support import INF, NEG_INF
from bayesd.ir.algebra import factors
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import BINDERS, TRUE, ZERO, Array, Expr, extent
from bayesd.ir.statements import Define, Score, upstream
from bayesd.ir.traverse import free_variables, occurrences, postorder
from bayesd.rewrite.coordinates import Coordinates
from bayesd.rewrite.rules import simplify

MOST_PARTNERS = 8
FEW_ELEMENTS = 3
LARGEST_BLOCK = 64
FEWEST_COLOURED = 12
MOST_NEIGHBOURS = 64  # Terms that read one element, times the elements that each reads, on average.


def _incidence(pairs: Sequence[tuple[Integers, Integers]], shape: tuple[int, int]) -> csr_array:
    both = np.concatenate([np.empty((2, 0), np.int64), *(np.stack(pair) for pair in pairs)], axis=1)
    both = both[:, (both >= 0).all(axis=0)]
    return coo_array((np.ones(both.shape[1]), (both[0], both[1])), shape=shape).tocsr()


def find_partners(given: Conditioned, coordinates: Coordinates) -> tuple[csr_array, bool]:
    """(elements, dimension): the coordinates to draw afresh with each element, and whether they are its alone.

    These are the parameters whose prior it picks or that it multiplies. In a small model, all will do.
    """
    model, numbers, shape = given.original, given.numbering.numbers, (given.codes.size, coordinates.position.size)
    places, expand = coordinates.scalar_places(), Expander(model.defines, model.latents, numbers)
    pairs = []

    def pair(switches: Sequence[Expr], element: Expr, loops: tuple[Expr, ...], when: Expr = TRUE) -> None:
        frame = Frame().instances(loops, when)
        for switch in switches:
            pairs.append(
                (numbers[switch.payload][frame.offsets(switch)], places[element.payload][frame.offsets(element)])
            )

    for latent in model.sampled:
        if latent.array in places and not latent.event:
            reads = expand(sum(latent.source.expressions(), ZERO))
            pair(list(slots_of(reads, latent.loops, numbers)[0]), latent.target, latent.loops, latent.when)
    statements = [*model.defines, *model.observations, *model.likelihood_terms]
    for switches, element in _switched([expand(e) for s in statements for e in s.inputs], given, places):
        pair(switches, element, free_variables(element, *switches))
    found = _incidence(pairs, shape).astype(bool)
    found = found.multiply(found.sum(axis=0) == 1).tocsr()
    found = found.multiply((found.sum(axis=1) <= MOST_PARTNERS)[:, None]).tocsr()
    found.eliminate_zeros()
    if not found.nnz and shape[0] <= FEW_ELEMENTS and shape[1] <= MOST_PARTNERS:
        return csr_array(np.ones(shape)), False
    return found, True


def find_block(given: Conditioned, coordinates: Coordinates) -> Integers:
    """The coordinates of unbounded parameters, in which the density is likeliest to be normal, if they are few."""
    places, block = coordinates.scalar_places(), [np.empty(0, np.int64)]
    for latent in given.model.sampled:
        support = latent.source.support
        if support.kind == "interval" and support.lower is NEG_INF and support.upper is INF:
            block.append(places[latent.array][Frame().instances(latent.loops, latent.when).offsets(latent.target)])
    return np.concatenate(block if sum(map(len, block)) <= LARGEST_BLOCK else block[:1])


def _switched(
    roots: Sequence[Expr], given: Conditioned, places: dict[Array, Integers]
) -> Iterator[tuple[list[Expr], Expr]]:
    """Loads of continuous parameters, with the discrete ones that multiply or select them."""

    def loads(among: Sequence[Expr], arrays: dict[Array, Integers]) -> list[Expr]:
        return [e for e in among if e.op == "load" and e.payload in arrays and all(arg.known for arg in e.args)]

    discrete = given.numbering.numbers
    for expr, _, _ in occurrences(roots, lambda e: e.op in ("mul", "where") and not e.reads.isdisjoint(discrete)):
        if expr.op == "mul":
            parts = factors(expr)[1]
            switches = loads(parts, discrete)
        else:
            parts = [part for branch in expr.args[1:] for part in factors(branch)[1]]
            switches = loads(postorder(expr.args[:1], lambda e: () if e.op in BINDERS else e.args), discrete)
        yield from ((switches, element) for element in loads(parts, places) if switches)


class Colouring(NamedTuple):
    defines: list[Define]  # They fill `terms` from the coordinates and the codes.
    terms: Array
    reading: csr_array  # (elements, terms)
    colours: csr_array  # (colours, elements)


def colour(given: Conditioned, coordinates: Coordinates) -> Colouring | None:
    """Sets of elements that share no term of the density, if that saves many evaluations."""
    numbering = given.numbering
    if numbering.count < FEWEST_COLOURED:
        return None
    forward = [define for define in coordinates.forward if define.array not in numbering.numbers]
    expand, reach = Expander(forward, given.latents, numbering.numbers), downstream(numbering.numbers, forward)
    values = {score: expand(score.value) for score in coordinates.scores if score.reads & reach}
    tangled = upstream({a for value in values.values() for a in value.reads} - numbering.numbers.keys(), forward)
    tangled.update(a for s, value in values.items() for a in slots_of(value, s.loops, numbering.numbers)[1])
    tangled.update(
        a
        for define in given.original.defines
        if define.array in numbering.numbers
        for a in upstream(define.reads, forward)
    )
    free = numbering.each({array: array not in tangled for array in numbering.numbers}) > 0
    scores = [score for score, value in values.items() if (value.reads & numbering.numbers.keys()) - tangled]
    terms, defines, pairs, first = Array("terms", (sum(score.iterations for score in scores),)), [], [], 0
    for score in scores:
        place = first + _row(score)
        defines.append(Define(terms[place], simplify(score.value), loops=score.loops, when=score.when))
        rows = Frame().instances(score.loops, score.when).column(place).astype(np.int64)
        pairs += [(np.where(free[e], e, -1), rows) for e in make_factor(score, values[score], numbering).elements]
        first += score.iterations
    reading = _incidence(pairs, (numbering.count, terms.size))
    if not free.any() or np.square(reading.astype(bool).sum(axis=0)).sum() > MOST_NEIGHBOURS * terms.size:
        return None
    shades = _greedy_colours((reading @ reading.T).tocsr(), np.flatnonzero(free))
    if 3 * (shades.max() + 1) > free.sum():
        return None
    colours = _incidence([(shades, np.arange(shades.size))], (shades.max() + 1, shades.size))
    return Colouring([*(define.map(simplify) for define in coordinates.forward), *defines], terms, reading, colours)


def _row(score: Score) -> Expr:
    row = ZERO
    for loop in score.loops:
        row = row * extent(loop) + loop
    return row


def _greedy_colours(graph: csr_array, chosen: Integers) -> Integers:
    """The lowest colour that no neighbour has, or -1 for an element that is not chosen."""
    shades, starts, others = [-1] * graph.shape[0], graph.indptr.tolist(), graph.indices.tolist()
    for element in chosen.tolist():
        taken = {shades[other] for other in others[starts[element] : starts[element + 1]]}
        shades[element] = next(shade for shade in range(len(taken) + 1) if shade not in taken)
    return np.array(shades)
