"""The `pair` plot: the draws of each element against those of each other."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesd.arrays import Floats
from bayesd.plots import canvas
from bayesd.plots.laws import Law, Span, from_draws
from bayesd.plots.subjects import Subject, subjects
from bayesd.posterior import Posterior
from bayesd.progress import Monitor, Progress

ROOM = 5
POINTS, POINTS_IN_ALL = 2000, 5000
MARKS = 200


def pairs(posterior: Posterior, vars: Sequence[str] | None, monitor: Monitor) -> Figure:
    shown, total = subjects(posterior, vars, ROOM)
    count, draws, rng = len(shown), shown[0].draws.size, np.random.default_rng(0)
    cells = [(row, column) for row, column in product(range(count), repeat=2) if column <= row]
    side = max(4.6 / count, 1.3) if count > 1 else 2.6
    figure, panels = canvas.grid_of(cells, (side, side))
    points = min(POINTS_IN_ALL // max(len(cells) - count, 1), POINTS, draws)
    kept = np.linspace(0, draws - 1, points).astype(np.int64)
    diverged = np.flatnonzero(posterior.sampler.get("diverging", ()))
    marked = diverged[:: diverged.size // MARKS + 1]
    length = round(13 * side)  # Of a name that fits along a panel.
    with np.errstate(all="ignore"):
        sides = [_Side(subject, kept, rng) for subject in shown]
        for done, (panel, (row, column)) in enumerate(zip(panels, cells, strict=True)):
            monitor(Progress("summarising", done / len(cells)))
            if row == column:
                sides[row].draw_alone(panel)
                panel.set_title(canvas.label(shown[row].name, length) if count > 1 else "", size=9)
            else:
                _scatter(panel, sides[column], sides[row])
                if marked.size:
                    panel.plot(
                        sides[column].draws[marked], sides[row].draws[marked], "x", color=canvas.RED, markersize=4
                    )
            sides[column].set_axis(panel, "x", canvas.label(shown[column].name, length) if row == count - 1 else None)
            if row != column:
                sides[row].set_axis(panel, "y", None if column else canvas.label(shown[row].name, length))
    if count == 1:
        canvas.note(figure, "One element has no pairs. Name more in vars.")
    else:
        jitter = " Discrete values are spread out a little." * any(side.spread for side in sides)
        marks = f" Red crosses: {marked.size:,} of {diverged.size:,} divergences." * bool(diverged.size)
        canvas.note(figure, f"{points:,} of {draws:,} draws. r is the correlation of them all.{jitter}{marks}")
    canvas.note_first(figure, count, total)
    return figure


class _Side:
    """One element, as a row and a column show it."""

    def __init__(self, subject: Subject, kept: np.ndarray, rng: np.random.Generator) -> None:
        self.draws = subject.draws.ravel()
        self.law = from_draws(subject.finite) if subject.finite.size else Law((0.0, 0.0))
        atoms, (low, high) = self.law.atoms, self.law.reach or (0.0, 0.0)
        self.spread = 0.25 * np.diff(atoms).min() if self.law.masses is None and atoms.size > 1 else 0.0
        self.points: Floats = self.draws[kept] + self.spread * rng.uniform(-1, 1, kept.size)
        if self.law.skewed and (atoms > 0).all():
            self.span = Span(low, high, log=True, cells=100)
        else:
            low, high = min([low, *atoms]), max([high, *atoms])
            margin = max(0.05 * (high - low), 2 * self.spread) or max(abs(low) / 10, 1.0)
            self.span = Span(low - margin, high + margin, cells=100)

    def draw_alone(self, panel: Axes) -> None:
        law, top = self.law, self.law.chances.max(initial=0)
        if law.masses:
            masses = law.masses(self.span)
            top = max(top, 1 - law.chances.sum())
            panel.fill_between(self.span.points, masses * top / masses.max(), color=canvas.BLUE, alpha=0.4, linewidth=0)
        if law.atoms.size:
            canvas.bars(panel, law.atoms, law.chances, max(3 * self.spread, (self.span.high - self.span.low) / 60))
        panel.set(ylim=(0, 1.1 * top or 1), yticks=[])
        panel.spines["left"].set_visible(False)

    def set_axis(self, panel: Axes, which: str, name: str | None) -> None:
        """Only the outer panels have names and ticks."""
        panel.set(**{f"{which}scale": "log"} if self.span.log else {})
        panel.set(**{f"{which}lim": (self.span.low, self.span.high), f"{which}label": name})
        axis = panel.xaxis if which == "x" else panel.yaxis
        if name is None:
            axis.set_visible(False)
        elif self.spread and self.law.atoms.size <= 4:
            axis.set_ticks(self.law.atoms)


def _scatter(panel: Axes, across: _Side, up: _Side) -> None:
    alpha = min(max(20 / across.points.size**0.65, 0.25), 1)
    panel.plot(across.points, up.points, "s", color=canvas.BLUE, markersize=1.8, markeredgewidth=0, alpha=alpha)
    both = ~np.isnan(across.draws + up.draws)
    if both.sum() > 2 and np.ptp(across.draws[both]) and np.ptp(up.draws[both]):
        r = np.corrcoef(across.draws[both], up.draws[both])[0, 1]
        panel.text(1, 1, f"r = {r:z.2f}", transform=panel.transAxes, ha="right", va="center", size=8)
