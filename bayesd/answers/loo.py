"""Leave-one-out cross-validation from one fit, and WAIC.

Both follow Vehtari, Gelman and Gabry (2017), "Practical Bayesian model evaluation using leave-one-out
cross-validation and WAIC". ArviZ does the Pareto smoothing (Vehtari et al., 2024).
"""

import math
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayesd.analysis.summary import defined
from bayesd.answers.pointwise import BLOCK_VALUES, Pointwise, likelihood
from bayesd.arrays import Floats, Integers
from bayesd.discrete import sum_out
from bayesd.errors import InputError
from bayesd.ir.evaluate import Frame
from bayesd.language.model import Model, Observation
from bayesd.progress import Monitor, Progress, unwatched
from bayesd.schemas.assessments import Influential, Loo

if TYPE_CHECKING:
    from bayesd.programs.posterior import ProgramPosterior

FEWEST_DRAWS = 100
MOST_DRAWS = 16_000
LARGEST_K = 0.7
EVEN_WEIGHTS = 1.0  # Log weights within this range have no tail to smooth. With many observations, most are so.
LISTED = 20


class Figures(NamedTuple):
    """One of each for every observation."""

    elpd: Floats
    fitted: Floats  # The log predictive density given all the data.
    variance: Floats  # Of the log likelihood.
    pareto_k: Floats  # Infinite if it cannot be measured, and -inf if it need not be.


@cache
def array_stats() -> Any:
    """ArviZ's layer for plain arrays. It takes half a second to load."""
    return import_module("arviz_stats.base").array_stats


def precompile() -> None:
    array_stats()


def loo(posterior: "ProgramPosterior", monitor: Monitor = unwatched) -> Loo:
    return pointwise_loo(posterior, monitor)[0]


def observation_densities(posterior: "ProgramPosterior") -> tuple[Pointwise, bool]:
    """With whether each observation's own label was summed out."""
    posterior.require_likelihood("leave-one-out densities")
    densities = Pointwise(posterior.model, likelihood(posterior.model))
    _check(posterior, densities.count)
    integrated = _without_labels(posterior.model, densities.count)
    return integrated or densities, integrated is not None


def pointwise_loo(posterior: "ProgramPosterior", monitor: Monitor) -> tuple[Loo, Floats]:
    """With each observation's part of the elpd, in the order of the program."""
    densities, integrated = observation_densities(posterior)
    total = posterior.values.shape[1] * posterior.values.shape[2]
    step = math.ceil(total / MOST_DRAWS)
    draws = len(range(0, total, step))
    variables = {array: values[..., ::step] for array, values in posterior.random_variables(densities.inputs).items()}
    parts, height, done = [], max(BLOCK_VALUES // draws, 1), 0
    for block in densities.blocks(variables, draws, monitor):
        for start in range(0, len(block), height):
            monitor(Progress("summarising", (done + start) / densities.count))
            parts.append(_figures(block[start : start + height]))
        done += len(block)
    figures = Figures(*np.hstack(parts))
    return _report(posterior, figures, draws, integrated), figures.elpd


def _without_labels(model: Model, count: int) -> Pointwise | None:
    """An observation's own label is no guide to the label that it would have if left out, so that is summed out."""
    summed = sum_out(model) if len(likelihood(model)) == 1 else None
    if summed is None or len(scores := likelihood(summed.model)) > 1:
        return None
    densities = Pointwise(summed.model, scores)
    return densities if densities.count == count else None


def _check(posterior: "ProgramPosterior", count: int) -> None:
    model = posterior.model
    if model.prior_only:
        raise InputError("This fit ignores the observations, so none can be left out. Fit again without `prior_only`.")
    if count < 2 or not (model.observations or any(term.loops for term in model.likelihood_terms)):
        raise InputError(
            "Leave-one-out needs separate observations, and this likelihood is all of one piece. Observe an array"
            " with `~`, or give `log_likelihood +=` an array with one element for each observation."
        )
    if posterior.values.shape[1] * posterior.values.shape[2] < FEWEST_DRAWS:
        raise InputError(f"Leave-one-out needs at least {FEWEST_DRAWS} draws in all. Fit again with more.")


def _figures(log_likelihood: Floats) -> Floats:
    """The rows of `Figures`, for (observations, draws)."""
    with np.errstate(all="ignore"):
        low, high = log_likelihood.min(axis=1), log_likelihood.max(axis=1)
        relative = np.exp(log_likelihood - high[:, None])
        elpd, fitted = high - np.log((1 / relative).mean(axis=1)), high + np.log(relative.mean(axis=1))
        width = high - low
        shapes = np.where(np.isfinite(width), -np.inf, np.inf)
        # The widest is always measured, so that there is a largest k to report.
        for row in np.flatnonzero(np.isfinite(width) & ((width > EVEN_WEIGHTS) | (width == width.max()))):
            log_weights, shapes[row] = _smoothed(log_likelihood[row])
            terms = log_weights + log_likelihood[row]
            if width[row] > EVEN_WEIGHTS:
                elpd[row] = terms.max() + np.log(np.exp(terms - terms.max()).sum())
        shapes = np.where(width <= EVEN_WEIGHTS, np.minimum(shapes, 0.5), shapes)  # Their variance is finite.
        return np.array([elpd, fitted, log_likelihood.var(axis=1, ddof=1), shapes])


def _smoothed(log_likelihood: Floats) -> tuple[Floats, float]:
    """Normalised log weights and their Pareto k."""
    try:
        log_weights, shape = array_stats().psislw(log_likelihood)
        if np.isfinite(log_weights).all() and np.isfinite(shape) and _has_tail(log_likelihood):
            return log_weights, float(shape)
    except ValueError:  # The largest weights are all equal.
        pass
    # Ties leave no tail to fit, as with discrete parameters. The weights are then sound if many draws share them.
    weights = np.exp(log_likelihood.min() - log_likelihood)
    shared = weights.sum() ** 2 / np.square(weights).sum() >= min(FEWEST_DRAWS, weights.size / 2)
    return log_likelihood.min() - log_likelihood - np.log(weights.sum()), -np.inf if shared else np.inf


def _has_tail(log_likelihood: Floats) -> bool:
    size = int(3 * math.sqrt(log_likelihood.size))
    return np.unique(np.partition(log_likelihood, size)[:size]).size > min(size // 4, 10)


def _report(posterior: "ProgramPosterior", figures: Figures, draws: int, summed: bool) -> Loo:
    model, count, shapes = posterior.model, figures.elpd.size, figures.pareto_k
    threshold = min(1 - 1 / math.log10(draws), LARGEST_K)
    high = np.flatnonzero(shapes > threshold)
    worst = high[np.argsort(-shapes[high], kind="stable")[:LISTED]]
    doubts = [] if posterior.recipe["reliable"] else ["The fit itself is not reliable."]
    if high.size:
        doubts.append(
            f"{high.size:,} of {count:,} observations have a Pareto k above {threshold:.2g}: leaving one out would move"
            " the posterior too far for this estimate, which is then usually too high. Look at them for outliers, or"
            " integrate out the parameters that belong to one observation each."
        )
    if any(observation.value.reduce().reads for observation in model.observations):
        doubts.append("Some observations are partly missing, and their imputed parts are scored as if observed.")
    labels = [latent.array for latent in model.sampled if latent.source.support.discrete]
    if not summed and (own := [array.name for array in labels if 2 * array.size > count > 3]):
        doubts.append(
            f"Each observation is predicted from draws of `{own[0]}` that it helped to decide, so the estimate may be"
            " too high whatever Pareto k says."
        )
    notes = []
    if any(not term.loops for term in model.likelihood_terms):
        notes.append("A single number added to `log_likelihood` counts as one observation.")
    with np.errstate(invalid="ignore"):
        elpd, fitted, p_waic = figures.elpd.sum(), figures.fitted.sum(), figures.variance.sum()
        return Loo(
            elpd_loo=defined(elpd),
            se=defined(sum_error(figures.elpd)),
            p_loo=defined(fitted - elpd),
            pareto_k=defined(shapes.max()),
            waic=defined(-2 * (fitted - p_waic)),
            elpd_waic=defined(fitted - p_waic),
            p_waic=defined(p_waic),
            observations=count,
            influential=[
                Influential(observation=name, pareto_k=defined(shapes[row]))
                for row, name in zip(worst, _names(model, worst), strict=True)
            ],
            reliable=not doubts,
            notes=doubts + notes,
        )


def sum_error(terms: Floats) -> float:
    return math.sqrt(terms.size * terms.var(ddof=1))


def _names(model: Model, rows: Integers) -> list[str]:
    """An event goes by its first element."""
    names, first = {}, 0
    for statement in [*model.observations, *model.likelihood_terms] if rows.size else []:
        frame = Frame().instances(statement.loops, statement.when)
        for row in rows[(first <= rows) & (rows < first + frame.shape[0])].tolist():
            name = statement.name if isinstance(statement, Observation) else "log_likelihood"
            names[row] = f"{name}[{row - first + 1}]" if statement.loops else name
            if isinstance(statement, Observation):
                element = statement.value.at(*(0 for _ in statement.value.shape))
                if element.op == "load":
                    names[row] = model.variables[name].element_name(int(frame.offsets(element)[row - first]))
        first += frame.shape[0]
    return [names[row] for row in rows.tolist()]
