import math

import numpy as np

from bayesd.engines.approach import approach, find_starts
from bayesd.engines.chains import Chains
from bayesd.engines.clock import Clock
from bayesd.progress import unwatched
from tests.engines.targets import FUNNEL, KnownTarget, gaussian


def approached(target):
    rng = np.random.default_rng(1)
    chains = Chains(target, 4, rng, Clock(unwatched, math.inf))
    return approach(chains, find_starts(chains, rng), True, rng)


def test_a_gaussian_is_found_and_whitened_whatever_its_scales():
    root = np.logspace(-12, 9, 8)[:, None] * np.random.default_rng(2).normal(size=(8, 8))
    mean = root @ np.full(8, 30.0)
    points, metric = approached(gaussian(mean, root))
    axes = metric.positions(metric.centre + root.T)[0]
    assert np.linalg.cond(axes) < 2
    assert np.abs(metric.positions(points) - metric.positions(mean[None, None])).max() < 3


def test_chains_are_not_left_in_the_neck_of_a_funnel():
    """The mode has a log scale of -20, over thirteen standard deviations out."""
    points, _ = approached(KnownTarget(FUNNEL, 10, 1.5, 1))
    assert points[:, 0, 0].min() > -6
