"""The `forest` plot: a row for each element, with its median and intervals on one axis."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesd.plots import canvas
from bayesd.plots.subjects import estimate, subjects
from bayesd.posterior import Posterior
from bayesd.progress import Monitor
from bayesd.schemas.results import SummaryRow

ROOM = 50


def forest(posterior: Posterior, vars: Sequence[str] | None, monitor: Monitor) -> Figure:
    shown, total = subjects(posterior, vars, ROOM)
    figure, (panel,) = canvas.grid(size=(4.5, canvas.ROW_HEIGHT * (len(shown) + 0.5)))
    names, wide = [subject.name for subject in shown], [subject.row for subject in shown]
    canvas.legend(figure, intervals(panel, names, wide, posterior.summary(names, prob=0.5)))
    canvas.beside_rows(panel, [estimate(row) for row in wide])
    low, high = panel.get_xlim()
    if low < 0 < high:
        panel.axvline(0, color=canvas.GREY, linewidth=0.8, zorder=1)
    if posterior.settings.prior_only:
        canvas.note(figure, "This fit ignores the observations, so these describe the prior.")
    canvas.note_first(figure, len(shown), total)
    return figure


def intervals(
    panel: Axes, names: Sequence[str], wide: Sequence[SummaryRow], narrow: Sequence[SummaryRow]
) -> dict[str, Artist]:
    """Rows from the top down, given their 95% and their 50% summaries. Returns entries for the legend."""
    places, keys = np.arange(len(names)), dict[str, Artist]()
    medians = np.array([row.median for row in wide], np.float64)
    (keys["median"],) = panel.plot(medians, places, "o", color=canvas.BLUE, mfc="white", markersize=4.5, zorder=3)
    for name, rows, width in (("50%", narrow, 3.5), ("95%", wide, 1.2)):
        ends = np.array([[row.lower, row.upper, None] for row in rows], np.float64)  # NaN lifts the pen.
        (keys[name],) = panel.plot(
            ends.ravel(), places.repeat(3), color=canvas.BLUE, linewidth=width, solid_capstyle="butt"
        )
    canvas.name_rows(panel, names)
    return keys
