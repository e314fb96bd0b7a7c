"""Standard errors at a peak, with any constraint that binds there held."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, null_space

from bayesd.arrays import Floats, Integers
from bayesd.systems.dcc.climbing import Stage, frame_of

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

    def equations(at: Floats, moved: Stage) -> Floats:
        return np.concatenate(
            [
                stage.evaluate(at)[1] @ own.axes if np.isin(moved.free, stage.places).any() else 0 * own.axes[0]
                for stage, own in zip(stages, freedoms, strict=True)
            ]
        )

    slopes = []
    for stage, own in zip(stages, freedoms, strict=True):
        for axis in own.axes.T:
            ahead, behind = (stage.moved(point, stage.coordinates(point) + step * axis) for step in (STEP, -STEP))
            slopes.append((equations(behind, stage) - equations(ahead, stage)) / (2 * STEP))
    errors, jacobian = np.full(len(point), np.nan), np.array(slopes).T
    if not slopes or not np.isfinite(jacobian).all():
        return errors, freedoms
    inverse, scores = np.linalg.pinv(jacobian), np.concatenate([own.scores for own in freedoms])
    covariance = inverse @ (scores @ scores.T) @ inverse.T if sandwich else inverse
    axes = block_diag(*(s.stretch(point)[:, None] * own.axes for s, own in zip(stages, freedoms, strict=True)))
    errors[np.concatenate([stage.free for stage in stages])] = np.sqrt(((axes @ covariance) * axes).sum(axis=1))
    for own in freedoms:
        errors[own.pinned] = errors[own.unidentified] = np.nan
    return errors, freedoms
