"""What `mode` reports: the two-stage estimate with its sandwich errors, or the peaks of a posterior."""

import numpy as np

from bayesd.answers.mode import Optimum, estimate_rows
from bayesd.arrays import Floats, Integers
from bayesd.compiled import CompiledModel
from bayesd.language.build import build_model
from bayesd.schemas.estimates import EstimateRow, Mode
from bayesd.systems.dcc.climbing import LogPrior, Stage
from bayesd.systems.dcc.parameters import Parameters
from bayesd.systems.dcc.stages import Stages
from bayesd.systems.dcc.uncertainty import Freedom, standard_errors

SANDWICH = (
    "The standard errors are sandwich estimates. They allow for the error of the margins, and for residuals that do not"
    " follow the stated distribution."
)


def two_stage_mode(stages: Stages, point: Floats, prob: float) -> Mode:
    searches = [*map(stages.margin, range(stages.parameters.series)), stages.correlations()]
    if not (searches := [stage for stage in searches if stage.free.size]):
        return Mode(posterior_mode=[], maximum_likelihood=[], notes=["Every parameter is fixed."])
    rows, notes = _read(searches, point, True, prob)
    notes = ["This is the two-stage estimate, which heeds no prior, so there is no posterior mode.", SANDWICH, *notes]
    return Mode(posterior_mode=[], maximum_likelihood=rows, log_likelihood=stages.likelihood(point), notes=notes)


def posterior_modes(heeding: Stages, ignoring: Stages, sampled: Integers, starts: Floats, prob: float) -> Mode:
    """The peaks over the `sampled` places, with the priors and without them. `starts` are rows."""
    rows, heights, notes = [], [], list[str]()
    searches = heeding.joint(sampled, _log_prior(heeding.parameters, sampled)), ignoring.joint(sampled)
    for stage, what in zip(searches, ("posterior mode", "maximum likelihood estimate"), strict=True):
        peak = stage.maximise(starts)
        found, remarks = _read([stage], peak.point, False, prob)
        remarks += [] if peak.converged else ["The search did not converge, so this is only the best point found."]
        rows.append(found)
        heights.append(peak.height if np.isfinite(peak.height) else None)
        notes += [f"Of the {what}: {remark}" for remark in remarks]
    if heeding.parameters.pools_diagonals:
        notes.append("The posterior mode takes the diagonals' prior as flat, since their default prior has no peak.")
    notes.append("`log_posterior` leaves out the constant by which the constraints rescale the priors.")
    return Mode(
        posterior_mode=rows[0],
        maximum_likelihood=rows[1],
        log_posterior=heights[0],
        log_likelihood=heights[1],
        notes=notes,
    )


def remarks_on(parameters: Parameters, freedoms: list[Freedom]) -> list[str]:
    remarks = []
    if bound := [place for own in freedoms for place in own.bound]:
        remarks.append(f"The estimate is on the edge of the constraints on {parameters.listed(bound)}.")
    if unidentified := [place for own in freedoms for place in own.unidentified]:
        remarks.append(
            f"The likelihood there hardly depends on {parameters.listed(unidentified)}, so other values fit as well."
        )
    return remarks


def _read(stages: list[Stage], point: Floats, sandwich: bool, prob: float) -> tuple[list[EstimateRow], list[str]]:
    parameters, places = stages[0].parameters, np.sort(np.concatenate([stage.free for stage in stages]))
    with np.errstate(all="ignore"):
        errors, freedoms = standard_errors(stages, point, sandwich)
    notes = remarks_on(parameters, freedoms)
    notes += ["What is on an edge, or makes no difference, is taken as fixed by the standard errors."] * bool(notes)
    names = [parameters.names[place] for place in places]
    return estimate_rows(names, Optimum(point[places], errors[places], None, []), prob), notes


def _log_prior(parameters: Parameters, sampled: Integers) -> LogPrior:
    priors = [parameters.priors[place] for place in sampled]
    lines = [f"x[1:{len(priors)}] ~ flat(); log_likelihood += 0 * sum(x)"]
    for k, (place, prior) in enumerate(zip(sampled, priors, strict=True)):
        lines += [f"log_prior += log_density(x[{k + 1}], {parameters.density(place)})"] * bool(prior.text)
    program = CompiledModel(build_model("\n".join(lines), {}), guided=False, brief=True)

    def log_prior(point: Floats) -> tuple[float, Floats]:
        slopes, (density, gradient) = np.zeros(len(point)), program.evaluate(point[None, sampled])
        slopes[sampled] = gradient[0]
        return float(density[0]), slopes

    return log_prior
