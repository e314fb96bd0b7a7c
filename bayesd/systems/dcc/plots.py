"""Volatilities and correlations through time."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from matplotlib.figure import Figure

from bayesd.errors import InputError, suggestion
from bayesd.plots import canvas
from bayesd.systems.dcc.system import DccSystem
from bayesd.systems.posterior import SystemPosterior

MOST_PANELS = 12
MOST_DRAWS = 400
BLOCK_ROWS = 1000
LEVELS = (0.5, 0.25, 0.75, 0.025, 0.975)


def volatility(system: DccSystem, posterior: SystemPosterior, vars: Sequence[str] | None) -> Figure:
    chosen = [(k,) for k in _series(system, "volatility", vars)]
    return _paths(system, posterior, "volatility", chosen, "Conditional standard deviation")


def correlation(system: DccSystem, posterior: SystemPosterior, vars: Sequence[str] | None) -> Figure:
    """Of each pair of the series that are named. One series is paired with every other."""
    named = _series(system, "correlation", vars)
    others = [(named[0], k) for k in range(len(system.returns.names)) if k != named[0]]
    return _paths(system, posterior, "correlation", list(combinations(named, 2)) or others, "Conditional correlation")


def _series(system: DccSystem, kind: str, vars: Sequence[str] | None) -> list[int]:
    names = system.returns.names
    asked = [name for name in dict.fromkeys(vars or ()) if name != kind or name in names]
    for name in asked:
        if name not in names:
            hint = suggestion(name, names) or f" The first is `{names[0]}`."
            raise InputError(f"For this plot `vars` names series, and `{name}` is not one.{hint}", field="vars")
    return [names.index(name) for name in asked or names]


def _paths(
    system: DccSystem, posterior: SystemPosterior, name: str, wanted: Sequence[tuple[int, ...]], title: str
) -> Figure:
    shown, times, names = wanted[:MOST_PANELS], system.returns.times, system.returns.names
    points = posterior.stored["points"]
    points = points.reshape(len(points), -1)[:, :: 1 + (points[0].size - 1) // MOST_DRAWS]
    walk, shape = system.walk(points), (len(names),) * len(shown[0])
    within, quantiles = np.ravel_multi_index(tuple(np.transpose(shown)), shape), []
    for start in range(0, len(times), BLOCK_ROWS):
        offsets = np.arange(len(times))[start : start + BLOCK_ROWS, None] * np.prod(shape) + within
        quantiles.append(np.quantile(walk.elements(name, offsets.ravel()).reshape(*offsets.shape, -1), LEVELS, axis=2))
    figure, panels = canvas.grid(len(shown), columns=1 + (len(shown) > 6), size=canvas.WIDE, title=title)
    for panel, series, own in zip(panels, shown, np.concatenate(quantiles, axis=1).transpose(2, 0, 1), strict=True):
        intervals = {"50%": own[1:3], "95%": own[3:]} if points.shape[1] > 1 else {}
        entries = canvas.quantile_band(panel, np.array(times), own[0], intervals)
        entries["median"].set(linewidth=0.7)
        panel.set_title(" and ".join(canvas.label(names[k]) for k in series))
        panel.set_xlim(times[0], times[-1])
        panel.set_ylim(bottom=0 if name == "volatility" else None)
        canvas.whole_ticks(panel.xaxis)
    panels[-1].set_xlabel("row")
    canvas.legend(figure, entries if intervals else {})
    canvas.note_first(figure, len(shown), len(wanted), "series" if name == "volatility" else "pairs")
    return figure
