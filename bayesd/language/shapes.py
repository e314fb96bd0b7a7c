"""A variable's shape and labels, from the statements that define it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bayesd import limits
from bayesd.errors import InputError, LimitError
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import Array
from bayesd.ir.tensor import Labels, Shape, Tensor
from bayesd.language import syntax
from bayesd.language.checks import Loops, check_iterations
from bayesd.language.expressions import Translator, at_place
from bayesd.language.indexing import result_axes
from bayesd.language.scope import Scope
from bayesd.language.variables import Levels, Variable, show


@dataclass
class _Axis:
    size: int | None = None
    labels: dict[str | float, None] = field(default_factory=dict)
    numbers: set[float] = field(default_factory=set)  # Single indexes, which are labels if the axis has any.

    def reach(self, size: int) -> None:
        self.size = max(self.size or 0, size)


@dataclass(frozen=True)
class Definition:
    statement: syntax.Statement
    scope: Scope
    right: tuple[Shape, tuple[Labels | None, ...]] | None  # The right side's axes, where they can be known yet.


def shape_variable(
    name: str, definitions: Sequence[Definition], translator: Translator, like: Variable | None = None
) -> Variable:
    """An observed variable is `like` its values, where its statements leave an axis open."""
    sizes = like.array.shape if like else ()
    axes = [_Axis(labels=dict.fromkeys(labels or ())) for labels in (like.labels if like else ())]
    for definition in definitions:
        with at_place(definition.statement.place):
            _measure(definition, axes, translator, sizes)
    for axis, size in zip(axes, sizes, strict=False):
        axis.size = size if axis.size is None else axis.size
    place = definitions[0].statement.place
    if any(axis.size is None for axis in axes):
        raise InputError(f"The size of `{name}` is not known. Write a range such as `1:K` in place of `:`.", place)
    labels: list[Labels | None] = [_labels(name, axis) for axis in axes]
    shape = tuple(len(own) if own else axis.size or 0 for axis, own in zip(axes, labels, strict=True))
    if math.prod(shape) > limits.ELEMENTS or len(shape) > limits.AXES:
        raise LimitError(f"`{name}` is past the limit of {limits.ELEMENTS:,} elements or {limits.AXES} axes.", place)
    return Variable(Array(name, shape), tuple(labels), place=place)


def _labels(name: str, axis: _Axis) -> Labels | None:
    if not axis.labels:
        return None
    labels = axis.labels.keys() | axis.numbers
    if len({isinstance(label, str) for label in labels}) > 1:
        raise InputError(f"`{name}` is defined both by text labels and by numbers.")
    return tuple(sorted(labels))  # type: ignore[return-value]


def _measure(definition: Definition, axes: list[_Axis], translator: Translator, like: Sequence[int]) -> None:
    statement, loops = definition.statement, translator.loops(definition.scope)
    subscripts = translator.subscripts(statement.subscripts, definition.scope)
    owned = result_axes(subscripts)
    kept = max((own.stop for own in owned), default=0)
    shape, labels = definition.right or ((), ())
    axes += [_Axis() for _ in range(len(subscripts) + max(len(shape) - kept, 0) - len(axes))]
    rank = kept + max(len(like) - len(subscripts), 0)
    shift = min(len(shape) - rank, 0)  # A distribution with fewer axes takes the last ones.

    def copy(axis: _Axis, source: int) -> None:
        if 0 <= source < len(shape):
            check_iterations(loops, f"`{statement.name}`", statement.place)
            axis.reach(int(Frame().instances(loops).column(shape[source]).max(initial=0)))
            axis.labels.update(dict.fromkeys(labels[source] or ()))

    for k, (axis, subscript, own) in enumerate(zip(axes, subscripts, owned, strict=False)):
        if subscript.values is None:
            copy(axis, own.start + shift)
        else:
            _reach(axis, subscript.values, loops, statement, translator)
            axis.reach(like[k] if k < len(like) else 0)
    for axis, source in zip(axes[len(subscripts) :], range(kept + shift, len(shape)), strict=False):
        copy(axis, source)


def _reach(axis: _Axis, values: Tensor, loops: Loops, statement: syntax.Statement, translator: Translator) -> None:
    axis.reach(0)
    if isinstance(values, Levels):
        axis.labels.update(dict.fromkeys(values.domain))
        return
    body, variables = values.general()
    if not body.known:
        raise InputError(f"An index on the left of `{statement.operator}` must come from the data.")
    check_iterations(loops + variables, f"`{statement.name}`", statement.place)
    translator.check.reads([body], loops + variables)
    taken = Frame().instances(loops + variables).column(body)
    if values.text:
        axis.labels.update(dict.fromkeys(map(translator.texts.text, np.unique(taken))))
        return
    if not np.isfinite(taken).all():
        raise InputError(f"An index of `{statement.name}` is {show(taken[~np.isfinite(taken)][0])}.")
    axis.reach(int(taken.max(initial=0)))
    if body.op == "const":
        axis.numbers.add(body.payload)
