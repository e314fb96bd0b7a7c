"""Writing to a terminal, where users' text is never markup or an escape sequence."""

import contextlib
import io
import os
import re
import sys
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from bayesd.progress import Monitor, Progress, unwatched

# Control characters, line separators, and the marks that reverse the direction of what follows.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
UNLIMITED = 10_000  # Columns, for a pipe or a file.
PHASES = {"warmup": "warming up"}


def visible(text: str) -> str:
    return UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def plain(text: str, style: str = "") -> Text:
    return Text(visible(text), style)


def console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    is_bounded = stream.isatty() or "COLUMNS" in os.environ
    return Console(stderr=stderr, width=None if is_bounded else UNLIMITED, markup=False, emoji=False, highlight=False)


@contextlib.contextmanager
def progress_bar() -> Iterator[Monitor]:
    """On standard error, if that is a terminal. It leaves nothing behind."""
    if not sys.stderr.isatty():
        yield unwatched
        return
    from rich import progress

    columns = [
        progress.TextColumn("{task.description:<11}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    ]
    with progress.Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("starting", total=None)

        def monitor(now: Progress) -> None:
            # Never full, since a bar that has been full stops its clock.
            phase, done = visible(PHASES.get(now.phase, now.phase)), min(now.fraction, 0.99)
            bar.update(task, description=phase, completed=done, total=1)

        yield monitor
