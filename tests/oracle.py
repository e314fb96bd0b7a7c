"""Slow, plain ways to get what the compiler and the samplers compute quickly."""

import numpy as np

from bayesd.ir.execute import execute, pointwise
from bayesd.ir.schedule import schedule


def written_density(target, points):
    """The NumPy back end on the statements as they stood before any rewrite."""
    coordinates, count = target.coordinates, len(points)
    store = {coordinates.position: points.T} | target.guide_values(count)
    execute(schedule(coordinates.forward), store, count)
    return sum(pointwise(score, store, count).sum(axis=0) for score in coordinates.scores)


def differences(target, point, step):
    steps = step * np.eye(len(point))
    at = [target.evaluate(point + k * steps)[0] for k in (-2, -1, 1, 2)]
    return (at[0] - 8 * at[1] + 8 * at[2] - at[3]) / (12 * step)


def assert_compiled_right(target, points=None, seed=0):
    """The native density is the written one, and its gradient is its slope."""
    if points is None:
        points = np.random.default_rng(seed).uniform(-1, 1, (5, target.dimension))
    density, gradient = target.evaluate(points)
    assert np.isfinite(density).all()
    np.testing.assert_allclose(density, written_density(target, points), rtol=1e-10, atol=1e-10)
    scale = 1 + abs(density[0]) + np.abs(gradient[0]).max()
    np.testing.assert_allclose(gradient[0], differences(target, points[0], 1e-5), rtol=1e-6, atol=1e-7 * scale)


def assert_moments(posterior, name, mean, sd):
    """Within four Monte Carlo errors."""
    draws = posterior.draws([name]).values
    (row,) = posterior.summary([name])
    assert abs(row.mean - mean) < 4 * row.mcse, f"the mean of {name} is {row.mean}, not {mean}"
    squares = np.square(draws[0] - mean)
    batches = squares.reshape(40, -1).mean(axis=1)
    assert abs(squares.mean() - sd**2) < 4.5 * batches.std(ddof=1) / np.sqrt(40), (
        f"the sd of {name} is {row.sd}, not {sd}"
    )


def assert_evidence(posterior, exact):
    found = posterior.marginal_likelihood()
    assert found.reliable, found.notes
    assert abs(found.log_marginal_likelihood - exact) < 4 * found.error + 1e-8
