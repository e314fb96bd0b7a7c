"""Reading an expression as a sum of terms, a product of factors, or a function of a few known values."""

import math
from collections.abc import Sequence

from bayesd.ir.expr import BINDERS, ONE, ZERO, Expr
from bayesd.ir.functions import where
from bayesd.ir.traverse import postorder, rebuild


def summands(root: Expr) -> dict[Expr, float]:
    """Terms and their constant weights, through sums, signs and constant multiples.

    A term whose weights cancel stays, with weight 0, since it may be NaN.
    """

    def parts(expr: Expr) -> Sequence[Expr]:
        if expr.op in ("add", "neg"):
            return expr.args
        return expr.args[1:] if expr.op == "mul" and expr.args[0].op == "const" else ()

    order, weights = postorder([root], parts), {root: 1.0}
    for expr in reversed(order):
        factor = -1.0 if expr.op == "neg" else expr.args[0].number if expr.op == "mul" else 1.0
        for part in parts(expr):
            weights[part] = weights.get(part, 0.0) + weights[expr] * (1.0 if factor is None else factor)
    return {expr: weights[expr] for expr in order if not parts(expr)}


def factors(root: Expr) -> tuple[Expr, list[Expr]]:
    """The product of the known factors, and the other factors."""
    known, others, pending = ONE, [], [root]
    while pending:
        expr = pending.pop()
        if expr.known:
            known *= expr
        elif expr.op == "neg":
            known = -known
            pending.append(expr.args[0])
        elif expr.op == "mul" and expr.size < 1000:
            pending += reversed(expr.args)
        elif expr.op == "div" and expr.size < 1000:
            known_below, below = factors(expr.args[1])
            known /= known_below
            others += [1 / math.prod(below, start=ONE)] if below else []
            pending.append(expr.args[0])
        else:
            others.append(expr)
    return known, others


def known_inputs(*roots: Expr) -> list[Expr]:
    """The largest known subexpressions that vary with the roots' own loop variables: all that tells one iteration
    from another. One inside a reduction may vary with that reduction's variable too."""
    varying = frozenset[int]().union(*(root.free for root in roots))

    def is_value(expr: Expr) -> bool:
        return expr.known and expr.op not in ("table", "routine")

    def children(expr: Expr) -> Sequence[Expr]:
        if is_value(expr):
            return ()
        args = (expr.args[0], *(variable.args[0] for variable in expr.args[1:])) if expr.op in BINDERS else expr.args
        return [arg for arg in args if not arg.free.isdisjoint(varying)]

    return [expr for expr in postorder(roots, children) if is_value(expr) and not expr.free.isdisjoint(varying)]


def linear_form(root: Expr) -> dict[Expr, Expr]:
    """Parts that are not known, each with its known coefficient. The known remainder is the coefficient of ONE."""
    form: dict[Expr, Expr] = {}

    def include(part: Expr, coefficient: Expr) -> None:
        form[part] = form.get(part, ZERO) + coefficient

    for term, weight in summands(root).items():
        known, others = factors(term)
        part = math.prod(others, start=ONE)
        if part.op == "add" and part.size < 1000:
            for inner, coefficient in linear_form(part).items():
                include(inner, weight * known * coefficient)
        elif part.op == "where" and part.args[0].known and part.size < 1000:
            for branch, taken in ((part.args[1], part.args[0]), (part.args[2], ~part.args[0])):
                for inner, coefficient in linear_form(branch).items():
                    include(inner, where(taken, weight * known * coefficient, 0))
        else:
            include(part, weight * known)
    return form


def slope(root: Expr, unknown: Expr) -> Expr | None:
    """The b in root = a + b * unknown, where `unknown` is a load and neither a nor b reads its array."""
    slopes = {unknown: ONE}
    for expr in postorder([root], lambda e: [arg for arg in e.args if unknown.payload in arg.reads]):
        parts = [slopes.get(arg) for arg in expr.args]
        if expr is unknown or unknown.payload not in expr.reads:
            continue
        if expr.op in ("add", "neg"):
            slopes[expr] = rebuild(expr, tuple(ZERO if part is None else part for part in parts))
        elif (expr.op == "mul" and None in parts) or (expr.op == "div" and parts[1] is None):
            slopes[expr] = rebuild(
                expr, tuple(a if part is None else part for a, part in zip(expr.args, parts, strict=True))
            )
        else:
            return None
    return slopes.get(root)
