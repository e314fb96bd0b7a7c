"""Comparisons with known answers, in Monte Carlo standard errors."""

import numpy as np
from arviz_stats.base import array_stats


def assert_mean(draws, exact):
    z = (draws.mean() - exact) / array_stats.mcse(draws, method="mean")
    assert abs(z) < 4.5, f"the mean is {z:.1f} standard errors from {exact}"


def assert_follows(draws, distribution, probabilities=(0.05, 0.3, 0.5, 0.7, 0.95)):
    """The draws (chains, draws) fall below each quantile as often as they should."""
    for probability in probabilities:
        assert_mean(1.0 * (draws < distribution.ppf(probability)), probability)


def least_ess(points):
    return min(array_stats.ess(draws, method="bulk") for draws in points)


def least_tail_ess(points):
    return min(array_stats.ess(draws, method="tail", prob=(0.05, 0.95)) for draws in points)


def standardised(points):
    return (points - points.mean(axis=(1, 2), keepdims=True)) / np.std(points, axis=(1, 2), keepdims=True)
