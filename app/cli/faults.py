"""Problems as a compiler shows them: the place, the message, and the line with a caret."""

import re
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from app.cli.options import KEY_VARIABLE
from app.cli.terminal import plain, visible
from bayesd.errors import BayesdError
from bayesd.schemas.problems import Code, Fault, Problem, library_problem
from bayesd.schemas.tables import TableOptions
from bayesd.settings import Settings
from worker.problems import ProblemError

CONTEXT = 60  # The most characters shown on either side of a fault.


class Exit(IntEnum):
    RELIABLE = 0
    FAILED = 1
    BAD_INPUT = 2  # As for a wrong option.
    UNRELIABLE = 3
    NO_SERVICE = 4
    INTERRUPTED = 130


def exit_for(problem: Problem) -> Exit:
    if problem.is_refusal or problem.code == Code.BODY_TOO_LARGE:
        return Exit.BAD_INPUT
    unusable = (Code.UNAVAILABLE, Code.QUEUE_FULL, Code.UNAUTHORIZED, Code.FORBIDDEN)
    return Exit.NO_SERVICE if problem.code in unusable else Exit.FAILED


class Listing(NamedTuple):
    name: str
    text: str | None  # None for a data file, whose faults name their own lines.


class Located(ProblemError):
    """A problem with one file."""

    def __init__(self, error: BayesdError | Problem, listing: Listing) -> None:
        super().__init__(error if isinstance(error, Problem) else library_problem(error))
        self.listing = listing


def show(console: Console, error: ProblemError, listing_of: Callable[[str | None], Listing | None]) -> None:
    problem = error.problem
    for fault in problem.errors or [Fault(message=problem.detail)]:
        listing = error.listing if isinstance(error, Located) else listing_of(fault.field) if fault.line else None
        place = ([listing.name] if listing else ["bayesd"]) + [str(n) for n in (fault.line, fault.column) if n]
        message = fault.message + _hint(problem, fault, listing)
        console.print(Text.assemble(plain(":".join(place), "bold"), ": ", ("error: ", "bold red"), plain(message)))
        if listing and listing.text is not None and fault.line:
            for line in _excerpt(listing.text, fault.line, fault.column or 1, console.width):
                console.print(line, soft_wrap=True)


def _hint(problem: Problem, fault: Fault, listing: Listing | None) -> str:
    """Messages name what to change as the API does."""
    if problem.code == Code.UNAUTHORIZED:
        return f" Here, put it in {KEY_VARIABLE}."
    names = [*TableOptions.model_fields] if listing and listing.text is None else []
    names += [name for name in Settings.model_fields if "_" in name]  # The others are likely names for variables.
    named = [name for name in names if re.search(f"`{name}[`=]", fault.message)]
    return f" Here, use {' or '.join('--' + name.replace('_', '-') for name in named)}." if named else ""


def _excerpt(text: str, line: int, column: int, width: int) -> list[Text]:
    lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
    if line > len(lines):
        return []
    gutter = f"  {line} | "
    before, after = (
        visible(part.replace("\t", " ")) for part in (lines[line - 1][: column - 1], lines[line - 1][column - 1 :])
    )
    room = max(min(width - len(gutter), 2 * CONTEXT), 8)
    if cell_len(before + after) > room:
        before = _ending(before, max(room // 2, room - cell_len(after)))
    shown = Text(before + after)
    shown.truncate(room, overflow="ellipsis")
    caret = Text.assemble(("| ".rjust(len(gutter)), "dim"), " " * cell_len(before), ("^", "bold red"))
    return [Text.assemble((gutter, "dim"), shown), caret]


def _ending(text: str, cells: int) -> str:
    if cell_len(text) <= cells:
        return text
    text = text[-cells:]
    while cell_len(text) >= cells:
        text = text[1:]
    return f"…{text}"
