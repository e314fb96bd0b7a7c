"""What it means to have solved a model, and how to say that it cannot be done."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.errors import Place
from bayesd.exact.marginals import Marginals
from bayesd.ir.expr import Array


class NotExact(Exception):
    """The reason is a clause that can follow "because"."""

    def __init__(self, reason: str, place: Place | None = None) -> None:
        super().__init__(reason)
        self.reason, self.place = reason, place


class Solution(Protocol):
    """The joint posterior of a model's sampled variables. It does not keep the model alive."""

    log_evidence: float

    def marginals(self, array: Array, offsets: Integers) -> Marginals | None:
        """Of some elements of a variable, if they are known."""

    def draw(self, rng: np.random.Generator, count: int) -> dict[Array, Floats]:
        """Independent draws: each array's shape, then an axis of draws."""


def listed(arrays: Sequence[Array] | frozenset[Array]) -> str:
    return " and ".join(f"`{name}`" for name in sorted({array.name for array in arrays}))
