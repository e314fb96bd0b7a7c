"""Which items differ in their numbers alone."""

from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np

from bayesd.errors import InputError
from bayesd.language.data import columns, read_variable
from bayesd.language.variables import Texts
from bayesd.sources import Source


class Likeness:
    """Equal for items with one program, the same shapes of numbers, and the same data wherever text or null occurs."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[Any, Hashable]] = {}  # Holding a value keeps its id from being used again.

    def __call__(self, source: Source) -> Hashable:
        return source.code, frozenset((name, self._of(name, value)) for name, value in columns(source.data).items())

    def _of(self, name: str, value: Any) -> Hashable:
        if id(value) not in self._seen:
            self._seen[id(value)] = value, _describe(name, value)
        return self._seen[id(value)][1]


def _describe(name: str, value: Any) -> Hashable:
    with suppress(InputError):  # Data that the program does not read may be anything.
        variable = read_variable(name, value, Texts())
        if not variable.text and variable.defined is None:
            return variable.array.shape
    return repr(value.tolist() if isinstance(value, np.ndarray) else value)
