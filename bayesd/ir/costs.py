"""Rough counts of vector instructions. Choices rest on these rather than on timings, so that every run agrees."""

import math
from collections.abc import Callable, Iterable

from bayesd.ir.expr import BINDERS, Expr, extent
from bayesd.ir.primitives import PRIMITIVES
from bayesd.ir.traverse import postorder


def cost(roots: Iterable[Expr], counted: Callable[[Expr], bool] = lambda _: True) -> float:
    """Of evaluating expressions once, given that whatever is known has been worked out beforehand."""
    count = 0.0
    nodes = postorder(roots, lambda e: () if e.op in BINDERS or e.op == "load" or e.known else e.args)
    for expr in filter(counted, nodes):
        if expr.op in BINDERS and not expr.known:
            count += _of_loop(expr)
        elif expr.op in PRIMITIVES and not expr.known:
            count += PRIMITIVES[expr.op].cost
        else:
            count += 0.5 * (expr.op != "const")
    return count


def _of_loop(binder: Expr) -> float:
    body, *variables = binder.args
    each = cost([body], lambda expr: any(variable.payload in expr.free for variable in variables))
    return (1 + each) * math.prod(map(extent, variables))
