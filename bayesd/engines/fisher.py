"""Metrics that minimise the Fisher divergence from the whitened posterior to the standard normal.

They make the covariance of the draws equal that of their gradients (Seyboldt, Carlson and Carpenter 2026), which is
exact for a Gaussian however few or poorly mixed the draws. Every estimate is made in the coordinates of the metric
before, and shrinks towards that metric, so none assumes a scale.

Positions and gradients are whitened and have the shape (copies, draws, dimension), one copy for each metric wanted.
"""

import numpy as np

from bayesd.arrays import Floats
from bayesd.engines.metric import Metric

MAX_RANK = 16
NEW_DIRECTIONS = 6
STRETCH_NOISE = 1.3  # A change in a stretch up to this factor may be chance.


def refit_dense(metric: Metric, positions: Floats, gradients: Floats) -> tuple[Metric, float]:
    """A dense metric, and the largest factor by which it changes the length of an axis."""
    mean, pull = _mean(positions), _mean(gradients)
    axes = _balanced_axes(positions - mean, gradients - pull, prior_draws=1 + positions.shape[2] / 4)
    centre = metric.points(mean + pull @ axes.mT @ axes)  # The mean gradient is a control variate for the mean.
    return metric.composed(centre, axes), _largest_factor((axes * axes).sum(axis=2)) ** 0.5


def refit_low_rank(
    metric: Metric, positions: Floats, gradients: Floats, misfit: float, rng: np.random.Generator
) -> tuple[Metric, float]:
    """A diagonal metric, stretched along the few directions that it fits worst, and the largest change of a scale."""
    mean, pull = _mean(positions), _mean(gradients)
    positions, gradients = positions - mean, gradients - pull
    # Measured with the old stretches in place, or a long direction would inflate every scale that it touches.
    rescale = ((_sum_of_squares(positions) + 1) / (_sum_of_squares(gradients) + 1)) ** 0.25
    fitted, change = Metric(metric.points(mean), metric.scale * rescale), _largest_factor(rescale)
    # No direction can be far out when all of them together are not.
    if len(positions) == 1 and (misfit > 0.1 or metric.basis is not None):
        positions, gradients = metric.stretched(positions) / rescale, metric.stretched(gradients, -1) * rescale
        known = np.empty((0, positions.shape[2])) if metric.basis is None else metric.basis[0] / rescale[0]
        basis, stretch = _worst_directions(positions[0], gradients[0], known, misfit, rng)
        if len(stretch):
            fitted = fitted._replace(basis=basis[None], stretch=stretch[None, None])
            old_lengths = np.linalg.norm(metric.stretched(basis * rescale, -1), axis=2)
            change = max(change, _largest_factor(stretch * old_lengths) / STRETCH_NOISE)
    return fitted._replace(centre=fitted.points(fitted.whitened_gradients(metric.target_gradients(pull)))), change


def misfits(positions: Floats, gradients: Floats) -> Floats:
    """For each axis, the variance of the difference between the gradient and that of a standard normal."""
    residuals = positions + gradients
    squares: Floats = _sum_of_squares(residuals - _mean(residuals)).sum(axis=(0, 1))
    return squares / residuals[..., 0].size


def _mean(vectors: Floats) -> Floats:
    weights: Floats = np.full((1, vectors.shape[1]), 1 / vectors.shape[1])
    return weights @ vectors


def _sum_of_squares(vectors: Floats) -> Floats:
    return np.asarray(np.einsum("cnd,cnd->cd", vectors, vectors)[:, None])


def _largest_factor(factors: Floats) -> float:
    return float(max(factors.max(), 1 / factors.min()))


def _balanced_axes(positions: Floats, gradients: Floats, prior_draws: float) -> Floats:
    """Axes, as rows, along which centred positions and gradients have the same covariance."""
    identity = np.eye(positions.shape[-1])
    spread, steepness = positions.mT @ positions, gradients.mT @ gradients
    # The share of the diagonal keeps both positive definite in floating point.
    root = np.linalg.cholesky(spread + identity * (prior_draws + 1e-10 * spread))
    values, directions = np.linalg.eigh(root.mT @ (steepness + identity * prior_draws) @ root)
    floor = np.maximum(prior_draws**2, 1e-14 * values[..., -1:])
    return np.asarray((root @ directions).mT * np.maximum(values, floor)[..., None] ** -0.25)


def _worst_directions(
    positions: Floats, gradients: Floats, known: Floats, misfit: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Orthonormal directions that are worth stretching or shrinking, and by how much.

    The difference of the two covariances is free of sampling noise wherever the metric is already right. Its leading
    subspace comes from power iterations (Halko, Martinsson and Tropp 2011) on half the chains, and joins the `known`
    directions. The other half measure the stretches, which exposes any direction that only fitted noise.
    """
    half, dimension = len(positions) // 2, positions.shape[1]
    count = min(NEW_DIRECTIONS + len(known) // 2, half // 3)
    subspace = rng.standard_normal((dimension, count))
    for _ in range(2):
        spread, steepness = (part[:half].T @ (part[:half] @ subspace) for part in (positions, gradients))
        subspace = np.linalg.qr(spread - steepness)[0]
    subspace = np.linalg.qr(np.concatenate([known.T, subspace], axis=1))[0][:, : max(2 * half // 3, 1)]
    axes = _balanced_axes(positions[half:] @ subspace, gradients[half:] @ subspace, prior_draws=1e-6)
    _, stretches, directions = np.linalg.svd(axes)
    sizes = np.abs(np.log(stretches))
    order = np.argsort(-sizes)[:MAX_RANK]
    kept = order[sizes[order] > min(0.1 + 0.1 * np.log1p(misfit), 0.35)]  # The less Gaussian, the noisier they are.
    return directions[kept] @ subspace.T, stretches[kept]
