"""Targets for the sampler's tests, written in Numba so that they need no compiler."""

import math
import time

import numba
import numpy as np

from bayesd.arrays import LANES, aligned_zeros
from bayesd.engines.evaluate import evaluate
from bayesd.engines.sample import sample
from bayesd.progress import unwatched
from bayesd.settings import Settings

GAUSSIAN, FACTOR, LOG_GAMMA, STUDENT, FUNNEL, WALL, TWO_MODES, REGRESSION, RIDGE, BANANA, STRIPES, NOWHERE = range(12)


@numba.njit(error_model="numpy")
def density(kind, numbers, x, gradient):
    d, total = len(x), 0.0
    for i in range(d):
        gradient[i] = 0.0
    if kind == GAUSSIAN:  # The mean, then a matrix that whitens.
        for i in range(d):
            z = 0.0
            for j in range(d):
                z += numbers[d + i * d + j] * (x[j] - numbers[j])
            for j in range(d):
                gradient[j] -= z * numbers[d + i * d + j]
            total -= 0.5 * z * z
    elif kind == FACTOR:  # Scales; the scaled sum has the extra precision numbers[d].
        shared = 0.0
        for i in range(d):
            shared += x[i] / numbers[i]
        for i in range(d):
            gradient[i] = -(x[i] / numbers[i] + numbers[d] * shared) / numbers[i]
            total += 0.5 * gradient[i] * x[i]
    elif kind == LOG_GAMMA:
        for i in range(d):
            total += numbers[0] * x[i] - math.exp(x[i])
            gradient[i] = numbers[0] - math.exp(x[i])
    elif kind == STUDENT:
        for i in range(d):
            total -= 0.5 * (numbers[0] + 1) * math.log1p(x[i] ** 2 / numbers[0])
            gradient[i] = -(numbers[0] + 1) * x[i] / (numbers[0] + x[i] ** 2)
    elif kind == FUNNEL:  # x[0] is a log scale with sd numbers[0]; numbers[1] is 1 if centred and 0 if not.
        precision = math.exp(-2 * numbers[1] * x[0])
        total = -0.5 * (x[0] / numbers[0]) ** 2
        gradient[0] = -x[0] / numbers[0] ** 2
        for i in range(1, d):
            total -= 0.5 * precision * x[i] ** 2 + numbers[1] * x[0]
            gradient[i] = -precision * x[i]
            gradient[0] += numbers[1] * (precision * x[i] ** 2 - 1)
    elif kind == WALL:  # A standard normal with x[0] above numbers[0].
        for i in range(d):
            total -= 0.5 * x[i] ** 2
            gradient[i] = -x[i] if x[0] > numbers[0] else np.nan
        total = total if x[0] > numbers[0] else -np.inf
    elif kind == TWO_MODES:  # Unit normals at -numbers[0] and numbers[0], the first lower by numbers[1] nats.
        low, high = -0.5 * (x[0] + numbers[0]) ** 2 - numbers[1], -0.5 * (x[0] - numbers[0]) ** 2
        total = np.logaddexp(low, high)
        gradient[0] = -x[0] + numbers[0] * (2 * math.exp(high - total) - 1)
    elif kind == REGRESSION:  # Intercept, slope and log sd under flat priors; the count, then pairs of x and y.
        precision = math.exp(-2 * x[2])
        for row in range(int(numbers[0])):
            residual = numbers[2 + 2 * row] - x[0] - x[1] * numbers[1 + 2 * row]
            total -= 0.5 * precision * residual**2 + x[2]
            gradient[0] += precision * residual
            gradient[1] += precision * residual * numbers[1 + 2 * row]
            gradient[2] += precision * residual**2 - 1
    elif kind == RIDGE:  # Only the sum of the first two is determined.
        total = 23 * (x[0] + x[1]) - 6 * math.exp(x[0] + x[1])
        gradient[0] = gradient[1] = 23 - 6 * math.exp(x[0] + x[1])
    elif kind == BANANA:  # x[1] is normal about numbers[0] * x[0] ** 2.
        residual = x[1] - numbers[0] * x[0] ** 2
        total = -0.5 * x[0] ** 2 - 0.5 * residual**2
        gradient[0], gradient[1] = -x[0] + 2 * numbers[0] * x[0] * residual, -residual
    elif kind == STRIPES:  # A standard normal, lower by numbers[0] nats on every other stripe of width 0.2.
        total = -0.5 * x[0] ** 2 - numbers[0] * (math.floor(5 * x[0]) % 2)
        gradient[0] = -x[0]
    else:
        total = np.nan
    return total


@numba.cfunc("void(CPointer(float64))", error_model="numpy", cache=True)
def four_lanes(state):
    kind, d, count = int(state[0]), int(state[1]), int(state[2])
    memory = numba.carray(state, 8 + 8 * d + count)
    for lane in range(LANES):
        x, gradient = memory[8 + lane : 8 + 4 * d : 4], memory[8 + 4 * d + lane : 8 + 8 * d : 4]
        memory[4 + lane] = density(kind, memory[8 + 8 * d :], x, gradient)


class KnownTarget:
    tunable = False

    def __init__(self, kind, dimension, *numbers):
        numbers = np.concatenate([np.ravel(part) for part in (*numbers, [0.0])])
        self.memory = aligned_zeros(8 + 8 * dimension + len(numbers))
        self.memory[:3] = kind, dimension, len(numbers)
        self.log_density = self.memory[4:8]
        self.position, self.gradient = self.memory[8 : 8 + 8 * dimension].reshape(2, dimension, LANES)
        self.numbers = self.memory[8 + 8 * dimension :]
        self.numbers[:] = numbers
        self.dimension, self.cost = dimension, 10.0 * len(numbers)
        self.address, self.state = four_lanes.address, self.memory.ctypes.data

    def evaluate(self, points):
        return evaluate(self, points)

    def starts(self, rng, count, spread=1.0):
        return spread * rng.uniform(-2, 2, (count, self.dimension))


def gaussian(mean, root):
    """The normal distribution whose covariance is `root @ root.T`."""
    return KnownTarget(GAUSSIAN, len(mean), mean, np.linalg.inv(root))


def run(target, judge=None, monitor=unwatched, seconds=60, max_draws=64_000, replay=None, **settings):
    """Sample with seed 1 and, unless there is a judge, 1,000 draws."""
    settings = Settings(**{"seed": 1, "draws": None if judge else 1000, **settings})
    return sample(target, settings, judge, monitor, time.monotonic() + seconds, max_draws, replay)
