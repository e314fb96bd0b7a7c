"""The scalar operations that expressions are made of, and what each means in NumPy. Truth is 1.0, falsehood 0.0."""

from collections.abc import Callable
from functools import partial
from math import inf, pi, sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from bayesd.special import stirling, tails

MATHS = stirling.Maths(np.where, np.log, np.log1p, special.gammaln, special.digamma)


class Primitive(NamedTuple):
    function: Callable[..., Any]
    cost: int = 1  # Roughly, in vector instructions.
    lower: float = -inf  # The range of the result, NaN aside.
    upper: float = inf


def _test(function: Callable[..., Any]) -> Primitive:
    return Primitive(lambda *args: function(*args) * 1.0, 1, 0, 1)


def _on_arrays(formula: Callable[..., Any], *args: Any) -> Any:
    """As arrays, Python's floats divide by zero without raising."""
    return formula(MATHS, *(np.asarray(arg, dtype=np.float64) for arg in args))


def _each(function: Callable[..., float]) -> Callable[..., Any]:
    vectorised = np.vectorize(function, otypes=[np.float64])
    return lambda *args: vectorised(*(np.asarray(arg, dtype=np.float64) for arg in args))


TESTS = {
    "lt": _test(np.less),
    "le": _test(np.less_equal),
    "eq": _test(np.equal),
    "ne": _test(np.not_equal),
    "and": _test(np.logical_and),
    "or": _test(np.logical_or),
    "not": _test(np.logical_not),
}

PRIMITIVES: dict[str, Primitive] = TESTS | {
    "add": Primitive(np.add),
    "mul": Primitive(np.multiply),
    "div": Primitive(np.divide, 8),
    "neg": Primitive(np.negative, 0),
    "abs": Primitive(np.abs, 1, 0),
    "square": Primitive(np.square, 1, 0),
    "sqrt": Primitive(np.sqrt, 12, 0),
    "floor": Primitive(np.floor),
    "min": Primitive(np.minimum, 2),  # NaN if either is.
    "max": Primitive(np.maximum, 2),
    "where": Primitive(np.where),
    "fixed": Primitive(np.positive, 0),  # Its argument, with no gradient.
    "pow": Primitive(np.power, 70),
    "exp": Primitive(np.exp, 22, 0),
    "expm1": Primitive(np.expm1, 28, -1),
    "log": Primitive(np.log, 30),
    "log1p": Primitive(np.log1p, 36),
    "softplus": Primitive(lambda x: np.logaddexp(0.0, x), 55, 0),
    "inv_logit": Primitive(special.expit, 32, 0, 1),
    "log_add_exp": Primitive(np.logaddexp, 60),
    "sin": Primitive(np.sin, 40, -1, 1),
    "cos": Primitive(np.cos, 40, -1, 1),
    "tan": Primitive(np.tan, 60),
    "tanh": Primitive(np.tanh, 40, -1, 1),
    "atan": Primitive(np.arctan, 50, -pi / 2, pi / 2),
    "atan2": Primitive(np.arctan2, 60, -pi, pi),
    "lgamma": Primitive(special.gammaln, 100),
    "digamma": Primitive(special.digamma, 100),
    "lbeta": Primitive(partial(_on_arrays, stirling.lbeta), 500),
    # lgamma(x + n) - lgamma(x) for x > 0 and n >= 0, without the cancellation at large x.
    "log_rising": Primitive(partial(_on_arrays, stirling.log_rising), 300),
    "Phi": Primitive(special.ndtr, 70, 0, 1),
    "log_Phi": Primitive(special.log_ndtr, 110, -inf, 0),
    "inv_Phi": Primitive(special.ndtri, 200),
    "log_i0e": Primitive(_each(tails.log_i0e), 300, -inf, 0),
    # Logs of the regularised incomplete gamma functions of (a, x), and of the incomplete beta function of (a, b, x).
    "log_gamma_p": Primitive(_each(tails.log_gamma_p), 1000, -inf, 0),
    "log_gamma_q": Primitive(_each(tails.log_gamma_q), 1000, -inf, 0),
    "log_beta_inc": Primitive(_each(tails.log_beta_inc), 1500, -inf, 0),
    # The log cdf at z of the standard skew normal with the given shape.
    "log_skew_Phi": Primitive(_each(tails.log_skew_Phi), 1500, -inf, 0),
    # Only derivatives hold these: the slopes of log_rising in x, of log_Phi and of log_i0e.
    "digamma_rise": Primitive(partial(_on_arrays, stirling.digamma_rise), 300, 0),
    "log_Phi_slope": Primitive(lambda z: sqrt(2 / pi) / special.erfcx(-z / sqrt(2)), 90, 0),
    "log_i0e_slope": Primitive(_each(tails.log_i0e_slope), 500, -1, 1),
}
