"""A named array as the user sees it: its labels, its elements' names and which of them exist."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesd.arrays import Flags, Integers
from bayesd.errors import Place
from bayesd.ir.expr import Array
from bayesd.ir.tensor import Labels, Tensor, whole_array


class Levels(Tensor):
    """Some or all of a set of labels. As an index on the left of a statement, it labels that axis."""

    domain: Labels

    @classmethod
    def of(cls, tensor: Tensor, domain: Labels) -> "Levels":
        levels = cls(tensor.shape, tensor.at, tensor.labels, tensor.text)
        levels.domain = domain
        return levels


class Texts:
    """One number for each distinct piece of text in a model, so that expressions hold only numbers."""

    def __init__(self) -> None:
        self._codes: dict[str, int] = {}
        self._texts: list[str] = []

    def code(self, text: str) -> float:
        if text not in self._codes:
            self._codes[text] = len(self._texts)
            self._texts.append(text)
        return float(self._codes[text])

    def copy(self) -> "Texts":
        other = Texts()
        other._codes, other._texts = dict(self._codes), list(self._texts)
        return other

    def text(self, code: float) -> str:
        return self._texts[int(code)]


def show(label: Any) -> str:
    """A label or a value as a user would write it."""
    if isinstance(label, str):
        return label
    return f"{label:.0f}" if abs(label) < 1e16 and float(label).is_integer() else repr(float(label))


@dataclass(eq=False)
class Variable:
    array: Array
    labels: tuple[Labels | None, ...]
    text: bool = False
    defined: Flags | None = None  # Which elements have a value, if not all.
    domain: Labels | None = None  # Set if it holds the result of `levels`.
    given: Array | None = None  # The values from the request, NaN where they were null.
    place: Place | None = None  # Of its first definition.

    @property
    def name(self) -> str:
        return self.array.name

    def tensor(self) -> Tensor:
        tensor = whole_array(self.array, self.labels, self.text)
        return tensor if self.domain is None else Levels.of(tensor, self.domain)

    @cached_property
    def _axes(self) -> list[dict[str, int] | None]:
        return [{show(label): k for k, label in enumerate(labels)} if labels else None for labels in self.labels]

    def element_names(self, offsets: Integers) -> list[str]:
        if not self.array.shape:
            return [self.name] * len(offsets)
        parts = [
            [show(labels[k]) if labels else str(k + 1) for k in positions.tolist()]
            for positions, labels in zip(np.unravel_index(offsets, self.array.shape), self.labels, strict=True)
        ]
        return [f"{self.name}[{','.join(position)}]" for position in zip(*parts, strict=True)]

    def element_name(self, offset: int) -> str:
        return self.element_names(np.array([offset]))[0]

    def offset_of(self, indexes: str, axis: int = 0, offset: int = 0) -> int | None:
        """The element whose name has `indexes` between its brackets. A label may itself hold commas."""
        if axis == len(self.labels):
            return None
        labels, size, last = self._axes[axis], self.array.shape[axis], axis == len(self.labels) - 1
        for end in [len(indexes)] if last else [k for k, character in enumerate(indexes) if character == ","]:
            word = indexes[:end]
            if labels:
                position = labels.get(word, labels.get(word.strip(), -1))
            else:
                position = int(word) - 1 if word.strip().isdecimal() and len(word) < 20 else -1
            if 0 <= position < size:
                found = offset * size + position
                deeper = found if last else self.offset_of(indexes[end + 1 :], axis + 1, found)
                if deeper is not None:
                    return deeper
        return None
