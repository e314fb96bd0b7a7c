"""The sum of all the models' weights, from a sample of them, by bridge sampling (Meng and Wong 1996).

It turns a weight into a probability, and gives the marginal likelihood. The first half of each chain shapes a proposal:
an even mixture of the models that it visited, and of independent predictors with its inclusion frequencies.
"""

import math

import numpy as np
from scipy.special import logit

from bayesd.analysis.bridge import (
    FEWEST_DRAWS,
    FEWEST_EFFECTIVE_DRAWS,
    LARGEST_ERROR,
    Estimate,
    effective_size,
    solve_bridge,
)
from bayesd.arrays import Flags, Floats
from bayesd.progress import Monitor, Progress
from bayesd.systems.averaging.shrinkage import log_bayes_factors
from bayesd.systems.averaging.space import Space, distinct_rows
from bayesd.systems.averaging.stepping import Trace

ROUGH = "The draws cover too little of the models to trust the estimate or its error. Try more draws."


def estimate_total(space: Space, trace: Trace, rng: np.random.Generator, monitor: Monitor) -> Estimate:
    half, count, free = trace.included.shape[1] // 2, space.design.count, space.prior.free
    early, late = trace.included[:, :half].reshape(-1, count), trace.included[:, half:].reshape(-1, count)
    chances = (early.sum(axis=0) + 0.5) / (len(early) + 1)
    proposed = np.where(
        rng.random((len(late), 1)) < 0.5, rng.choice(early, len(late)), rng.random((len(late), count)) < chances
    )
    proposed[:, space.prior.always] = True
    everything = np.vstack([early, late, proposed])
    visits = np.empty(len(everything))
    for rows in distinct_rows(everything)[1]:
        visits[rows] = np.count_nonzero(rows < len(early))
    with np.errstate(divide="ignore"):
        independent = everything[:, free] @ logit(chances[free]) + np.log1p(-chances[free]).sum()
        log_proposal = np.logaddexp(np.log(visits / len(early)), independent) - math.log(2)
    at_late, at_proposed = log_proposal[len(early) :].reshape(2, -1)
    ratios = trace.log_weight[:, half:] - at_late.reshape(len(trace.log_weight), -1)
    effective = min(effective_size(ratios), ratios.size) if half >= FEWEST_DRAWS else 0
    solution = (
        solve_bridge(ratios, _log_weights(space, proposed, monitor) - at_proposed, effective) if effective else None
    )
    if solution is None:
        return Estimate(None, None, False, ["There are too few draws to estimate the marginal likelihood."])
    doubts = [ROUGH] if solution.error > LARGEST_ERROR or effective < FEWEST_EFFECTIVE_DRAWS else []
    error = math.hypot(solution.error, 1 / len(late))  # Models too rare to be drawn add nothing to the variance.
    return Estimate(solution.log_evidence, error, not doubts, doubts)


def _log_weights(space: Space, included: Flags, monitor: Monitor) -> Floats:
    log_weights, unexplained = space.prior.log_weight(included), np.ones(len(included))
    for done, (model, rows) in enumerate(zip(*distinct_rows(included), strict=True)):
        monitor(Progress("summarising", done / len(included)))
        members = model.nonzero()[0]
        if log_weights[rows[0]] == -np.inf or space.design.is_singular(members):
            log_weights[rows] = -np.inf
        else:
            unexplained[rows] = space.design.regression(members).unexplained
    sizes = np.minimum(included.sum(axis=1), space.design.largest_size)
    factors = np.empty(len(sizes))
    log_bayes_factors(space.g.scoring(monitor), sizes, unexplained, factors)
    return log_weights + factors
