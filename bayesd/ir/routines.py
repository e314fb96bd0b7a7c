"""What each matrix routine means in NumPy. Operands are stacks: (n, rows, columns), or (n, rows) for a vector."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas

from bayesd.arrays import Flags, Floats


def _each(function: Callable[..., Floats], like: Floats, *stacks: Floats) -> Floats:
    """A LAPACK failure is NaN for that member of the stack alone."""
    try:
        return function(*stacks)
    except np.linalg.LinAlgError:
        if len(like) == 1:
            return np.full(like.shape, np.nan)
        halves = (slice(len(like) // 2), slice(len(like) // 2, None))
        return np.concatenate([_each(function, like[half], *(stack[half] for stack in stacks)) for half in halves])


def _spoil(results: Floats, failed: Flags | np.bool_) -> Floats:
    results[failed] = np.nan
    return results


def _columns(right: Floats) -> Floats:
    return right if right.ndim == 3 else right[..., None]


def _cholesky(matrices: Floats) -> Floats:
    """Some builds of LAPACK pass a NaN pivot, which then shows in the last one."""
    factors = _each(np.linalg.cholesky, matrices, matrices)
    return _spoil(factors, np.isnan(factors[:, -1:, -1:]).any(axis=(1, 2)))


def _substitute(factors: Floats, right: Floats, transposed: bool) -> Floats:
    """Python loops over the stack or over the rows, whichever are fewer."""
    result, size = _columns(right).copy(), factors.shape[1]
    diagonals = np.diagonal(factors, axis1=1, axis2=2)
    if len(factors) < size and result.size:
        for factor, columns in zip(factors, result, strict=True):  # BLAS sees the transpose of each.
            columns[:] = blas.dtrsm(1.0, factor.T, columns.T, side=1, lower=0, trans_a=transposed).T
    else:
        for i in reversed(range(size)) if transposed else range(size):
            solved = slice(i + 1, None) if transposed else slice(i)
            weights = factors[:, solved, i] if transposed else factors[:, i, solved]
            result[:, i] -= np.einsum("sk,skj->sj", weights, result[:, solved])
            result[:, i] /= diagonals[:, i, None]
    return _spoil(result, np.any(diagonals == 0, axis=1)).reshape(right.shape)


def _solve(matrices: Floats, right: Floats) -> Floats:
    return _each(np.linalg.solve, _columns(right), matrices, _columns(right)).reshape(right.shape)


def _log_det(matrices: Floats) -> Floats:
    sign, magnitude = np.linalg.slogdet(matrices)
    return np.where(sign < 0, np.nan, magnitude)


def _eigenvalues(matrices: Floats) -> Floats:
    """Given a NaN, LAPACK can return numbers that look plausible."""
    values = _each(np.linalg.eigvalsh, np.diagonal(matrices, axis1=1, axis2=2), matrices)
    return _spoil(values, ~np.isfinite(np.tril(matrices)).all(axis=(1, 2)))


ROUTINES: dict[str, Callable[..., Floats]] = {
    "cholesky": _cholesky,
    "solve_lower": lambda a, b: _substitute(a, b, transposed=False),
    "solve_lower_transposed": lambda a, b: _substitute(a, b, transposed=True),
    "solve": _solve,
    "det": np.linalg.det,
    "log_det": _log_det,
    "eigenvalues": _eigenvalues,
    "cumsum": lambda x: np.cumsum(x, axis=1),
}
