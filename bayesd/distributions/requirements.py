"""Conditions on arguments and observations, each with the words that explain a breach."""

import math
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from bayesd.ir import tensor
from bayesd.ir.expr import TRUE, Expr
from bayesd.ir.functions import certain, equal, floor, maximum, minimum, smallest, sqrt, square, total, where
from bayesd.ir.tensor import Tensor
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


def each(x: Tensor, test: Callable[[Expr], Expr], text: str, data_only: bool = False) -> list[Requirement]:
    """That every element passes a test. The subject of a vector is its first element to fail."""
    element, variables = x.general()
    passes = test(element)
    if passes is TRUE or (x.rank and certain(passes)):
        return []
    if x.rank == 1:
        last = x.shape[0] - 1
        first_to_fail = smallest(x.shape[0], lambda k: where(test(x.at(k)), last, k))
        element = substitute(element, {variables[0]: first_to_fail})
    elif x.rank:
        element = x.map(lambda value: where(test(value), 0, value)).reduce()
    holds = equal(x.map(lambda value: ~test(value)).reduce(), 0) if x.rank else passes
    return [Requirement(holds, element, text, data_only)]


def _every_element(test: Callable[[Expr], Expr], must: str, data_only: bool = False) -> Check:
    return lambda x, what: each(x, test, f"{what} must {must}", data_only)


finite = _every_element(lambda x: abs(x) < math.inf, "be finite", data_only=True)
a_number = _every_element(lambda x: x <= math.inf, "be a number", data_only=True)
positive = _every_element(lambda x: x > 0, "be positive")
non_negative = _every_element(lambda x: x >= 0, "not be negative")
at_most_one = _every_element(lambda x: x <= 1, "be at most 1")
whole = _every_element(lambda x: equal(floor(x), x), "be a whole number")
zero_or_one = _every_element(lambda x: equal(x, 0) | equal(x, 1), "be 0 or 1, or true or false")


def sums_to_one(x: Tensor, what: str) -> list[Requirement]:
    added = x.reduce()
    return [Requirement(abs(added - 1) <= TOLERANCE, added, f"{what} must sum to 1", data_only=True)]


def increasing(x: Tensor, what: str) -> list[Requirement]:
    steps = Tensor([maximum(x.shape[0] - 1, 0)], lambda k: x.at(k + 1) - x.at(k))
    return [] if steps.shape[0].number == 0 else each(steps, lambda step: step > 0, f"{what} must increase")


@lru_cache(maxsize=16)
def factor(matrix: Tensor) -> Tensor:
    """The Cholesky factor, as one node however many instances and checks ask for it."""
    return tensor.cholesky(matrix)


def diagonal(matrix: Tensor) -> Tensor:
    return Tensor(matrix.shape[:1], lambda k: matrix.at(k, k))


def _negligible(errors: Tensor, subject: Tensor, text: str) -> list[Requirement]:
    holds = all_hold(each(errors, lambda error: abs(error) <= TOLERANCE, text))
    return [Requirement(holds, subject.reduce(smallest), text, data_only=True)]


def symmetric(x: Tensor, what: str) -> list[Requirement]:
    def relative_gap(i: Expr, j: Expr) -> Expr:
        scale = sqrt(abs(x.at(i, i))) * sqrt(abs(x.at(j, j)))
        return where(equal(x.at(i, j), x.at(j, i)), 0, (x.at(i, j) - x.at(j, i)) / scale)

    return _negligible(Tensor(x.shape, relative_gap), x, f"{what} must be symmetric")


def positive_definite(x: Tensor, what: str) -> list[Requirement]:
    last = x.shape[0] - 1  # A failure anywhere in the factorisation reaches the last pivot.
    return [
        Requirement(factor(x).at(last, last) > 0, diagonal(x).reduce(smallest), f"{what} must be positive definite")
    ]


def lower_triangular(x: Tensor, what: str) -> list[Requirement]:
    above = Tensor(x.shape, lambda i, j: where(j > i, minimum(abs(x.at(i, j) / x.at(i, i)), 1), 0))
    return _negligible(above, x, f"{what} must be lower triangular")


def positive_diagonal(x: Tensor, what: str) -> list[Requirement]:
    return positive(diagonal(x), f"the diagonal of {what}")


def unit_diagonal(x: Tensor, what: str) -> list[Requirement]:
    return _negligible(diagonal(x).map(lambda value: value - 1), x, f"{what} must have ones on its diagonal")


def unit_rows(x: Tensor, what: str) -> list[Requirement]:
    excess = Tensor(x.shape[:1], lambda i: total(x.shape[1], lambda j: square(x.at(i, j))) - 1)
    return _negligible(excess, x, f"{what} must have rows of length 1")


def check_all(checks: Iterable[Check], x: Tensor, what: str) -> list[Requirement]:
    return [requirement for check in checks for requirement in check(x, what)]
