"""New data beside the fitted data: which names change, and which elements are the same ones as before."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.errors import InputError, listed, suggestion
from bayesd.ir.expr import data
from bayesd.language.data import read_variable
from bayesd.language.expressions import Translator
from bayesd.language.model import Model
from bayesd.language.variables import Variable


def known_values(variable: Variable) -> Floats:
    """Of data, or of an observed variable, with NaN for its missing values."""
    values = (variable.given or variable.array).values
    assert values is not None
    return values


def holding(variable: Variable, values: Floats) -> Variable:
    """The variable as data with these values."""
    array, present = data(variable.name, values), ~np.isnan(values)
    labels = variable.labels if len(variable.labels) == values.ndim else (None,) * values.ndim
    return replace(variable, array=array, given=array, labels=labels, defined=None if present.all() else present)


def shared_elements(old: Variable, new: Variable) -> tuple[Integers, Integers]:
    """The offsets in each of the elements that both have: by label where there are labels, else by position."""
    ours, theirs = np.zeros((2, int(len(old.labels) == len(new.labels))), np.int64)
    for before, after, was, now in zip(old.labels, new.labels, old.array.shape, new.array.shape, strict=False):
        here = there = np.arange(min(was, now))
        if before and after:
            number = {label: k for k, label in enumerate(after)}
            here = np.array([k for k, label in enumerate(before) if label in number], np.int64)
            there = np.array([number[before[k]] for k in here], np.int64)
        ours, theirs = np.add.outer(ours * was, here).ravel(), np.add.outer(theirs * now, there).ravel()
    return ours, theirs


def moved_into(old: Variable, new: Variable) -> Variable:
    """The values of `old` in the shape of `new`, with NaN for the elements that it lacks."""
    values, (ours, theirs) = np.full(new.array.size, np.nan), shared_elements(old, new)
    values[theirs] = known_values(old).ravel()[ours]
    return holding(replace(old, labels=new.labels), values.reshape(new.array.shape))


def continues(old: Variable, new: Variable) -> bool:
    """Whether the new values are the old ones, perhaps followed by more."""
    ours, theirs = shared_elements(old, new)
    before, after = known_values(old).ravel(), known_values(new).ravel()
    return ours.size == before.size and np.array_equal(before[ours], after[theirs], equal_nan=True)


class Changes:
    """`variables` holds the data that differ from the fitted data. Names that were sent as null are `withdrawn`."""

    def __init__(self, model: Model, fitted: Translator, given: Mapping[str, Any], asked: Collection[str]) -> None:
        """The names that are `asked` for directly need not be the model's."""
        self.texts = fitted.texts.copy()
        self.given = {**fitted.given, **given}
        self.fitted = {name: v for name, v in model.variables.items() if name in fitted.given or name in model.observed}
        for name in sorted(fitted.given.keys() & set(asked) - self.fitted.keys()):
            self.fitted[name] = read_variable(name, fitted.given[name], self.texts)
        self.ignored = [name for name in given if name not in self.fitted and name not in asked]
        self._check_names(model, fitted, given)
        self.withdrawn = {name for name in given if name in self.fitted and given[name] is None}
        sent = {name: self._read(name, given[name]) for name in given if name in self.fitted.keys() - self.withdrawn}
        sent = {name: self._repeated(variable, sent, model.observed) for name, variable in sent.items()}
        self.variables = {
            name: variable
            for name, variable in sent.items()
            if variable.array.shape != self.fitted[name].array.shape or not continues(self.fitted[name], variable)
        }

    def _check_names(self, model: Model, fitted: Translator, given: Mapping[str, Any]) -> None:
        for name in given:
            if name in model.variables and name not in self.fitted:
                message = f"`{name}` is defined by the model, so new data cannot set it."
                raise InputError(message, field=f"data.{name}")
        for name in self.ignored:
            hint = "" if name in fitted.given else suggestion(name, self.fitted.keys() - given.keys())
            if hint or len(self.ignored) == len(given):
                names = listed(self.fitted, 12) or "none"
                message = f"The model reads no data called `{name}`.{hint or f' Its data are {names}.'}"
                raise InputError(message, field=f"data.{name}")

    def _read(self, name: str, value: Any) -> Variable:
        old, new = self.fitted[name], read_variable(name, value, self.texts)
        if old.text != new.text and not np.isnan(known_values(new)).all():
            was, now = ("text", "numbers") if old.text else ("numbers", "text")
            raise InputError(f"`{name}` held {was} in the fit, but the new data hold {now}.", field=f"data.{name}")
        if not new.array.size:
            raise InputError(f"`{name}` is empty in the new data.", field=f"data.{name}")
        return holding(old, known_values(new))

    def _repeated(self, variable: Variable, sent: Mapping[str, Variable], observed: Collection[str]) -> Variable:
        """One value sent for a column stands for every row: the new rows, the fitted ones, or else a single row."""
        shape = self.fitted[variable.name].array.shape
        if variable.array.shape or len(shape) != 1:
            return variable
        table = [name for name, old in self.fitted.items() if old.array.shape[:1] == shape]
        lengths = [sent[name].array.shape[0] for name in table if name in sent and sent[name].array.shape]
        lengths += [shape[0] for name in table if name not in sent and name not in observed]
        return holding(variable, np.full([*lengths, 1][0], known_values(variable)))

    def translator(self) -> Translator:
        """One that starts with the new data, and reads again nothing that has been read."""
        translator = Translator(dict(self.given), self.texts)
        for name, old in self.fitted.items():
            if name in self.given:
                gone = holding(old, np.full(old.array.shape, np.nan)) if name in self.withdrawn else old
                translator.declare(self.variables.get(name, gone))
        return translator
