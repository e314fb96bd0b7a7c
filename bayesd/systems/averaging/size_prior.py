"""The prior mass of each model size, counting only the models that heredity allows.

The odds of the allowed models, summed by size, are the coefficients of a polynomial, and families that share no
predictor multiply. Within a family each choice of parents is listed, and leaves its childless predictors independent.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import betaln, logsumexp

from bayesd.arrays import Flags, Floats, Integers
from bayesd.progress import Monitor, Progress
from bayesd.systems.averaging.model_prior import ModelPrior

MOST_CHOICES = 1 << 16  # Of parents in one family. Past that, a weighted sample stands for them.
CHOICES_AT_ONCE = 256


class SizePrior(NamedTuple):
    log_mass: Floats  # For sizes 0 to K, on the scale of `ModelPrior.log_weight`.
    exact: bool


def size_prior(prior: ModelPrior, rng: np.random.Generator, monitor: Monitor) -> SizePrior:
    order = np.array(prior.parents_first(prior.free.tolist()), np.int64)
    families = connected_components(prior.needs, directed=False)[1][order]
    product, exact = np.zeros((1, 1)), True
    for family in np.unique(families):
        members = order[families == family]
        is_parent = prior.needs[:, members].any(axis=0)
        choices, log_weights, complete = _choices(prior, members[is_parent], rng, monitor)
        polynomial = _family(prior, members[is_parent], members[~is_parent], choices, log_weights, monitor)
        product, exact = _multiply(product, polynomial[None]), exact and complete
    return SizePrior(prior.log_size + np.concatenate([np.zeros(len(prior.always)), product[0]]), exact)


def _choices(
    prior: ModelPrior, parents: Integers, rng: np.random.Generator, monitor: Monitor
) -> tuple[Flags, Floats, bool]:
    """The allowed subsets of the parents, their log odds, and whether those are all of them."""
    choices, log_weights, complete = np.zeros((1, len(parents)), np.bool_), np.zeros(1), True
    for place, parent in enumerate(parents):
        monitor(Progress("checking", place / len(parents)))
        allowed = choices[:, prior.needs[parent, parents]].all(axis=1)
        more = choices[allowed]
        more[:, place] = True
        choices = np.vstack([choices, more])
        log_weights = np.concatenate([log_weights, log_weights[allowed] + prior.log_odds[parent]])
        if len(choices) > MOST_CHOICES:
            # Each size keeps its total and an equal share of the room, since rare sizes may have large weights.
            sizes, chances, complete = choices.sum(axis=1), np.empty(len(choices)), False
            for size in (present := np.unique(sizes)):
                own = sizes == size
                shares = np.exp(log_weights[own] - logsumexp(log_weights[own]))
                chances[own] = np.minimum(shares * MOST_CHOICES / len(present), 1)
            kept = np.diff(
                np.floor(np.cumsum(chances[order := rng.permutation(len(chances))]) + rng.random()), prepend=0
            )
            chosen = order[kept > 0]
            choices, log_weights = choices[chosen], log_weights[chosen] - np.log(chances[chosen])
    return choices, log_weights, complete


def _family(
    prior: ModelPrior, parents: Integers, childless: Integers, choices: Flags, log_weights: Floats, monitor: Monitor
) -> Floats:
    """Choices are merged if they have as many parents, and admit as many predictors of each odds."""
    odds, kinds = np.unique(prior.log_odds[childless], return_inverse=True)
    counts = np.zeros((len(choices), 1 + len(odds)), np.int16)
    counts[:, 0] = choices.sum(axis=1)
    for child, kind in zip(childless, kinds, strict=True):
        counts[:, 1 + kind] += choices[:, prior.needs[child, parents]].all(axis=1)
    distinct, groups = np.unique(counts, axis=0, return_inverse=True)
    merged = np.full(len(distinct), -np.inf)
    np.logaddexp.at(merged, groups, log_weights)
    total = np.full(len(parents) + len(childless) + 1, -np.inf)
    for start in range(0, len(distinct), CHOICES_AT_ONCE):
        part = slice(start, start + CHOICES_AT_ONCE)
        product = np.where(np.arange(len(parents) + 1) == distinct[part, :1], merged[part, None], -np.inf)
        for log_odds, admitted in zip(odds, distinct[part, 1:].T, strict=True):
            monitor(Progress("checking", start / len(distinct)))
            product = _multiply(product, _binomial(admitted, log_odds))
        total[: product.shape[1]] = np.logaddexp(total[: product.shape[1]], np.logaddexp.reduce(product))
    return total


def _binomial(powers: Integers, log_odds: float) -> Floats:
    """The log coefficients of (1 + odds x)^power, for each power."""
    taken, power = np.arange(powers.max() + 1), powers[:, None].astype(np.float64)
    ways = -np.log(power + 1) - betaln(np.maximum(power - taken, 0) + 1, taken + 1)
    return np.where(taken <= power, ways + taken * log_odds, -np.inf)


def _multiply(left: Floats, right: Floats) -> Floats:
    """Polynomials, as rows of log coefficients."""
    product = np.full((len(left), left.shape[1] + right.shape[1] - 1), -np.inf)
    for power in range(right.shape[1]):
        part = product[:, power : power + left.shape[1]]
        np.logaddexp(part, left + right[:, power, None], out=part)
    return product
