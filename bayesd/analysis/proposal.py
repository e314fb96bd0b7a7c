"""A Student-t distribution fitted to draws, which stays sound when they are few for their dimension.

Posteriors often have exponential tails, as the log of a scale does. A normal proposal reaches those so rarely that
most runs miss them, and come out both too low and too sure. The t reaches them in every run.

The sample covariance has good axes but overstates the long ones and understates the short. Shrinking it towards the
diagonal would lose a correlation of 1 − 1e-10. So the axes are kept, and the variance along each is measured on
held-out draws and smoothed by isotonic regression: Bartz (2016), "Cross-validation based nonlinear shrinkage".
Where there is no correlation to find, the variances come out equal and the covariance diagonal.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import gammaln

from bayesd.arrays import Floats

FEWEST_DEGREES = 5
FOLDS = 4
LARGEST_CROSS_VALIDATED = 300  # In more dimensions one held-out fold serves, because each costs a decomposition.
LARGEST_DECOMPOSITION = 2000
LEADING_AXES = 100  # Kept when the draws or the time are too short to find them all.
NEGLIGIBLE_LOSS = 0.05  # Nats.
SMALLEST_VARIANCE = 1e-30  # What rounding leaves of a standardised draw.


@dataclass(frozen=True)
class Proposal:
    """Standardised coordinates have the sds `lengths` along orthonormal `axes`, and `rest` in any other direction."""

    mean: Floats  # (dimension,)
    scale: Floats  # (dimension,)
    axes: Floats  # (dimension, rank)
    lengths: Floats  # (rank,)
    rest: float

    @property
    def degrees(self) -> int:
        """Of freedom. Fewer than the dimension would scatter the draws off the thin shell that a posterior fills."""
        return max(FEWEST_DEGREES, len(self.mean))

    @cached_property
    def _log_normaliser(self) -> float:
        dimension, rank = self.axes.shape
        log_volume = np.log(self.scale).sum() + np.log(self.lengths).sum() + (dimension - rank) * math.log(self.rest)
        log_gammas = gammaln(self.degrees / 2) - gammaln((self.degrees + dimension) / 2)
        return float(log_volume + log_gammas + dimension / 2 * math.log(math.pi * (self.degrees - 2)))

    def _at_distance(self, squares: Floats) -> Floats:
        return -(self.degrees + len(self.mean)) / 2 * np.log1p(squares / (self.degrees - 2)) - self._log_normaliser

    def log_density(self, offsets: Floats) -> Floats:
        """The log density at `offsets` (n, dimension) from the mean."""
        along, across = _squares(offsets / self.scale, self.axes)
        return self._at_distance(along @ self.lengths**-2 + across / self.rest**2)

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        """Random offsets (count, dimension) from the mean, and their log densities."""
        noise = rng.standard_normal((count, len(self.mean)))
        noise *= np.sqrt((self.degrees - 2) / rng.chisquare(self.degrees, (count, 1)))
        if self.axes.shape[1] == len(self.mean):
            standardised = (noise * self.lengths) @ self.axes.T
        else:
            standardised = self.rest * noise + (noise @ self.axes * (self.lengths - self.rest)) @ self.axes.T
        return standardised * self.scale, self._at_distance(np.square(noise).sum(axis=1))


def fit_proposal(draws: Floats) -> Proposal:
    """Fit to `draws` (n, dimension), in order of time so that a fold is nearly independent of the others.

    Every coordinate must be finite and must vary.
    """
    count, dimension = draws.shape
    mean = draws.mean(axis=0)
    standardised = draws - mean
    extent = np.abs(standardised).max(axis=0)  # Squares of the raw offsets could underflow.
    standardised /= extent
    sd = standardised.std(axis=0, ddof=1)
    standardised /= sd

    folds = [slice(count * fold // FOLDS, count * (fold + 1) // FOLDS) for fold in range(FOLDS)]
    cross_validated = dimension <= min(LARGEST_CROSS_VALIDATED, count // 2)
    along_by_fold, across_by_fold = [], []
    for fold in folds if cross_validated else folds[:1]:
        axes = _principal_axes(np.delete(standardised, fold, axis=0))
        along, across = _squares(standardised[fold], axes)
        along_by_fold.append(along.mean(axis=0))
        across_by_fold.append(across.mean())
    if cross_validated:
        axes = _principal_axes(standardised)
    variances = isotonic_regression(np.mean(along_by_fold, axis=0)).x
    others = dimension - axes.shape[1]
    rest = math.sqrt(max(float(np.mean(across_by_fold)) / others, SMALLEST_VARIANCE)) if others else 1.0
    lengths = np.sqrt(np.maximum(variances, SMALLEST_VARIANCE))
    if not cross_validated and not others:
        axes, lengths, rest = _without_ordinary_axes(axes, lengths)
    return Proposal(mean, extent * sd, axes, lengths, rest)


def _without_ordinary_axes(axes: Floats, lengths: Floats) -> tuple[Floats, Floats, float]:
    """Most axes of a hierarchy's effects have about one length. Leaving those out makes a draw far cheaper."""
    rest = float(np.median(lengths))
    losses = np.log(lengths / rest) ** 2  # Kullback-Leibler divergences, to second order.
    order = np.argsort(losses, kind="stable")
    kept = np.sort(order[np.cumsum(losses[order]) > NEGLIGIBLE_LOSS])
    if 2 * kept.size > lengths.size:  # A draw multiplies by the axes twice unless they are all there.
        return axes, lengths, 1.0
    return np.ascontiguousarray(axes[:, kept]), lengths[kept], rest


def _principal_axes(rows: Floats) -> Floats:
    """Orthonormal columns, shortest axis first: all of them where that is possible, and else the longest."""
    count, dimension = rows.shape
    if dimension < min(count, LARGEST_DECOMPOSITION):
        return np.asarray(np.linalg.eigh(rows.T @ rows).eigenvectors, dtype=np.float64)
    rows = rows[:: math.ceil(count / LARGEST_DECOMPOSITION)]
    rank = min(LEADING_AXES, len(rows) // 2)
    longest_first = np.linalg.eigh(rows @ rows.T).eigenvectors[:, : -rank - 1 : -1]
    return np.ascontiguousarray(np.linalg.qr(rows.T @ longest_first).Q[:, ::-1], dtype=np.float64)


def _squares(rows: Floats, axes: Floats) -> tuple[Floats, Floats]:
    """Each row's squared projections on `axes` (n, rank), and the squared length of what they leave (n,)."""
    along = rows @ axes
    if along.shape == rows.shape:
        return np.square(along), np.zeros(len(rows))
    return np.square(along), np.square(rows - along @ axes.T).sum(axis=1)
