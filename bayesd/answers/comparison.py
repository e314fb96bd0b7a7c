"""Comparing fits to the same observations: by their evidence, and by how well they predict."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from bayesd.analysis.summary import defined
from bayesd.answers import fingerprints
from bayesd.answers.loo import pointwise_loo, sum_error
from bayesd.arrays import Floats
from bayesd.errors import BayesdError, InputError, listed
from bayesd.progress import Monitor, unwatched
from bayesd.schemas.assessments import Comparable, ComparedModel, Comparison, Scored
from bayesd.schemas.results import MarginalLikelihood

if TYPE_CHECKING:
    from bayesd.programs.posterior import ProgramPosterior


def comparable(
    posterior: "ProgramPosterior", monitor: Monitor = unwatched, evidence: MarginalLikelihood | None = None
) -> Comparable:
    """Pass the fit's `evidence` if it is already known."""
    scored, order = fingerprints.scored(posterior.model)
    loo, no_loo, pointwise = None, None, []
    try:
        loo, elpd = pointwise_loo(posterior, monitor)
        if loo.elpd_loo is not None:
            pointwise = elpd.tolist()
    except BayesdError as error:
        no_loo = error.message
    return Comparable(
        prior_only=posterior.model.prior_only,
        scored=scored,
        improper_priors=fingerprints.improper_priors(posterior.model),
        evidence=evidence or posterior.marginal_likelihood(monitor),
        loo=loo,
        no_loo=no_loo,
        pointwise=pointwise,
        order=order.tolist() if pointwise else [],
    )


def compare(
    records: Sequence[Comparable], fit_ids: Sequence[str], prior_probabilities: Sequence[float] | None = None
) -> Comparison:
    priors = _priors(len(records), prior_probabilities)
    fits = list(zip(fit_ids, records, strict=True))
    notes = _check_observations(fits)
    for fit, record in fits:
        if not record.evidence.reliable:
            notes.append(f"The marginal likelihood of {fit} cannot be trusted. {' '.join(record.evidence.notes)}")
        if record.loo is None:
            notes.append(f"{fit} has no `elpd_loo`. {record.no_loo}")
        elif not record.loo.reliable:
            notes.append(f"The `elpd_loo` of {fit} cannot be trusted. {' '.join(record.loo.notes)}")
    logs, errors = np.array([(r.evidence.log_marginal_likelihood, r.evidence.error) for r in records], np.float64).T
    unlike = _unlike_treatment(records)
    unshared = unlike or _unshared_priors(records)
    has_factors = not unshared and np.isfinite(logs).sum() > 1
    probabilities = np.full(len(records), np.nan)
    if has_factors and np.isfinite(logs).all():
        with np.errstate(divide="ignore"):
            probabilities = softmax(logs - logs.max() + np.log(priors))
    unpaired = unlike or _unpaired(records)
    predictive = np.full((3, len(records)), np.nan) if unpaired else _predictive(records)
    models = [
        ComparedModel(
            fit=fit,
            log_marginal_likelihood=record.evidence.log_marginal_likelihood,
            error=record.evidence.error,
            prior_probability=priors[k],
            posterior_probability=defined(probabilities[k]),
            elpd_loo=record.loo.elpd_loo if record.loo else None,
            elpd_difference=defined(predictive[0, k]),
            elpd_difference_se=defined(predictive[1, k]),
            stacking_weight=defined(predictive[2, k]),
            evidence_reliable=record.evidence.reliable,
            loo_reliable=bool(record.loo and record.loo.reliable),
        )
        for k, (fit, record) in enumerate(fits)
    ]
    factor_errors = np.hypot.outer(errors, errors) * (1 - np.eye(len(records)))
    return Comparison(
        models=models,
        log_bayes_factors=_table(np.subtract.outer(logs, logs)) if has_factors else None,
        log_bayes_factor_errors=_table(factor_errors) if has_factors else None,
        notes=[*filter(None, dict.fromkeys([unshared, unpaired])), *notes],
    )


def _table(values: Floats) -> list[list[float | None]]:
    return [list(map(defined, row)) for row in values.tolist()]


def _priors(count: int, given: Sequence[float] | None) -> Floats:
    if count < 2:
        raise InputError("A comparison needs at least two fits.", field="fits")
    weights = np.ones(count) if given is None else np.array(given, np.float64)
    if weights.shape != (count,):
        message = f"There are {count} fits and {weights.size} prior probabilities. Give one for each fit."
        raise InputError(message, field="prior_probabilities")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise InputError("Prior probabilities cannot be negative, or all zero.", field="prior_probabilities")
    weights /= weights.max()
    return np.asarray(weights / weights.sum())


def _describe(scored: Scored) -> str:
    names = listed(scored.names)
    return "a `log_likelihood` of other data" if scored.opaque else f"{scored.count:,} values of {names or 'nothing'}"


def _check_observations(fits: Sequence[tuple[str, Comparable]]) -> list[str]:
    """Refuse fits to different observations. Returns what could not be checked."""
    for fit, record in fits:
        if record.prior_only:
            raise InputError(f"{fit} ignores the observations (`prior_only`), so it cannot be compared.", field="fits")
    for (one, a), (other, b) in combinations([(fit, record.scored) for fit, record in fits], 2):
        if a.opaque or b.opaque:
            differ = (
                bool(a.inputs and b.inputs) and {*a.inputs, a.values}.isdisjoint(b.inputs) and b.values not in a.inputs
            )
        else:
            differ = a.values != b.values
        if differ:
            raise InputError(
                f"These fits are to different observations: {one} scores {_describe(a)} and {other} scores"
                f" {_describe(b)}. Models can be compared only on the same numbers, on the same scale and rows.",
                field="fits",
            )
    if any(record.scored.opaque for _, record in fits):
        return [
            "`log_likelihood +=` does not say what it observes. The comparison holds only if every model scores the"
            " same numbers on the same scale, with all constants."
        ]
    if len({record.scored.discrete for _, record in fits}) > 1:
        return [
            "Some models give the observations probabilities and others densities. These compare only where the"
            " densities change little from one whole number to the next."
        ]
    return []


def _unlike_treatment(records: Sequence[Comparable]) -> str | None:
    if len({record.scored.treatment for record in records if not record.scored.opaque} - {None}) < 2:
        return None
    return (
        "There are no Bayes factors, posterior probabilities or stacking weights, because the models weight or censor"
        " the observations differently. They are then of different data, and their `elpd_loo` do not compare either."
    )


def _unshared_priors(records: Sequence[Comparable]) -> str | None:
    names = dict.fromkeys(name for record in records for name in record.improper_priors)
    unshared = [f"`{name}`" for name in names if len({record.improper_priors.get(name) for record in records}) > 1]
    if not unshared:
        return None
    return (
        f"There are no Bayes factors or posterior probabilities, because the improper prior of {', '.join(unshared)} is"
        " not shared by all the models, so its arbitrary constant does not cancel. Use a proper prior, or give every"
        " model the same prior on a parameter of the same name."
    )


def _unpaired(records: Sequence[Comparable]) -> str | None:
    """Why the models' predictions cannot be matched observation by observation."""
    visible = [record.scored for record in records if not record.scored.opaque]
    reordered = len({scored.arrangement for scored in visible}) > 1
    if not all(record.pointwise for record in records):
        reason = "not every fit has an `elpd_loo`"
    elif len({len(record.pointwise) for record in records}) > 1 or len({scored.events for scored in visible}) > 1:
        reason = "the models group the numbers into different observations, so their `elpd_loo` do not compare"
    elif reordered and (visible[0].tied or len(visible) < len(records)):
        reason = "the models list the observations in different orders, and equal ones cannot be told apart"
    else:
        return None
    return f"There are no stacking weights, because {reason}."


def _predictive(records: Sequence[Comparable]) -> Floats:
    """Differences from the best elpd, their standard errors, and stacking weights."""
    elpd = np.array([record.pointwise for record in records])
    if len({record.scored.arrangement for record in records}) > 1 and not any(r.scored.opaque for r in records):
        elpd = np.take_along_axis(elpd, np.array([record.order for record in records]), axis=1)
    differences = elpd - elpd[elpd.sum(axis=1).argmax()]
    return np.array([differences.sum(axis=1), list(map(sum_error, differences)), stacking_weights(elpd)])


def stacking_weights(elpd: Floats) -> Floats:
    """For pointwise `elpd` (models, observations). Yao, Vehtari, Simpson and Gelman (2018), "Using stacking"."""
    densities, count = np.exp(elpd - elpd.max(axis=0)), len(elpd)

    def loss(weights: Floats) -> tuple[float, Floats]:
        # With the weights' sum added, the minimum lies on the simplex by itself.
        mixed = np.maximum(weights @ densities, 1e-30)
        return weights.sum() - np.log(mixed).mean(), 1 - (densities / mixed).mean(axis=1)

    start, bounds = np.full(count, 1 / count), [(0, math.inf)] * count
    weights = minimize(loss, start, jac=True, bounds=bounds, method="SLSQP", options={"ftol": 1e-15, "maxiter": 500}).x
    return np.asarray(weights / weights.sum())
