"""The statements of a model as factors: which discrete elements each of their iterations reads."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import FALSE, TRUE, ZERO, Array, Expr, data
from bayesd.ir.functions import equal, where
from bayesd.ir.graphs import components
from bayesd.ir.statements import Define, Score, Write, by_array
from bayesd.ir.traverse import occurrences, substitute, transform
from bayesd.language.densities import runtime_conditions
from bayesd.language.model import Latent, Observation, observation_scores, scores
from bayesd.rewrite.inlining import Inliner

Term = Latent | Observation | Score
LARGEST_EXPANDED = 20_000  # Nodes.


def prior_scores(latent: Latent) -> list[Score]:
    """The log probability of a discrete parameter, whose value may lie outside its support."""
    source, value = latent.source, latent.value
    conditions = runtime_conditions(source.requirements())
    return scores(latent, source.log_density(value), conditions + [r.holds for r in source.contains(value)])


def log_density(term: Term) -> Expr:
    if isinstance(term, Score):
        return term.value
    return sum((s.value for s in (prior_scores(term) if isinstance(term, Latent) else observation_scores(term))), ZERO)


def downstream(arrays: Collection[Array], writes: Sequence[Write]) -> set[Array]:
    """The arrays and all that is computed from them."""
    found = set(arrays)
    while new := {write.array for write in writes if not found.isdisjoint(write.reads)} - found:
        found |= new
    return found


class Expander:
    """Writes out every quantity that is derived from some arrays, unless it is a recurrence."""

    def __init__(self, defines: Sequence[Define], latents: Sequence[Latent], arrays: Collection[Array]) -> None:
        random = [latent.array for latent in latents]
        derived = downstream(arrays, defines) - set(random)
        self._inline = Inliner([define for define in defines if define.array in derived])
        self._tables: dict[Array, tuple[Array, list[tuple[Expr, dict[Expr, Array]]]]] = {}
        writers = by_array(self._inline.defines)
        for group in components(list(writers), lambda array: [a for d in writers[array] for a in d.reads]):
            own = writers[group[0]]
            if len(group) == 1 and not any(group[0] in define.reads for define in own):
                self._offer(own)

    def _offer(self, defines: Sequence[Define]) -> None:
        """Note which statement, in which iteration, defines each element."""
        array, forms = defines[0].array, []
        author = np.zeros(array.size)
        for number, define in enumerate(defines):
            frame = Frame().instances(define.loops, define.when)
            written, iteration = frame.offsets(define.target), np.zeros((len(define.loops), array.size))
            author[written] = number
            for row, loop in zip(iteration, define.loops, strict=True):
                row[written] = frame.column(loop)
            tables = [data("iteration", row.reshape(array.shape)) for row in iteration]
            forms.append((self(define.value), dict(zip(define.loops, tables, strict=True))))
        if sum(value.size for value, _ in forms) <= LARGEST_EXPANDED:
            self._tables[array] = data("author", author.reshape(array.shape)), forms

    def __call__(self, root: Expr) -> Expr:
        return transform(self._inline(root), self._expand, lambda expr: expr.reads)

    def _expand(self, expr: Expr) -> Expr:
        if expr.op != "load" or expr.payload not in self._tables:
            return expr
        author, forms = self._tables[expr.payload]
        values = [substitute(value, {v: table[expr.args] for v, table in loops.items()}) for value, loops in forms]
        result = values.pop()
        for number, value in enumerate(values):
            result = where(equal(author[expr.args], number), value, result)
        return result


class Numbering:
    """One number for each random element of some variables, in the order of their statements."""

    def __init__(self, latents: Sequence[Latent]) -> None:
        self.numbers = {latent.array: np.full(latent.array.size, -1) for latent in latents}  # -1 if not random.
        self.count = 0
        for latent in latents:
            offsets = Frame().instances(latent.loops, latent.when).offsets(latent.target)
            self.numbers[latent.array][offsets] = self.count + np.arange(offsets.size)
            self.count += offsets.size

    def each(self, values: dict[Array, float]) -> Floats:
        """A value for each variable -> a value for each element."""
        found = np.empty(self.count)
        for array, numbers in self.numbers.items():
            found[numbers[numbers >= 0]] = values[array]
        return found


def slots_of(value: Expr, loops: tuple[Expr, ...], arrays: Collection[Array]) -> tuple[dict[Expr, Expr], set[Array]]:
    """The loads of `arrays` that read one element an iteration, each with the condition under which it counts.

    Also the arrays that are read in any other way, as by a sum over their elements.
    """
    own, slots, spread = {loop.payload for loop in loops}, dict[Expr, Expr](), set[Array]()
    for element, _, when in occurrences([value], lambda e: e.op == "load" and e.payload in arrays):
        if element.free <= own and all(arg.known for arg in element.args):
            slots[element] = slots.get(element, FALSE) | (when if when.free <= own else TRUE)
        else:
            spread.add(element.payload)
    return slots, spread


@dataclass(frozen=True, eq=False)
class Factor:
    term: Term
    value: Expr  # Its log density.
    slots: list[Expr]
    iterations: Floats  # (loops, rows)
    elements: Integers  # (slots, rows): the number of the element that each slot reads, or -1.


def make_factor(term: Term, value: Expr, numbering: Numbering) -> Factor:
    slots, _ = slots_of(value, term.loops, numbering.numbers)
    frame = Frame().instances(term.loops, term.when)
    elements = [
        np.where(frame.column(when), numbering.numbers[slot.payload][frame.offsets(slot)], -1)
        for slot, when in slots.items()
    ]
    iterations = np.reshape([frame.column(loop) for loop in term.loops], (len(term.loops), frame.shape[0]))
    return Factor(term, value, list(slots), iterations, np.reshape(elements, (len(slots), frame.shape[0])))


def settle(root: Expr, given: dict[Array, Array], values: dict[Expr, Expr] | None = None) -> Expr:
    """Put in `values` for some loads and the `given` data for the rest, and drop the searches that this makes idle."""
    return transform(root, partial(_settled, given, values or {}), lambda expr: expr.reads or expr.op == "sum")


def _settled(given: dict[Array, Array], values: dict[Expr, Expr], expr: Expr) -> Expr:
    if expr.op == "load" and expr.payload in given:
        return values[expr] if expr in values else given[expr.payload][expr.args]
    if expr.op == "mul" and ZERO in expr.args:  # An indicator that is off. The other factor is finite almost surely.
        return ZERO
    if expr.op == "sum" and (body := expr.args[0]).op == "where" and body.args[2] is ZERO and body.args[0].op == "eq":
        (at, other), variable = body.args[0].args, expr.args[1]
        if other is variable and at.whole and variable.payload not in at.free:
            return where((at >= 0) & (at < variable.args[0]), substitute(body.args[1], {variable: at}), 0)
    return expr


def look_up(values: Floats | Integers, at: Expr) -> Expr:
    """`values[at]`, as arithmetic if they are evenly spaced, which later rewrites see through."""
    step = float(values[1] - values[0]) if len(values) > 1 else 0.0
    if (np.diff(values) == step).all():
        return float(values[0]) + (step * at if step else ZERO)
    return data("look_up", values)[at]
