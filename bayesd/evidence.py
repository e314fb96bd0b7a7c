"""The marginal likelihood of a fitted model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesd.analysis.bridge import bridge
from bayesd.analysis.summary import defined
from bayesd.arrays import Floats
from bayesd.compiled import GUIDE_POINTS, CompiledModel
from bayesd.ir.expr import Array
from bayesd.language.model import Model
from bayesd.progress import Monitor
from bayesd.results import MarginalLikelihood

GUIDE_ROUNDS = 2  # The second sees the effects below an effect through their own guides.


def marginal_likelihood(
    model: Model, sampled: Mapping[Array, Floats], shape: tuple[int, ...], recipe: Mapping[str, Any], monitor: Monitor
) -> MarginalLikelihood:
    """From draws of the sampled variables, which come from `shape` = (chains, draws)."""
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
