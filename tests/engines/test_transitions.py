"""Each transition by itself, under metrics that are deliberately wrong, must keep the target's distribution."""

import math

import numpy as np
import pytest
from scipy import stats

from bayesd.engines.chains import NEVER, NUTS, Chains, Transition, Tuning
from bayesd.engines.clock import Clock
from bayesd.engines.metric import Metric, unit_metric
from bayesd.engines.native.randomness import TAIL_START
from bayesd.progress import unwatched
from tests.engines.checks import assert_follows, assert_mean
from tests.engines.targets import LOG_GAMMA, KnownTarget, gaussian


def chains_of(target, metric, step, count=4):
    chains = Chains(target, count, np.random.default_rng(1), Clock(unwatched, math.inf))
    chains.use(metric)
    chains.records["step"] = step
    return chains


def draws_of(target, metric, transition, step, count):
    chains = chains_of(target, metric, step)
    chains.draw(np.zeros((4, 1, target.dimension)), count, transition, 10, NEVER)
    return metric.points(chains.drawn()[:, 100:]).transpose(2, 0, 1)


def arbitrary_metric(kind, copies, dimension):
    rng = np.random.default_rng(2)
    metric = Metric(rng.normal(1, 0.2, (copies, 1, dimension)), rng.uniform(0.4, 0.7, (copies, 1, dimension)))
    if kind == "dense":
        axes = np.eye(dimension) + 0.3 / dimension**0.5 * rng.normal(size=(copies, dimension, dimension))
        return metric.composed(metric.centre, axes)
    if kind == "low rank":
        basis = np.linalg.qr(rng.normal(size=(copies, dimension, min(dimension, 5))))[0].mT
        return metric._replace(basis=basis, stretch=rng.uniform(0.6, 1.5, (copies, 1, basis.shape[1])))
    return metric


@pytest.mark.parametrize("kind", ["diagonal", "dense", "low rank"])
@pytest.mark.parametrize(
    "transition",
    [NUTS, Transition(NEVER, 1, 0, 2.0), Transition(NEVER, 4, 2, 0.7), Transition(3, 2, 0, 1.0)],
    ids=["trees", "one step", "several steps", "mixed"],
)
def test_a_skewed_target_is_kept(kind, transition):
    points = draws_of(KnownTarget(LOG_GAMMA, 3, 4.0), arbitrary_metric(kind, 1, 3), transition, 0.8, 20_000)
    assert_follows(points[0], stats.loggamma(4))
    assert_mean(np.exp(points[1] + points[2]), 16)


def test_deep_trees_keep_a_skewed_target():
    points = draws_of(KnownTarget(LOG_GAMMA, 2, 1.0), unit_metric(2), NUTS, 0.07, 20_000)
    assert_follows(points[0], stats.loggamma(1), (0.01, 0.2, 0.5, 0.8, 0.99))


@pytest.mark.parametrize("kind", ["diagonal", "dense", "low rank"])
@pytest.mark.parametrize("copies", [1, 8])
@pytest.mark.parametrize("dimension", [1, 4, 6, 11])
def test_native_whitening_agrees_with_numpy(kind, copies, dimension):
    target, metric = KnownTarget(LOG_GAMMA, dimension, 4.0), arbitrary_metric(kind, copies, dimension)
    chains = chains_of(target, metric, 0.5, count=8)
    positions, gradients = chains.adapt(np.zeros((8, 1, dimension)), 5, NUTS, Tuning(10, 0.0, 0.8, 0.0))
    points = metric.points(positions)
    np.testing.assert_allclose(gradients, metric.whitened_gradients(4 - np.exp(points)), atol=1e-12)
    np.testing.assert_allclose(metric.target_gradients(gradients), 4 - np.exp(points), atol=1e-12)
    np.testing.assert_allclose(metric.positions(points), positions, atol=1e-12)


def test_the_integrator_is_exact_for_the_standard_normal():
    chains = chains_of(gaussian(np.zeros(50), np.eye(50)), unit_metric(50), 1.4)
    chains.draw(np.ones((4, 1, 50)), 20, NUTS, 10, NEVER)
    np.testing.assert_allclose(chains.records["accept_sum"], 20, rtol=1e-12)


@pytest.mark.parametrize(("angle", "leaves"), [(1.2, 3), (0.6, 7), (0.3, 15), (2 * math.pi / 63.2, 63), (0.06, 63)])
def test_trees_stop_at_the_first_doubling_past_half_a_turn(angle, leaves):
    """At 2 pi / 63.2 the whole tree has come full circle, and only the checks across its halves see that."""
    chains = chains_of(gaussian(np.zeros(200), np.eye(200)), unit_metric(200), 2 * math.tan(angle / 2))
    chains.draw(np.random.default_rng(1).normal(size=(4, 1, 200)), 20, NUTS, 10, NEVER)
    mean_leaves = chains.records["leaves"].sum() / 80
    assert leaves // 2 < mean_leaves <= leaves


def test_momenta_are_standard_normal_into_the_tails():
    """A quarter turn on the standard normal lands on the momentum, so the draws are a linear filter of momenta."""
    target = gaussian(np.zeros(2), np.eye(2))
    values = draws_of(target, unit_metric(2), Transition(NEVER, 1, 0, 2.0), 1.0, 400_000).ravel()
    edges = np.array([-np.inf, -4.2, -TAIL_START, *np.linspace(-3.3, 3.3, 45), TAIL_START, 4.2, np.inf])
    expected = len(values) * np.diff(stats.norm.cdf(edges))
    assert stats.chisquare(np.histogram(values, edges)[0], expected).pvalue > 1e-4
