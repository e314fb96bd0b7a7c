"""Maps from unconstrained coordinates onto each support, with exact log Jacobians: marginal likelihoods need them."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesd.distributions.real import standard_normal
from bayesd.distributions.support import INF, NEG_INF, Support, is_finite
from bayesd.distributions.tails import LOG_2
from bayesd.errors import InputError
from bayesd.ir.expr import FALSE, ONE, TRUE, ZERO, Array, Expr, data, lift
from bayesd.ir.functions import (
    Term,
    add_all,
    atan2,
    cos,
    equal,
    exp,
    inv_logit,
    log,
    log_sum_exp,
    maximum,
    minimum,
    sin,
    softplus,
    sqrt,
    square,
    tanh,
    total,
    where,
)
from bayesd.ir.tensor import Tensor, cholesky, cumsum, elementwise, pick, scalar

RADIUS_SPREAD = 0.15  # Of the log radius of the point in the plane that stands for an angle.
WRITTEN_OUT = 4  # The largest matrix that is cheaper element by element than in loops.

Constrained = tuple[Tensor, Expr]


class Transform(NamedTuple):
    """Each function takes the size of the event's axis, which is 1 for a scalar."""

    size: Callable[[int], int]
    constrain: Callable[[Support, int, Tensor], Constrained]
    unconstrain: Callable[[Support, int, Tensor, Tensor], Tensor]


def free_size(support: Support, event_shape: tuple[int, ...]) -> int:
    """The number of unconstrained coordinates of one instance."""
    return _transform(support).size(_axis(event_shape))


def constrain(support: Support, event_shape: tuple[int, ...], free: Tensor) -> Constrained:
    """The value at a vector of coordinates, and the log Jacobian plus the density of any auxiliary coordinate."""
    return _transform(support).constrain(support, _axis(event_shape), free)


def unconstrain(support: Support, event_shape: tuple[int, ...], value: Tensor, noise: Tensor) -> Tensor:
    """The coordinates of a value. Auxiliary ones are drawn from `noise`, which is `free_size` standard normals."""
    return _transform(support).unconstrain(support, _axis(event_shape), value, noise)


def _axis(event_shape: tuple[int, ...]) -> int:
    return event_shape[0] if event_shape else 1


def _transform(support: Support) -> Transform:
    if support.kind not in TRANSFORMS:
        raise InputError("This distribution has point masses, so a variable that follows it has no continuous form.")
    return TRANSFORMS[support.kind]


def _by_bounds(support: Support, case: Callable[[bool, bool], Constrained]) -> Constrained:
    """Choose by which bounds are finite, building only the cases that occur."""

    def choose(condition: Expr, branch: Callable[[bool], Constrained]) -> Constrained:
        if condition in (TRUE, FALSE):
            return branch(condition is TRUE)
        (value, jacobian), (other_value, other_jacobian) = branch(True), branch(False)
        return elementwise(where, scalar(condition), value, other_value), where(condition, jacobian, other_jacobian)

    has_lower, has_upper = is_finite(support.lower, NEG_INF), is_finite(support.upper, INF)
    return choose(has_lower, lambda lower: choose(has_upper, lambda upper: case(lower, upper)))


def _to_interval(support: Support, _: int, free: Tensor) -> Constrained:
    u, lower, upper = free.at(0), support.lower, support.upper

    def case(has_lower: bool, has_upper: bool) -> Constrained:
        if has_lower and has_upper:
            return scalar(lower + (upper - lower) * inv_logit(u)), log(upper - lower) - softplus(u) - softplus(-u)
        if has_lower or has_upper:
            return scalar(lower + exp(u) if has_lower else upper - exp(u)), u
        return scalar(u), ZERO

    return _by_bounds(support, case)


def _from_interval(support: Support, _: int, value: Tensor, noise: Tensor) -> Tensor:
    x = value.at()

    def case(has_lower: bool, has_upper: bool) -> Constrained:
        above, below = log(x - support.lower), log(support.upper - x)
        u = (above - below if has_upper else above) if has_lower else (below if has_upper else x)
        return Tensor([1], lambda _: u), ZERO

    return _by_bounds(support, case)[0]


def _to_circle(_: Support, __: int, free: Tensor) -> Constrained:
    """The direction of a point in the plane has no seam. Its radius gets a density of its own."""
    across, up = free.at(0), free.at(1)
    log_radius = 0.5 * log(square(across) + square(up))
    radius_density = standard_normal(log_radius / RADIUS_SPREAD) - math.log(RADIUS_SPREAD)
    return scalar(atan2(up, across)), radius_density - 2 * log_radius


def _from_circle(_: Support, __: int, value: Tensor, noise: Tensor) -> Tensor:
    radius, angle = exp(RADIUS_SPREAD * noise.at(0)), value.at()
    return Tensor([2], lambda k: radius * where(equal(k, 0), cos(angle), sin(angle)))


def _to_simplex(_: Support, size: int, free: Tensor) -> Constrained:
    """The isometric log-ratio transform (Egozcue et al., 2003), in a Householder basis, which needs only one sum."""
    if size == 1:
        return Tensor([1], lambda _: ONE), ZERO
    last = -free.reduce() / (math.sqrt(size) + 1)
    logits = Tensor([size], lambda k: where(k < size - 1, free.at(minimum(k, size - 2)), last))
    normaliser = log_sum_exp(size, logits.at)
    log_jacobian = -math.sqrt(size) * last - size * normaliser + 0.5 * math.log(size)
    return logits.map(lambda logit: exp(logit - normaliser)), log_jacobian


def _from_simplex(_: Support, size: int, value: Tensor, noise: Tensor) -> Tensor:
    ratios = Tensor([size - 1], lambda k: log(value.at(k)) - log(value.at(size - 1)))
    shift = ratios.reduce() / (size + math.sqrt(size))
    return ratios.map(lambda ratio: ratio - shift)


def _reversed(vector: Tensor) -> Tensor:
    return Tensor(vector.shape, lambda k: vector.at(vector.shape[0] - 1 - k))


def _to_ordered(support: Support, size: int, free: Tensor) -> Constrained:
    lower, upper = support.lower, support.upper

    def case(has_lower: bool, has_upper: bool) -> Constrained:
        if has_lower and has_upper:
            gaps, log_jacobian = _to_simplex(support, size + 1, free)
            shares = cumsum(Tensor([size], gaps.at))
            return shares.map(lambda share: lower + (upper - lower) * share), log_jacobian + size * log(upper - lower)
        if has_lower:
            return cumsum(free.map(exp)).map(lambda rise: lower + rise), free.reduce()
        if has_upper:
            return _reversed(cumsum(_reversed(free).map(exp))).map(lambda fall: upper - fall), free.reduce()
        steps = Tensor([size], lambda k: where(equal(k, 0), free.at(k), exp(free.at(k))))
        return cumsum(steps), total(size - 1, lambda k: free.at(k + 1))

    return _by_bounds(support, case)


def _from_ordered(support: Support, size: int, value: Tensor, noise: Tensor) -> Tensor:
    def gap(k: Expr) -> Expr:
        """Before element k, the bounds standing in at both ends."""
        start = where(k > 0, value.at(maximum(k - 1, 0)), support.lower)
        return where(k < size, value.at(minimum(k, size - 1)), support.upper) - start

    def case(has_lower: bool, has_upper: bool) -> Constrained:
        if has_lower and has_upper:
            return _from_simplex(support, size + 1, Tensor([size + 1], gap), noise), ZERO
        if has_lower or has_upper:
            return Tensor([size], lambda k: log(gap(k if has_lower else k + 1))), ZERO
        return Tensor([size], lambda k: where(equal(k, 0), value.at(k), log(gap(k)))), ZERO

    return _by_bounds(support, case)[0]


class Triangle:
    """The elements below the diagonal of a matrix, or on it too, numbered row by row."""

    def __init__(self, size: int, with_diagonal: bool) -> None:
        rows, columns = np.tril_indices(size, 0 if with_diagonal else -1)
        positions = np.zeros((size, size))
        positions[rows, columns] = np.arange(len(rows))
        self.count = len(rows)
        self.row, self.column = data("row", rows), data("column", columns)
        self.position: Array = data("position", positions)

    def flatten(self, element: Callable[[Expr, Expr], Expr]) -> Tensor:
        return Tensor([self.count], lambda k: element(self.row[k], self.column[k]))


def _square_matrix(size: int, element: Callable[[Expr, Expr], Expr]) -> Tensor:
    """A small one is written out, so that its elements share their work and its zeros cost nothing."""
    if size > WRITTEN_OUT:
        return Tensor([size, size], element)
    rows = [[partial(element, lift(i), lift(j)) for j in range(size)] for i in range(size)]
    return Tensor([size, size], lambda i, j: pick(i, [partial(pick, j, row) for row in rows]))


def _first_terms(size: int, count: Expr, term: Term) -> Expr:
    """A triangular loop would tie each term to the count. In a full one, the compiler computes each term once."""
    if count.number is not None:
        return add_all([term(lift(k)) for k in range(int(count.number))])
    return total(size, lambda k: where(k < count, term(k), 0))


def _times_transpose(chol: Tensor, i: Expr, j: Expr) -> Expr:
    return _first_terms(int(chol.shape[0].upper), minimum(i, j) + 1, lambda k: chol.at(i, k) * chol.at(j, k))


def _to_correlations(support: Support, size: int, free: Tensor) -> Constrained:
    """The coordinates are Fisher transforms of partial correlations, which an LKJ prior makes independent."""
    if size == 1:
        return Tensor([1, 1], lambda *_: ONE), ZERO
    triangle = Triangle(size, with_diagonal=False)
    log_sech = free.map(lambda u: LOG_2 + u - softplus(2 * u))

    def element(i: Expr, j: Expr) -> Expr:
        length_left = exp(_first_terms(size, j, lambda k: log_sech.at(triangle.position[i, k])))
        return where(j < i, tanh(free.at(triangle.position[i, j])) * length_left, where(equal(i, j), length_left, 0))

    chol = _square_matrix(size, element)
    is_factor = support.kind == "correlation_cholesky"
    powers = triangle.flatten(lambda i, j: (i + 1 if is_factor else lift(size)) - j)
    log_jacobian = total(triangle.count, lambda k: powers.at(k) * log_sech.at(k))
    matrix = _square_matrix(size, lambda i, j: where(equal(i, j), 1, _times_transpose(chol, i, j)))
    return chol if is_factor else matrix, log_jacobian


def _from_correlations(support: Support, size: int, value: Tensor, noise: Tensor) -> Tensor:
    chol = value if support.kind == "correlation_cholesky" else cholesky(value)

    def coordinate(i: Expr, j: Expr) -> Expr:
        # The asinh of an element over the length of the rest of its row, which stays exact near ±1.
        ratio = chol.at(i, j) / sqrt(total(size, lambda k: where((j < k) & (k <= i), square(chol.at(i, k)), 0)))
        magnitude = log(abs(ratio) + sqrt(1 + square(ratio)))
        return where(ratio < 0, -magnitude, magnitude)

    return Triangle(size, with_diagonal=False).flatten(coordinate)


def _to_covariance(_: Support, size: int, free: Tensor) -> Constrained:
    """Each row of the Cholesky factor is measured against its diagonal, so only K coordinates carry the units."""
    position = Triangle(size, with_diagonal=True).position
    log_diagonal = Tensor([size], lambda k: free.at(position[k, k]))
    chol = Tensor([size, size], lambda i, j: exp(log_diagonal.at(i)) * where(j < i, free.at(position[i, j]), 1))
    matrix = _square_matrix(size, lambda i, j: _times_transpose(chol, i, j))
    return matrix, size * LOG_2 + (size + 1) * log_diagonal.reduce()


def _from_covariance(_: Support, size: int, value: Tensor, noise: Tensor) -> Tensor:
    chol = cholesky(value)
    triangle = Triangle(size, with_diagonal=True)
    return triangle.flatten(lambda i, j: where(j < i, chol.at(i, j) / chol.at(i, i), log(chol.at(i, i))))


_CORRELATIONS = Transform(lambda size: size * (size - 1) // 2, _to_correlations, _from_correlations)
TRANSFORMS: dict[str, Transform] = {
    "interval": Transform(lambda _: 1, _to_interval, _from_interval),
    "circle": Transform(lambda _: 2, _to_circle, _from_circle),
    "vector": Transform(lambda size: size, lambda _, __, free: (free, ZERO), lambda _, __, value, ___: value),
    "simplex": Transform(lambda size: size - 1, _to_simplex, _from_simplex),
    "ordered": Transform(lambda size: size, _to_ordered, _from_ordered),
    "correlation": _CORRELATIONS,
    "correlation_cholesky": _CORRELATIONS,
    "covariance": Transform(lambda size: size * (size + 1) // 2, _to_covariance, _from_covariance),
}
