"""The data of a request -> variables. A name is read only if the program uses it."""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from bayesd import limits
from bayesd.arrays import Floats
from bayesd.errors import InputError, LimitError
from bayesd.ir.expr import data
from bayesd.language.variables import Texts, Variable

Data = Mapping[str, Any] | Sequence[Mapping[str, Any]]
NESTED = (list, tuple, np.ndarray)


def columns(given: Data) -> dict[str, Any]:
    """Values by name, whether they came that way or as rows. A row that lacks a name has a null there."""
    if not isinstance(given, Mapping):
        for number, row in enumerate(given, 1):
            if not isinstance(row, Mapping):
                raise InputError(
                    f"Data given as a list must hold row objects, and row {number} is not one.", field="data"
                )
        given = {name: [row.get(name) for row in given] for name in dict.fromkeys(chain.from_iterable(given))}
    return {unicodedata.normalize("NFC", name): value for name, value in given.items()}


def read_variable(name: str, value: Any, texts: Texts) -> Variable:
    try:
        values, text = _convert(name, value, texts)
    except InputError as error:
        error.field = f"data.{name}"
        raise
    array, present = data(name, values), ~np.isnan(values)
    return Variable(array, (None,) * values.ndim, text, None if present.all() else present, given=array)


def _convert(name: str, value: Any, texts: Texts) -> tuple[Floats, bool]:
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        _check_size(name, value.shape)
        return value.astype(np.float64, copy=False), False
    leaves, shape, kinds = flatten(name, value)
    kinds.discard(type(None))
    if all(issubclass(kind, Real | np.bool_) for kind in kinds):
        try:
            return np.array(leaves, dtype=np.float64).reshape(shape), False
        except OverflowError:
            raise InputError(f"`{name}` holds a number too large for double precision.") from None
    if all(issubclass(kind, str) for kind in kinds):
        codes = {leaf: math.nan if leaf is None else texts.code(str(leaf)) for leaf in dict.fromkeys(leaves)}
        return np.array([codes[leaf] for leaf in leaves]).reshape(shape), True
    for k, leaf in enumerate(leaves):
        if not (leaf is None or isinstance(leaf, Real | np.bool_ | str)):
            raise InputError(f"`{_element(name, shape, k)}` must be a number, text, true, false, null or a list.")
    words = [k for k, leaf in enumerate(leaves) if isinstance(leaf, str)]
    numbers = [k for k, leaf in enumerate(leaves) if isinstance(leaf, Real)]
    odd = min(words, numbers, key=len)[0]
    raise InputError(
        f"`{name}` mixes numbers and text: `{_element(name, shape, odd)}` is {str(leaves[odd])[:60]!r}."
        " Write null for a missing value, and labels all as text or all as numbers."
    )


def flatten(name: str, value: Any) -> tuple[list[Any], tuple[int, ...], set[type]]:
    level, shape, kinds = [value], tuple[int, ...](), {type(value)}
    while any(issubclass(kind, NESTED) for kind in kinds):
        lengths = [len(item) if isinstance(item, NESTED) else None for item in level]
        if len(set(lengths)) > 1:
            odd = next(k for k, length in enumerate(lengths) if length != lengths[0])
            sizes = ["is not a list" if lengths[k] is None else f"has length {lengths[k]}" for k in (0, odd)]
            raise InputError(
                f"`{name}` is ragged: `{_element(name, shape, 0)}` {sizes[0]} and `{_element(name, shape, odd)}`"
                f" {sizes[1]}. Pad the rows with null, or send one long vector with a vector of groups."
            )
        shape += (len(level[0]),)
        _check_size(name, shape)
        level = list(chain.from_iterable(level))
        kinds = set(map(type, level))
    return level, shape, kinds


def _check_size(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) > limits.AXES:
        raise LimitError(f"`{name}` is nested deeper than the limit of {limits.AXES} axes.")
    if math.prod(shape) > limits.ELEMENTS:
        raise LimitError(f"`{name}` has more than the limit of {limits.ELEMENTS:,} elements.")


def _element(name: str, shape: tuple[int, ...], offset: int) -> str:
    return f"{name}[{','.join(str(k + 1) for k in np.unravel_index(offset, shape))}]" if shape else name
