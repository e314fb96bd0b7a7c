import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayesd.analysis import bridge as bridge_module
from bayesd.analysis.bridge import bridge
from bayesd.analysis.proposal import fit_proposal


def normal(points):
    return -0.5 * (np.square(points) + math.log(math.tau)).sum(axis=1)


def log_exponential(points):
    return (points - np.exp(points)).sum(axis=1)


def student(points):
    return (math.log(3 / 8) - 2.5 * np.log1p(points**2 / 4)).sum(axis=1)


def window(points):
    return np.where((np.abs(points) < 0.5).all(axis=1), 0.0, np.nan)


# Each density integrates to 1, and comes with a map from standard normal draws to its own.
FROM_NORMAL = {
    normal: lambda z: z,
    log_exponential: lambda z: np.log(-special.log_ndtr(z)),
    student: lambda z: special.stdtrit(4, special.ndtr(z)),
    window: lambda z: special.ndtr(z) - 0.5,
}


def assert_close(estimate, exact, largest_error):
    assert estimate.reliable, estimate.notes
    assert estimate.error < largest_error
    assert abs(estimate.log_evidence - exact) < 4 * estimate.error


@pytest.mark.parametrize(
    ("density", "dimension", "correlation"),
    [(normal, 5, 0), (normal, 2, -0.5), (log_exponential, 3, 0.8), (student, 1, 0.5), (window, 2, 0.5)],
)
def test_two_errors_cover_the_exact_value_95_times_in_100(markov, rng, density, dimension, correlation):
    repeats = 200
    draws = (FROM_NORMAL[density](markov((dimension, 4, 500), correlation)) for _ in range(repeats))
    estimates = [bridge(density, points, rng) for points in draws]
    z = np.array([estimate.log_evidence / estimate.error for estimate in estimates])
    assert np.count_nonzero(np.abs(z) > 2) <= stats.binom.isf(1e-4, repeats, 0.05)
    assert abs(z.mean()) < 4 / math.sqrt(repeats)
    assert abs(z.std() - 1) < 4 / math.sqrt(2 * repeats)


@pytest.mark.parametrize("constant", [-1e7, 1e4])
def test_a_constant_far_past_the_range_of_exp_is_recovered(markov, rng, constant):
    assert_close(bridge(lambda x: normal(x) + constant, markov((3, 1, 2001)), rng), constant, 0.01)


@pytest.mark.parametrize("dimension", [3, 350])
def test_a_near_perfect_correlation_and_extreme_scales(markov, rng, dimension):
    residual = math.sqrt(2e-10)  # The first two have a correlation of 1 - 1e-10.
    scales = np.resize([1e-12, 1e9, 1e-200], dimension)
    points = markov((dimension, 4, 1000))
    points[1] = points[0] + residual * points[1]

    def density(x):
        z = x / scales - 5
        z[:, 1] = (z[:, 1] - z[:, 0]) / residual
        return normal(z)

    estimate = bridge(density, (points + 5) * scales[:, None, None], rng)
    assert_close(estimate, np.log(scales).sum() + math.log(residual), 0.05)


def test_more_parameters_than_draws_with_a_shared_factor(markov, rng):
    dimension = 800
    points = markov((dimension, 4, 400)) + 0.5 * markov((4, 400))
    stretch = 1 + 0.25 * dimension

    def density(x):
        return normal(x) + 0.125 * x.sum(axis=1) ** 2 / stretch

    assert_close(bridge(density, points, rng), 0.5 * math.log(stretch), 0.1)


@pytest.mark.parametrize("count", [30, 500])
def test_the_proposal_is_the_t_that_it_claims_to_be(rng, count):
    proposal = fit_proposal(rng.standard_normal((count, 40)) @ rng.standard_normal((40, 40)))
    axes = proposal.axes
    correlation = (axes * proposal.lengths**2) @ axes.T + proposal.rest**2 * (np.eye(40) - axes @ axes.T)
    offsets, log_densities = proposal.draw(rng, 20)
    shape = correlation * np.outer(proposal.scale, proposal.scale) * (40 - 2) / 40
    expected = stats.multivariate_t(shape=shape, df=40).logpdf(offsets)
    assert_allclose(log_densities, expected)
    assert_allclose(proposal.log_density(offsets), expected)


def test_extra_proposal_draws_lower_the_error(markov, rng, monkeypatch):
    points = FROM_NORMAL[log_exponential](markov((5, 4, 1000), 0.8))
    extended = bridge(log_exponential, points, rng)
    monkeypatch.setattr(bridge_module, "DOUBLINGS", 0)
    assert extended.error < 0.8 * bridge(log_exponential, points, rng).error


def test_no_parameters_need_no_sampling(rng):
    estimate = bridge(lambda x: np.full(len(x), -3.5), np.empty((0, 4, 10)), rng)
    assert (estimate.log_evidence, estimate.error, estimate.reliable) == (-3.5, 0, True)


def doubts(estimate):
    assert not estimate.reliable
    return " ".join(estimate.notes)


def test_poor_overlap_is_reported(markov, rng):
    points = FROM_NORMAL[log_exponential](markov((400, 4, 200)))
    assert "barely overlap" in doubts(bridge(log_exponential, points, rng))


def test_slow_chains_are_reported(markov, rng):
    assert "effective draws" in doubts(bridge(normal, markov((2, 4, 200), 0.99), rng))


def test_chains_in_different_modes_are_reported(markov, rng):
    points = markov((1, 4, 500)) + np.array([-6, 6, 6, 6])[:, None]
    assert "chains disagree" in doubts(bridge(lambda x: np.logaddexp(normal(x - 6), normal(x + 6)), points, rng))


@pytest.mark.parametrize(
    ("density", "spoil", "words"),
    [
        (normal, lambda x: x[:, :, :10], "at least 16 draws"),
        (normal, np.zeros_like, "never moved"),
        (normal, lambda x: np.where(x > 2, np.inf, x), "infinite draws"),
        (window, lambda x: x, "posterior's own draws"),
        (lambda x: np.where((x == np.round(x)).all(axis=1), 0.0, -np.inf), np.round, "every proposal draw"),
    ],
)
def test_hopeless_draws_give_a_reason_and_no_figure(markov, rng, density, spoil, words):
    estimate = bridge(density, spoil(markov((2, 4, 100))), rng)
    assert (estimate.log_evidence, estimate.error) == (None, None)
    assert words in doubts(estimate)


def test_progress_only_rises(markov, rng):
    reports = []
    bridge(log_exponential, FROM_NORMAL[log_exponential](markov((3, 4, 500))), rng, reports.append)
    fractions = [report.fraction for report in reports]
    assert len(set(fractions)) > 10
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)


def test_only_the_unusual_axes_of_many_are_kept(rng):
    draws = rng.standard_normal((4000, 400)) + rng.standard_normal((4000, 1))
    proposal = fit_proposal(draws)
    assert 1 <= proposal.axes.shape[1] < 200
    offsets, log_densities = proposal.draw(rng, 4000)
    np.testing.assert_allclose(proposal.log_density(offsets), log_densities, rtol=1e-9)
    # The shared factor is the mean of a draw. Each of three variances is estimated from 1,000 draws or more.
    assert offsets.mean(axis=1).var() == pytest.approx(1 + 1 / 400, abs=4 * np.sqrt(3 * 2 / 1000))
