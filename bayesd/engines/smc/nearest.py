"""One generation of ABC by population Monte Carlo (Beaumont, Cornuet, Marin and Robert 2009).

Each run proposes parameters, simulates, and keeps those whose summaries fall nearest. Summaries are scaled afresh in
each generation (Prangle 2017), so their units do not matter. Weights are prior over proposal, so a generation is a
valid sample by itself and its region need not lie inside the last one.
"""

from typing import NamedTuple

import numpy as np

from bayesd.arrays import Floats
from bayesd.engines.moves.mixture import Cluster, Mixture, fit_mixture, mixture_of
from bayesd.engines.moves.weights import log_mean, resample

DEFENCE = 0.3  # The share of proposals from one broad component, which covers the gaps between the others.


class Kept(NamedTuple):
    points: Floats
    misses: Floats
    distances: Floats


def summary_scales(misses: Floats) -> Floats:
    """The median distance of each summary from its observed value, or the mean where most match exactly."""
    sizes = np.abs(misses[np.isfinite(misses).all(axis=1)])
    if not len(sizes):
        return np.ones(misses.shape[1])
    middle, mean = np.median(sizes, axis=0), sizes.mean(axis=0)
    return np.where(middle > 0, middle, np.where(mean > 0, mean, 1.0))


def keep_nearest(kept: Kept | None, points: Floats, misses: Floats, scales: Floats, count: int) -> Kept:
    """Add a batch of simulations. Among equals the earlier stay, which favours no parameter value."""
    distances = np.sqrt(np.square(misses / scales).sum(axis=1))
    limit = kept.distances[-1] if kept is not None and len(kept.distances) == count else np.inf
    near = (distances < limit) & np.isfinite(points).all(axis=1)
    found = Kept(points[near], misses[near], distances[near])
    if kept is not None:
        found = Kept(*map(np.concatenate, zip(kept, found, strict=True)))
    order = np.argsort(found.distances, kind="stable")[:count]
    return Kept(*(part[order] for part in found))


def equally_weighted(points: Floats, log_weights: Floats, count: int, rng: np.random.Generator) -> Floats:
    """In random order, since the order by distance would look like a trend.

    Weights are cut at root n times their mean (Ionides 2008), or one lucky simulation far out could swamp a run.
    """
    log_weights = np.minimum(log_weights, log_mean(log_weights)[0] + 0.5 * np.log(len(points)))
    order = rng.permutation(len(points))
    return np.asarray(points[order][resample(log_weights[order], count, rng)])


def next_proposal(points: Floats) -> Mixture:
    """Wider than the last generation, to keep the weights even. Width costs more in more dimensions."""
    fitted, whole = fit_mixture(points), Cluster(points)
    shares = np.append((1 - DEFENCE) * fitted.shares, DEFENCE)
    axes = (1.05 + 0.8 / points.shape[1]) * np.concatenate([fitted.axes, 1.3 * whole.axes[None]])
    return mixture_of(shares, np.vstack([fitted.centres, whole.centre]), axes)
