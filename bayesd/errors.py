"""Every error that the library raises on purpose.

BayesdError
├── InputError      the model, data or settings are at fault
│   └── LimitError  they are past a stated limit
└── FitError        a valid model could not be fitted
"""

import difflib
from collections.abc import Iterable
from typing import NamedTuple


class Place(NamedTuple):
    """A position in a program, counted from 1."""

    line: int
    column: int


class BayesdError(Exception):
    """A failure whose message is written for the user."""

    def __init__(self, message: str, place: Place | None = None, field: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.place = place
        self.field = field  # A path into the request, such as `data.y` or `settings.draws`.

    def __str__(self) -> str:
        return f"line {self.place.line}, column {self.place.column}: {self.message}" if self.place else self.message


class InputError(BayesdError):
    pass


class LimitError(InputError):
    pass


class FitError(BayesdError):
    pass


def listed(names: Iterable[str], most: int = 8) -> str:
    """Names for a message: the first few, and a count of the rest."""
    quoted = [f"`{name}`" for name in names]
    return ", ".join(quoted[:most]) + f" and {len(quoted) - most:,} more" * (len(quoted) > most)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to a misspelt one, or nothing."""
    by_folded = {candidate.casefold(): candidate for candidate in known if candidate != name}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=5, cutoff=0.65)
    nearest.sort(key=lambda candidate: sorted(candidate) != sorted(name.casefold()))  # Swapped letters first.
    return f" Did you mean `{by_folded[nearest[0]]}`?" if nearest else ""
