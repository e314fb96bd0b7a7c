"""Newton's method in a fixed frame, and a verdict on what it finds.

The frame's rows are axes about as long as the posterior is wide, so tolerances need no units. It stays fixed because
a curvature that fades in it is the sign of a ridge or a boundary, which a frame that followed the climb would hide.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from bayesd.arrays import Flags, Floats
from bayesd.engines.moves.weights import possible

Evaluate = Callable[[Floats], tuple[Floats, Floats]]

ITERATIONS = 100
PROBE = 1e-5
FLAT, FAINT = 1e-11, 1e-4  # A curvature below the first is none, and one below the second may be.
LENGTHS = 2.0 ** np.array([0, 1, 2, 3, -1, -2, -3, -4, -6, -8, -11, -14, -18, -23, -29, -36])
LONGEST_MOVE = 10.0
LARGEST_SIMPLEX = 30  # Dimensions.


class Summit(NamedTuple):
    point: Floats
    height: float
    axes: Floats  # Rows: the principal axes of curvature, each of unit length in the frame.
    curvatures: Floats
    firm: Flags  # The axes along which the density falls away like a parabola.
    level: Flags  # Those along which it has neither slope nor curvature.

    @property
    def smooth(self) -> bool:
        """Otherwise the climb ended at a kink, a jump or a wall, or was still rising."""
        return bool((self.firm | self.level).all())

    @property
    def deviations(self) -> Floats:
        """The firm axes, one standard deviation long."""
        return self.axes[self.firm] / np.sqrt(self.curvatures[self.firm, None])


def probe_length(point: Floats, frame: Floats) -> float:
    """Short, but well above the rounding error of the point."""
    grain = float((np.spacing(np.abs(point)) / np.abs(frame).max(axis=0)).max())
    return min(max(PROBE, 1e6 * grain), 0.05)


def curvature(evaluate: Evaluate, point: Floats, frame: Floats, length: float) -> tuple[Floats, Floats]:
    """The eigenvalues and axes of minus the Hessian, by central differences of the gradient."""
    heights, gradients = evaluate(point + length * np.array([-frame, frame]))
    falls = (gradients[0] - gradients[1] + 0 * heights.sum(axis=0)[:, None]) @ frame.T / (2 * length)
    blocked = ~np.isfinite(falls).all(axis=1)  # By a wall, which is as stiff as the probe is short.
    falls = np.where(blocked | blocked[:, None], np.diag(blocked / length), falls)
    curvatures, directions = np.linalg.eigh(np.clip(falls + falls.T, -1e150, 1e150) / 2)
    return curvatures, directions.T @ frame


def find_summit(evaluate: Evaluate, point: Floats, frame: Floats) -> Summit:
    height, gradient = evaluate(point)
    for _ in range(ITERATIONS):
        curvatures, axes = curvature(evaluate, point, frame, probe_length(point, frame))
        slopes = np.nan_to_num(axes @ gradient, posinf=0, neginf=0)
        # Taking magnitudes turns a saddle's attraction into repulsion (Dauphin and others 2014).
        move = slopes / np.fmax(np.abs(curvatures), np.fmax(np.abs(slopes) / LONGEST_MOVE, FLAT))
        move[(np.abs(slopes) < FLAT) & (np.abs(curvatures) < FAINT)] = 0
        tried = point + LENGTHS[:, None] * (move @ axes)
        heights, gradients = evaluate(tried)
        heights, noise = possible(heights), 1e-14 * (1 + abs(height))
        best = int((heights >= heights.max() - noise).argmax())  # The full step, unless another is plainly better.
        if not heights[best] >= height - noise:
            break
        gain, point, height, gradient = heights[best] - height, tried[best], heights[best], gradients[best]
        if gain <= noise:
            break
    return _examine(evaluate, point, frame)


def _examine(evaluate: Evaluate, point: Floats, frame: Floats) -> Summit:
    height, gradient = evaluate(point)
    curvatures, axes = curvature(evaluate, point, frame, probe_length(point, frame))
    sds = np.fmax(curvatures, FLAT) ** -0.5
    distances = np.clip(0.05 / sds, 0.003, 0.05)  # In standard deviations.
    steps = (distances * sds)[:, None] * axes
    falls = (height - evaluate(point + np.array([steps, -steps]))[0]) / (0.5 * distances**2)
    firm = (curvatures > FLAT) & ((falls > 0.6) & (falls < 1.6)).all(axis=0)
    level = ~firm & (np.abs(curvatures) < FAINT) & (np.abs(axes @ gradient) < FAINT)
    return Summit(point, float(height), axes, curvatures, firm, level)


def polish(evaluate: Evaluate, summit: Summit, frame: Floats) -> Summit:
    """Where Newton's method stalls on a kink, the simplex method of Nelder and Mead (1965) goes on."""
    point, height, dimension = summit.point, summit.height, len(frame)
    if dimension > LARGEST_SIMPLEX:
        return summit

    def depth(offset: Floats) -> float:
        return -float(possible(evaluate(point + offset @ frame)[0]))

    for size in (0.5, 0.1, 0.01, 0.1):
        simplex = size * np.eye(dimension + 1, dimension, -1)
        options = {"initial_simplex": simplex, "xatol": 1e-8, "fatol": 1e-11, "adaptive": dimension > 2}
        found = minimize(depth, simplex[0], method="Nelder-Mead", options=options)  # type: ignore[call-overload]
        gain, point, height = -found.fun - height, point + found.x @ frame, -found.fun
        if gain < 1e-10:
            break
    return _examine(evaluate, point, frame)
