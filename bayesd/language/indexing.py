"""Indexes as users write them (from 1, by label, ranges, gathers) -> positions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesd.errors import InputError, Place, suggestion
from bayesd.ir.evaluate import tabulate
from bayesd.ir.expr import Array, Expr, data, node
from bayesd.ir.tensor import Labels, Tensor, common_axes, gather
from bayesd.ir.traverse import free_variables
from bayesd.language.variables import Texts, Variable, show


@dataclass(frozen=True)
class Subscript:
    values: Tensor | None  # None for a lone `:`.
    crosses: bool = False  # A range makes an axis of its own; other vectors pair up.
    is_test: bool = False  # In R or NumPy it would be a mask. Here its 1 and 0 can only be labels.


@dataclass(frozen=True)
class IndexCheck:
    """What to tell the user if a `checked` position turns out to be out of range."""

    name: str
    place: Place
    labels: Labels | None = None
    strangers: tuple[str, ...] = ()  # Position -1 - k stands for the kth of these labels, which the axis lacks.

    def complaint(self, position: float, size: float) -> str:
        if self.labels is not None:
            label = self.strangers[int(-1 - position)]
            return f"{self.name} has no label `{label}`.{suggestion(label, map(show, self.labels))}"
        if not position.is_integer():
            return f"The index {show(position + 1)} of {self.name} is not a whole number."
        hint = " Indexes start at 1." if position < 0 else ""
        return f"The index {show(position + 1)} is outside {self.name}, which runs from 1 to {show(size)}.{hint}"


def result_axes(subscripts: Sequence[Subscript]) -> list[range]:
    """For each subscript, the axes of the result that run over it."""
    taken, paired, axes = 0, None, []
    for subscript in subscripts:
        if subscript.values is None or subscript.crosses:
            own = range(taken, taken + 1)
        elif subscript.values.rank:
            own = paired = paired or range(taken, taken + subscript.values.rank)
        else:
            own = range(0)
        axes.append(own)
        taken = max(taken, own.stop)
    return axes


class Indexer:
    def __init__(self, texts: Texts, variables: dict[Array, Variable]) -> None:
        self._texts = texts
        self._variables = variables
        self._looked_up: dict[tuple[Array, Labels], tuple[Array, tuple[str, ...]]] = {}

    def select(self, base: Tensor, subscripts: Sequence[Subscript], name: str, place: Place) -> Tensor:
        if len(subscripts) > base.rank:
            has = {0: "is a single number", 1: "has one axis"}.get(base.rank, f"has {base.rank} axes")
            raise InputError(f"{name} {has}, so it cannot take {len(subscripts)} index(es).")
        axes = result_axes(subscripts)
        paired = common_axes([s.values for s in subscripts if s.values is not None and not s.crosses])
        shape: dict[int, Expr] = {}
        labels: dict[int, Labels | None] = {}
        for axis, (subscript, own) in enumerate(zip(subscripts, axes, strict=True)):
            values = subscript.values
            if values is None:
                sizes, names = base.shape[axis : axis + 1], base.labels[axis : axis + 1]
            else:
                if subscript.is_test and values.rank and not base.labels[axis]:
                    raise InputError("A condition is not an index. Select by it with `x[which(condition)]`.", place)
                _check_kind(values, base.labels[axis], name)
                sizes, names = (values.shape, values.labels) if subscript.crosses else paired
            shape.update(zip(own, sizes, strict=False))
            labels.update(zip(own, names, strict=False))

        def element(*at: Expr) -> Expr:
            position = [
                at[own.start]
                if subscript.values is None
                else self._position(subscript.values.at(*at[own.start : own.stop]), base, axis, name, place)
                for axis, (subscript, own) in enumerate(zip(subscripts, axes, strict=True))
            ]
            return gather(base, (*position, *at[len(shape) :]))

        rest = slice(len(subscripts), None)
        return Tensor([*shape.values(), *base.shape[rest]], element, [*labels.values(), *base.labels[rest]], base.text)

    def _position(self, value: Expr, base: Tensor, axis: int, name: str, place: Place) -> Expr:
        size, labels = base.shape[axis], base.labels[axis]
        if labels is None:
            position, check = value - 1, IndexCheck(name, place)
        elif not value.known:
            raise InputError(f"{name} is indexed by label, so its index must come from the data.", place)
        else:
            position, strangers = self._look_up(value, labels)
            check = IndexCheck(name, place, labels, strangers)
        if not position.known or (position.whole and position.lower >= 0 and (position < size).number == 1):
            return position
        return node("checked", (position, size), check)

    def _look_up(self, value: Expr, labels: Labels) -> tuple[Expr, tuple[str, ...]]:
        if value.op == "load":
            source, at = value.payload, value.args
        else:
            at = free_variables(value)
            source = data("labels", tabulate(value, at))
        if (source, labels) not in self._looked_up:
            text = bool(labels) and isinstance(labels[0], str)
            number = {label: k for k, label in enumerate(labels)}
            distinct, which = np.unique(source.values, return_inverse=True)
            found = ["null" if x != x else self._texts.text(x) if text else x for x in distinct.tolist()]
            strangers = [label for label in found if label not in number]
            number.update({label: -1 - k for k, label in enumerate(strangers)})
            positions = data(source.name, np.array([number[label] for label in found])[which].reshape(source.shape))
            self._looked_up[source, labels] = positions, tuple(map(show, strangers))
            if source in self._variables:
                self._variables[positions] = self._variables[source]  # So that a null is still named.
        positions, unknown = self._looked_up[source, labels]
        if len(at) == 1 and np.array_equal(np.asarray(positions.values), np.arange(len(labels))):
            return at[0], unknown  # Every label in order, as in `a[levels(g)]`: the rewrites then see a whole axis.
        return positions[at], unknown


def _check_kind(values: Tensor, labels: Labels | None, name: str) -> None:
    text_labels = bool(labels and isinstance(labels[0], str))
    if values.text and not text_labels:
        raise InputError(f"{name} is indexed by text but has no such labels. Define it over them: `a[levels(group)]`.")
    if text_labels and not values.text:
        raise InputError(f"{name} is labelled with text, so it is indexed by label, not by number.")
