"""What every plot is drawn with: a grid of panels, the house style, and rendering to bytes.

    def volatility(posterior, vars):
        figure, panels = grid(len(series), columns=1, size=WIDE, title="Volatility")
        for panel, name in zip(panels, series):
            band(panel, times, draws[name])
            panel.set_title(label(name))
        return figure

    picture(lambda: volatility(posterior, None), "png")

Pass every text that comes from a user through `label`. `picture` sets the margins, so call no layout engine.
"""

from __future__ import annotations

import io
import math
import threading
import unicodedata
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from bayesd.plots.sheet import Sheet

Format = Literal["svg", "png"]

# Okabe and Ito (2008), which the colour-blind can tell apart. Yellow is late, since it is faint on white.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555")
BLUE, ORANGE, GREEN, PURPLE, SKY, RED = COLOURS[:6]
INK, GREY, FAINT = "#222222", "#808080", "#DDDDDD"

PANEL, WIDE = (3.0, 1.9), (7.0, 1.7)  # A panel's width and height in inches, without its labels.
ROW_HEIGHT = 0.22  # Of a row that `name_rows` labels.
LABEL_LENGTH = 40
BAND_POINTS = 2000  # More than a picture has pixels across.

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.color": INK,
    "text.parse_math": False,  # A dollar is a dollar.
    "text.hinting": "none",  # Text is then as wide as it was measured.
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,  # Placing a title automatically measures every tick.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.offset_threshold": 7,
    "axes.xmargin": 0.03,
    "lines.linewidth": 1.4,
    "legend.frameon": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "savefig.dpi": 144,
    "svg.fonttype": "none",  # The viewer's fonts draw the text, so any script is legible and can be selected.
    "svg.hashsalt": "bayesd",  # Otherwise the ids of elements are random.
}
_UNSTAMPED: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(["Creator", "Date", "Format", "Type"]),
    "png": {"Software": None},
}
_DIRECTION_OVERRIDES = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")
_one_at_a_time = threading.RLock()  # The style and the fonts of matplotlib are global.


def picture(draw: Callable[[], Figure], format: Format = "svg", warning: str | None = None) -> bytes:
    """Calls `draw` in the house style, and renders its figure under the `warning`, if there is one."""
    with _one_at_a_time, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        sheet, file = _sheet(draw()), io.BytesIO()
        sheet.arrange(warning, RED)
        sheet.savefig(file, format=format, metadata=_UNSTAMPED[format])
    return file.getvalue()


def grid(
    count: int = 1,
    columns: int | None = None,
    size: tuple[float, float] = PANEL,
    title: str = "",
    polar: bool = False,
) -> tuple[Figure, list[Axes]]:
    """A figure and its panels, row by row, each of `size` inches. By default they make about a square."""
    columns = columns or min(math.ceil(math.sqrt(count)) if count > 3 else count, 4)
    sheet = Sheet(math.ceil(count / columns), columns, size, title)
    panels = [sheet.add_subplot(sheet.cells[place], polar=polar) for place in range(count)]
    return sheet, panels


def grid_of(cells: Sequence[tuple[int, int]], size: tuple[float, float], title: str = "") -> tuple[Figure, list[Axes]]:
    """As `grid`, with panels only at some (row, column)."""
    rows, columns = np.max(cells, axis=0) + 1
    sheet = Sheet(int(rows), int(columns), size, title)
    return sheet, [sheet.add_subplot(sheet.cells[cell]) for cell in cells]


def label(text: object, length: int = LABEL_LENGTH) -> str:
    """A user's text as one printable line. A long one loses its middle, since names often differ at their ends."""
    line = "".join(" " if letter.isspace() else letter if _printable(letter) else "\ufffd" for letter in str(text))
    if len(line) <= length:
        return line
    tail = (length - 1) // 2
    return f"{line[: length - 1 - tail]}…{line[-tail:]}"


def _printable(letter: str) -> bool:
    """XML has no way to write most controls, a lone surrogate, U+FFFE or U+FFFF."""
    return not (
        unicodedata.category(letter) in ("Cc", "Cs") or letter in "\ufffe\uffff" or letter in _DIRECTION_OVERRIDES
    )


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def name_ticks(axis: Axis, names: Sequence[object], **style: Any) -> None:
    """Labels the positions 0, 1, … of `panel.xaxis` or `panel.yaxis`."""
    axis.set_ticks(range(len(names)), [label(name) for name in names], **style)


def name_rows(panel: Axes, names: Sequence[object]) -> None:
    """Labels the heights 0, 1, … from the top down. Plain text takes a third of the time of as many ticks."""
    panel.set(ylim=(len(names) - 0.4, -0.6), yticks=[])
    panel.spines["left"].set_visible(False)
    panel.hlines(range(len(names)), 0, 1, FAINT, linewidth=0.5, transform=panel.get_yaxis_transform(), zorder=0)
    beside_rows(panel, [label(name) for name in names], "left")


def beside_rows(
    panel: Axes, texts: Sequence[str], side: Literal["left", "right"] = "right", heights: Sequence[float] = ()
) -> None:
    """A column of text outside a panel, by default at the heights 0, 1, …"""
    _sheet(panel.figure).write_rows(panel, texts, side, heights or range(len(texts)))


def blank(panel: Axes, reason: str) -> None:
    """For a panel that has nothing to show."""
    panel.text(0.5, 0.5, reason, transform=panel.transAxes, ha="center", va="center", color=GREY)
    panel.set_axis_off()


def whole_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def legend(figure: Figure, entries: Mapping[str, Artist]) -> None:
    """One key for the whole figure, under its panels."""
    _sheet(figure).keys += [(label(name), artist) for name, artist in entries.items()]


def note(figure: Figure, text: str) -> None:
    """A line of small print at the foot of the figure."""
    _sheet(figure).notes.append(label(text, 600))


def note_first(figure: Figure, shown: int, total: int, things: str = "elements") -> None:
    """Says so if only the first of many things were drawn."""
    if shown < total:
        note(figure, f"Showing the first {shown:,} of {total:,} {things}. Choose others with vars.")


def bars(
    panel: Axes,
    x: ArrayLike,
    tops: ArrayLike,
    width: ArrayLike,
    bottoms: ArrayLike = 0.0,
    colour: str = BLUE,
    alpha: float = 0.6,
) -> Artist:
    """Upright bars as one artist, where `panel.bar` would make one for each."""
    x, top, half, bottom = np.broadcast_arrays(x, tops, np.divide(width, 2), bottoms)
    corners = np.array([[x - half, bottom], [x - half, top], [x + half, top], [x + half, bottom]])
    shapes = PolyCollection(list(corners.transpose(2, 0, 1)), facecolors=colour, alpha=alpha, linewidths=0)
    return panel.add_collection(shapes)


def band(panel: Axes, x: ArrayLike, draws: ArrayLike, colour: str = BLUE) -> dict[str, Artist]:
    """The median and the central 50% and 95% of `draws` (points, …) at each `x`. Returns entries for `legend`."""
    x = np.asarray(x)
    quantiles = np.quantile(np.reshape(draws, (len(x), -1)), [0.025, 0.25, 0.5, 0.75, 0.975], axis=1)
    return quantile_band(panel, x, quantiles[2], {"50%": quantiles[[1, 3]], "95%": quantiles[[0, 4]]}, colour)


def quantile_band(
    panel: Axes, x: ArrayLike, median: ArrayLike, intervals: Mapping[str, ArrayLike], colour: str = BLUE
) -> dict[str, Artist]:
    """As `band`, for quantiles at hand. `intervals` holds (lower, upper) by name, the narrowest first."""
    x = np.asarray(x)
    entries: dict[str, Artist] = {"median": panel.plot(x, median, color=colour, linewidth=1.1)[0]}
    # Areas are not simplified when drawn, as lines are, so a long one takes the envelope of each run of points.
    starts = np.arange(0, len(x), math.ceil(len(x) / BAND_POINTS))
    for depth, (name, ends) in enumerate(intervals.items()):
        lower, upper = np.asarray(ends)
        lower, upper = np.minimum.reduceat(lower, starts), np.maximum.reduceat(upper, starts)
        entries[name] = panel.fill_between(x[starts], lower, upper, color=colour, alpha=0.3 / (1 + depth), linewidth=0)
    return entries


def _sheet(figure: object) -> Sheet:
    assert isinstance(figure, Sheet), "Figures come from `grid`."
    return figure
