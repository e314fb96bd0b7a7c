"""The one way to ask for any kind of plot."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import get_args

from matplotlib.figure import Figure

from bayesd.answers.loo import array_stats
from bayesd.errors import InputError, suggestion
from bayesd.plots.canvas import Format, grid, picture
from bayesd.plots.chains import rank, trace
from bayesd.plots.forest import forest
from bayesd.plots.marginals import marginals
from bayesd.plots.pairs import pairs
from bayesd.plots.predictive import predictive
from bayesd.posterior import Posterior
from bayesd.progress import Monitor, Progress, unwatched

UNRELIABLE = "This fit is not reliable, so this picture may mislead. See its diagnostics."

SHARED: dict[str, Callable[[Posterior, Sequence[str] | None, Monitor], Figure]] = {
    "posterior": marginals,
    "trace": trace,
    "rank": rank,
    "forest": forest,
    "pair": pairs,
    "predictive": predictive,
}


def plot(
    posterior: Posterior,
    kind: str,
    vars: Sequence[str] | None = None,
    format: Format = "svg",
    monitor: Monitor = unwatched,
) -> bytes:
    """The same fit and arguments always give the same bytes."""
    if kind not in (known := posterior.plots):
        reason = ", since it has no observations to replicate" if kind in SHARED else ""
        message = f"This fit has no plot `{kind}`{reason}.{suggestion(kind, known)} It has {', '.join(known)}."
        raise InputError(message, field="kind")
    if format not in get_args(Format):
        raise InputError(f"A plot is `svg` or `png`, and cannot be `{format}`.", field="format")
    monitor(Progress("summarising", 0.0))
    if kind in posterior.own_plots:
        draw = partial(posterior.own_plots[kind], posterior, vars or None)
    else:
        draw = partial(SHARED[kind], posterior, vars or None, monitor)
    return picture(draw, format, None if posterior.recipe["reliable"] else UNRELIABLE)


def precompile() -> None:
    """Load the fonts, both renderers and the kernel estimates, so that the first plot does not wait for them."""
    array_stats()
    for format in get_args(Format):
        picture(lambda: grid(title="bayesd")[0], format)
