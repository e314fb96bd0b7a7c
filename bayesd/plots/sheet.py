"""A figure that grows around panels of a given size, to fit their labels, a title, a key and notes.

The layout engines of matplotlib draw everything twice and shrink the panels. This measures the text alone.
"""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import compress
from typing import Literal

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.gridspec import SubplotSpec
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

# In inches.
EDGE, GAP, LINE, TICK, KEY_HANDLE = 0.15, 0.22, 0.19, 0.11, 0.65
NARROWEST = 4.6
TICK_POINTS, TEXT_POINTS = 8, 9


class Sheet(Figure):
    def __init__(self, rows: int, columns: int, size: tuple[float, float], title: str) -> None:
        super().__init__(figsize=(columns * size[0], rows * size[1]))
        self.cells = self.add_gridspec(rows, columns)
        self.panel_size, self.title = size, title
        self.keys: list[tuple[str, Artist]] = []
        self.notes: list[str] = []
        self._row_texts: dict[tuple[Axes, str], float] = {}  # The room that they take on each side of a panel.

    def write_rows(
        self, panel: Axes, texts: Sequence[str], side: Literal["left", "right"], at: Sequence[float]
    ) -> None:
        x, align = (-TICK / self.panel_size[0], "right") if side == "left" else (1 + TICK / self.panel_size[0], "left")
        for row, text in zip(at, texts, strict=True):
            panel.text(x, row, text, transform=panel.get_yaxis_transform(), size=TICK_POINTS, ha=align, va="center")
        self._row_texts[panel, side] = TICK + max(text_width(text, TICK_POINTS) for text in texts)

    def arrange(self, warning: str | None, warning_colour: str) -> None:
        """Sets the size and the margins, and writes what surrounds the panels. Call it once, last."""
        columns, width = self.cells.ncols, self.panel_size[0]
        self._space(EDGE, EDGE, EDGE, EDGE, GAP, GAP)  # The panels' size decides their ticks.
        margins = [_margins(panel, self._row_texts.get((panel, "left"), 0)) for panel in self.axes]
        beside = max(self._row_texts.get((panel, "right"), 0) for panel in self.axes)
        cells, (lefts, belows, aboves) = [_cell(panel) for panel in self.axes], zip(*margins, strict=True)
        first, below, above = max(compress(lefts, [cell.is_first_col() for cell in cells])), max(belows), max(aboves)
        across = GAP + beside + max(compress(lefts, [not cell.is_first_col() for cell in cells]), default=0)
        down = GAP / 2 + above + max(compress(belows, [not cell.is_last_row() for cell in cells]), default=0)
        right = EDGE + max(GAP, beside) + 3 * LINE * any(panel.get_label() == "<colorbar>" for panel in self.axes)
        used = EDGE + first + columns * width + (columns - 1) * across + right
        spare = max(NARROWEST - used, text_width(self.title, 12) + 2 * EDGE - used, 0) / 2
        room = used + 2 * spare - 2 * EDGE

        alarm, notes = _wrapped([warning] if warning else [], room * 0.88), _wrapped(self.notes, room)
        key_columns = self._key_columns(room)
        head = EDGE + LINE * (len(alarm) + 0.4 * bool(alarm) + 1.5 * bool(self.title))
        foot = EDGE + LINE * (len(notes) + 0.3 + 1.05 * math.ceil(len(self.keys) / key_columns))
        self._space(EDGE + first + spare, right + spare, foot + below, head + above, across, down)

        top = self.get_figheight() - EDGE
        for place, line in enumerate(alarm):
            self._write(line, top - place * LINE, TEXT_POINTS, "bold", warning_colour)
        if self.title:
            self._write(self.title, top - LINE * (len(alarm) + 0.4 * bool(alarm)), 11, "bold")
        for place, line in enumerate(notes):
            self._write(line, EDGE + (len(notes) - place - 0.3) * LINE, TICK_POINTS, "normal", "#555555")
        if self.keys:
            self._key(key_columns, (EDGE + len(notes) * LINE - 0.05) / self.get_figheight())

    def _space(self, left: float, right: float, bottom: float, top: float, across: float, down: float) -> None:
        (rows, columns), (width, height) = self.cells.get_geometry(), self.panel_size
        wide = left + columns * width + (columns - 1) * across + right
        high = bottom + rows * height + (rows - 1) * down + top
        self.set_size_inches(wide, high)
        self.subplots_adjust(
            left / wide, bottom / high, 1 - right / wide, 1 - top / high, across / width, down / height
        )

    def _write(
        self, text: str, top: float, points: float, weight: Literal["normal", "bold"], colour: str | None = None
    ) -> None:
        x, y = EDGE / self.get_figwidth(), top / self.get_figheight()
        self.text(x, y, text, va="top", size=points, weight=weight, color=colour)

    def _key_columns(self, room: float) -> int:
        widths = [text_width(name, TEXT_POINTS) + KEY_HANDLE for name, _ in self.keys] or [room]
        return len(widths) if sum(widths) <= room else max(int(room / max(widths)), 1)

    def _key(self, columns: int, bottom: float) -> None:
        names, artists = zip(*self.keys, strict=True)
        key = self.legend(
            artists, names, loc="lower center", bbox_to_anchor=(0.5, bottom), ncols=columns, borderaxespad=0
        )
        for line in key.get_lines():  # The colour of a hairline is hard to see.
            line.set(linewidth=max(line.get_linewidth(), 1.2))


@lru_cache(4096)
def text_width(text: str, points: float) -> float:
    """In inches."""
    font = FontProperties(size=points)
    widths = (text_to_path.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n") if line)
    return max(widths, default=0.0) / 72


def _wrapped(texts: Iterable[str], room: float) -> list[str]:
    return [line for text in texts for line in textwrap.wrap(text, int(room * 72 / (0.53 * TEXT_POINTS)))]


def _cell(panel: Axes) -> SubplotSpec:
    cell = panel.get_subplotspec()
    assert cell is not None, "Panels lie in the grid."
    return cell.get_topmost_subplotspec()


def _margins(panel: Axes, named: float) -> tuple[float, float, float]:
    """The room that a panel's text needs to its left, below it and above it."""
    title = panel.get_title() or panel.get_title("left")
    above = 0.08 + (LINE * (1 + title.count("\n")) if title else 0)
    if not panel.axison or panel.name == "polar":
        return named, 0.0, above
    left = TICK + max((text_width(text, TICK_POINTS) for text in _tick_texts(panel.yaxis)), default=-TICK)
    below, texts = 0.0, _tick_texts(panel.xaxis)
    if texts:
        slant = abs(math.sin(math.radians(panel.xaxis.majorTicks[0].label1.get_rotation())))
        below = TICK + 0.7 * LINE + (slant and slant * max(text_width(text, TICK_POINTS) for text in texts))
    # The offsets are the factors, such as 1e-6, that the ticks leave out.
    under = panel.get_xlabel() or panel.xaxis.get_major_formatter().get_offset()
    above = max(above, LINE * bool(panel.yaxis.get_major_formatter().get_offset()))
    return named + left + LINE * len(panel.get_ylabel().splitlines()), below + LINE * bool(under), above


def _tick_texts(axis: Axis) -> list[str]:
    if axis.get_scale() != "linear":  # Their usual labels are mathtext, which is off.
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_locator(NullLocator())
    if not axis.get_visible() or not axis.majorTicks[0].label1.get_visible():
        return []
    locator = axis.get_major_locator()
    if isinstance(locator, MaxNLocator):  # Ticks are most of the cost of a plot, and long ones would collide.
        level, box = axis is axis.axes.xaxis, axis.axes.bbox
        room = (box.width if level else box.height) / axis.axes.figure.dpi
        longest = max(map(len, axis.get_major_formatter().format_ticks(list(locator()))), default=0)
        each = max(0.45, 0.085 * longest + 0.15) if level else 0.3
        locator.set_params(nbins=max(int(room / each), 2))
    places = axis.get_majorticklocs()
    if isinstance(locator, MaxNLocator):  # Otherwise they are worked out again each time that they are needed.
        axis.set_major_locator(FixedLocator(places.tolist()))
    return axis.get_major_formatter().format_ticks(list(places))
