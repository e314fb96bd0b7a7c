"""Scheduled statements -> loops that compute them, and the same loops run backwards for the gradient.

Every element is written once and stays in memory, so there is no tape. Each term of the density sends its gradient
back in the same pass that adds it up.
"""

import dataclasses
import math
from collections.abc import Sequence
from functools import reduce

from bayesd.compiler.derivatives import EXPANSIONS, partials
from bayesd.compiler.hoisting import Routine, Step
from bayesd.compiler.loops import AddLog, Block, Call, Guard, Instruction, Loop, Program, Store, work
from bayesd.ir.algebra import summands
from bayesd.ir.expr import BINDERS, ONE, TRUE, Array, Expr, extent, lift, node
from bayesd.ir.functions import add_all, equal, unequal, where
from bayesd.ir.primitives import TESTS
from bayesd.ir.schedule import Recurrence, statements_in
from bayesd.ir.statements import Define, Score, Statement
from bayesd.ir.traverse import postorder, replace, transform

NO_GRADIENT = {*TESTS, "floor", "fixed"}
RUN_OF_LOGS = 16  # From this many iterations on, logarithms are taken of products.
SHARE_WORK = 1_000_000  # Instructions that are worth starting a thread for.
MOST_SHARES = 16
LARGEST_LOG_WEIGHT = 16  # Beyond it, the rounding in 1 + x would show in weight * log1p(x).


def forward_program(steps: Sequence[Step], inputs: Sequence[Array], outputs: Sequence[Array]) -> Program:
    return Program(_forward(steps), inputs, outputs)


def gradient_program(
    steps: Sequence[Step], scores: Sequence[Score], position: Array, settings: Sequence[Array] = ()
) -> tuple[Program, dict[Array, Array]]:
    """A program from `position` and `settings` to the log density and its gradient, and every array's adjoint."""
    active = {position: None}
    for step in steps:
        writes = list(statements_in([step]))
        if any(not write.reads.isdisjoint(active) for write in writes):
            active.update(dict.fromkeys(write.array for write in writes))
    reverse = _Reverse({array: Array("d_" + array.name, array.shape) for array in active})
    log_density = Array("log_density", ())
    forward, backward = _forward(steps), reverse.steps(steps)
    terms = [reverse.score(score, log_density[()]) for score in scores]
    cleared = [log_density, *reverse.adjoints.values()]
    shares, terms = _divide(terms, work([*forward, *backward]) + 2 * sum(array.size for array in cleared))
    return Program([*forward, *terms, *backward], [position, *settings], cleared[:2], cleared, shares), reverse.adjoints


def _divide(terms: list[Block], repeated: float) -> tuple[int, list[Block]]:
    """Share out long loops over rows. The gradient is linear in the terms, so each share does the rest for itself."""
    divided = []
    for term in terms:
        loop = term.body[0]
        if isinstance(loop, Loop) and work([term]) >= SHARE_WORK and extent(loop.variable) >= 4 * MOST_SHARES:
            divided.append(Block([dataclasses.replace(loop, divided=True)]))
        else:
            divided.append(Block(term.body, once=True))
    affordable = min(work([term for term in divided if not term.once]) / max(SHARE_WORK, 20 * repeated), MOST_SHARES)
    return (2 ** int(math.log2(affordable)), divided) if affordable >= 2 else (1, terms)


def _expand(root: Expr) -> Expr:
    return transform(root, lambda expr: EXPANSIONS[expr.op](*expr.args) if expr.op in EXPANSIONS else expr)


def _nest(statement: Statement, body: Sequence[Instruction]) -> Block:
    if statement.when is not TRUE:
        body = [Guard(statement.when, body)]
    for variable in reversed(statement.loops):
        body = [Loop(variable, body)]
    return Block(body)


def _forward(steps: Sequence[Step]) -> list[Instruction]:
    body: list[Instruction] = []
    for step in steps:
        if isinstance(step, Recurrence):
            body.append(Loop(step.variable, _forward(step.body), serial=True))
        elif isinstance(step, Routine):
            body.append(_nest(step, [Call(step.name, step.sizes, (*(*step.operands, None)[:2], step.target))]))
        else:
            assert isinstance(step, Define)
            body.append(_nest(step, [Store(step.target, _expand(step.value))]))
    return body


def _accumulate(total: Expr, value: Expr, iterations: int) -> list[Instruction]:
    logs: list[Instruction] = []
    rest = []
    for term, weight in summands(value).items() if iterations >= RUN_OF_LOGS else ():
        if term.op == "log" or (term.op == "log1p" and abs(weight) <= LARGEST_LOG_WEIGHT):
            logs.append(AddLog(total, weight, term.args[0] + (term.op == "log1p")))
        else:
            rest.append(weight * term)
    return [Store(total, add_all(rest) if logs else value, add=True), *logs]


class _Reverse:
    def __init__(self, adjoints: dict[Array, Array]) -> None:
        self.adjoints = adjoints
        self._in_memory: dict[Expr, Expr] = {}

    def _adjoint(self, element: Expr | None) -> Expr | None:
        return (
            self.adjoints[element.payload][element.args] if element is not None and self._is_active(element) else None
        )

    def _is_active(self, expr: Expr) -> bool:
        return expr.op not in NO_GRADIENT and not expr.reads.isdisjoint(self.adjoints)

    def score(self, score: Score, log_density: Expr) -> Block:
        value = _accumulate(log_density, _expand(score.value), score.iterations)
        return _nest(score, [*value, *self._send_back(score.value, ONE, TRUE)])

    def steps(self, steps: Sequence[Step]) -> list[Instruction]:
        body: list[Instruction] = []
        for step in reversed(steps):
            if isinstance(step, Recurrence):
                body.append(Loop(step.variable, self.steps(step.body), serial=True, backwards=True))
            elif (seed := self._adjoint(step.target)) is None:
                continue
            elif isinstance(step, Routine):
                a, b = (*step.operands, None)[:2]
                matrices = (a, b, step.target, seed, self._adjoint(a), self._adjoint(b))
                body.append(_nest(step, [Call(step.name, step.sizes, matrices)]))
            else:
                assert isinstance(step, Define)
                self._in_memory = {} if step.value.known or step.value.op == "load" else {step.value: step.target}
                # An element that nothing used may be NaN, and must not make its inputs' gradients so.
                body.append(_nest(step, self._send_back(step.value, seed, unequal(seed, 0))))
        return body

    def _send_back(self, root: Expr, seed: Expr, taken: Expr) -> list[Instruction]:
        """Add seed * d root / d element to the adjoint of each element that root reads.

        An adjoint travels with the condition under which its branch is taken, and is zeroed by it only at the end,
        after all multiplications, so that a NaN in another branch has no effect.
        """

        def children(expr: Expr) -> list[Expr]:
            if expr.op in BINDERS or expr.op == "load":
                return []
            return list(filter(self._is_active, expr.args[expr.op == "where" :]))

        arrived: dict[Expr, dict[Expr, list[Expr]]] = {root: {taken: [seed]}}
        body: list[Instruction] = []
        for expr in reversed(postorder([root] if self._is_active(root) else [], children)):
            if expr not in arrived:
                continue
            adjoint, taken = _merge(arrived.pop(expr))
            onward: list[tuple[Expr, Expr, Expr]] = []
            if expr.op == "load":
                value = replace(where(taken, adjoint, 0), self._in_memory)
                body.append(Store(self.adjoints[expr.payload][expr.args], _expand(value), add=True))
            elif expr.op in BINDERS:
                share, condition = _share_of_reduction(expr)
                body.append(Loop(expr.args[1], self._send_back(expr.args[0], adjoint * share, taken & condition)))
            elif expr.op == "where":
                test, yes, no = expr.args
                onward = [(yes, adjoint, taken & test), (no, adjoint, taken & ~test)]
            else:
                pairs = zip(expr.args, partials(expr), strict=True)
                onward = [(arg, adjoint * partial, taken) for arg, partial in pairs if partial is not None]
            for arg, part, condition in onward:
                arrived.setdefault(arg, {}).setdefault(condition, []).append(part)
        return body


def _merge(parts: dict[Expr, list[Expr]]) -> tuple[Expr, Expr]:
    if len(parts) == 1:
        ((taken, values),) = parts.items()
        return add_all(values), taken
    return add_all([where(taken, add_all(values), 0) for taken, values in parts.items()]), reduce(Expr.__or__, parts)


def _share_of_reduction(reduction: Expr) -> tuple[Expr, Expr]:
    """The derivative with respect to the general term, and the condition under which it counts."""
    term, variable = reduction.args
    if reduction.op == "sum":
        return lift(1), TRUE
    if reduction.op == "largest":
        return 1 / node("sum", (equal(term, reduction), variable)), equal(term, reduction)
    vanishes = equal(term, 0)
    nonzero = where(vanishes, 1, term)
    return node("prod", (nonzero, variable)) / nonzero, equal(node("sum", (vanishes, variable)), vanishes)
