"""Factorisations of small matrices, one in each lane, after Golub and Van Loan, Matrix Computations (4th edition).

Where lanes disagree about a pivot or a rotation, a mask decides, so that no lane's result depends on another's.
"""

from math import inf, nan

from bayesd.native.loops import Cell, Index, Matrix, downwards, if_any, total, upwards
from bayesd.native.vectors import INT64, Mask, Vector, intrinsic, where

MOST_SWEEPS = 30  # Jacobi's method converges quadratically, and needs under ten.
NEGLIGIBLE = 2.0**-53


def inner(left: Matrix, i: Index, right: Matrix, j: Index, stop: Index, start: Index | int = 0) -> Vector:
    """Part of element (i, j) of a matrix product."""
    return total(stop, lambda k: left[i, k] * right[k, j], start)


def copy(source: Matrix, target: Matrix) -> Matrix:
    for position in target.positions():
        target[position] = source[position]
    return target


def identity(n: Index) -> Matrix:
    result = Matrix.on_stack(n, n)
    for position in result.positions():
        result[position] = 0
    for i in upwards(n):
        result[i, i] = 1
    return result


def spoil(matrix: Matrix, failed: Mask) -> None:
    """Fill the failed lanes with NaN."""
    for _ in if_any(failed):
        for position in matrix.positions():
            matrix[position] = where(failed, nan, matrix[position])


def cholesky(a: Matrix, factor: Matrix) -> None:
    """Column by column (section 4.2.5). A bad pivot makes every later pivot NaN, so the last one tells."""
    pivot = Cell(a.builder, 1)
    for j in upwards(a.rows):
        pivot.value = a[j, j] - inner(factor, j, factor.transposed, j, j)
        factor[j, j] = root = intrinsic("sqrt", pivot.value)
        inverse = root * (1 / pivot.value)  # The division need not wait for the root.
        for i in upwards(a.rows, j + 1):
            factor[i, j] = (a[i, j] - inner(factor, i, factor.transposed, j, j)) * inverse
            factor[j, i] = 0
    spoil(factor, ~(pivot.value > 0))


def substitute(triangle: Matrix, right: Matrix, result: Matrix, lower: bool) -> None:
    """Solve with the lower or upper triangle of a matrix (section 3.1). `result` may be `right`."""
    n, singular = triangle.rows, Cell(triangle.builder, 0)
    for i in upwards(n) if lower else downwards(n):
        singular.value = where(triangle[i, i].equals(0), 1, singular.value)
        inverse = 1 / triangle[i, i]
        for j in upwards(result.columns):
            solved = inner(triangle, i, result, j, i) if lower else inner(triangle, i, result, j, n, i + 1)
            result[i, j] = (right[i, j] - solved) * inverse
    spoil(result, singular.value > 0)


def _swap_rows(matrix: Matrix, i: Index, j: Index, swapped: Mask, start: Index | int = 0) -> None:
    for k in upwards(matrix.columns, start):
        first, second = matrix[i, k], matrix[j, k]
        matrix[i, k], matrix[j, k] = where(swapped, second, first), where(swapped, first, second)


def eliminate(a: Matrix, right: Matrix | None) -> tuple[Matrix, Vector]:
    """Gaussian elimination with partial pivoting (section 3.4), applied to `right` in place.

    Returns a matrix whose upper triangle is U, and the sign of the permutation.
    """
    n, sign = a.rows, Cell(a.builder, 1)
    upper = copy(a, Matrix.on_stack(n, n))
    for j in upwards(n):
        changing: list[tuple[Matrix, Index | int]] = [(upper, j)] if right is None else [(upper, j), (right, 0)]
        for i in upwards(n, j + 1):
            larger = (abs(upper[i, j]) > abs(upper[j, j])) | upper[i, j].is_nan()
            for _ in if_any(larger):
                sign.value = where(larger, -sign.value, sign.value)
                for matrix, start in changing:
                    _swap_rows(matrix, i, j, larger, start)
        inverse = where(upper[j, j].equals(0), 0, 1 / upper[j, j])
        for i in upwards(n, j + 1):
            multiple = upper[i, j] * inverse
            for matrix, start in changing:
                for k in upwards(matrix.columns, start):
                    matrix[i, k] -= multiple * matrix[j, k]
    return upper, sign.value


def solve_in_place(a: Matrix, right: Matrix) -> None:
    substitute(eliminate(a, right)[0], right, right, lower=False)


def _rotate_rows(matrix: Matrix, p: Index, q: Index, cosine: Vector, sine: Vector) -> None:
    for k in upwards(matrix.columns):
        first, second = matrix[p, k], matrix[q, k]
        matrix[p, k], matrix[q, k] = cosine * first - sine * second, sine * first + cosine * second


def _annihilate(work: Matrix, vectors: Matrix | None, p: Index, q: Index, needed: Mask) -> None:
    """One Jacobi rotation (section 8.5.2), which is exactly the identity in the lanes that do not need it."""
    first, second, off = work[p, p], work[q, q], work[p, q]
    cotangent = (second - first) / (off + off)
    tangent = intrinsic("copysign", 1 / (abs(cotangent) + intrinsic("sqrt", 1 + cotangent * cotangent)), cotangent)
    tangent = where(needed, tangent, 0)
    cosine = 1 / intrinsic("sqrt", 1 + tangent * tangent)
    for matrix in (work,) if vectors is None else (work, vectors):
        _rotate_rows(matrix, p, q, cosine, tangent * cosine)
    work[p, p], work[q, q] = first - tangent * off, second + tangent * off
    work[p, q] = work[q, p] = where(needed, 0, off)
    for k in upwards(work.rows):
        work[k, p], work[k, q] = work[p, k], work[q, k]


def eigen(a: Matrix, values: Matrix, vectors: Matrix | None) -> None:
    """Cyclic Jacobi (section 8.5.3) on a lower triangle. `vectors` starts as the identity and gets one in each row."""
    n, builder = a.rows, a.builder
    work, unsettled, invalid = Matrix.on_stack(n, n), Cell(builder, 1), Cell(builder, 0)
    for i, j in a.positions(lower=True):
        work[i, j] = work[j, i] = a[i, j]
        invalid.value = where(abs(a[i, j]) < inf, invalid.value, 1)
    for _sweep in upwards(Index(builder, INT64(MOST_SWEEPS))):
        for _ in if_any(unsettled.value > 0):
            unsettled.value *= 0
            for q in upwards(n):
                for p in upwards(q):
                    needed = abs(work[p, q]) > NEGLIGIBLE * (abs(work[p, p]) + abs(work[q, q]))
                    for _ in if_any(needed):
                        unsettled.value += 1
                        _annihilate(work, vectors, p, q, needed)
    for i in upwards(n):
        values[i, 0] = work[i, i]
        for j in downwards(i):  # An insertion sort.
            misplaced = values[j + 1, 0] < values[j, 0]
            for _ in if_any(misplaced):
                for matrix in (values,) if vectors is None else (values, vectors):
                    _swap_rows(matrix, j, j + 1, misplaced)
    spoil(values, invalid.value > 0)
