"""A panel for each series and shock, and the elements of A beside their priors."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, cast

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.errors import InputError, suggestion
from bayesd.language.variables import show
from bayesd.plots import canvas
from bayesd.systems.results import BLOCK_VALUES

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure

    from bayesd.systems.posterior import SystemPosterior
    from bayesd.systems.svar.system import StructuralVarSystem

ROOM = 6  # Series, and shocks.
MOST_PRIORS = 24
LEVELS = (0.5, 0.16, 0.84, 0.025, 0.975)
TITLES = {
    "irf": "Responses to a shock of {size}",
    "cumulative_irf": "Cumulative responses to a shock of {size}",
    "variance_share": "Shares of the forecast error variance",
    "cumulative_variance_share": "Shares of the cumulative forecast error variance",
    "history": "Each shock's part in history",
}


def by_series_and_shock(name: str, posterior: SystemPosterior, vars: Sequence[str] | None) -> Figure:
    """`vars` chooses among the series and the shocks, by label."""
    system = cast("StructuralVarSystem", posterior.system)
    posterior.select([name])  # A prior that is improper has no such variable.
    names = system.series.names
    shocks = [str(j + 1) for j in range(len(names))] if isinstance(system.shocks, int) else [*map(show, system.shocks)]
    wanted = [unicodedata.normalize("NFC", word) for word in vars or () if word != name]
    for word in wanted:
        if word not in names + shocks:
            message = f"This plot's `vars` are series and shocks, and `{word}` is neither."
            raise InputError(message + suggestion(word, names + shocks), field="vars")
    rows, columns = ([k for k, own in enumerate(axis) if own in wanted] or range(len(axis)) for axis in (names, shocks))
    cells = list(product(rows[:ROOM], columns[:ROOM]))
    size = "one standard deviation" if system.request.shock_size == "sd" else "one unit"
    figure, panels = canvas.grid(len(cells), len(columns[:ROOM]), title=TITLES[name].format(size=size))
    x = np.array(system.series.times if name == "history" else range(system.request.horizon + 1))
    quantiles = _quantiles(posterior, name, cells)
    keys: dict[str, Artist] = {}
    for place, (panel, (i, j)) in enumerate(zip(panels, cells, strict=True)):
        own = quantiles[..., place]
        if name == "history":
            observed = system.series.centred[system.series.lags :, i]
            keys["data, less their mean"] = panel.plot(x, observed, color=canvas.GREY, linewidth=0.6, alpha=0.6)[0]
        if len(x) == 1:  # A band needs some width.
            own = np.repeat(own, 2, axis=1)
        keys |= canvas.quantile_band(
            panel, x if len(x) > 1 else [-0.25, 0.25], own[0], {"68%": own[1:3], "95%": own[3:]}
        )
        if name.endswith("share"):
            panel.set_ylim(0, 1)
        else:
            panel.axhline(0, color=canvas.GREY, linewidth=0.6)
        shock = f"shock {shocks[j]}" if isinstance(system.shocks, int) else canvas.label(shocks[j], 16)
        panel.set_title(f"{shock} → {canvas.label(names[i], 18)}")
        panel.margins(x=0)
        canvas.whole_ticks(panel.xaxis)
        if i == cells[-1][0]:
            panel.set_xlabel("row" if name == "history" else "horizon")
    canvas.legend(figure, keys)
    canvas.note_first(figure, len(cells), len(rows) * len(columns), "pairs of a series and a shock")
    return figure


def _quantiles(posterior: SystemPosterior, name: str, cells: list[tuple[int, int]]) -> Floats:
    """(levels, steps, cells), from a few steps' draws at a time."""
    quantity, draws = posterior.layout.quantities[name], posterior.values[0].size
    steps, size, _ = quantity.variable.array.shape
    offsets: Integers = np.add.outer(np.arange(steps) * size**2, [i * size + j for i, j in cells])
    blocks = np.array_split(offsets.ravel(), 1 + offsets.size * draws // BLOCK_VALUES)
    with np.errstate(invalid="ignore"):
        found = [np.quantile(quantity.values(block).reshape(len(block), draws), LEVELS, axis=1) for block in blocks]
    return np.hstack(found).reshape(len(LEVELS), steps, len(cells))


def beside_priors(posterior: SystemPosterior, vars: Sequence[str] | None) -> Figure:
    """Whatever was given a prior: a histogram of its draws, and the density that was written for it."""
    priors = cast("StructuralVarSystem", posterior.system).structure.priors
    names = [name for part in posterior.select(vars or list(priors)) for name in part.names() if name in priors]
    if not names:
        raise InputError(f"This plot shows what has a prior of its own, such as `{next(iter(priors))}`.", field="vars")
    shown = posterior.draws(names[:MOST_PRIORS])
    figure, panels = canvas.grid(len(shown.names))
    for panel, name, draws in zip(panels, shown.names, shown.values, strict=True):
        prior, (low, high) = priors[name], np.quantile(draws, [0.01, 0.99])
        margin = (high - low) / 4 or max(abs(low), 1) / 4
        edges = np.linspace(max(low - margin, prior.lower), min(high + margin, prior.upper), 51)
        heights = np.histogram(draws, edges)[0] / draws.size / np.diff(edges)
        drawn = "joint prior" if posterior.settings.prior_only else "posterior"
        keys = {drawn: panel.stairs(heights, edges, fill=True, color=canvas.BLUE, alpha=0.45)}
        x = np.linspace(edges[0], edges[-1], 302)[1:-1]
        line = panel.plot(x, prior.density(x), color=canvas.ORANGE, linestyle="--")[0]
        panel.set(title=name, yticks=[], ylim=(0, min(panel.get_ylim()[1], 3 * heights.max())))
        panel.spines["left"].set_visible(False)
    canvas.legend(figure, {**keys, "prior, as written": line})
    canvas.note_first(figure, len(shown.names), len(names))
    return figure
