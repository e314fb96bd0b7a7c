"""The `predictive` plot: the data against replicates from the model, as a whole and observation by observation.

Gabry, Simpson, Vehtari, Betancourt and Gelman (2019), "Visualization in Bayesian workflow".
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesd.arrays import Floats
from bayesd.plots import canvas
from bayesd.plots.laws import Span, from_draws, reach_of
from bayesd.plots.replicates import FEW_ROWS, Replicated, replicated
from bayesd.posterior import Posterior
from bayesd.progress import Monitor

ROOM = 4
FEWEST_FOR_SHAPE = 15
MOST_BARS, MOST_NAMED, GROUPS = 40, 12, 10
LEVELS = [0.025, 0.25, 0.5, 0.75, 0.975]

Keys = dict[str, Artist]


def predictive(posterior: Posterior, vars: Sequence[str] | None, monitor: Monitor) -> Figure:
    shown, total = replicated(posterior, vars, ROOM, monitor)
    views = [_views(one) for one in shown]
    cells = [(row, column) for row, own in enumerate(views) for column in range(len(own))]
    title = "Data and replicates from the " + ("prior" if posterior.settings.prior_only else "posterior")
    figure, panels = canvas.grid_of(cells, (4.2, 2.5 if len(shown) == 1 else 1.8), title)
    keys: Keys = {}
    with np.errstate(all="ignore"):
        for panel, (row, column) in zip(panels, cells, strict=True):
            keys = views[row][column](panel) | keys
    canvas.legend(figure, keys)
    if any(view.func is _counts for own in views for view in own) and not all(
        one.categories or one.nominal for one in shown
    ):
        canvas.note(figure, "The first and last bins of a histogram also count whatever lies beyond them.")
    for text in dict.fromkeys(note for one in shown for note in one.notes):
        canvas.note(figure, text)
    canvas.note_first(figure, len(shown), total, "observed variables")
    return figure


def _views(data: Replicated) -> list[partial[Keys]]:
    if not np.isfinite(data.replicates).any():
        return [partial(_nothing, data=data)]
    if data.observed.size == 1:
        return [partial(_one, data=data)]
    if data.nominal:
        return [partial(_counts, data=data)]
    if data.observed.size < FEWEST_FOR_SHAPE and not data.categories:
        return [partial(_each, data=data)]
    few_values = np.unique(data.observed).size <= 5 and _whole(data) and not data.is_series
    return [partial(_counts, data=data), partial(_grouped if few_values or data.categories else _each, data=data)]


def _whole(data: Replicated) -> bool:
    return all(np.array_equal(values, np.round(values), equal_nan=True) for values in (data.observed, data.replicates))


def _quantiles(values: Floats) -> Floats:
    """`LEVELS` of each row. They are values that occur, so that counts stay whole."""
    ordered, usable = np.sort(values, axis=1), np.count_nonzero(~np.isnan(values), axis=1)
    places = np.outer(usable - 1, LEVELS).round().astype(np.int64).clip(0)
    return np.take_along_axis(ordered, places, axis=1).T


def _limits(data: Replicated) -> tuple[float, float]:
    """The observations and the body of the replicates."""
    finite = data.replicates[:, :100][np.isfinite(data.replicates[:, :100])]
    low, high = reach_of(lambda p: np.quantile(finite if finite.size else data.observed, p))
    own = reach_of(lambda p: np.quantile(data.observed, p)) if data.observed.size > 100 else data.observed
    return min(low, min(own)), max(high, max(own))


def _nothing(panel: Axes, data: Replicated) -> Keys:
    canvas.blank(panel, f"{canvas.label(data.name)} has no finite replicates")
    return {}


def _one(panel: Axes, data: Replicated) -> Keys:
    replicates, observed = data.replicates[np.isfinite(data.replicates)], data.observed[0]
    law = from_draws(replicates)
    assert law.reach
    key = canvas.bars(panel, law.atoms, law.chances, 0.8) if law.masses is None else None
    if law.masses:
        span = Span(*law.reach)
        key = panel.fill_between(span.points, law.masses(span), color=canvas.BLUE, alpha=0.5, linewidth=0)
    low, high = min(law.reach[0], observed), max(law.reach[1], observed)
    margin = max(0.04 * (high - low), 0.6 * (law.masses is None))
    panel.set(xlim=(low - margin, high + margin), ylim=(0, None), yticks=[], xlabel=canvas.label(data.labels[0]))
    panel.spines["left"].set_visible(False)
    if _whole(data):
        canvas.whole_ticks(panel.xaxis)
    assert key
    return {"observed value": panel.axvline(observed, color=canvas.INK), "replicates": key}


def _counts(panel: Axes, data: Replicated) -> Keys:
    """A histogram of the data, and how far the same histogram of each replicate varies."""
    edges, log = _bins(data)
    bins = len(edges) - 1
    # Whatever lies past the ends is counted in the outer bins, so that a tail which is too heavy shows.
    cells = np.searchsorted(edges[1:-1], np.column_stack([data.observed, data.replicates]), side="right")
    cells = (cells + bins * np.arange(cells.shape[1]))[~np.isnan(np.column_stack([data.observed, data.replicates]))]
    counts = np.bincount(cells, minlength=bins * (data.replicates.shape[1] + 1)).reshape(-1, bins).T.astype(np.float64)
    centres = np.sqrt(edges[:-1] * edges[1:]) if log else edges[:-1] + np.diff(edges) / 2
    quantiles = _quantiles(counts[:, 1:])
    keys = _boxes(panel, centres, np.diff(edges), counts[:, 0], quantiles)
    has_spike = bool(edges[1] == np.nextafter(data.observed.min(), np.inf))
    spike = f" (the first bin is exactly {data.observed.min():g})" * has_spike
    panel.set(xlabel=canvas.label(data.name) + spike, ylabel="observations")
    panel.set_ylim(0, 1.05 * max(counts[:, 0].max(), quantiles.max()))
    canvas.whole_ticks(panel.yaxis)
    if log:
        panel.set_xscale("log")
    elif 0 < len(data.categories) <= MOST_BARS:
        _name_places(panel, [*data.categories], [*data.categories.values()])
    elif _whole(data):
        canvas.whole_ticks(panel.xaxis)
    return keys


def _bins(data: Replicated) -> tuple[Floats, bool]:
    """Their edges, and whether they need a logarithmic axis."""
    low, high = _limits(data)
    if data.categories:
        return np.arange(min(data.categories) - 0.5, max(data.categories) + 1), False
    bins = int(np.clip(1.5 * np.sqrt(data.observed.size), 8, 30))
    if _whole(data):
        low, high = np.floor(low), np.ceil(high)
        width = 1 if high - low < MOST_BARS else np.ceil((high - low + 1) / bins)
        return low - 0.5 + width * np.arange((high - low) // width + 2), False
    if min(low, data.observed.min()) > 0 and high > 20 * np.median(data.observed):
        return np.geomspace(min(low, data.observed.min()), max(high, data.observed.max()), bins + 1), True
    edges = np.linspace(low - (low == high), high + (low == high), bins + 1)
    if np.count_nonzero(data.observed == low) > max(data.observed.size / 20, 2):  # A spike has a bin to itself.
        edges = np.r_[2 * edges[0] - edges[1], np.nextafter(edges[0], np.inf), edges[1:]]
    return edges, False


def _each(panel: Axes, data: Replicated) -> Keys:
    """Each observation against its own interval."""
    quantiles, observed, places, count = _quantiles(data.replicates), data.observed, data.places, data.observed.size
    panel.set(xlabel="row", ylabel=canvas.label(data.name))
    if count <= FEW_ROWS:
        places = np.arange(count, dtype=np.float64) if count <= MOST_NAMED else places
        keys = _boxes(panel, places, np.diff(places).min(), observed, quantiles)
        if count <= MOST_NAMED:
            _name_places(panel, places.tolist(), [name.partition("[")[2][:-1] for name in data.labels])
            panel.set_xlabel("")
    else:
        if not data.is_series:
            order = np.argsort(quantiles[1:4].mean(axis=0), kind="stable")
            quantiles, observed, places = quantiles[:, order], observed[order], np.arange(1.0, count + 1)
            panel.set_xlabel("rows, in the order of their predictions")
        keys = canvas.quantile_band(panel, places, quantiles[2], {"50%": quantiles[[1, 3]], "95%": quantiles[[0, 4]]})
        size = 2.5 if count < 400 else 1.5
        keys = {"observed": panel.plot(places, observed, "o", color=canvas.INK, markersize=size, mew=0)[0]} | keys
    if count > MOST_NAMED:
        canvas.whole_ticks(panel.xaxis)
    if _bins(data)[1] and (quantiles > 0).all() and (observed > 0).all():
        panel.set_yscale("log")
    inside = np.mean((quantiles[0] <= observed) & (observed <= quantiles[-1]))
    panel.set_title(f"{inside:.0%} lie within their 95% intervals", size=9)
    return keys


def _grouped(panel: Axes, data: Replicated) -> Keys:
    """For data of a few values, where single rows show little: the means of rows with like predictions."""
    # Rows are ordered by some draws and judged on the others, or noise alone would make a slope.
    ordering, replicates = np.array_split(data.replicates, 2, axis=1)
    order = np.argsort(np.nan_to_num(ordering).mean(axis=1), kind="stable")
    groups = np.array_split(order, int(np.clip(order.size // 10, 2, GROUPS)))
    observed = np.array([data.observed[group].mean() for group in groups])
    means = np.array([replicates[group].mean(axis=0) for group in groups])
    is_share = [*data.categories] == [0, 1]
    what = f"share of {canvas.label(data.categories[1], 24)}" if is_share else f"mean of {canvas.label(data.name, 24)}"
    keys = _boxes(panel, np.arange(1.0, len(groups) + 1), 1.0, observed, _quantiles(means))
    panel.set(xlabel="groups of rows, in the order of their predictions", ylabel=what)
    canvas.whole_ticks(panel.xaxis)
    return keys


def _boxes(panel: Axes, places: Floats, widths: Floats | float, observed: Floats, quantiles: Floats) -> Keys:
    low, first, median, third, high = quantiles
    widths = 0.8 * np.broadcast_to(widths, places.shape)
    ends = np.column_stack([places - widths / 2, places + widths / 2, np.full(places.size, np.nan)])
    return {
        "observed": panel.plot(places, observed, "o", color=canvas.INK, markersize=3.5, zorder=4, clip_on=False)[0],
        "median": panel.plot(ends.ravel(), median.repeat(3), color=canvas.BLUE, linewidth=1.1)[0],
        "50%": canvas.bars(panel, places, third, widths, bottoms=first, alpha=0.3),
        "95%": canvas.bars(panel, places, high, widths, bottoms=low, alpha=0.15),
    }


def _name_places(panel: Axes, places: Sequence[float], names: Sequence[str]) -> None:
    names = [canvas.label(name, 20) for name in names]
    crowded = len(names) * (max(map(len, names)) + 1) > 60
    panel.set_xticks(places, names, rotation=40 * crowded, ha="right" if crowded else "center", rotation_mode="anchor")
