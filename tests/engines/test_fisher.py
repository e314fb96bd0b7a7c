import numpy as np

from bayesd.engines.fisher import refit_dense, refit_low_rank
from bayesd.engines.metric import unit_metric


def refitted(refit, mean, root, count, rounds):
    """The covariance of a Gaussian in the coordinates left by refitting to its draws, and its mean there."""
    rng, metric, inverse = np.random.default_rng(1), unit_metric(len(mean)), np.linalg.inv(root)
    for _ in range(rounds):
        noise = rng.normal(size=(1, count, len(mean)))
        positions, gradients = metric.positions(mean + noise @ root.T), metric.whitened_gradients(-noise @ inverse)
        metric = refit(metric, positions, gradients)[0]
    axes = metric.positions(metric.centre + root.T)[0]
    return axes.T @ axes, metric.positions(mean[None, None]), metric


def test_a_dense_metric_whitens_a_gaussian_far_better_than_its_few_draws_could_alone():
    rng = np.random.default_rng(2)
    root = np.logspace(-6, 6, 10)[:, None] * rng.normal(size=(10, 10))
    covariance, mean, _ = refitted(refit_dense, root @ np.full(10, 5.0), root, count=60, rounds=8)
    np.testing.assert_allclose(covariance, np.eye(10), atol=1e-3)
    np.testing.assert_allclose(mean, 0, atol=1e-3)


def test_a_low_rank_metric_finds_one_long_and_one_short_direction():
    rng = np.random.default_rng(2)
    long, short = np.linalg.qr(rng.normal(size=(300, 2)))[0].T
    root = np.logspace(-3, 3, 300)[:, None] * (np.eye(300) + 9 * np.outer(long, long) - 0.9 * np.outer(short, short))
    covariance, _, metric = refitted(
        lambda *given: refit_low_rank(*given, 10.0, rng), np.zeros(300), root, 200, rounds=3
    )
    assert ((metric.stretch > 3).sum(), (metric.stretch < 1 / 3).sum()) == (1, 1)
    assert np.linalg.cond(covariance) < 10  # It was 10,000 under the best diagonal metric.
