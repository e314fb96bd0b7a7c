"""Rough counts of vector instructions. Choices rest on these rather than on timings, so that every run agrees."""

from collections.abc import Iterable

from bayesd.ir.expr import BINDERS, Expr, extent
from bayesd.ir.primitives import PRIMITIVES
from bayesd.ir.traverse import postorder


def cost(roots: Iterable[Expr]) -> float:
    """Of evaluating expressions once, given that whatever is known has been worked out beforehand."""
    count = 0.0
    for expr in postorder(roots, lambda e: () if e.op in BINDERS or e.op == "load" or e.known else e.args):
        if expr.op in BINDERS and not expr.known:
            count += (1 + cost(expr.args[:1])) * max(extent(expr.args[1]), 1) ** (len(expr.args) - 1)
        elif expr.op in PRIMITIVES and not expr.known:
            count += PRIMITIVES[expr.op].cost
        else:
            count += 0.5 * (expr.op != "const")
    return count
