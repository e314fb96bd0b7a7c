"""Diagrams that matplotlib lacks: wedges around a centre, chords across a circle, and streams between columns."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from bayesd.arrays import Floats
from bayesd.plots import canvas
from bayesd.plots.sheet import text_width

Points = NDArray[np.complex128]

RADIUS, RIM = 1.9, 0.09  # In inches, which are the units of a disc.
NAME_LENGTH, NAME_POINTS = 28, 8
LEAST_ARC, LEAST_HEIGHT = 0.085, 0.15  # The room that a name needs, in radians and in inches.
ALONG = np.linspace(0, 1, 20)


def disc_size(names: Sequence[str]) -> tuple[float, float]:
    """Of a panel that holds a disc with these names around it."""
    longest = max((text_width(canvas.label(name, NAME_LENGTH), NAME_POINTS) for name in names), default=0)
    side = 2 * (RADIUS + 2 * RIM + longest)
    return side, side


def wedges(panel: Axes, names: Sequence[str], values: Floats, ends: Floats | None) -> dict[str, Artist]:
    """Clockwise from the top, each as long as its value. `ends` is (lower, upper). Returns entries for the legend."""
    _as_disc(panel, names)
    levels = MaxNLocator(4).tick_values(0, max(values.max(), 0 if ends is None else ends.max()) or 1)[1:]
    unit, edges = RADIUS / levels[-1], np.pi / 2 - np.linspace(0.22, 2 * np.pi - 0.22, len(names) + 1)
    for level in levels:
        ring = unit * level * np.exp(2j * np.pi * np.linspace(0, 1, 90))
        panel.plot(ring.real, ring.imag, color=canvas.FAINT, linewidth=0.7, zorder=0)
        panel.text(0, unit * level, f"{level:g}", size=NAME_POINTS, color=canvas.GREY, ha="center", va="center")
    shapes = [np.r_[0, _arc(a - 0.015, b + 0.015, unit * r)] for a, b, r in zip(edges, edges[1:], values, strict=False)]
    keys = {"mean": _fill(panel, shapes, [canvas.BLUE], 0.55)}
    middles = edges[:-1] + np.diff(edges) / 2
    panel.plot(*_rays(middles, 0, RADIUS), color=canvas.FAINT, linewidth=0.5, zorder=0)
    if ends is not None:
        (keys["95% interval"],) = panel.plot(*_rays(middles, *unit * ends), color=canvas.INK, linewidth=1.1)
    _name_around(panel, names, middles, RADIUS + RIM)
    return keys


def chords(panel: Axes, sources: Sequence[str], targets: Sequence[str], flows: Floats) -> None:
    """Sources run down the left of a circle and targets down the right. `flows` is (sources, targets)."""
    _as_disc(panel, [*sources, *targets])
    totals, room = [flows.sum(axis=1), flows.sum(axis=0)], np.pi - 0.16
    unit = _unit(totals, room, LEAST_ARC, 0.03)
    (left, right), (out, into) = (_starts(own * unit, room, LEAST_ARC) + 0.08 for own in totals), _ends(flows)
    left, right, inner = np.pi / 2 + left, np.pi / 2 - right, RADIUS - 0.02
    shapes, colours = [], []
    for source, target in zip(*np.nonzero(flows), strict=True):
        width = unit * flows[source, target]
        a, b = left[source] + unit * out[source, target], right[target] - unit * into[source, target]
        ours, theirs = _arc(a, a + width, inner), _arc(b - width, b, inner)
        shapes.append(np.r_[ours, _bent(ours[-1], theirs[0]), theirs, _bent(theirs[-1], ours[0])])
        colours.append(canvas.colour(source))
    _fill(panel, shapes, colours, 0.5)
    starts, widths = np.r_[left, right], unit * np.r_[totals[0], -totals[1]]
    rims = [np.r_[_arc(a, a + w, RADIUS), _arc(a + w, a, RADIUS + RIM)] for a, w in zip(starts, widths, strict=True)]
    _fill(panel, rims, [*map(canvas.colour, range(len(sources))), *[canvas.GREY] * len(targets)], 1)
    _name_around(panel, [*sources, *targets], starts + widths / 2, RADIUS + 1.6 * RIM)


def streams(panel: Axes, columns: Mapping[str, Sequence[str]], stages: Sequence[Floats]) -> None:
    """Each stage is (names of one column, names of the next). Those that leave the first column take its colours."""
    height, half = panel.figure.bbox.height / panel.figure.dpi, 0.015
    totals = [stages[0].sum(axis=1), *(stage.sum(axis=0) for stage in stages)]
    unit = _unit(totals, height, LEAST_HEIGHT, 0.05)
    tops = [_starts(own * unit, height, LEAST_HEIGHT) for own in totals]
    x, ease = half + (1 - 2 * half) * ALONG, ALONG**2 * (3 - 2 * ALONG)
    for place, flows in enumerate(stages):
        (out, into), shapes, colours = _ends(flows), [], []
        for source, target in zip(*np.nonzero(flows), strict=True):
            a, b = (
                tops[place][source] + unit * out[source, target],
                tops[place + 1][target] + unit * into[source, target],
            )
            edge = place + x + 1j * (a + (b - a) * ease)
            shapes.append(np.r_[edge, edge[::-1] + 1j * unit * flows[source, target]])
            colours.append(canvas.GREY if place else canvas.colour(source))
        _fill(panel, shapes, colours, 0.3 if place else 0.55)
    for place, ((title, names), top, total) in enumerate(zip(columns.items(), tops, totals, strict=True)):
        canvas.bars(panel, np.full(len(names), place), top + unit * total, 2 * half, top, canvas.INK, 0.85)
        panel.text(place, -0.05, title, ha="center", va="bottom", weight="bold", size=NAME_POINTS)
        middles = (top + unit * total / 2).tolist()
        if place in (0, len(stages)):
            canvas.beside_rows(panel, [canvas.label(name) for name in names], "right" if place else "left", middles)
            continue
        backing = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 1}
        for name, y in zip(names, middles, strict=True):
            panel.text(place + 2 * half, y, canvas.label(name), size=NAME_POINTS, va="center", bbox=backing)
    panel.set(xlim=(-half, len(stages) + half), ylim=(height, -0.2))
    panel.set_axis_off()


def _unit(totals: Sequence[Floats], room: float, least: float, gap: float) -> float:
    """The largest size of one report at which every column fits, when no node takes less room than its name."""
    units = np.linspace(0, room / totals[0].sum(), 200)[1:]
    needs = [np.maximum(np.outer(units, own) + gap, least).sum(axis=1) for own in totals]
    return float(units[np.max(needs, axis=0) <= room].max(initial=units[0]))


def _starts(sizes: Floats, room: float, least: float) -> Floats:
    """Where each node starts, with the spare room shared evenly."""
    slots = np.maximum(sizes, least)
    slots += (room - slots.sum()) / len(slots)
    return np.asarray(np.cumsum(slots) - (slots + sizes) / 2)


def _ends(flows: Floats) -> tuple[Floats, Floats]:
    """How far along its source and along its target each flow starts."""
    return np.cumsum(flows, axis=1) - flows, np.cumsum(flows, axis=0) - flows


def _as_disc(panel: Axes, names: Sequence[str]) -> None:
    reach = disc_size(names)[0] / 2
    panel.set(xlim=(-reach, reach), ylim=(-reach, reach))
    panel.set_axis_off()


def _arc(start: float, end: float, radius: float) -> Points:
    return np.asarray(radius * np.exp(1j * np.linspace(start, end, 2 + int(abs(end - start) * 20))))


def _rays(angles: Floats, inner: Floats | float, outer: Floats | float) -> tuple[Floats, Floats]:
    """The x and y of one line, in which NaN lifts the pen."""
    points = (np.array(np.broadcast_arrays(inner, outer, angles * np.nan)) * np.exp(1j * angles)).T.ravel()
    return points.real, points.imag


def _bent(start: complex, end: complex) -> Points:
    """A quadratic Bézier curve that is drawn towards the centre."""
    return np.asarray(start * (1 - ALONG) ** 2 + end * ALONG**2, np.complex128)


def _fill(panel: Axes, shapes: Sequence[Points], colours: Sequence[str], alpha: float) -> Artist:
    corners = [np.column_stack([shape.real, shape.imag]) for shape in shapes]
    return panel.add_collection(PolyCollection(corners, facecolors=colours, alpha=alpha, linewidths=0), autolim=False)


def _name_around(panel: Axes, names: Sequence[str], angles: Floats, radius: float) -> None:
    for name, angle in zip(names, angles, strict=True):
        x, y = radius * np.cos(angle), radius * np.sin(angle)
        turn = np.degrees(angle) + 180 * (x < 0)  # So that none is upside down.
        style = {"ha": "right" if x < 0 else "left", "va": "center", "rotation": turn, "rotation_mode": "anchor"}
        panel.text(x, y, canvas.label(name, NAME_LENGTH), style, size=NAME_POINTS)
