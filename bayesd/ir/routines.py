"""What each matrix routine means in NumPy. Operands are stacks: (n, rows, columns), or (n, rows) for a vector."""

from collections.abc import Callable

import numpy as np

from bayesd.arrays import Floats


def _each(function: Callable[..., Floats], like: Floats, *stacks: Floats) -> Floats:
    """A LAPACK failure is NaN for that member of the stack alone."""
    try:
        return function(*stacks)
    except np.linalg.LinAlgError:
        if len(like) == 1:
            return np.full(like.shape, np.nan)
        halves = (slice(len(like) // 2), slice(len(like) // 2, None))
        return np.concatenate([_each(function, like[half], *(stack[half] for stack in stacks)) for half in halves])


def _solve(matrices: Floats, right: Floats) -> Floats:
    columns = right.reshape(*right.shape[:2], -1)
    return _each(np.linalg.solve, columns, matrices, columns).reshape(right.shape)


def _log_det(matrices: Floats) -> Floats:
    sign, magnitude = np.linalg.slogdet(matrices)
    return np.where(sign < 0, np.nan, magnitude)


ROUTINES: dict[str, Callable[..., Floats]] = {
    "cholesky": lambda a: _each(np.linalg.cholesky, a, a),
    "solve_lower": lambda a, b: _solve(np.tril(a), b),
    "solve_lower_transposed": lambda a, b: _solve(np.tril(a).swapaxes(1, 2), b),
    "solve": _solve,
    "det": np.linalg.det,
    "log_det": _log_det,
    "eigenvalues": lambda a: _each(np.linalg.eigvalsh, a[:, 0], a),
    "cumsum": lambda x: np.cumsum(x, axis=1),
}
