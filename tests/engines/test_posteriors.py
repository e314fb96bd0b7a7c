"""Whole runs against known answers."""

import numpy as np
import pytest
from scipy import stats

from tests.engines import targets
from tests.engines.checks import assert_follows, assert_mean, least_ess, least_tail_ess, standardised
from tests.engines.targets import KnownTarget, gaussian, run


def test_an_ill_conditioned_gaussian_takes_little_more_than_one_gradient_a_draw():
    root = np.random.default_rng(1).normal(size=(26, 26)) * np.logspace(-3, 1, 26)
    target = gaussian(np.full(26, 3.0), root)
    target.cost = 1e6
    result = run(target)
    assert result.gradient_calls < 1700
    assert any("split HMC" in note for note in result.notes)
    whitened = np.einsum("ij,jcn->icn", np.linalg.inv(root), result.points - 3)
    assert_follows((whitened**2).sum(axis=0), stats.chi2(26))
    assert least_ess(whitened) > 4000
    assert least_tail_ess(whitened) > 2000
    assert least_ess(whitened**2) > 1500


@pytest.mark.parametrize("dimension", [3, 90])
def test_parameters_on_tiny_and_huge_scales(dimension):
    scales = np.logspace(-12, 9, dimension)
    target = gaussian(4 * scales, np.diag(scales))
    target.cost = 100
    result = run(target)
    for index in (0, dimension // 2, -1):
        assert_follows(result.points[index], stats.norm(4 * scales[index], scales[index]))
    assert least_ess(result.points) > 2000


@pytest.mark.parametrize("seed", range(4))
def test_a_timestamp_as_predictor(seed):
    hours = np.arange(20.0)
    y = 18 + 0.3 * hours + np.random.default_rng(0).normal(0, 0.4, 20)
    result = run(KnownTarget(targets.REGRESSION, 3, 20, np.c_[1.7e9 + 3600 * hours, y]), seed=seed)
    line = stats.linregress(hours, y)
    intercept, slope, _ = result.points
    assert_follows(3600 * slope, stats.t(18, line.slope, line.stderr))
    assert_follows(intercept + 1.7e9 * slope, stats.t(18, line.intercept, line.intercept_stderr))
    assert least_ess(result.points) > 1000


def test_chains_far_apart_on_one_ridge_are_pooled():
    target = KnownTarget(targets.FACTOR, 200, np.ones(200), -0.999999 / 200)
    target.starts = lambda rng, count, spread=1.0: rng.normal(size=(count, 200)) + 30 * np.arange(count)[:, None]
    result = run(target)
    assert least_ess(result.points[:3]) > 1000


def test_a_long_direction_among_many_is_stretched():
    result = run(KnownTarget(targets.FACTOR, 200, np.ones(200), -0.9999 / 200))
    assert_follows(result.points.sum(axis=0), stats.norm(0, 100 * 200**0.5))
    assert least_ess(result.points[:10]) > 1000
    assert result.gradient_calls < 30_000  # A diagonal metric takes over 100,000.


@pytest.mark.parametrize(
    ("kind", "dimension", "numbers", "exact"),
    [
        (targets.LOG_GAMMA, 3, [1.0], stats.loggamma(1)),
        (targets.LOG_GAMMA, 100, [5.0], stats.loggamma(5)),
        (targets.STUDENT, 1, [2.0], stats.t(2)),
        (targets.STUDENT, 4, [5.0], stats.t(5)),
        (targets.FUNNEL, 5, [0.5, 1], stats.norm(0, 0.5)),
        (targets.BANANA, 2, [0.5], stats.norm()),
    ],
    ids=["skew", "skew in many dimensions", "no variance", "heavy tails", "funnel", "banana"],
)
def test_shapes_that_are_not_gaussian(kind, dimension, numbers, exact):
    result = run(KnownTarget(kind, dimension, numbers), draws=4000)
    assert not result.problems
    assert_follows(result.points[0], exact)
    assert least_tail_ess(result.points[:1]) > 1000


def test_squares_mix_under_heavy_tails():
    result = run(KnownTarget(targets.STUDENT, 3, 8.0), draws=4000)
    assert least_ess(standardised(result.points) ** 2) > 4000


def test_a_wall_is_never_crossed_and_its_divergences_are_reported():
    result = run(KnownTarget(targets.WALL, 2, 0.0), draws=4000)
    assert result.points[0].min() > 0
    assert_follows(result.points[0], stats.halfnorm())
    assert result.divergences > 0
    assert any("diverged" in note for note in result.notes)


def test_jumps_in_the_density_do_not_collapse_the_step():
    result = run(KnownTarget(targets.STRIPES, 1, 3.0), draws=4000)
    assert_mean(np.floor(5 * result.points[0]) % 2, 1 / (1 + np.exp(3)))
    assert result.gradient_calls < 30 * 4000


def test_more_correlations_than_a_low_rank_metric_holds_bring_a_dense_one():
    root = np.linalg.qr(np.random.default_rng(1).normal(size=(60, 60)))[0] * np.logspace(-1, 1, 60)
    target = gaussian(np.zeros(60), root)
    target.cost = 100  # So that a dense metric is not the first choice.
    result = run(target)
    assert least_ess(result.points) > 4000
    assert result.gradient_calls < 20_000


def two_modes(distance, deficit):
    target = KnownTarget(targets.TWO_MODES, 1, distance, deficit)
    target.starts = lambda rng, count, spread=1.0: distance * np.resize([-1.1, 0.9, 1.1, 1.2], (count, 1))
    return target


def test_a_chain_in_another_mode_stays_there_and_is_reported():
    result = run(two_modes(20, 3), judge=lambda points, margin: False)
    assert list(np.sign(result.points[0, :, -1])) == [-1, 1, 1, 1]
    assert any("separate regions" in problem for problem in result.problems)
    assert result.points.shape[2] <= 4000


def test_separate_modes_are_no_problem_to_a_judge_who_knows_them_for_one():
    result = run(two_modes(20, 0), judge=lambda points, margin: True)
    assert not result.problems
    assert_follows(np.abs(result.points[0]), stats.norm(20))


def test_a_chain_in_a_mode_without_mass_is_moved_with_a_note():
    result = run(two_modes(20, 60))
    assert not result.problems
    assert any("1 of 4 chains" in note for note in result.notes)
    assert_mean(result.points[0], 20)


@pytest.mark.parametrize(
    "make",
    [lambda: KnownTarget(targets.RIDGE, 2), lambda: KnownTarget(targets.LOG_GAMMA, 2, 0.0)],
    ids=["ridge", "open end"],
)
@pytest.mark.parametrize("seed", range(3))
def test_an_improper_posterior_stops_and_says_so(make, seed):
    result = run(make(), judge=lambda points, margin: False, seed=seed)
    assert any("improper" in problem for problem in result.problems)
    assert result.recipe["stopped_at"] is None
    assert result.points.shape[2] <= 4000
