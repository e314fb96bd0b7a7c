"""Fit by one named method, whatever `auto` would choose."""

import time

import numpy as np

from bayesd.elements import Layout
from bayesd.language.build import build_model
from bayesd.methods.abc import Abc
from bayesd.methods.chains import Metropolis
from bayesd.methods.job import Job
from bayesd.methods.laplace import Laplace
from bayesd.methods.simulator import build_simulated_model
from bayesd.methods.smc import Smc
from bayesd.programs import fitting
from bayesd.progress import unwatched
from bayesd.settings import Settings
from bayesd.sources import Source

METHODS = {method.name: method for method in (Metropolis, Smc, Laplace, Abc)}


def fit_by(method, code, data, monitor=unwatched, replay=None, **options):
    settings = Settings(**{"method": method, "seed": 1} | options)
    model = build_simulated_model(code, data, settings.abc) if method == "abc" else build_model(code, data)
    deadline = time.monotonic() + settings.max_seconds
    job = Job(model, Layout(model), settings, monitor, deadline, replay, lambda: 0)
    return fitting.run(Source(code, data), job, METHODS[method](job))


def quadrature(log_density, lower, upper):
    """The mean, sd and log integral of a density of one variable."""
    edges = np.linspace(lower, upper, 200_001)
    grid = (edges[1:] + edges[:-1]) / 2
    heights = log_density(grid)
    weights = np.exp(heights - heights.max())
    mean = np.average(grid, weights=weights)
    sd = np.sqrt(np.average((grid - mean) ** 2, weights=weights))
    return mean, sd, heights.max() + np.log(weights.sum() * (edges[1] - edges[0]))
