"""The partial derivatives of each primitive, and the primitives that are best written out in terms of others."""

import math
from collections.abc import Callable
from functools import partial

from bayesd.ir.expr import ONE, Expr, apply
from bayesd.ir.functions import (
    cos,
    equal,
    exp,
    inv_logit,
    lbeta,
    lgamma,
    log,
    log1p,
    maximum,
    minimum,
    sin,
    sqrt,
    square,
    where,
)
from bayesd.ir.primitives import TESTS

Partials = tuple[Expr | None, ...]

LOG_ROOT_2PI = math.log(2 * math.pi) / 2
SHAPE_STEP = 1e-3  # Of the distance over which a function bends. It balances truncation against rounding.

digamma, digamma_rise = partial(apply, "digamma"), partial(apply, "digamma_rise")


def _zero_at_zero(x: Expr, slope: Expr) -> Expr:
    return slope if x.lower > 0 else where(equal(x, 0), 0, slope)


def _gap(a: Expr, b: Expr) -> Expr:
    """a - b, but 0 between equal infinities."""
    return where(equal(a, b), 0, a - b)


def _log_normal_density(z: Expr) -> Expr:
    return -0.5 * square(z) - LOG_ROOT_2PI


def _central_difference(result: Expr, position: int, reach: Expr) -> Expr:
    """The five-point rule in a positive argument, along which the result bends over `reach` or its distance to 0."""
    args, step = result.args, SHAPE_STEP * minimum(result.args[position], reach)

    def at(steps: int) -> Expr:
        return apply(result.op, *args[:position], args[position] + steps * step, *args[position + 1 :])

    return (8 * (at(1) - at(-1)) - (at(2) - at(-2))) / (12 * step)


def _only_inside(inside: Expr, *slopes: Expr) -> Partials:
    """At the ends of its support a cdf is 0 or 1 whatever the parameters, and its slopes would be NaN."""
    return tuple(where(inside, slope, 0) for slope in slopes)


def _incomplete_gamma(sign: int, result: Expr, a: Expr, x: Expr) -> Partials:
    along = sign * exp((a - 1) * log(x) - x - lgamma(a) - result)
    return _only_inside((x > 0) & (x < math.inf), _central_difference(result, 0, sqrt(a)), along)


def _incomplete_beta(result: Expr, a: Expr, b: Expr, x: Expr) -> Partials:
    return _only_inside(
        (x > 0) & (x < 1),
        _central_difference(result, 0, sqrt(a * (1 + a / b))),
        _central_difference(result, 1, sqrt(b * (1 + b / a))),
        exp((a - 1) * log(x) + (b - 1) * log1p(-x) - lbeta(a, b) - result),
    )


def _skew_normal(result: Expr, z: Expr, shape: Expr) -> Partials:
    spread = 1 + square(shape)
    return _only_inside(
        abs(z) < math.inf,
        2 * exp(_log_normal_density(z) + apply("log_Phi", shape * z) - result),
        -exp(-0.5 * square(z) * spread - result) / (math.pi * spread),
    )


def _angle(_: Expr, y: Expr, x: Expr) -> Partials:
    inverse = 1 / (square(x) + square(y))
    return x * inverse, -y * inverse


# Each rule takes the result, then the arguments.
RULES: dict[str, Callable[..., Partials]] = {
    "add": lambda _, a, b: (ONE, ONE),
    "mul": lambda _, a, b: (b, a),
    "div": lambda result, a, b: (1 / b, -result * (1 / b)),
    "neg": lambda _, x: (-ONE,),
    "abs": lambda _, x: (where(x > 0, 1, where(x < 0, -1, 0)),),
    "square": lambda _, x: (2 * x,),
    "sqrt": lambda result, x: (_zero_at_zero(x, 0.5 * (1 / result)),),
    "min": lambda _, a, b: (a <= b, ~(a <= b)),
    "max": lambda _, a, b: (a >= b, ~(a >= b)),
    "pow": lambda result, x, s: (_zero_at_zero(x, s * result / x), _zero_at_zero(x, result * log(x))),
    "exp": lambda result, x: (result,),
    "expm1": lambda _, x: (exp(x),),  # The result plus 1 would lose the left tail.
    "log": lambda _, x: (1 / x,),
    "log1p": lambda _, x: (1 / (1 + x),),
    "softplus": lambda _, x: (inv_logit(x),),
    "inv_logit": lambda result, x: (result * inv_logit(-x),),
    "log_add_exp": lambda _, a, b: (inv_logit(_gap(a, b)), inv_logit(-_gap(a, b))),
    "sin": lambda _, x: (cos(x),),
    "cos": lambda _, x: (-sin(x),),
    "tan": lambda result, x: (1 + square(result),),
    "tanh": lambda result, x: ((1 - result) * (1 + result),),
    "atan": lambda _, x: (1 / (1 + square(x)),),
    "atan2": _angle,
    "lgamma": lambda _, x: (digamma(x),),
    "lbeta": lambda _, a, b: (-digamma_rise(a, b), -digamma_rise(b, a)),
    "log_rising": lambda _, x, n: (digamma_rise(x, n), digamma(x + n)),
    "Phi": lambda _, z: (exp(_log_normal_density(z)),),
    "log_Phi": lambda _, z: (apply("log_Phi_slope", z),),
    "inv_Phi": lambda result, p: (exp(-_log_normal_density(result)),),
    "log_i0e": lambda _, x: (apply("log_i0e_slope", x),),
    "log_gamma_p": partial(_incomplete_gamma, 1),
    "log_gamma_q": partial(_incomplete_gamma, -1),
    "log_beta_inc": _incomplete_beta,
    "log_skew_Phi": _skew_normal,
}


def partials(expr: Expr) -> Partials:
    """The derivative of a primitive with respect to each argument, or None where no gradient flows."""
    if expr.op in TESTS or expr.op in ("floor", "fixed"):
        return (None,) * len(expr.args)
    return RULES[expr.op](expr, *expr.args)


def _decay(x: Expr) -> Expr:
    """exp(-|x|), as the same node for x and -x."""
    return exp(-abs(x.args[0] if x.op == "neg" else x))


# Applied after differentiation, these let a value and its derivatives share one exponential and one division.
EXPANSIONS: dict[str, Callable[..., Expr]] = {
    "softplus": lambda x: maximum(x, 0) + log1p(_decay(x)),
    "inv_logit": lambda x: where(x < 0, _decay(x), 1) * (1 / (1 + _decay(x))),
    "log_add_exp": lambda a, b: maximum(a, b) + log1p(_decay(_gap(a, b))),
}
