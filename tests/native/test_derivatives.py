import itertools

import mpmath as mp
import numpy as np
import pytest

from bayesd.compiler.derivatives import EXPANSIONS, partials
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import Array, apply
from bayesd.ir.primitives import PRIMITIVES, TESTS
from bayesd.ir.traverse import postorder, transform

ARRAYS = [Array(name, ()) for name in "abc"]
UNKNOWNS = [array[()] for array in ARRAYS]
REAL, POSITIVE, UNIT = [-2.3, -0.4, 0.7, 3.1], [0.2, 1.3, 7.5, 40.0], [0.01, 0.35, 0.9]
OTHER = [-1.1, 0.3, 2.2]
POINTS = (
    {op: [REAL] for op in ("neg", "abs", "square", "exp", "expm1", "softplus", "inv_logit", "Phi", "log_i0e")}
    | {op: [REAL] for op in ("sin", "cos", "tan", "tanh", "atan")}
    | {op: [POSITIVE] for op in ("sqrt", "log", "log1p", "lgamma")}
    | {op: [REAL, OTHER] for op in ("add", "mul", "div", "min", "max", "log_add_exp", "atan2")}
    | {op: [POSITIVE, POSITIVE] for op in ("lbeta", "log_rising")}
    | {op: [[0.01, *POSITIVE, 3000], [1e-9, *POSITIVE, 2990]] for op in ("log_gamma_p", "log_gamma_q")}
    | {
        "pow": [POSITIVE, REAL],
        "log_Phi": [[-1e9, -50, *REAL]],
        "inv_Phi": [[1e-100, *UNIT]],
        "log_beta_inc": [[*POSITIVE, 900], POSITIVE, UNIT],
        "log_skew_Phi": [[-40, *REAL], [-8, *OTHER]],
    }
)


def evaluate(expr, *args):
    store = {array: np.array(values, dtype=float) for array, values in zip(ARRAYS, args, strict=False)}
    return Frame(store, len(args[0])).full(expr)


def slopes(op, *args):
    return [evaluate(slope, *args) for slope in partials(apply(op, *UNKNOWNS[: len(args)]))]


def expand(root):
    return transform(root, lambda expr: EXPANSIONS[expr.op](*expr.args) if expr.op in EXPANSIONS else expr)


def test_every_primitive_of_a_density_is_covered():
    only_in_derivatives = {"digamma", "digamma_rise", "log_Phi_slope", "log_i0e_slope"}
    assert set(PRIMITIVES) - set(POINTS) == {*TESTS, "where", "floor", "fixed", *only_in_derivatives}


@pytest.mark.parametrize("op", POINTS)
def test_partials_match_finite_differences(op):
    args, function = np.array(list(itertools.product(*POINTS[op]))).T, PRIMITIVES[op].function
    for position, found in enumerate(slopes(op, *args)):
        step = np.zeros_like(args)
        step[position] = 1e-6 * abs(args[position])
        with np.errstate(all="ignore"):
            expected = (function(*(args + step)) - function(*(args - step))) / (2 * step[position])
            rounding = 1e-14 * (1 + abs(function(*args))) / step[position]
        assert (abs(found - expected) <= 1e-7 * abs(expected) + rounding).all()


@pytest.mark.parametrize(("op", "arity"), [("floor", 1), ("fixed", 1), ("lt", 2), ("not", 1)])
def test_steps_pass_no_gradient(op, arity):
    assert partials(apply(op, *UNKNOWNS[:arity])) == (None,) * arity


@pytest.mark.parametrize(
    ("op", "point", "expected"),
    [
        ("sqrt", [0], [0]),
        ("abs", [0], [0]),
        ("pow", [0, 0.5], [0, 0]),
        ("pow", [0, 2.5], [0, 0]),
        ("min", [1, 1], [1, 0]),
        ("max", [1, 1], [1, 0]),
        ("log_add_exp", [-np.inf, 1], [0, 1]),
        ("log_add_exp", [-np.inf, -np.inf], [0.5, 0.5]),
        ("log_rising", [2, 0], [0, 1 - np.euler_gamma]),
        ("log_Phi", [np.inf], [0]),
        ("log_gamma_p", [2, np.inf], [0, 0]),
        ("log_gamma_q", [1, 0], [0, 0]),
        ("log_beta_inc", [2, 0.5, 1], [0, 0, 0]),
        ("log_skew_Phi", [np.inf, 0], [0, 0]),
    ],
)
def test_slopes_at_kinks_and_ends(op, point, expected):
    np.testing.assert_allclose(np.ravel(slopes(op, *np.array(point)[:, None])), expected, rtol=1e-15)


def test_slopes_keep_their_digits_where_differences_would_cancel():
    assert slopes("log_rising", [1e15], [3])[0] == pytest.approx(3e-15, rel=1e-14, abs=0)
    assert slopes("lbeta", [1e15], [3])[0] == pytest.approx(-3e-15, rel=1e-14, abs=0)
    assert slopes("inv_logit", [50])[0] == pytest.approx(np.exp(-50), rel=1e-14, abs=0)
    assert slopes("log_i0e", [1e15])[0] == pytest.approx(-0.5e-15, rel=1e-14, abs=0)


@pytest.mark.parametrize(("a", "x"), [(0.05, 0.3), (2.5, 1), (2.5, 900), (400, 390)])
def test_shape_slope_of_the_incomplete_gamma_matches_mpmath(a, x):
    with mp.workdps(30):
        expected = float(mp.diff(lambda shape: mp.log(mp.gammainc(shape, x, regularized=True)), a))
    assert slopes("log_gamma_q", [a], [x])[0] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("op", EXPANSIONS)
def test_expansions_keep_values_and_share_one_exponential(op):
    values = [np.nan, -np.inf, -1e300, -600, -30, -1, -0.0, 0, 1e-20, 2, 40, 800, np.inf]
    args = np.array(list(itertools.product(values, repeat=len(POINTS[op])))).T
    value = apply(op, *UNKNOWNS[: len(args)])
    originals = [value, *partials(value)]
    for original in originals:
        np.testing.assert_allclose(evaluate(expand(original), *args), evaluate(original, *args), rtol=1e-15)
    used = [expr.op for expr in postorder(map(expand, originals))]
    assert (used.count("exp"), used.count("div")) == (1, 1)
