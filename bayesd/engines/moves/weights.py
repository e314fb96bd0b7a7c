"""Importance weights, given as logs up to a constant. A weight of zero is -inf."""

import numpy as np

from bayesd.arrays import Floats, Integers


def normalised(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return np.asarray(weights / weights.sum())


def effective_size(log_weights: Floats) -> float:
    return float(1 / np.square(normalised(log_weights)).sum())


def log_mean(log_weights: Floats) -> tuple[float, float]:
    """The log of the mean weight, and the variance of that log."""
    peak = log_weights.max()
    variance = max(1 / effective_size(log_weights) - 1 / len(log_weights), 0.0)
    return float(peak + np.log(np.exp(log_weights - peak).mean())), variance


def resample(log_weights: Floats, count: int, rng: np.random.Generator) -> Integers:
    """Systematic resampling. Copies stay side by side, so an effective sample size sees them as correlated."""
    ends = np.cumsum(normalised(log_weights))
    return np.asarray(np.searchsorted(ends, ends[-1] * (1 - rng.random() + np.arange(count)) / count))


def possible(log_densities: Floats) -> Floats:
    """With -inf for whatever is undefined or has overflowed."""
    return np.where(np.isfinite(log_densities), log_densities, -np.inf)
