"""A fit or a check, for a person to read."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from app.cli.digits import MISSING, aligned, last_place, spell
from app.cli.terminal import plain, visible
from bayesd.schemas.results import Diagnostics, ModelReport, SummaryRow

GAP = 2
NARROWEST_NAME = 6
# What a narrow terminal goes without, first to last. The mean and the interval always stay.
OPTIONAL = ("ess_tail", "mcse", "median", "ess_bulk", "rhat", "sd")
FOLD_BEFORE = "ess_bulk"  # Long names are folded rather than lose this column or a later one.


class Column(NamedTuple):
    title: str
    cells: list[str]

    @property
    def width(self) -> int:
        return max(map(cell_len, [self.title, *self.cells]))


def show_summary(console: Console, rows: Sequence[SummaryRow], prob: float, hdi: bool) -> None:
    names, columns = Column("", [visible(row.name) for row in rows]), _columns(rows, prob, hdi)

    def room() -> int:
        return console.width - sum(column.width + GAP for column in columns.values())

    for place, key in enumerate(OPTIONAL):
        if room() < (names.width if place < OPTIONAL.index(FOLD_BEFORE) else min(names.width, 2 * NARROWEST_NAME)):
            columns.pop(key, None)
    name_width = min(names.width, max(room(), NARROWEST_NAME))
    table = Table(box=None, padding=(0, 0, 0, GAP), pad_edge=False, header_style="bold")
    table.add_column(width=name_width, overflow="fold")
    for column in columns.values():  # Justified here, since Rich would drop the padding that aligns the points.
        table.add_column(column.title.rjust(column.width), width=column.width, no_wrap=True)
    widths = [column.width for column in columns.values()]
    for name, *cells in zip(names.cells, *(column.cells for column in columns.values()), strict=True):
        table.add_row(Text(name), *map(str.rjust, cells, widths))
    # A terminal that is narrower still wraps the lines. No digit is ever cut off.
    width = console.width - room() + name_width
    for line in console.render_lines(table, console.options.update_width(width), pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        console.print(text, soft_wrap=True)


def _columns(rows: Sequence[SummaryRow], prob: float, hdi: bool) -> dict[str, Column]:
    places, tail = list(map(last_place, rows)), 50 * (1 - prob)
    lower, upper = (f"hdi{100 * prob:g}_low", f"hdi{100 * prob:g}_high") if hdi else (f"{tail:g}%", f"{100 - tail:g}%")
    titles = {"mean": "mean", "sd": "sd", "lower": lower, "median": "median", "upper": upper}
    columns = {
        key: Column(title, aligned([spell(getattr(row, key), place) for row, place in zip(rows, places, strict=True)]))
        for key, title in titles.items()
    }
    for key, form in {"mcse": ".1g", "ess_bulk": ".0f", "ess_tail": ".0f", "rhat": ".3f"}.items():
        figures = [getattr(row, key) for row in rows]
        if any(figures):  # An exact fit has none.
            columns[key] = Column(key, aligned([MISSING if x is None else format(x, form) for x in figures]))
    return columns


def show_verdict(console: Console, method: str, diagnostics: Diagnostics) -> None:
    figures = [
        f"R-hat at most {diagnostics.max_rhat:.3f}" if diagnostics.max_rhat else "",
        f"bulk ESS at least {diagnostics.min_ess_bulk:.0f}" if diagnostics.min_ess_bulk else "",
        f"divergences: {diagnostics.divergences}" if diagnostics.divergences else "",
    ]
    verdict = ("Reliable", "bold green") if diagnostics.reliable else ("NOT RELIABLE", "bold red")
    console.print(Text.assemble(verdict, plain(f" ({', '.join(filter(None, [f'method {method}', *figures]))})")))
    show_lines(console, "Problem", diagnostics.problems, "red")


def show_details(console: Console, details: Mapping[str, Any]) -> None:
    """Single figures, such as a Bayes factor. Tables are left to --json."""
    nested = [name for name, value in details.items() if isinstance(value, list | dict) and value]
    for name, value in details.items():
        if isinstance(value, str | int | float):
            show_lines(console, name, [spell(value, None) if isinstance(value, float) else str(value)])
    if nested:
        show_lines(console, "More with --json", [", ".join(nested)])


def show_check(console: Console, report: ModelReport, with_code: bool) -> None:
    if with_code and report.code:
        for line in [*report.code.rstrip().split("\n"), ""]:
            console.print(plain(line), soft_wrap=True)
    parts = {
        "Parameters": report.parameters,
        "Observed": report.observed,
        "Predicted": report.predicted,
        "Improper priors": report.improper_priors,
        "Method": [report.method],
    }
    for title, names in parts.items():
        if names:
            show_lines(console, title, [", ".join(names)])
    show_lines(console, "Note", report.notes)


def show_lines(console: Console, title: str, lines: Iterable[str], style: str = "bold") -> None:
    for line in lines:
        console.print(Text.assemble(plain(f"{title}: ", style), plain(line)))
