"""The marginal likelihood of a fitted model."""

from typing import TYPE_CHECKING

import numpy as np

from bayesd.analysis.bridge import bridge
from bayesd.analysis.summary import defined
from bayesd.compiled import GUIDE_POINTS, CompiledModel
from bayesd.progress import Monitor
from bayesd.results import MarginalLikelihood

if TYPE_CHECKING:
    from bayesd.posterior import Posterior

GUIDE_ROUNDS = 2  # The second sees the effects below an effect through their own guides.


def marginal_likelihood(posterior: "Posterior", monitor: Monitor) -> MarginalLikelihood:
    model, recipe, shape = posterior.model, posterior.recipe, posterior.values.shape[1:]
    sampled = posterior.random_variables({latent.array for latent in model.sampled})
    target, rng = CompiledModel(model), np.random.default_rng(recipe["seed"])
    improper, notes = model.improper_priors, []
    if improper:
        names = ", ".join(f"`{name}`" for name in improper)
        notes.append(
            f"The prior of {names} may not integrate to 1, so this figure holds an arbitrary constant. Compare it only"
            " with models that share that prior."
        )
    if not target.dimension:
        value = defined(target.evaluate(np.zeros((1, 0)))[0][0])
        return MarginalLikelihood(log_marginal_likelihood=value, error=0.0, method="exact", reliable=value is not None)
    count = shape[0] * shape[1]
    # Guides come from the first halves of the chains, like the proposal, so that the second halves are independent.
    early = np.arange(count).reshape(shape)[:, : shape[1] // 2].ravel()
    early = early[np.linspace(0, early.size - 1, GUIDE_POINTS).astype(np.intp)]
    for _ in range(GUIDE_ROUNDS if target.tunable else 0):
        some = {array: values[..., early] for array, values in sampled.items()}
        target.fit_guides(target.position_of(some, early.size, rng).T, rng)
    points = target.position_of(sampled, count, rng).reshape(-1, *shape)
    estimate = bridge(lambda proposed: target.evaluate(proposed)[0], points, rng, monitor)
    doubts = estimate.notes + ([] if recipe["reliable"] else ["The fit itself is not reliable."])
    return MarginalLikelihood(
        log_marginal_likelihood=estimate.log_evidence,
        error=estimate.error,
        method=estimate.method,
        reliable=estimate.reliable and not doubts,
        improper_priors=improper,
        notes=doubts + notes,
    )
