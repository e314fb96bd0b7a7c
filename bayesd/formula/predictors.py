"""The terms of one formula -> one linear predictor, with its parameters and their priors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesd.arrays import Floats
from bayesd.errors import InputError
from bayesd.formula.computing import numbers
from bayesd.formula.design import Column, design
from bayesd.formula.families import WEAK
from bayesd.formula.frame import Frame
from bayesd.formula.groups import Groups
from bayesd.formula.monotonic import write_monotonic
from bayesd.formula.parsing import Arguments, spell
from bayesd.formula.priors import of_thresholds
from bayesd.formula.processes import write_process
from bayesd.formula.program import MARK, Program, Quantity, joined, written
from bayesd.formula.smooths import write_smooth
from bayesd.formula.terms import PROCESSES, SERIES, SMOOTHS, Terms

MOST_WRITTEN_OUT = 8  # With more columns than this, the design is a matrix.
LINE_WIDTH = 100


@dataclass(frozen=True)
class Role:
    """What a predictor is for."""

    parameter: str  # Empty for the mean.
    intercept: str = WEAK  # The default prior of its centred intercept.
    classes: tuple[str, ...] = ()  # Further keys that reach that intercept.
    nonlinear: bool = False
    thresholds: int = 0  # They take the place of the intercept.


def total_offset(terms: Terms, frame: Frame) -> Floats:
    return sum((numbers(Arguments(call, "x")["x"], frame) for call in terms.calls("offset")), np.zeros(frame.rows))


class PredictorWriter:
    def __init__(self, terms: Terms, role: Role, program: Program, groups: Groups) -> None:
        self._terms, self._role, self._program, self._groups = terms, role, program, groups
        self._classes = [joined("b", role.parameter), "b"]
        self.thresholds = ""

    def write(self) -> Quantity:
        terms, role, program = self._terms, self._role, self._program
        if role.parameter and (series := terms.calls(*SERIES)):
            raise InputError(f"`{spell(series[0])}` is supported only in the formula of the mean.", series[0].place)
        if role.thresholds and not terms.intercept:
            raise InputError("The thresholds of an ordinal model are its intercepts, so they cannot be removed.")
        constant, parts = self._population()
        for term in terms.monotonic:
            parts += write_monotonic(term, terms.population + terms.monotonic, role.parameter, program)
        for call in terms.calls(*SMOOTHS, *PROCESSES):
            parts += (write_smooth if call.function in SMOOTHS else write_process)(call, role.parameter, program)
        parts += [self._groups.add(term, role.parameter) for term in terms.groups]
        if terms.calls("offset"):
            parts.append(program.data(joined("offset", role.parameter), lambda frame: total_offset(terms, frame)))
        wish = role.parameter if role.nonlinear else joined("eta", role.parameter)
        name = written(program.claim(wish, shown=False))
        program.model.append(_wrapped(name, [*constant, *parts] or ["0"]))
        return Quantity(name, bool(parts))

    def _population(self) -> tuple[list[str], list[str]]:
        """The intercept, if there is one, and the terms that differ by row."""
        terms, role, program = self._terms, self._role, self._program
        columns = design(terms.population, terms.intercept, program.frame)
        reported = joined("b", role.parameter, "Intercept")
        ordinary = role.nonlinear or not terms.centred
        centred = terms.intercept and not (ordinary or program.priors.sets(reported))
        if centred:
            reported = written(program.claim(reported))
        intercept = self._intercept(centred, ordinary) if terms.intercept else ""
        names = [joined("b", role.parameter, column.name or "column") for column in columns]
        slopes = [program.scalar(name, self._classes, "flat()") for name in names]
        parts, shift = (self._as_matrix if len(columns) > MOST_WRITTEN_OUT else self._written_out)(
            columns, slopes, centred
        )
        if centred:
            program.derived.append(_wrapped(reported, [intercept, *shift], "+" if role.thresholds else "-"))
        if role.thresholds:
            self.thresholds = intercept
        return [intercept] if intercept and not role.thresholds else [], parts

    def _intercept(self, centred: bool, ordinary: bool) -> str:
        role, program = self._role, self._program
        wish = joined("Intercept", role.parameter) if centred else joined("b", role.parameter, "Intercept")
        classes = self._classes if ordinary else [joined("Intercept", role.parameter), *role.classes]
        default = "flat()" if ordinary else role.intercept
        if not role.thresholds:
            return program.scalar(wish, classes, default)
        name = program.claim(wish)
        program.prior(f"{written(name)}[1:{role.thresholds}]", [name, *classes], f"ordered({default})", of_thresholds)
        return written(name)

    def _written_out(
        self, columns: Sequence[Column], slopes: Sequence[str], centred: bool
    ) -> tuple[list[str], list[str]]:
        """The terms, and what centring takes from the intercept. In a prediction, `mean` keeps its fitted value."""
        parts, shift, program = [], [], self._program
        marks = [program.column(column) for column in columns]
        for slope, mark in zip(slopes, marks, strict=True):
            moved = centred and np.ptp(program.inputs[mark].fitted) > 0
            parts.append(f"{slope} * ({mark} - mean({mark}))" if moved else f"{slope} * {mark}")
            shift += [f"{slope} * mean({mark})"] * bool(moved)
        if marks:
            self._note_collinearity(columns, np.column_stack([program.inputs[mark].fitted for mark in marks]))
        return parts, shift

    def _as_matrix(
        self, columns: Sequence[Column], slopes: Sequence[str], centred: bool
    ) -> tuple[list[str], list[str]]:
        program, parameter = self._program, self._role.parameter
        key = ("means", parameter)

        def matrix(frame: Frame) -> Floats:
            found = np.column_stack([column.values(frame) for column in columns])
            found -= frame.learn(key, lambda: found.mean(axis=0) * (np.ptp(found, axis=0) > 0) * centred)
            return found

        mark = program.data(joined("X", "centred" * centred, parameter), matrix)
        vector = program.local(joined("slopes", parameter))
        program.effects += [f"{vector}[{k}] = {slope}" for k, slope in enumerate(slopes, 1)]
        self._note_collinearity(columns, program.inputs[mark].fitted)
        if not centred:
            return [f"{mark} @ {vector}"], []
        means = program.data(joined("means", parameter), lambda frame: frame.learnt[key])
        return [f"{mark} @ {vector}"], [f"dot({means}, {vector})"]

    def _note_collinearity(self, columns: Sequence[Column], matrix: Floats) -> None:
        matrix = matrix - matrix.mean(axis=0) * self._terms.intercept
        own = np.zeros(len(columns))  # Of each column, the part that those before it leave unexplained.
        own[: len(matrix)] = np.abs(np.diagonal(np.linalg.qr(matrix, mode="r")))
        redundant = own <= 1e-10 * np.linalg.norm(matrix, axis=0)
        if names := [column.name for column, flag in zip(columns, redundant, strict=True) if flag]:
            self._program.notes.append(
                f"The design's other columns determine `{'`, `'.join(names[:8])}`, so the data cannot tell their"
                " coefficients apart. Drop terms, or give class `b` a proper prior."
            )


def _wrapped(name: str, parts: Sequence[str], sign: str = "+") -> str:
    """A sum on one line, or with a line for each part. A stand-in counts as a name of middling length."""
    line = f" {sign} ".join(parts)
    short = len(line) + 3 * line.count(MARK) <= LINE_WIDTH
    return f"{name} = " + (line if short else f" {sign}\n  ".join(parts))
