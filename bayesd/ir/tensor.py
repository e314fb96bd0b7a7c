"""Arrays of expressions. A tensor is a shape and a rule for each element, so element-wise work fuses by itself."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bayesd.errors import InputError
from bayesd.ir.expr import Array, Expr, Operand, index, lift, node
from bayesd.ir.functions import Term, equal, floor, total, where

Shape = tuple[Expr, ...]  # A size may depend on loop variables, as that of `y[1:t]` does.
Labels = tuple[str, ...] | tuple[float, ...]


class Tensor:
    def __init__(
        self,
        shape: Sequence[Operand],
        element: Callable[..., Expr],
        labels: Sequence[Labels | None] | None = None,
        text: bool = False,
    ) -> None:
        self.shape: Shape = tuple(map(lift, shape))
        self.rank = len(self.shape)
        self.labels = tuple(labels or [None] * self.rank)
        self.text = text  # The elements are codes for pieces of text.
        self._element = element
        self._made: dict[Shape, Expr] = {}

    def at(self, *position: Operand) -> Expr:
        """One element, counted from 0."""
        key = tuple(map(lift, position))
        if key not in self._made:
            self._made[key] = self._element(*key)
        return self._made[key]

    def part(self, *leading: Operand) -> Tensor:
        """What is left when the first axes are fixed, such as a row."""
        fixed = len(leading)
        return Tensor(self.shape[fixed:], lambda *rest: self.at(*leading, *rest), self.labels[fixed:], self.text)

    def map(self, function: Callable[[Expr], Expr]) -> Tensor:
        return Tensor(self.shape, lambda *position: function(self.at(*position)), self.labels)

    def reduce(self, reduction: Callable[[Operand, Term], Expr] = total) -> Expr:
        """Reduce over every axis."""
        return reduction(self.shape[0], lambda k: self.part(k).reduce(reduction)) if self.rank else self.at()

    def general(self) -> tuple[Expr, tuple[Expr, ...]]:
        """The general element, and the new loop variables that it is written in."""
        variables = tuple(map(index, self.shape))
        return self.at(*variables), variables


def scalar(value: Operand, text: bool = False) -> Tensor:
    return Tensor((), lambda: lift(value), text=text)


def whole_array(array: Array, labels: Sequence[Labels | None] | None = None, text: bool = False) -> Tensor:
    return Tensor(array.shape, lambda *position: array[position], labels, text)


def describe(shape: Shape) -> str:
    if not shape:
        return "a single number"
    sizes = [f"{size.payload:.0f}" if size.op == "const" else "(varies)" for size in shape]
    return f"a vector of {sizes[0]}" if len(shape) == 1 else f"a {' x '.join(sizes)} array"


def common_axes(tensors: Sequence[Tensor]) -> tuple[Shape, tuple[Labels | None, ...]]:
    """The one shape of those that are not scalars, and its labels. Nothing else broadcasts."""
    shaped = [tensor for tensor in tensors if tensor.rank]
    if not shaped:
        return (), ()
    shape, labels = shaped[0].shape, shaped[0].labels
    for tensor in shaped[1:]:
        if tensor.shape != shape:
            raise InputError(
                f"The shapes do not match: {describe(shape)} meets {describe(tensor.shape)}. Index the shorter one"
                " to give it a value for each element, or use `@` for a matrix product."
            )
        if any(ours and theirs and ours != theirs for ours, theirs in zip(labels, tensor.labels, strict=True)):
            raise InputError("These arrays have different labels, so their elements do not pair up. Index by label.")
        labels = tuple(ours or theirs for ours, theirs in zip(labels, tensor.labels, strict=True))
    return shape, labels


def elementwise(function: Callable[..., Expr], *tensors: Tensor) -> Tensor:
    shape, labels = common_axes(tensors)
    return Tensor(shape, lambda *position: function(*(t.at(*position[: t.rank]) for t in tensors)), labels)


def pick(position: Expr, options: Sequence[Callable[[], Expr]], first: int = 0) -> Expr:
    """`options[position]()`, for a position that need not be a constant."""
    if position.op == "const":
        return options[int(min(max(position.payload - first, 0), len(options) - 1))]()
    if len(options) == 1:
        return options[0]()
    half = len(options) // 2
    earlier, later = pick(position, options[:half], first), pick(position, options[half:], first + half)
    return where(position < first + half, earlier, later)


def gather(base: Tensor, position: Shape) -> Expr:
    """An index that differs from draw to draw compares itself with every position, and is NaN if it meets none."""
    axis = next((k for k, at in enumerate(position) if not at.known), None)
    if axis is None:
        return base.at(*position)
    at, size = position[axis], base.shape[axis]
    found = total(size, lambda k: where(equal(at, k), gather(base, (*position[:axis], k, *position[axis + 1 :])), 0))
    return where((at >= 0) & (at < size) & equal(floor(at), at), found, math.nan)


def identity(size: Operand) -> Tensor:
    return Tensor((size, size), equal)


def transpose(matrix: Tensor) -> Tensor:
    return Tensor(matrix.shape[::-1], lambda *position: matrix.at(*position[::-1]), matrix.labels[::-1], matrix.text)


def matmul(left: Tensor, right: Tensor) -> Tensor:
    if left.rank not in (1, 2) or right.rank not in (1, 2) or left.shape[-1] is not right.shape[0]:
        raise InputError(
            f"`@` cannot multiply {describe(left.shape)} by {describe(right.shape)}: it takes vectors and matrices,"
            " and the last size of the first must be the first size of the second."
        )
    kept = left.rank - 1

    def element(*position: Expr) -> Expr:
        return total(right.shape[0], lambda k: left.at(*position[:kept], k) * right.at(k, *position[kept:]))

    return Tensor(left.shape[:-1] + right.shape[1:], element, left.labels[:-1] + right.labels[1:])


@dataclass(frozen=True)
class RoutineCall:
    name: str
    shape: tuple[int, ...]  # Of the result.


def _routine(name: str, like: Tensor, *operands: Tensor) -> Tensor:
    if any(size.op != "const" for operand in operands for size in operand.shape):
        raise InputError(f"`{name}` needs a matrix whose size is the same in every iteration.")
    tables = tuple(node("table", (body, *variables)) for body, variables in (t.general() for t in operands))
    call = node("routine", tables, RoutineCall(name, tuple(int(size.payload) for size in like.shape)))
    return Tensor(like.shape, lambda *position: node("element", (call, *position)), like.labels)


def cholesky(matrix: Tensor) -> Tensor:
    """The lower factor, from the lower triangle. It is NaN where the matrix is not positive definite."""
    return _routine("cholesky", matrix, matrix)


def solve_lower(factor: Tensor, right: Tensor) -> Tensor:
    """L⁻¹ times a vector or matrix. Only the lower triangle of L is read."""
    return _routine("solve_lower", right, factor, right)


def solve_lower_transposed(factor: Tensor, right: Tensor) -> Tensor:
    """L⁻ᵀ times a vector or matrix."""
    return _routine("solve_lower_transposed", right, factor, right)


def solve(matrix: Tensor, right: Tensor) -> Tensor:
    return _routine("solve", right, matrix, right)


def det(matrix: Tensor) -> Tensor:
    return _routine("det", scalar(0), matrix)


def log_det(matrix: Tensor) -> Tensor:
    return _routine("log_det", scalar(0), matrix)


def eigenvalues(matrix: Tensor) -> Tensor:
    """Ascending, of the symmetric matrix with this lower triangle."""
    return _routine("eigenvalues", Tensor(matrix.shape[:1], matrix.at), matrix)


def cumsum(vector: Tensor) -> Tensor:
    if vector.shape[0].op == "const":
        return _routine("cumsum", vector, vector)
    return Tensor(vector.shape, lambda last: total(last + 1, vector.at), vector.labels)
