"""Pictures of model averaging: which predictors matter, the best models, and the model size."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.errors import InputError
from bayesd.posterior import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayesd.systems.averaging.design import Design
    from bayesd.systems.averaging.system import Averaging
    from bayesd.systems.posterior import SystemPosterior

MODELS_SHOWN = 50
PREDICTORS_SHOWN = 70
SIGNS = ("positive", "negative")
UNSEEN = 1e-4  # Of the tallest bar.


def inclusion(posterior: SystemPosterior, vars: Sequence[str] | None) -> Figure:
    from bayesd.plots import canvas

    figure, rows, chances = _by_predictor(posterior, _chosen(posterior, vars), "Inclusion probabilities", 4.5)
    panel, means = figure.axes[0], np.array(posterior.state["moments"]["beta_standardised"][0])[rows]
    for sign, colour, own in zip(SIGNS, (canvas.BLUE, canvas.ORANGE), (means >= 0, means < 0), strict=True):
        if own.any():
            bars = panel.barh(np.flatnonzero(own), chances[own], 0.7, color=colour)
            canvas.legend(figure, {f"{sign} mean": bars[0]})
    panel.axvline(0.5, color=canvas.GREY, linewidth=0.8, linestyle=":")
    panel.set(xlim=(0, 1), xlabel="probability")
    return figure


def models(posterior: SystemPosterior, vars: Sequence[str] | None) -> Figure:
    """A column for each of the best models, as wide as it is probable."""
    from matplotlib.patches import Patch

    from bayesd.plots import canvas

    design, best = _design(posterior), posterior.state["top_models"]
    signs = np.zeros((len(best), design.count))
    for own, model in zip(signs, best, strict=True):
        members = np.array([design.names.index(name) for name in model["predictors"]], np.int64)
        own[members] = np.where(design.regression(members).coefficients < 0, -1, 1)
    held = np.flatnonzero(signs.any(axis=0))
    chosen = _chosen(posterior, vars) if vars or not held.size else held
    figure, rows, _ = _by_predictor(posterior, chosen, f"The {len(best)} most probable models", 6.0)
    if not vars and len(chosen) < design.count:
        canvas.note(figure, f"None of them holds any of the other {design.count - len(chosen):,} predictors.")
    panel, widths = figure.axes[0], [model["probability"] for model in best]
    weighed = bool(widths[0])
    edges = np.cumsum([0, *(widths if weighed else [1] * len(best))])
    spans = np.column_stack([edges[:-1], np.diff(edges)])
    for name, sign, colour in zip(SIGNS, (1, -1), (canvas.BLUE, canvas.ORANGE), strict=True):
        for place, j in enumerate(rows):
            panel.broken_barh(spans[signs[:, j] == sign].tolist(), (place - 0.42, 0.84), color=colour, linewidth=0)
        canvas.legend(figure, {f"{name} coefficient": Patch(color=colour)})
    panel.vlines(edges[1:-1][np.diff(edges)[:-1] > edges[-1] / 150], -0.5, len(rows) - 0.5, "white", linewidth=0.6)
    panel.set(xlim=(0, edges[-1]), xlabel="cumulative probability" if weighed else "rank")
    return figure


def size(posterior: SystemPosterior, vars: Sequence[str] | None) -> Figure:
    from bayesd.plots import canvas

    if vars and list(vars) != ["size"]:
        raise InputError("The `size` plot shows only `size`. Leave `vars` out.", field="vars")
    prior, found = np.array(posterior.state["size_prior"]), np.array(posterior.state["size_posterior"])
    figure, (panel,) = canvas.grid(size=(5.5, 2.6), title="Model size")
    highest = np.maximum(prior, found)
    sizes = np.arange(np.flatnonzero(highest > UNSEEN * highest.max())[-1] + 1)
    bars = panel.bar(sizes, found[sizes], 0.8, color=canvas.BLUE)
    (line,) = panel.plot(sizes, prior[sizes], color=canvas.ORANGE, marker="o" if len(sizes) < 60 else "", markersize=3)
    canvas.whole_ticks(panel.xaxis)
    panel.set(xlabel="predictors in the model", ylabel="probability")
    every = np.arange(len(prior))
    canvas.legend(figure, {f"posterior, mean {found @ every:.3g}": bars[0], f"prior, mean {prior @ every:.3g}": line})
    return figure


def _design(posterior: SystemPosterior) -> Design:
    return cast("Averaging", posterior.system).space.design


def _chosen(posterior: SystemPosterior, vars: Sequence[str] | None) -> Integers:
    parts = posterior.select(vars or ["included"])
    for part in parts:
        if not part.variable.array.shape:
            raise InputError(
                f"This plot has a row for each predictor, and `{part.variable.name}` belongs to none. Name elements"
                f" such as `included[{_design(posterior).names[0]}]`.",
                field="vars",
            )
    return np.unique(np.concatenate([part.offsets for part in parts]))


def _by_predictor(
    posterior: SystemPosterior, chosen: Integers, title: str, width: float
) -> tuple[Figure, Integers, Floats]:
    """A panel with a row for each chosen predictor, the likeliest at the top, and their inclusion probabilities."""
    from bayesd.plots import canvas

    chances = np.array(posterior.state["moments"]["included"][0])
    rows = chosen[np.argsort(-chances[chosen], kind="stable")[:PREDICTORS_SHOWN]]
    figure, (panel,) = canvas.grid(size=(width, max(canvas.ROW_HEIGHT * len(rows), 0.8)), title=title)
    canvas.name_ticks(panel.yaxis, [_design(posterior).names[j] for j in rows])
    panel.set_ylim(len(rows) - 0.5, -0.5)
    canvas.note_first(figure, len(rows), len(chosen), "predictors")
    return figure, rows, chances[rows]


PLOTS: Mapping[str, Plot] = {"inclusion": inclusion, "models": models, "size": size}
