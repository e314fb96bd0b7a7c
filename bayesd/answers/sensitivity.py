"""How far the posterior moves when the prior or the likelihood is raised to a power near 1.

Kallioinen, Paananen, Bürkner and Vehtari (2024), "Detecting and diagnosing prior and likelihood sensitivity with
power-scaling". The draws are reweighted, so nothing is fitted again. ArviZ measures the distances.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayesd.analysis.summary import defined
from bayesd.answers.loo import FEWEST_DRAWS, array_stats
from bayesd.answers.pointwise import Pointwise, density, likelihood
from bayesd.arrays import Floats
from bayesd.discrete import sum_out
from bayesd.elements import Elements
from bayesd.errors import InputError
from bayesd.language.model import Latent, Model
from bayesd.progress import Monitor, Progress, unwatched
from bayesd.schemas.assessments import Response, Sensitivity, SensitivityRow, Verdict

if TYPE_CHECKING:
    from bayesd.programs.posterior import ProgramPosterior

THRESHOLD = 0.05
STEP = 0.01  # In the log of the power.
WIDEST_LOG_WEIGHTS = 0.1  # Their sd. The step shrinks to keep within it, so the weights need no smoothing.
DEFAULT_ROWS, MOST_ROWS = 200, 5000
CHANCE = 0.5  # About the distance that unrelated weights reach, over their sd, times the root of the draws.

EXPLANATIONS: dict[Verdict, str] = {
    "robust": "The prior has little effect on it.",
    "conflict": "It moves with both the prior and the data, which may disagree. Check that the prior means what you"
    " intend.",
    "prior_driven": "It moves with the prior and hardly with the data, which say little about it.",
    "prior_only": "The fit ignores the observations, so only the prior matters.",
    "unclear": "These draws cannot tell. Fit again with more.",
}


def sensitivity(
    posterior: "ProgramPosterior", monitor: Monitor = unwatched, vars: Sequence[str] | None = None
) -> Sensitivity:
    """By default, of the first parameters and scalar derived quantities."""
    posterior.require_likelihood("sensitivity analysis")
    model, draws = posterior.model, posterior.values.shape[1] * posterior.values.shape[2]
    if draws < FEWEST_DRAWS:
        raise InputError(f"Sensitivity needs at least {FEWEST_DRAWS} draws in all. Fit again with more.")
    chosen, complete = _chosen(posterior, vars)
    if (summed := sum_out(model)) and all(array.size > 1 for array in summed.arrays):
        model = summed.model  # Labels are then part of the likelihood, as in `mixture`.
    scaled = _top_level(model)
    parts = [[*map(density, scaled), *model.prior_terms]] + ([] if model.prior_only else [likelihood(model)])
    totals = []
    for scores in parts:
        pointwise = Pointwise(model, scores)
        totals.append(pointwise.total(posterior.random_variables(pointwise.inputs), draws, monitor))
    usable = np.isfinite(totals).all(axis=0)
    doubts = [] if posterior.recipe["reliable"] else ["The fit itself is not reliable."]
    if usable.sum() < FEWEST_DRAWS:
        raise InputError("Nearly all the draws lie on the edge of their range, where there is no density to scale.")
    if usable.mean() < 0.99:
        doubts.append(f"{(~usable).sum():,} draws on the edge of their range have no density, and were left out.")
    scalings = [_Scaling(total[usable]) for total in totals]
    names, values = [name for part in chosen for name in part.names()], posterior.values_of(chosen)
    rows = []
    for k, circular in enumerate(posterior.layout.circular(chosen)):
        monitor(Progress("summarising", k / len(names)))
        x = values[k].ravel()[usable]
        x = np.angle(np.exp(1j * x) / np.exp(1j * x).mean()) if circular else x
        prior, *others = (scaling.response(x) for scaling in scalings)
        data = others[0] if others else None
        verdict = _verdict(prior, data, scalings)
        rows.append(
            SensitivityRow(
                name=names[k], prior=prior, likelihood=data, verdict=verdict, explanation=EXPLANATIONS[verdict]
            )
        )
    flat = not np.ptp(totals[0][usable]) > 0
    return Sensitivity(
        sensitivity=rows,
        complete=complete,
        scaled_priors=list(dict.fromkeys(latent.array.name for latent in scaled)),
        threshold=THRESHOLD,
        reliable=not doubts,
        notes=doubts + ["A power leaves a flat prior as it is, so this cannot show what its bounds do."] * flat,
    )


def _chosen(posterior: "ProgramPosterior", names: Sequence[str] | None) -> tuple[list[Elements], bool]:
    predicted = () if names else posterior.model.predicted
    wanted = [part for part in posterior.layout.select(names) if part.variable.name not in predicted]
    chosen, room = [], MOST_ROWS if names else DEFAULT_ROWS
    # Small variables get their places first, so that a long vector of effects does not crowd out their sd.
    for part in sorted(wanted, key=lambda part: part.offsets.size):
        chosen.append((wanted.index(part), Elements(part.variable, part.offsets[: max(room, 0)])))
        room -= part.offsets.size
    return [part for _, part in sorted(chosen, key=lambda item: item[0]) if part.offsets.size], room >= 0


def _top_level(model: Model) -> list[Latent]:
    """A population's distribution is part of the model, and scaling it too would count its hyperprior many times."""
    parameters = set(model.parameters) - set(model.observed)

    def is_population(latent: Latent) -> bool:
        return bool(latent.reads) and latent.array.size > 1

    return [latent for latent in model.latents if latent.array.name in parameters and not is_population(latent)]


class _Scaling:
    """One density, at a power a little under 1 and at one a little over."""

    def __init__(self, log_density: Floats) -> None:
        self._centred = log_density - log_density.mean()
        spread = float(self._centred.std())
        step = min(STEP, WIDEST_LOG_WEIGHTS / max(spread, 1))
        self._powers = math.exp(-step), math.exp(step)
        self._weights = [np.exp((power - 1) * self._centred)[None] for power in self._powers]
        self.chance = CHANCE * spread / math.sqrt(log_density.size)

    def response(self, x: Floats) -> Response:
        if not np.isfinite(x).all():
            return Response(distance=None, mean_shift=None, sd_change=None)
        if not np.ptp(x) > 0:
            return Response(distance=0, mean_shift=0, sd_change=0)
        z = (x - x.mean()) / np.ptp(x)
        z /= z.std()
        # The slope of an expectation in the power is its covariance with the log density.
        slopes = math.log(2) * np.array([z, np.square(z) / 2]) @ self._centred / x.size
        distance = float(array_stats().power_scale_sense(z[None], *self._weights, *self._powers))
        return Response(distance=defined(distance), mean_shift=defined(slopes[0]), sd_change=defined(slopes[1]))


def _verdict(prior: Response, data: Response | None, scalings: Sequence[_Scaling]) -> Verdict:
    if data is None:
        return "prior_only"
    if prior.distance is None or data.distance is None:
        return "unclear"
    if prior.distance < THRESHOLD:
        return "robust"
    if any(
        THRESHOLD <= d < 2 * scaling.chance
        for d, scaling in zip((prior.distance, data.distance), scalings, strict=True)
    ):
        return "unclear"
    return "conflict" if data.distance >= THRESHOLD else "prior_driven"
