"""Standard errors at a peak, with any constraint that binds there held."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, null_space

from bayesd.arrays import Floats, Integers
from bayesd.systems.dcc.climbing import PROBE, Stage, frame_of
from bayesd.systems.dcc.likelihood import MARGIN_SLOTS, alone

BINDING = 1e-7
UNINFORMED = 1e-4  # Information, in the units of the parameters.
STEP = 1e-3  # Of a standard error.


class Freedom(NamedTuple):
    """The ways in which a stage's estimate can move."""

    axes: Floats  # (coordinates, axes)
    scores: Floats  # (axes, rows)
    bound: Integers  # The places that a binding constraint involves.
    pinned: Integers  # Those that cannot move at all.
    unidentified: Integers  # Those on which the likelihood does not depend, as `b` when `a` is 0.


def freedom(stage: Stage, point: Floats) -> Freedom:
    x, scores = stage.coordinates(point), stage.scores(point)
    normals = stage.normals(point, x)[stage.slack(point, x[:, None])[:, 0] < BINDING]
    along = null_space(normals, 1e-6) if len(normals) else np.eye(len(x))
    axes = along @ frame_of(along.T @ scores)
    informed = np.square(axes.T @ scores).sum(axis=1) > UNINFORMED
    return Freedom(
        axes[:, informed],
        axes[:, informed].T @ scores,
        stage.free[(np.abs(normals) > 1e-6).any(axis=0)],
        stage.free[np.linalg.norm(along, axis=1) < 1e-6],
        stage.free[np.linalg.norm(axes[:, ~informed], axis=1) > 0.01],
    )


def standard_errors(stages: Sequence[Stage], point: Floats, sandwich: bool) -> tuple[Floats, list[Freedom]]:
    """For every place, or NaN. Without `sandwich` there is one stage, and they come from its curvature.

    The stages' gradients are estimating equations (Newey and McFadden 1994). With A their Jacobian, which is block
    triangular, and B the sum of squares of their rows, the covariance is inverse(A) B inverse(A)'.
    """
    freedoms = [freedom(stage, point) for stage in stages]
    sizes = [own.axes.shape[1] for own in freedoms]
    spans = [slice(end - size, end) for end, size in zip(np.cumsum(sizes), sizes, strict=True)]
    errors, jacobian = np.full(len(point), np.nan), np.zeros((sum(sizes), sum(sizes)))
    for stage, own, rows in zip(stages, freedoms, spans, strict=True):
        if own.axes.size and len(stage.likelihood.returns) == 1:
            jacobian[rows, rows] = _expected_curvature(stage, point, own.axes)
        elif own.axes.size:
            gradient = partial(_gradient, stage)
            for other, theirs, columns in zip(stages, freedoms, spans, strict=True):
                if theirs.axes.size:
                    jacobian[rows, columns] = -(_slopes(gradient, other, point, theirs.axes) @ own.axes).T
    if not jacobian.size or not np.isfinite(jacobian).all():
        return errors, freedoms
    inverse, scores = np.linalg.pinv(jacobian), np.concatenate([own.scores for own in freedoms])
    covariance = inverse @ (scores @ scores.T) @ inverse.T if sandwich else inverse
    axes = block_diag(*(s.stretch(point)[:, None] * own.axes for s, own in zip(stages, freedoms, strict=True)))
    errors[np.concatenate([stage.free for stage in stages])] = np.sqrt(((axes @ covariance) * axes).sum(axis=1))
    for own in freedoms:
        errors[own.pinned] = errors[own.unidentified] = np.nan
    return errors, freedoms


def _gradient(stage: Stage, point: Floats) -> Floats:
    return stage.evaluate(point)[1]


def _slopes(function: Callable[[Floats], Floats], stage: Stage, point: Floats, axes: Floats) -> Floats:
    """The derivatives of a function of the point along each of a stage's axes."""
    x = stage.coordinates(point)
    ahead, behind = ([function(stage.moved(point, x + step * axis)) for axis in axes.T] for step in (STEP, -STEP))
    return np.asarray(np.subtract(ahead, behind) / (2 * STEP))


def _expected_curvature(margin: Stage, point: Floats, axes: Floats) -> Floats:
    """A margin's block of A, with each row's Hessian replaced by its expectation (Bollerslev and Wooldridge 1992).

    The observed Hessian is often nearly singular by chance, and the sandwich squares that. A row's density depends on
    the parameters through its residual, log variance and 1 / nu. The curvature by those three is averaged over the
    standardised residuals, so their distribution need not be the stated one.
    """
    fitted = margin.likelihood

    def arguments(at: Floats) -> Floats:
        margin.evaluate(at)
        residuals = fitted.residuals[0]
        return np.array([-residuals, np.log(fitted.variances[0]), np.full_like(residuals, 1 / fitted.point[-1])])

    slopes, centre = _slopes(arguments, margin, point, axes), arguments(point)
    slopes[:, 0] /= np.exp(centre[1] / 2)
    static = alone(fitted.z[0])

    def gradient(mean: float, log_variance: float, tail: float) -> Floats:
        variance, nu = np.exp(log_variance), 1 / tail if centre[2, 0] else np.inf
        static.point[MARGIN_SLOTS] = mean, 0, variance, 0, 0, 0, nu
        static(static.point)
        return np.asarray(static.gradient[[0, 2, -1]] * [1, variance, -nu * nu if centre[2, 0] else 0])

    at, rows = np.array([0, 0, centre[2, 0]]), centre.shape[1]
    curvature = np.array([gradient(*at - step) - gradient(*at + step) for step in PROBE * np.eye(3)]) / (2 * PROBE)
    return np.asarray(np.einsum("iat,ab,jbt->ij", slopes, curvature / rows, slopes))
