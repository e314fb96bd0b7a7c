"""Draws of the parameters, given draws of the model. They are independent of one another given that."""

import math

import numpy as np
from scipy.linalg import lapack

from bayesd.arrays import Flags, Floats
from bayesd.progress import Monitor, Progress
from bayesd.systems.averaging.shrinkage import residual
from bayesd.systems.averaging.space import Space, distinct_rows


def draw_parameters(
    space: Space, included: Flags, unexplained: Floats, rng: np.random.Generator, monitor: Monitor
) -> dict[str, Floats]:
    """`included` is (chains, draws, predictors). The results are in the user's units, as (..., chains, draws)."""
    design, shape = space.design, included.shape[:2]
    included, unexplained = included.reshape(-1, design.count), unexplained.ravel()
    g = space.g.draw(included.sum(axis=1), unexplained, rng)
    shrinkage = g / (1 + g)
    sigma = np.sqrt(residual(g, unexplained) / rng.chisquare(design.rows - 1, len(g)))
    beta, spread = np.zeros(included.shape), sigma * np.sqrt(shrinkage)
    for done, (model, rows) in enumerate(zip(*distinct_rows(included), strict=True)):
        monitor(Progress("summarising", done / len(included)))
        if (members := model.nonzero()[0]).size:
            factor, effects = design.regression(members)
            whitened = (
                effects[:, None] * shrinkage[rows] + rng.standard_normal((len(members), len(rows))) * spread[rows]
            )
            beta[rows, members[:, None]] = lapack.dtrtrs(factor, whitened, lower=True, trans=1)[0]
    at_zero = beta @ design.standardised(np.zeros(design.count))
    level = at_zero + sigma / math.sqrt(design.rows) * rng.standard_normal(len(g))
    draws = {
        "included": included.T.astype(np.float64),
        "beta": (beta * design.units).T,
        "intercept": design.means[-1] + design.lengths[-1] * level,
        "sigma": design.lengths[-1] * sigma,
        "shrinkage": shrinkage,
    }
    return {name: values.reshape(*values.shape[:-1], *shape) for name, values in draws.items()}
