"""Which values an observed variable has under new data. Its other elements are simulated."""

from dataclasses import dataclass, replace

import numpy as np

from bayesd.errors import InputError
from bayesd.ir.expr import Array
from bayesd.language.build import Builder
from bayesd.language.variables import Variable
from bayesd.prediction.changes import Changes, continues, holding, known_values, moved_into
from bayesd.prediction.outline import Outline


@dataclass(frozen=True)
class Observed:
    variable: Variable  # As data, with NaN where it has no value.
    supplied: bool  # By the new data.
    same_rows: bool  # It still begins with the fitted observations, so the draws of missing ones still hold.


def observed_values(
    name: str, fitted: Builder, definitions: Outline, program: Outline, changes: Changes, forget: bool
) -> Observed:
    """`definitions` holds the `=` statements that may compute it from data, which `program` no longer has."""
    old = changes.fitted[name]
    sources = definitions.upstream([name])
    if not forget and sources.isdisjoint(changes.withdrawn):
        new = changes.variables.get(name)
        if new is None and sources & changes.variables.keys():
            new = _recomputed(name, definitions, program, changes)
        if new is not None:
            return Observed(new, supplied=True, same_rows=continues(old, new))
    else:
        forget = True
    pairs = [
        (changes.fitted[other], changes.variables[other])
        for other in program.upstream([name]) & changes.variables.keys()
    ]
    resized = [(was, now) for was, now in pairs if was.array.shape and was.array.shape != now.array.shape]
    forget = forget or not all(continues(*pair) for pair in resized)  # Other rows have other observations.
    values = known_values(old)
    kept = holding(old, np.where(fitted.written(old, "~"), np.nan, values) if forget else values)
    rows = {now.array.shape[:1] for was, now in resized if was.array.shape[:1] == old.array.shape[:1]}
    if len(rows) == 1 and not old.labels[0]:
        kept = moved_into(kept, replace(old, array=Array(name, rows.pop() + old.array.shape[1:])))
    return Observed(kept, supplied=False, same_rows=not forget)


def _recomputed(name: str, definitions: Outline, program: Outline, changes: Changes) -> Variable | None:
    """`log_y` from a new `y`. None if the new data say nothing of it, as when only `T` has grown."""
    needed = definitions.needed_for([name])
    gaps = [v for v in changes.variables.values() if v.name in needed.read and v.defined is not None and not v.text]
    try:
        # A comparison would turn a null into 0. What depends on the filling is unknown.
        first, *others = (
            _computed(name, needed, changes, gaps, x) for x in (np.nan, -np.inf, np.inf)[: 3 if gaps else 1]
        )
    except InputError:
        if needed.read & changes.variables.keys() <= program.read:
            return None
        raise
    values = known_values(first)
    for other in others:
        values = np.where(known_values(other) == values, values, np.nan)
    return holding(first, values)


def _computed(name: str, needed: Outline, changes: Changes, gaps: list[Variable], filling: float) -> Variable:
    translator = changes.translator()
    for variable in gaps:
        filled = holding(variable, np.where(np.isnan(known_values(variable)), filling, known_values(variable)))
        translator.declare(replace(filled, defined=None))
    Builder(needed.body, translator).declare_variables()
    return translator.variables[name]
