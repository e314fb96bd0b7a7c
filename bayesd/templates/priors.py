"""A template's program with the user's priors in place of its own.

A default prior is a line of the form `name ~ d` or `name[levels(data), 1:2] ~ d`, after the program's first blank line.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesd.distributions import Distribution
from bayesd.errors import InputError, suggestion
from bayesd.ir.expr import Array
from bayesd.language import syntax
from bayesd.language.priors import in_prior, parse_prior, read_prior
from bayesd.language.scope import Scope
from bayesd.language.variables import Variable
from bayesd.language.writing import write, write_number

PRIOR = re.compile(r"^(?P<name>\w+)(?P<subscripts>\[[^]]*\])? ~ (?P<distribution>.*)$", re.MULTILINE)
Position = tuple[int, ...]


class Range(NamedTuple):
    """Where a parameter can lie. Every prior is cut to it."""

    lower: float = -math.inf
    upper: float = math.inf
    closed: bool = False  # It may be fixed at an end.
    whole: bool = False


class Priors:
    """`code` is the new program. Labels that it needs are added to `data`."""

    def __init__(
        self, code: str, given: Mapping[str, str | float], ranges: Mapping[str, Range], data: dict[str, Any]
    ) -> None:
        model, _, rest = code.partition("\n\n")
        self._lines = {line["name"]: line for line in PRIOR.finditer(rest)}
        self._ranges, self._data = ranges, data
        self.notes: list[str] = []
        self._chosen: dict[str, dict[Position | None, str]] = {}
        for key, prior in given.items():
            with in_prior(key, f"model.options.priors.{key}"):
                name, position = self._element(unicodedata.normalize("NFC", key))
                self._chosen.setdefault(name, {})[position] = self._right_side(name, key, prior)
        self.code = f"{model}\n\n{PRIOR.sub(self._statements, rest)}"

    def _axes(self, name: str) -> list[tuple[str, list[Any]]]:
        """How each axis is written, and its labels or its indexes."""
        written = self._lines[name]["subscripts"]
        return [
            (axis, sorted(set(self._data[axis[7:-1]])) if "(" in axis else list(range(1, int(axis[2:]) + 1)))
            for axis in (written[1:-1].split(", ") if written else ())
        ]

    def _element(self, key: str) -> tuple[str, Position | None]:
        name, bracket, indexes = key.partition("[")
        if name not in self._lines:
            hint = suggestion(name, self._lines) or f" These do: {', '.join(self._lines)}."
            raise InputError(f"`{name}` does not take a prior.{hint}")
        if not bracket:
            return name, None
        labels = tuple(tuple(labels) for _, labels in self._axes(name))
        variable = Variable(Array(name, tuple(map(len, labels))), labels)
        offset = variable.offset_of(indexes[:-1]) if indexes.endswith("]") else None
        if offset is None:
            raise InputError(f"`{name}` has no such element. Its first is `{variable.element_name(0)}`.")
        return name, tuple(map(int, np.unravel_index(offset, variable.array.shape)))

    def _right_side(self, name: str, key: str, prior: str | float) -> str:
        limits = self._ranges.get(name, Range())
        tree = parse_prior(prior)
        scalars = [other for other, line in self._lines.items() if not line["subscripts"] and other != name]
        if isinstance(tree, syntax.Call) and (unknown := sorted(set(syntax.names_in(tree)).difference(scalars))):
            raise InputError(
                f"`{unknown[0]}` is not another scalar parameter of this model.", Scope().find(unknown[0], tree)
            )
        if not isinstance(found := read_prior(tree, scalars), Distribution):
            return f"= {write_number(_fixed_value(found, limits))}"
        text, support = write(tree), found.support
        if limits.whole and support.kind != "integer":
            raise InputError("It takes a distribution of whole numbers, such as `bernoulli(0.2)`.")
        cuts = {"lower": limits.lower} if support.lower.lower < limits.lower else {}
        cuts |= {"upper": limits.upper} if support.upper.upper > limits.upper else {}
        if not cuts:
            return f"~ {text}"
        if support.upper.upper <= limits.lower or support.lower.lower >= limits.upper:
            raise InputError(f"It lies outside the parameter's range, {limits.lower:g} to {limits.upper:g}.")
        self.notes.append(f"The prior of `{key}` was cut to its range, {limits.lower:g} to {limits.upper:g}.")
        return f"~ truncated({text}, {', '.join(f'{side}={write_number(at)}' for side, at in cuts.items())})"

    def _statements(self, line: re.Match[str]) -> str:
        name = line["name"]
        chosen = dict(self._chosen.get(name, {}))
        default = chosen.pop(None, f"~ {line['distribution']}")
        if not chosen:
            return f"{name}{line['subscripts'] or ''} {default}"
        axes, statements = self._axes(name), []
        for box in _boxes([len(labels) for _, labels in axes], [position for position in chosen if position]):
            subscripts = f"[{', '.join(self._subscript(*axis, taken) for axis, taken in zip(axes, box, strict=True))}]"
            right = chosen.get(tuple(taken[0] for taken in box), default.replace(line["subscripts"], subscripts))
            statements.append(f"{name}{subscripts} {right}")
        return "\n".join(statements)

    def _subscript(self, written: str, labels: Sequence[Any], taken: Sequence[int]) -> str:
        if len(taken) == len(labels):
            return written
        if "(" not in written:  # An axis without labels has two elements.
            return str(labels[taken[0]])
        name = f"labels_{sum(name.startswith('labels_') for name in self._data) + 1}"
        self._data[name] = [labels[k] for k in taken]
        return f"levels({name})"


def _fixed_value(value: float, limits: Range) -> float:
    inside = limits.lower < value < limits.upper or (limits.closed and value in (limits.lower, limits.upper))
    if not (inside and math.isfinite(value)) or (limits.whole and not value.is_integer()):
        kind = "whole number" if limits.whole else "number"
        raise InputError(f"A fixed value must be one {kind} between {limits.lower:g} and {limits.upper:g}.")
    return value


def _boxes(shape: Sequence[int], singled_out: Sequence[Position]) -> Iterator[list[list[int]]]:
    """Blocks that cover an array, as positions along each axis. Each element that is singled out is a block."""
    if not shape:
        yield []
        return
    touched = sorted({position[0] for position in singled_out})
    if untouched := sorted(set(range(shape[0])).difference(touched)):
        yield [untouched, *(list(range(size)) for size in shape[1:])]
    for k in touched:
        for rest in _boxes(shape[1:], [position[1:] for position in singled_out if position[0] == k]):
            yield [[k], *rest]
