"""The `trace` and `rank` plots, which show whether the chains agree."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesd.arrays import Floats
from bayesd.plots import canvas
from bayesd.plots.subjects import Subject, subjects
from bayesd.posterior import Posterior
from bayesd.progress import Monitor

ROOM = 12
TRACE = (4.4, 1.25)
TRACE_POINTS, FEWEST_TRACE_POINTS = 2000, 100  # In a panel, and in a chain.
BINS, DRAWS_IN_BIN = 20, 10
INDEPENDENT = ("exact", "laplace")


def trace(posterior: Posterior, vars: Sequence[str] | None, monitor: Monitor) -> Figure:
    shown, total = subjects(posterior, vars, ROOM)
    figure, panels = canvas.grid(len(shown), columns=1 + (len(shown) > 2), size=TRACE)
    chains, draws = shown[0].draws.shape
    step = -(-draws // max(TRACE_POINTS // chains, FEWEST_TRACE_POINTS))
    keys: dict[str, Artist] = {}
    for panel, subject in zip(panels, shown, strict=True):
        for chain, values in enumerate(subject.draws):
            (keys[f"chain {chain + 1}"],) = panel.plot(
                np.arange(1, draws + 1, step),
                values[::step],
                "-" if draws > 1 else "o",
                color=canvas.colour(chain),
                linewidth=0.6,
                alpha=0.75,
            )
        panel.margins(x=0.01)
        panel.set_title(_title(subject))
        canvas.whole_ticks(panel.xaxis)
    if 1 < chains <= len(canvas.COLOURS):
        canvas.legend(figure, keys)
    canvas.note(figure, "Draws after warm-up, in order." + f" One in every {step:,} is drawn." * (step > 1))
    _finish(figure, posterior, len(shown), total)
    return figure


def rank(posterior: Posterior, vars: Sequence[str] | None, monitor: Monitor) -> Figure:
    """Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), "Rank-normalization, folding, and localization"."""
    shown, total = subjects(posterior, vars, ROOM)
    chains, draws = shown[0].draws.shape
    halved = chains == 1 and draws > 1  # A lone chain has every rank, whatever it does.
    names = ["1st half", "2nd half"] if halved else [f"chain {chain + 1}" for chain in range(chains)]
    figure, panels = canvas.grid(len(shown), size=(3.0, min(max(0.4 * len(names), 1.2), 5)))
    for panel, subject in zip(panels, shown, strict=True):
        panel.set_title(_title(subject))
        if not subject.finite.size or not np.ptp(subject.finite):
            canvas.blank(panel, "constant" if subject.finite.size else "no finite draws")
        else:
            _histograms(panel, subject.draws[0, draws % 2 :].reshape(2, -1) if halved else subject.draws, names)
    canvas.note(
        figure, "The ranks of each chain's draws among all the draws. Chains that agree are level with the lines."
    )
    _finish(figure, posterior, len(shown), total)
    return figure


def rank_counts(draws: Floats, bins: int) -> Floats:
    """(chains, bins), as multiples of what chains that agree would have. Ties are broken at random."""
    order = np.lexsort((np.random.default_rng(0).random(draws.size), draws.ravel()))
    cells = order // draws.shape[1] * bins + np.arange(draws.size) * bins // draws.size
    counts = np.bincount(cells, minlength=len(draws) * bins).reshape(-1, bins)
    return np.asarray(counts / counts.mean(axis=0))


def _histograms(panel: Axes, draws: Floats, names: Sequence[str]) -> None:
    counts = rank_counts(draws, min(max(draws.shape[1] // DRAWS_IN_BIN, 2), BINS))
    unit, edges = 0.92 / max(counts.max(), 1.5), np.linspace(0, draws.size, counts.shape[1] + 1)
    floors = -np.arange(len(counts))
    for chain, (floor, own) in enumerate(zip(floors, counts, strict=True)):
        heights = floor + unit * np.r_[own, own[-1]]
        panel.fill_between(edges, floor, heights, step="post", color=canvas.colour(chain), alpha=0.75, linewidth=0)
    panel.hlines(floors + unit, 0, draws.size, color=canvas.INK, linewidth=0.7, linestyles="--")
    step = -(-len(names) // 16)
    canvas.beside_rows(panel, names[::step], "left", (floors + unit / 2)[::step].tolist())
    panel.set(xlim=(0, draws.size), ylim=(floors[-1], 1))
    panel.set_axis_off()


def _title(subject: Subject) -> str:
    rhat, ess = subject.row.rhat, subject.row.ess_bulk
    figures = f"\nR-hat {rhat:.3f}, ESS {ess:,.0f}" if rhat and ess else ""
    return canvas.label(subject.name) + figures


def _finish(figure: Figure, posterior: Posterior, shown: int, total: int) -> None:
    if posterior.recipe["method"] in INDEPENDENT:
        canvas.note(figure, "These draws do not come from Markov chains, so their order says nothing of convergence.")
    canvas.note_first(figure, shown, total)
