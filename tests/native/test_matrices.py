import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg
from llvmlite import ir

from bayesd.arrays import LANES, aligned_zeros
from bayesd.ir.routines import ROUTINES
from bayesd.native import machine
from bayesd.native.matrices import emit_adjoint, emit_routine

REFERENCES = {
    "cholesky": lambda a: scipy.linalg.cholesky(a, lower=True),
    "solve_lower": lambda a, b: scipy.linalg.solve(np.tril(a), b),
    "solve_lower_transposed": lambda a, b: scipy.linalg.solve(np.tril(a).T, b),
    "solve": scipy.linalg.solve,
    "det": scipy.linalg.det,
    "log_det": lambda a: np.log(scipy.linalg.det(a)),
    "eigenvalues": lambda a: scipy.linalg.eigvalsh(a, lower=True),
    "cumsum": np.cumsum,
}
LARGE = {"cholesky": 260, "solve_lower": 130, "solve_lower_transposed": 130}  # Else 70. All are sizes for LAPACK.
SIZES = [(name, n, m) for name in ROUTINES for n, m in [(1, 1), (2, 3), (7, 1), (14, 6), (LARGE.get(name, 70), 40)]]
SMALL_AND_LARGE = [size for size in SIZES if size[1] == 7 or size[1] >= 70]


def lanes(stack):
    array = aligned_zeros(*stack.shape[1:], LANES)
    array[:] = np.moveaxis(stack, 0, -1)
    return array


class Native:
    """One routine, on stacks with the lane first."""

    def __init__(self, name, n, m, wanted=(True, True)):
        module, self.solves = ir.Module(), name.startswith("solve")
        for label in ("forward", "adjoint"):
            function = ir.Function(module, ir.FunctionType(ir.VoidType(), [ir.PointerType()] * 6), label)
            builder = ir.IRBuilder(function.append_basic_block())
            a, b, out, d_out, d_a, d_b = function.args
            b, d_a, d_b = b if self.solves else None, d_a if wanted[0] else None, d_b if wanted[1] else None
            if label == "forward":
                emit_routine(builder, name, n, m, a, b, out)
            else:
                emit_adjoint(builder, name, n, m, a, b, out, d_out, d_a, d_b if self.solves else None)
            builder.ret_void()
        self.library = machine.load(module, optimise=False)

    def __call__(self, operands, d_out):
        """The result, and the gradients added to arrays of ones."""
        a, b = operands[0], operands[-1]
        arrays = [lanes(x) for x in (a, b, np.full_like(d_out, 7), d_out, np.ones_like(a), np.ones_like(b))]
        results = []
        for label in ("forward", "adjoint"):
            function = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 6)(self.library.address(label))
            function(*(array.ctypes.data for array in arrays))
            results.append(arrays[2].copy())
        for array, original in zip(arrays, (lanes(a), lanes(b), results[0]), strict=False):
            np.testing.assert_array_equal(array, original)
        out, _, *gradients = (np.moveaxis(array, -1, 0) for array in arrays[2:])
        return out, gradients[: len(operands)]


def problem(name, n, m):
    """Well-conditioned operands, with noise in any triangle that should not be read, and a gradient of the result."""
    rng = np.random.default_rng(n)
    a = rng.normal(size=(LANES, n, n)) / (4 * np.sqrt(n)) + np.diag(np.linspace(1, 2, n))
    if name in ("solve", "det", "log_det"):  # Each lane pivots in its own way.
        a = np.stack([rng.permutation(matrix) for matrix in a])
        a[:, 0] *= np.sign(np.linalg.det(a))[:, None] if name == "log_det" else 1
    operands = [a[:, 0] if name == "cumsum" else a] + [rng.normal(size=(LANES, n, m))] * name.startswith("solve")
    return operands, rng.normal(size=reference(name, operands).shape)


def reference(name, operands):
    return np.array([REFERENCES[name](*lane) for lane in zip(*operands, strict=True)])


@pytest.mark.parametrize(("name", "n", "m"), SIZES)
def test_values_match_scipy_and_adjoints_match_finite_differences(cpu, name, n, m):
    operands, d_out = problem(name, n, m)
    out, gradients = Native(name, n, m)(operands, d_out)
    for result in (out, ROUTINES[name](*operands)):
        np.testing.assert_allclose(result, reference(name, operands), rtol=1e-13, atol=1e-13)
    for position, gradient in enumerate(gradients):
        direction, step = np.random.default_rng(position).normal(size=gradient.shape) / n, 1e-6
        up, down = (
            reference(name, [x + sign * step * direction if k == position else x for k, x in enumerate(operands)])
            for sign in (1, -1)
        )
        expected = ((up - down) * d_out).reshape(LANES, -1).sum(axis=1) / (2 * step)
        found = ((gradient - 1) * direction).reshape(LANES, -1).sum(axis=1)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6 * abs(expected).max())


@pytest.mark.parametrize("fault", [0.0, np.nan])
@pytest.mark.parametrize(("name", "n", "m"), SMALL_AND_LARGE)
def test_a_failure_stays_in_its_lane_and_adds_nothing_when_unused(name, n, m, fault):
    operands, d_out = problem(name, n, m)
    routine = Native(name, n, m)
    sound, sound_gradients = routine(operands, d_out)
    operands[0][2, 3], d_out[2] = fault, 0
    out, gradients = routine(operands, d_out)
    for found, expected in zip((out, *gradients), (sound, *sound_gradients), strict=True):
        np.testing.assert_array_equal(found[[0, 1, 3]], expected[[0, 1, 3]])
    assert all((gradient[2] == 1).all() for gradient in gradients)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(out[2], ROUTINES[name](*operands)[2], atol=1e-13)
    if name in ("cholesky", "solve") or (name.startswith("solve") and fault == 0):
        assert np.isnan(out[2]).all()


def test_log_det_of_a_negative_determinant_is_nan():
    a = np.array([[[0.0, 1], [1, 0]], [[-1, 0], [0, 2]], [[-1, 0], [0, -2]], [[1e200, 0], [0, 1e200]]])
    out, _ = Native("log_det", 2, 1)([a], np.zeros(LANES))
    np.testing.assert_allclose(out, [np.nan, np.nan, np.log(2), 400 * np.log(10)])


def test_repeated_and_indefinite_eigenvalues():
    a = np.array([np.eye(3), np.zeros((3, 3)), np.ones((3, 3)), 1e-200 * (np.eye(3) - 1)])
    out, (d_a,) = Native("eigenvalues", 3, 1)([a], np.ones((LANES, 3)))
    out[3] *= 1e200
    np.testing.assert_allclose(out, [[1, 1, 1], [0, 0, 0], [0, 0, 3], [-2, 1, 1]], atol=1e-15)
    np.testing.assert_allclose(d_a - 1, [np.eye(3)] * LANES, atol=1e-15)  # Their sum is the trace.


@pytest.mark.parametrize("wanted", [(True, False), (False, True)])
@pytest.mark.parametrize(("name", "n", "m"), [size for size in SMALL_AND_LARGE if size[0].startswith("solve")])
def test_either_gradient_may_be_left_out(name, n, m, wanted):
    operands, d_out = problem(name, n, m)
    _, both = Native(name, n, m)(operands, d_out)
    _, some = Native(name, n, m, wanted)(operands, d_out)
    for found, expected, kept in zip(some, both, wanted, strict=True):
        np.testing.assert_array_equal(found, expected if kept else 1)


@pytest.mark.parametrize("n", [60, 70])
def test_threads_share_a_routine(n):
    (a, b), d_out = problem("solve", n, 3)
    routine = Native("solve", n, 3)

    def gradient(scale):
        return routine([scale * a, b], d_out)[1][0]

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(gradient, range(1, 25))), list(map(gradient, range(1, 25))))


@pytest.mark.parametrize("name", ["solve_lower", "solve_lower_transposed"])
def test_numpy_substitutes_across_a_long_stack_of_vectors(name):
    rng = np.random.default_rng(0)
    operands = [rng.uniform(1, 2, size=(20, 5, 5)), rng.normal(size=(20, 5))]
    np.testing.assert_allclose(ROUTINES[name](*operands), reference(name, operands), atol=1e-13)
