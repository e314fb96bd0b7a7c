"""Conditions on arguments and observations, each with the words that explain a breach."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from bayesd.ir import tensor
from bayesd.ir.expr import TRUE, Expr, index
from bayesd.ir.functions import certain, equal, floor, smallest, sqrt, square, total, where
from bayesd.ir.tensor import Shape, Tensor
from bayesd.ir.traverse import substitute

TOLERANCE = 1e-6  # On sums, symmetry and unit diagonals: loose enough for data printed to seven digits.


class Requirement(NamedTuple):
    holds: Expr
    subject: Expr  # The value to show when it does not hold.
    text: str
    data_only: bool = False  # Not worth checking on every gradient.


Check = Callable[[Tensor, str], list[Requirement]]  # Of a value, and the words for it: "the sd of `normal`".


def all_hold(requirements: Iterable[Requirement]) -> Expr:
    condition = TRUE
    for requirement in requirements:
        condition &= requirement.holds
    return condition


def everywhere(shape: Shape, requirement: Callable[..., Requirement]) -> list[Requirement]:
    """That `requirement(*position)` holds at every position. The subject is that of the first one to fail."""
    if not shape:
        only = requirement()
        return [] if only.holds is TRUE else [only]
    position = index(shape[0])
    found = everywhere(shape[1:], partial(requirement, position))
    return [over(position, general) for general in found if not certain(general.holds)]


def over(position: Expr, general: Requirement) -> Requirement:
    """A requirement for every value of a loop variable."""
    if position.payload not in general.holds.free | general.subject.free:
        return general
    size = position.args[0]

    def holds(k: Expr) -> Expr:
        return substitute(general.holds, {position: k})

    first_to_fail = smallest(size, lambda k: where(holds(k), size - 1, k))
    subject = substitute(general.subject, {position: first_to_fail})
    return general._replace(holds=equal(total(size, lambda k: ~holds(k)), 0), subject=subject)


def _every_element(test: Callable[[Expr], Expr], must: str, data_only: bool = False) -> Check:
    def check(x: Tensor, what: str) -> list[Requirement]:
        return everywhere(
            x.shape, lambda *at: Requirement(test(x.at(*at)), x.at(*at), f"{what} must {must}", data_only)
        )

    return check


finite = _every_element(lambda x: abs(x) < math.inf, "be finite", data_only=True)
a_number = _every_element(lambda x: x <= math.inf, "be a number", data_only=True)
positive = _every_element(lambda x: x > 0, "be positive")
non_negative = _every_element(lambda x: x >= 0, "not be negative")
at_most_one = _every_element(lambda x: x <= 1, "be at most 1")
whole = _every_element(lambda x: equal(floor(x), x), "be a whole number")
zero_or_one = _every_element(lambda x: equal(x, 0) | equal(x, 1), "be 0 or 1, or true or false")


def sums_to_one(x: Tensor, what: str) -> list[Requirement]:
    added = x.reduce()
    return [Requirement(abs(added - 1) <= TOLERANCE, added, f"the sum of {what} must be 1", data_only=True)]


def increasing(x: Tensor, what: str) -> list[Requirement]:
    def step(k: Expr) -> Requirement:
        return Requirement(x.at(k) < x.at(k + 1), x.at(k + 1), f"{what} must increase")

    return [] if x.shape[0].upper <= 1 else everywhere((x.shape[0] - 1,), step)


_factors: WeakKeyDictionary[Tensor, Tensor] = WeakKeyDictionary()


def factor(matrix: Tensor) -> Tensor:
    """The Cholesky factor, as one node however many instances and checks ask for it."""
    if matrix not in _factors:
        _factors[matrix] = tensor.cholesky(matrix)
    return _factors[matrix]


def diagonal(matrix: Tensor) -> Tensor:
    return Tensor(matrix.shape[:1], lambda k: matrix.at(k, k))


def _negligible(x: Tensor, error: Callable[..., Expr], text: str) -> list[Requirement]:
    return everywhere(x.shape, lambda *at: Requirement(abs(error(*at)) <= TOLERANCE, x.at(*at), text, data_only=True))


def symmetric(x: Tensor, what: str) -> list[Requirement]:
    def relative_gap(i: Expr, j: Expr) -> Expr:
        scale = sqrt(abs(x.at(i, i))) * sqrt(abs(x.at(j, j)))
        return where(equal(x.at(i, j), x.at(j, i)), 0, (x.at(i, j) - x.at(j, i)) / scale)

    return _negligible(x, relative_gap, f"{what} must be symmetric")


def positive_definite(x: Tensor, what: str) -> list[Requirement]:
    last = x.shape[0] - 1  # A failure anywhere in the factorisation reaches the last pivot.
    text = f"{what} must be positive definite, with its least eigenvalue above 0"
    return [Requirement(factor(x).at(last, last) > 0, tensor.eigenvalues(x).at(0), text)]


def lower_triangular(x: Tensor, what: str) -> list[Requirement]:
    return _negligible(x, lambda i, j: where(j > i, x.at(i, j) / x.at(i, i), 0), f"{what} must be lower triangular")


def positive_diagonal(x: Tensor, what: str) -> list[Requirement]:
    return positive(diagonal(x), f"the diagonal of {what}")


def unit_diagonal(x: Tensor, what: str) -> list[Requirement]:
    return _negligible(diagonal(x), lambda k: x.at(k, k) - 1, f"{what} must have ones on its diagonal")


def unit_rows(x: Tensor, what: str) -> list[Requirement]:
    lengths = Tensor(x.shape[:1], lambda i: sqrt(x.part(i).map(square).reduce()))
    return _negligible(lengths, lambda i: lengths.at(i) - 1, f"{what} must have rows of length 1")


def check_all(checks: Iterable[Check], x: Tensor, what: str) -> list[Requirement]:
    return [requirement for check in checks for requirement in check(x, what)]
