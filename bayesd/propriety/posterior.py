"""Finding improper posteriors. Chains can look well mixed on one, when its infinite mass lies past a deep valley."""

from collections.abc import Iterator, Mapping

import numpy as np

from bayesd.arrays import Floats
from bayesd.compiled import CompiledModel
from bayesd.discrete import sum_out
from bayesd.exact.solve import is_solved
from bayesd.ir.expr import Array
from bayesd.language.model import Model
from bayesd.progress import Monitor, unwatched
from bayesd.propriety.priors import propriety
from bayesd.propriety.rays import Rays, target_for
from bayesd.propriety.redrawing import collapses

MOST_DRAWS = 1000
MOST_VALUES = 4_000_000
MOST_PROBLEMS = 3
MOST_NAMES = 4


def improper_posterior(
    model: Model, draws: Mapping[Array, Floats], monitor: Monitor = unwatched, compiled: CompiledModel | None = None
) -> list[str]:
    """Problems for a fit's diagnostics. `draws` has the sampled variables, each with a last axis of draws.

    Only a model with an improper prior costs anything. Parameters that nothing informs are the caller's to report.
    """
    if not model.improper_priors or is_solved(model):
        return []
    uninformed, variables = model.uninformed_improper, model.variables
    doubtful = [p for p in propriety(model) if p.status in ("improper", "undecided") and p.name not in uninformed]
    if model.prior_only or not (model.observations or model.likelihood_terms):
        problems = [
            f"The prior of `{prior.name}` is improper and no data inform it. {prior.reason} Give it a proper prior."
            for prior in doubtful
            if prior.status == "improper"
        ]
        if problems:
            return problems
    if doubtful and (summed := sum_out(model)):  # With its labels held still, a mixture never empties a component.
        model = summed.model
    sampled = {latent.array: draws[latent.array] for latent in model.sampled}
    suspects = [array for prior in doubtful if (array := variables[prior.name].array) in sampled]
    if not suspects:
        return []
    count = sampled[suspects[0]].shape[-1]
    kept = min(count, MOST_DRAWS, max(MOST_VALUES // sum(array.size for array in sampled), 8))
    some = np.linspace(0, count - 1, kept).astype(np.intp)
    found: dict[tuple[Array, ...], str] = {}
    with np.errstate(all="ignore"):
        for change in _directions(
            model, {a: values[..., some] for a, values in sampled.items()}, suspects, monitor, compiled
        ):
            found.setdefault(tuple(array for array in change if change[array].any()), _problem(model, change))
            if len(found) == MOST_PROBLEMS:
                break
    return list(found.values())


def _directions(
    model: Model, draws: Mapping[Array, Floats], suspects: list[Array], monitor: Monitor, compiled: CompiledModel | None
) -> Iterator[dict[Array, Floats]]:
    continuous = all(latent.source.support.continuous for latent in model.sampled)
    if continuous:
        yield from Rays(target_for(model, suspects, compiled), draws, suspects, monitor).unbounded()
    yield from collapses(model, draws, suspects, monitor, alone=not continuous)


def _problem(model: Model, change: Mapping[Array, Floats]) -> str:
    moving = [(array, int(k), step[k] > 0) for array, step in change.items() for k in np.flatnonzero(step)]
    names = [f"`{model.variables[array.name].element_name(k)}`" for array, k, _ in moving[:MOST_NAMES]]
    if len(moving) == 1:
        way, advice = f"{names[0]} goes {'up' if moving[0][2] else 'down'} to its limit", "Give it a proper prior."
    else:
        names += [f"{len(moving) - MOST_NAMES:,} more"] * (len(moving) > MOST_NAMES)
        way = f"{' and '.join([', '.join(names[:-1]), *names[-1:]])} go to their limits together"
        advice = "The data do not pin that combination down. Give them proper priors, or remove a redundant term."
    return f"The posterior is improper: its density does not fall off fast enough to integrate as {way}. {advice}"
