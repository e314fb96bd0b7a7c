"""Log probabilities of tails and intervals, in forms that neither underflow nor cancel."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from bayesd.distributions.support import NEG_INF
from bayesd.ir.expr import Expr, Operand, apply
from bayesd.ir.functions import (
    add_all,
    exp,
    fixed,
    floor,
    log,
    log1m_exp,
    log_add_exp,
    log_diff_exp,
    maximum,
    where,
)

LOG_2, LOG_PI, LOG_2PI = math.log(2), math.log(math.pi), math.log(2 * math.pi)


class Tails(NamedTuple):
    """The log probabilities on either side of a point."""

    below: Expr
    above: Expr

    def mirrored(self) -> "Tails":
        return Tails(self.above, self.below)


def from_above(above: Expr) -> Tails:
    return Tails(log1m_exp(above), above)


def either(condition: Expr, chosen: Tails, otherwise: Tails) -> Tails:
    return Tails(where(condition, chosen.below, otherwise.below), where(condition, chosen.above, otherwise.above))


def log_mass_between(start: Tails, end: Tails) -> Expr:
    """The difference is taken in the smaller tail, and not at all where an end is absent."""
    if start.below is NEG_INF:
        return end.below
    if end.above is NEG_INF:
        return start.above
    past_median = start.below > -LOG_2
    larger, smaller = where(past_median, start.above, end.below), where(past_median, end.above, start.below)
    return where(larger <= smaller, NEG_INF, log_diff_exp(larger, smaller))


def hazard_tails(log_hazard: Expr) -> Tails:
    """The tails where the cumulative hazard has this log."""
    hazard = exp(log_hazard)
    return Tails(where(log_hazard < -40, log_hazard, log1m_exp(-hazard)), -hazard)


def gamma_tails(shape: Operand, x: Expr) -> Tails:
    return Tails(apply("log_gamma_p", shape, x), apply("log_gamma_q", shape, x))


def beta_tails(a: Operand, b: Operand, x: Expr, rest: Expr) -> Tails:
    """The tails of beta(a, b) at x, given also `rest`, which is 1 - x without its rounding."""
    return Tails(_log_beta_cdf(a, b, x, rest), _log_beta_cdf(b, a, rest, x))


def _log_beta_cdf(a: Operand, b: Operand, x: Expr, rest: Expr) -> Expr:
    # An x next to 1 has lost digits, so go through the other tail, unless this one would underflow on the way.
    swap = (rest < 1e-4) & (a * rest < 500 + b)
    found = apply("log_beta_inc", where(swap, b, a), where(swap, a, b), where(swap, rest, x))
    return where(swap, log1m_exp(found), found)


def log_add_all(terms: Sequence[Expr]) -> Expr:
    terms = [term for term in terms if term is not NEG_INF] or [NEG_INF]
    if len(terms) <= 2:
        return reduce(log_add_exp, terms)
    peak = fixed(reduce(maximum, terms))
    shift = where(abs(peak) < math.inf, peak, 0)
    return shift + log(add_all([exp(term - shift) for term in terms]))


def ceiling(x: Expr) -> Expr:
    return -floor(-x)
