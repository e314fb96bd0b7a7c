"""Solving a model exactly, once however often it is asked."""

from weakref import WeakKeyDictionary

import numpy as np

from bayesd.errors import listed
from bayesd.exact.conjugate import Conjugate
from bayesd.exact.finite import Enumeration
from bayesd.exact.solution import NotExact, Solution
from bayesd.language.model import Model
from bayesd.progress import Monitor, unwatched
from bayesd.schemas.results import MarginalLikelihood

_solved: WeakKeyDictionary[Model, Solution] = WeakKeyDictionary()


def solve(model: Model, monitor: Monitor = unwatched) -> Solution:
    """Raises NotExact, with the reason, for a model that needs a sampler."""
    if model not in _solved:
        discrete = [latent for latent in model.sampled if latent.source.support.discrete]
        if 0 < len(discrete) < len(model.sampled):
            raise NotExact(f"`{discrete[0].array.name}` is discrete and other parameters are not", discrete[0].place)
        try:
            with np.errstate(all="ignore"):
                _solved[model] = (
                    Enumeration(model, monitor) if len(discrete) == len(model.sampled) else Conjugate(model)
                )
        except RecursionError:
            raise NotExact("its density is too long to write out") from None
    return _solved[model]


def is_solved(model: Model) -> bool:
    return model in _solved


def exact_evidence(model: Model) -> MarginalLikelihood:
    improper = model.improper_priors
    names = listed(improper)
    note = f"The prior of {names} is not normalised, so compare this figure only with models that share that prior."
    return MarginalLikelihood(
        log_marginal_likelihood=solve(model).log_evidence,
        error=0.0,
        method="exact",
        reliable=True,
        improper_priors=improper,
        notes=[note] if improper else [],
    )
