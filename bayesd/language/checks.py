"""Checks of expressions against the data: indexes in range, no null read, arguments and observations valid."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from bayesd import limits
from bayesd.distributions import Requirement
from bayesd.errors import InputError, LimitError, Place
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import BINDERS, TRUE, Array, Expr, extent
from bayesd.ir.traverse import occurrences, postorder
from bayesd.language.variables import Variable, show

Loops = tuple[Expr, ...]


class Checker:
    def __init__(self, variables: Mapping[Array, Variable]) -> None:
        self._variables = variables

    def reads(self, roots: Sequence[Expr], loops: Loops, when: Expr = TRUE) -> None:
        """Prove that every element that the expressions read exists."""
        nodes = postorder([*loops, *roots])
        _check_work(nodes)
        if not any(map(self._is_doubtful, nodes)):
            return
        found = list(occurrences(roots, self._is_doubtful, loops, when))
        # Inner indexes come first, and a null before the bad index that it causes.
        for expr, around, condition in sorted(found, key=lambda visit: visit[0].size):
            frame = _instances(expr, around, condition)
            if expr.op == "checked":
                self._check_index(expr, frame)
            else:
                self._check_defined(expr, frame)

    def _is_doubtful(self, expr: Expr) -> bool:
        if expr.op == "load":
            return expr.payload in self._variables and self._variables[expr.payload].defined is not None
        return expr.op == "checked"

    def _check_index(self, expr: Expr, frame: Frame) -> None:
        position, size = map(frame.column, expr.args)
        bad = np.flatnonzero(~((position >= 0) & (position < size) & (position == np.floor(position))))
        if bad.size:
            row = int(bad[0])
            culprit = self._culprits(expr.args[0], frame, row)
            message = expr.payload.complaint(float(position[row]), float(size[row]))
            raise InputError(message + (f" It comes from {culprit}." if culprit else ""), expr.payload.place)

    def _check_defined(self, expr: Expr, frame: Frame) -> None:
        variable, offsets = self._variables[expr.payload], frame.offsets(expr)
        assert variable.defined is not None
        absent = offsets[~variable.defined.ravel()[offsets]]
        if not absent.size:
            return
        element = variable.element_name(int(absent[0]))
        if variable.given is None:
            raise InputError(f"`{element}` is read here, but no statement defines it.")
        raise InputError(
            f"`{element}` is null. Only an observed variable may have missing values: fill it in, drop the row, or"
            f" give `{variable.name}` a distribution of its own.",
            field=f"data.{variable.name}",
        )

    def requirements(self, requirements: Iterable[Requirement], loops: Loops, when: Expr, lead: str) -> None:
        """Refuse data that break a requirement. Those that depend on parameters are left to the density."""
        for requirement in requirements:
            if not requirement.holds.known or requirement.holds is TRUE:
                continue
            frame = _instances(requirement.holds, loops, when)
            bad = np.flatnonzero(frame.column(requirement.holds) == 0)
            if bad.size:
                row, subject = int(bad[0]), requirement.subject
                culprit = self._culprits(subject, frame, row)
                value = show(float(frame.column(subject)[row])) if subject.known and frame.binds(subject) else None
                found = f", but it is {value}" if value else ""
                raise InputError(f"{lead}: {requirement.text}{found}" + (f" (from {culprit})." if culprit else "."))

    def _culprits(self, expr: Expr, frame: Frame, row: int) -> str:
        """The data elements behind one instance of an expression."""
        nodes = postorder([expr], lambda parent: () if parent.op == "load" else parent.args)
        loads = [(e, self._variables[e.payload]) for e in nodes if e.op == "load" and e.payload in self._variables]
        names = [v.element_name(int(frame.offsets(e)[row])) if frame.binds(e) else v.name for e, v in loads]
        return " and ".join(f"`{name}`" for name in list(dict.fromkeys(names))[:3])


def _instances(expr: Expr, loops: Loops, when: Expr) -> Frame:
    """The iterations in which an expression matters, without the loops that only repeat it."""
    used = expr.free | when.free
    for loop in reversed(loops):
        if loop.args[0].lower < 1:
            used |= loop.free
    return Frame().instances([loop for loop in loops if loop.payload in used], when)


def _check_work(nodes: Sequence[Expr]) -> None:
    extents = {expr.payload: extent(expr) for expr in nodes if expr.op == "index"}
    for expr in nodes:
        if expr.op in BINDERS:
            own = math.prod(map(extent, expr.args[1:]))
            if own > limits.ELEMENTS or own * math.prod(extents[k] for k in expr.free) > limits.OPERATIONS:
                raise LimitError(f"This statement needs more than the limit of {limits.OPERATIONS:,} operations.")
        elif expr.op == "routine" and math.prod(expr.payload.shape) > limits.ELEMENTS:
            raise LimitError(f"A matrix here has more than the limit of {limits.ELEMENTS:,} elements.")


def check_iterations(loops: Loops, subject: str, place: Place) -> None:
    iterations = math.prod(map(extent, loops))
    if iterations > limits.ELEMENTS:
        raise LimitError(f"{subject} runs over {iterations:,} elements, past the limit of {limits.ELEMENTS:,}.", place)
