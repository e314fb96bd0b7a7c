"""A look for modes that the chains missed.

R-hat cannot see a mode in which no chain started, and four chains all start in one of two modes often enough. So
further climbs start from the prior. This is no proof that there is no other mode.
"""

import math

import numpy as np

from bayesd.arrays import Floats
from bayesd.compiled import CompiledModel
from bayesd.engines.approach import climb
from bayesd.engines.chains import Chains
from bayesd.engines.clock import Clock
from bayesd.engines.metric import unit_metric
from bayesd.ir.algebra import linear_form
from bayesd.ir.expr import ONE, Expr
from bayesd.language.model import Model
from bayesd.methods.continuous import prior_points
from bayesd.methods.job import Job
from bayesd.progress import Progress

MOST_DIMENSIONS = 20
SCOUTS = 16
CLIMB_CALLS = 30
REFERENCE_DRAWS = 16
NATS = 5.0  # How far below the draws another mode may lie, and how deep the valley before it must be.
STEPS_ACROSS = 8
LOG_CONCAVE = frozenset({"normal", "lognormal", "logistic", "bernoulli", "binomial", "poisson", "exponential"})
MISSED_MODE = (
    "The posterior has another mode of comparable density, which no chain reached, so these draws describe only a part"
    ' of it. Use `method: "smc"`, or priors that rule the other mode out.'
)


def _is_linear(expr: Expr, parameters: set[object]) -> bool:
    if expr.op in ("exp", "inv_logit", "Phi", "sqrt", "sum"):
        expr = expr.args[0]
    return all(
        part is ONE
        or (part.op == "load" and part.payload in parameters)
        or (part.op == "sum" and _is_linear(part, parameters))
        for part in linear_form(expr)
    )


def _is_generalised_linear(model: Model) -> bool:
    """Such a likelihood has one mode, so there is nothing to look for."""
    parameters: set[object] = {latent.array for latent in model.latents}
    return not (model.likelihood_terms or model.prior_terms) and all(
        observation.source.name in LOG_CONCAVE
        and all(_is_linear(argument, parameters) for argument in observation.source.expressions())
        for observation in model.observations
    )


def missed_a_mode(job: Job, target: CompiledModel, points: Floats) -> bool:
    """`points` are the chains' draws: (dimension, chains, draws)."""
    if target.dimension > MOST_DIMENSIONS or job.settings.init or _is_generalised_linear(job.model):
        return False
    rng, draws = job.rng(4), points.reshape(target.dimension, -1).T
    with np.errstate(all="ignore"):
        starts = prior_points(target, rng, SCOUTS)
        starts = np.where(np.isfinite(starts), starts, target.starts(rng, SCOUTS))
        chains = Chains(target, SCOUTS, rng, Clock(lambda _: job.monitor(Progress("sampling", 1.0)), math.inf))
        ends = climb(chains, starts[:, None], unit_metric(target.dimension), CLIMB_CALLS)
        found, some = ends.points[:, 0], draws[rng.integers(len(draws), size=REFERENCE_DRAWS)]
        floor = np.median(target.evaluate(some)[0]) - NATS
        outside = ((found < draws.min(axis=0)) | (found > draws.max(axis=0))).any(axis=1)
        shares = np.arange(1, STEPS_ACROSS)[:, None] / STEPS_ACROSS
        for point in found[outside & (ends.heights > floor)]:
            nearest = draws[np.square((draws - point) / draws.std(axis=0)).sum(axis=1).argmin()]
            if not target.evaluate(nearest + shares * (point - nearest))[0].min() > floor - NATS:
                return True
    return False
