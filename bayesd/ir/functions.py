"""The vocabulary in which densities, transforms and derivatives are written."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from bayesd.ir.expr import ONE, TRUE, ZERO, Expr, Operand, apply, index, lift, node

UNROLLED_TERMS = 4  # A reduction this short costs less written out than as a loop.
UNROLLED_SIZE = 60

square, sqrt, floor, fixed = (partial(apply, op) for op in ("square", "sqrt", "floor", "fixed"))
exp, expm1, log, log1p = (partial(apply, op) for op in ("exp", "expm1", "log", "log1p"))
softplus, inv_logit, log_add_exp = (partial(apply, op) for op in ("softplus", "inv_logit", "log_add_exp"))
sin, cos, tanh, atan, atan2 = (partial(apply, op) for op in ("sin", "cos", "tanh", "atan", "atan2"))
lgamma, lbeta, log_rising = (partial(apply, op) for op in ("lgamma", "lbeta", "log_rising"))
minimum, maximum, where, equal, unequal = (partial(apply, op) for op in ("min", "max", "where", "eq", "ne"))


def logit(p: Operand) -> Expr:
    return log(p) - log1p(-lift(p))


def log1m_exp(x: Expr) -> Expr:
    """log(1 - exp(x)) for x <= 0, by the two branches of Mächler (2012)."""
    return where(x > -math.log(2), log(-expm1(x)), log1p(-exp(x)))


def log_diff_exp(a: Expr, b: Expr) -> Expr:
    return where(equal(b, -math.inf), a, a + log1m_exp(b - a))


def weighted(weight: Expr, value: Expr) -> Expr:
    """A product in which a zero weight beats an infinite value, as in 0 log 0."""
    return weight * value if weight.lower > 0 else where(equal(weight, 0), 0, weight * value)


def add_all(terms: Sequence[Expr]) -> Expr:
    """A balanced sum, so that a long one stays shallow."""
    if len(terms) <= 2:
        return sum(terms, ZERO)
    half = (len(terms) + 1) // 2
    return add_all(terms[:half]) + add_all(terms[half:])


def certain(condition: Expr) -> bool:
    """Whether the ranges of its operands show that a condition holds wherever they are not NaN."""
    if condition.op in ("lt", "le"):
        a, b = condition.args
        return a.upper < b.lower or (condition.op == "le" and a.upper <= b.lower)
    return all(map(certain, condition.args)) if condition.op == "and" else condition is TRUE


Term = Callable[[Expr], Expr]


def _written_out(count: Operand, term: Term) -> tuple[list[Expr] | None, Expr, Expr]:
    """The terms of a short reduction one by one, if it is short, and its general term and index."""
    variable, length = index(count), lift(count).number
    if length is not None and length <= 0:
        return [], ZERO, variable
    body = term(variable)
    if length is not None and length <= UNROLLED_TERMS and body.size <= UNROLLED_SIZE:
        return [term(lift(k)) for k in range(int(length))], body, variable
    return None, body, variable


def total(count: Operand, term: Term) -> Expr:
    """The sum of `term(k)` for k from 0 to count - 1."""
    terms, body, variable = _written_out(count, term)
    return node("sum", (body, variable)) if terms is None else sum(terms, ZERO)


def product(count: Operand, term: Term) -> Expr:
    terms, body, variable = _written_out(count, term)
    return node("prod", (body, variable)) if terms is None else math.prod(terms, start=ONE)


def largest(count: Operand, term: Term) -> Expr:
    variable = index(count)
    return node("largest", (term(variable), variable))


def smallest(count: Operand, term: Term) -> Expr:
    return -largest(count, lambda k: -term(k))


def log_sum_exp(count: Operand, term: Term) -> Expr:
    length = lift(count).number
    if length in (1, 2) and (first := term(ZERO)).size <= 4 * UNROLLED_SIZE:
        return first if length == 1 else log_add_exp(first, term(ONE))
    peak = fixed(largest(count, term))
    shift = where(abs(peak) < math.inf, peak, 0)
    return shift + log(total(count, lambda k: exp(term(k) - shift)))
