"""The marginal likelihood of a fitted model, by the way that suits how it was fitted."""

from dataclasses import replace
from typing import TYPE_CHECKING

from bayesd import discrete
from bayesd.analysis.bridge import Estimate
from bayesd.answers.bridging import TARGET_ERROR, Bridging
from bayesd.errors import listed
from bayesd.labels.symmetry import find_symmetries
from bayesd.progress import Monitor
from bayesd.schemas.results import MarginalLikelihood

if TYPE_CHECKING:
    from bayesd.programs.posterior import ProgramPosterior


def marginal_likelihood(posterior: "ProgramPosterior", monitor: Monitor) -> MarginalLikelihood:
    if reason := _reason_for_none(posterior):
        estimate = Estimate(None, None, False, [reason], "none")
    else:
        estimate = _estimate(posterior, monitor)
    return reported(estimate, posterior.model.improper_priors, posterior.recipe["reliable"])


def reported(estimate: Estimate, improper: list[str], fit_is_reliable: bool) -> MarginalLikelihood:
    """An estimate, with the doubts that the fit and its improper priors add."""
    notes = []
    if improper and estimate.log_evidence is not None:
        names = listed(improper)
        notes.append(
            f"The prior of {names} may not integrate to 1, so this figure holds an arbitrary constant. Compare it only"
            " with models that share that prior."
        )
    if not fit_is_reliable:
        notes.insert(0, "The fit itself is not reliable.")
    return MarginalLikelihood(
        log_marginal_likelihood=estimate.log_evidence,
        error=estimate.error,
        method=estimate.method,
        reliable=estimate.reliable and fit_is_reliable,
        improper_priors=improper,
        notes=estimate.notes + notes,
    )


def _reason_for_none(posterior: "ProgramPosterior") -> str | None:
    if posterior.model.prior_only:
        return "This fit ignores the observations. For their marginal likelihood, fit again without `prior_only`."
    if posterior.recipe["method"] == "abc":
        return "An ABC fit never evaluates the likelihood, so it has no marginal likelihood. Use another method."
    if names := posterior.model.uninformed_improper:
        return f"No observation depends on `{names[0]}` and its prior is improper, so the integral is infinite."
    return None


def _estimate(posterior: "ProgramPosterior", monitor: Monitor) -> Estimate:
    model, recipe = posterior.model, posterior.recipe
    own = Estimate(**recipe["engine"]["evidence"]) if "evidence" in recipe["engine"] else None
    approximate = recipe["method"] == "laplace"
    if own and not approximate:
        return own  # Tempering weighs modes that new chains might miss.
    if summed := discrete.sum_out(model):
        model = summed.model
    if any(latent.source.support.discrete for latent in model.sampled):
        return _with_discrete_parameters(posterior, monitor)
    variables = posterior.random_variables({latent.array for latent in model.sampled})
    init = {name: value for name, value in (posterior.settings.init or {}).items() if name in model.variables}
    settings = posterior.settings.model_copy(update={"seed": recipe["seed"], "method": recipe["method"], "init": init})
    bridging = Bridging(model, variables, posterior.values.shape[1:], settings, monitor)
    del variables
    if own and own.reliable and own.error is not None and own.error < TARGET_ERROR and not bridging.labelling:
        return own
    found = bridging.estimate(use_fit=not approximate)
    if bridging.labelling and found.log_evidence is not None:
        note = f"All {bridging.labelling.count:,} labellings of the exchangeable components are counted."
        return replace(found, notes=[*found.notes, note])
    return found


def _with_discrete_parameters(posterior: "ProgramPosterior", monitor: Monitor) -> Estimate:
    found, rows = discrete.log_evidence(posterior, monitor), posterior.values[:, 0]
    if any(symmetry.of_mixture for symmetry in find_symmetries(posterior.model, posterior.layout, rows, monitor)):
        doubt = (
            "The components are exchangeable and some discrete parameters cannot be summed out, so the estimate may"
            " miss some of their labellings. Give the components an `ordered` prior."
        )
        return replace(found, reliable=False, notes=[*found.notes, doubt])
    return found
