"""A program being written: its lines, its names, and a recipe for each of its data."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any

import numpy as np

from bayesd.arrays import Floats
from bayesd.formula.design import Column
from bayesd.formula.frame import Frame
from bayesd.formula.priors import Priors, Reader, within
from bayesd.language.parser import ACCUMULATORS
from bayesd.language.writing import write_name

# What data are needed for. A grouping is a use too, under its title.
ALWAYS, FIT, WEIGHT, NOISE, ORDER = ((use,) for use in ("always", "fit", "weight", "noise", "order"))
MARK = "\0"  # Around the number of a name that is not yet settled. No name holds it.


@dataclass
class Input:
    recipe: Callable[[Frame], Any]
    fitted: Any
    uses: set[Hashable] = field(default_factory=set)

    def idle(self, rows: int) -> Floats:
        """Valid values for new rows on which it has no effect. A weight must be 1 for a row to have draws."""
        return np.ones(rows) if WEIGHT in self.uses else np.repeat(self.fitted[:1], rows, axis=0)


@dataclass(frozen=True)
class Quantity:
    """A name or a bracketed expression, with one value for each row or one for all."""

    text: str
    by_row: bool

    def at(self, row: str | None) -> str:
        return f"{self.text}[{row}]" if row and self.by_row else self.text


def written(name: str) -> str:
    spelt = write_name(name)
    assert spelt is not None
    return spelt


def joined(*parts: str) -> str:
    return "_".join(filter(None, parts))


class Program:
    """Parameters have brms's names. Data are named last, so that no column can take a parameter's name."""

    def __init__(self, frame: Frame, priors: Priors) -> None:
        self.frame, self.priors = frame, priors
        self.model: list[str] = []
        self.effects: list[str] = []
        self.derived: list[str] = []
        self.notes: list[str] = []
        self.shown: list[str] = []  # The parameters that brms reports.
        self.inputs: dict[str, Input] = {}
        self.names: dict[str, str] = {}
        self.spread = ""  # The default prior of a standard deviation.
        self._prior_lines: list[str] = []
        self._taken = set(ACCUMULATORS)
        self._wishes: list[str] = []
        self._marks: dict[Hashable, str] = {}

    def claim(self, wish: str, shown: bool = True) -> str:
        """A name of its own. Labels that differ only in what brms drops from names are told apart by a number."""
        wish = wish or "column"
        name = next(name for name in chain([wish], (f"{wish}__{k}" for k in count(2))) if name not in self._taken)
        self._taken.add(name)
        if shown:
            self.shown.append(name)
        return name

    def local(self, wish: str, key: Hashable = None) -> str:
        """The stand-in for a name that gives way to those of the parameters."""
        key = wish if key is None else key
        if key not in self._marks:
            self._marks[key] = f"{MARK}{len(self._wishes)}{MARK}"
            self._wishes.append(wish)
        return self._marks[key]

    def data(self, wish: str, recipe: Callable[[Frame], Any], use: Hashable = ALWAYS, key: Hashable = None) -> str:
        mark = self.local(wish, ("data", len(self._wishes) if key is None else key))
        if mark not in self.inputs:
            self.inputs[mark] = Input(recipe, recipe(self.frame))
        self.inputs[mark].uses.add(use)
        return mark

    def column(self, column: Column, use: Hashable = ALWAYS) -> str:
        return self.data(column.name, column.values, use, column.key)

    def prior(self, left: str, keys: Sequence[str], default: str, read: Reader) -> None:
        self._prior_lines.append(f"{left} {self.priors.choose(keys, default, read)}")

    def scalar(self, wish: str, classes: Sequence[str], default: str, read: Reader | None = None) -> str:
        """A new parameter with its prior, as the program writes it."""
        name = self.claim(wish)
        self.prior(written(name), [name, *classes], default, read or within())
        return written(name)

    def deviation(self, wish: str, classes: Sequence[str]) -> str:
        return self.scalar(wish, classes, self.spread, within(0))

    def finish(self, heading: Sequence[str]) -> str:
        """The code. From here on, `names` holds the name that each stand-in got."""
        for mark in sorted(self._marks.values(), key=lambda mark: mark not in self.inputs):
            self.names[mark] = self.claim(self._wishes[int(mark.strip(MARK))], shown=False)
        comments = ["# " + "".join(c if c.isprintable() else " " for c in line[:300]) for line in heading]
        sections = [[*comments, *self.model], self.effects, self._prior_lines, self.derived]
        return self.settled("\n\n".join("\n".join(lines) for lines in sections if lines) + "\n")

    def settled(self, text: str) -> str:
        return re.sub(f"{MARK}[0-9]+{MARK}", lambda mark: written(self.names[mark[0]]), text)
