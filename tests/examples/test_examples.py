"""Each example runs against a real service, and recovers what it simulated."""

import numpy as np
import pytest
from scipy import special, stats

from bayesd.client import Client
from examples import ab_test, forecast, marketing_mix, meta_analysis, survival
from tests.service.harness import Serve


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Serve(tmp_path_factory.mktemp("examples"), lease_seconds=30) as service, Client(service.url) as client:
        yield client


def assert_recovered(row, truth):
    """Within 3.5 sd, and known well enough for that to say something."""
    assert abs(row.mean - truth) < 3.5 * row.sd, f"{row.name} is {row.mean} ± {row.sd}, not {truth}"
    assert row.sd < 0.6 * abs(truth), f"{row.name} is vague"


def assert_exact(row, mean, sd=None):
    assert abs(row.mean - mean) < 4 * row.mcse, f"{row.name} is {row.mean}, not {mean}"
    assert sd is None or row.sd == pytest.approx(sd, rel=0.08)


def test_ab_test(client):
    rows = ab_test.main(client)
    truth = ab_test.CONVERSION * ab_test.MEDIAN_ORDER * np.exp(ab_test.SPREAD**2 / 2)
    for arm, revenue in zip(ab_test.ARMS, truth, strict=True):
        assert_recovered(rows[f"revenue[{arm}]"], revenue)
    best, loss = (np.array([rows[f"{name}[{arm}]"].mean for arm in ab_test.ARMS]) for name in ("best", "loss"))
    assert best.sum() == pytest.approx(1)
    assert best.argmax() == loss.argmin() == truth.argmax()


def test_survival(client):
    rows = survival.main(client)
    for name in ("shape", "per_decade", "treatment", "frailty_sd"):
        assert_recovered(rows[name], getattr(survival, name.upper()))
    age, treated = (np.array(survival.NEW_PATIENTS[name]) for name in ("age", "treated"))
    nodes, weights = special.roots_hermitenorm(30)
    ratios = np.exp(survival.PER_DECADE * (age - 60) / 10 + survival.TREATMENT * treated)
    for k, month in enumerate(survival.MONTHS, 1):
        for patient, ratio in enumerate(ratios, 1):
            hazards = (month / survival.SCALE_AT_60) ** survival.SHAPE * ratio * np.exp(survival.FRAILTY_SD * nodes)
            alive = np.average(np.exp(-hazards), weights=weights)
            assert rows[f"alive[{k},{patient}]"].mean == pytest.approx(alive, abs=0.1)  # 3 sd of 25 hospitals' mean.


def test_marketing_mix(client):
    rows, spend = marketing_mix.main(client), marketing_mix.simulate()["spend"]
    effects = marketing_mix.true_effects(spend)
    for c in range(3):  # Print does too little to be measured well.
        assert_recovered(rows[f"return[{c + 1}]"], effects[:, c].sum() / spend[:, c].sum())
        assert_recovered(rows[f"carry[{c + 1}]"], marketing_mix.CARRY[c])
    gain = (marketing_mix.true_effects(marketing_mix.moved_budget(spend)) - effects).sum() / len(spend)
    assert abs(rows["gain"].mean() - gain) < 3.5 * rows["gain"].std() < gain


def kalman(demand, noise, level_sd, slope_sd):
    """For each setting of the scales: the log likelihood, and the mean and variance of the last week's demand."""
    move = np.eye(6)  # The level, its slope and four waves.
    move[0, 1] = 1
    shocks = np.zeros((noise.size, 6, 6))
    shocks[:, 0, 0], shocks[:, 1, 1] = level_sd**2, slope_sd**2
    mean = np.tile([100.0, 0, 0, 0, 0, 0], (noise.size, 1))
    covariance, log_likelihood = np.diag([50.0, 1, 10, 10, 10, 10]) ** 2 + 0 * shocks, 0
    for week, seen in enumerate(demand, 1):
        angles = 2 * np.pi * week / 52 * np.array([1, 2])
        reads = np.array([1, 0, *np.sin(angles), *np.cos(angles)])
        expected, shared = mean @ reads, covariance @ reads
        variance = shared @ reads + noise**2
        if not np.isnan(seen):
            log_likelihood += stats.norm.logpdf(seen, expected, np.sqrt(variance))
            mean = mean + shared * ((seen - expected) / variance)[:, None]
            covariance = covariance - shared[:, :, None] * shared[:, None, :] / variance[:, None, None]
        mean, covariance = mean @ move.T, move @ covariance @ move.T + shocks
    return log_likelihood, expected, variance


def midpoints(lower, upper, count):
    return lower + (np.arange(count) + 0.5) * (upper - lower) / count


def assert_mixture(row, log_weights, means, variances=0):
    weights = special.softmax(log_weights)
    assert_exact(row, weights @ means, np.sqrt(weights @ (variances + (means - weights @ means) ** 2)))


def test_forecast(client):
    rows, (data, future) = forecast.main(client), forecast.simulate()
    assert_recovered(rows["noise"], forecast.NOISE)
    assert_recovered(rows["level_sd"], forecast.LEVEL_SD)
    assert_recovered(rows["quarter"], future.sum())
    grid = np.meshgrid(midpoints(1.2, 3, 16), midpoints(0, 2.4, 20), midpoints(0, 0.3, 30))
    noise, level_sd, slope_sd = scales = [axis.ravel() for axis in grid]
    log_weights, mean, variance = kalman([*data["demand"], *[np.nan] * forecast.AHEAD], *scales)
    log_weights -= ((noise / 5) ** 2 + (level_sd / 2) ** 2 + (slope_sd / 0.2) ** 2) / 2
    for name, values in zip(("noise", "level_sd", "slope_sd"), scales, strict=True):
        assert_exact(rows[name], special.softmax(log_weights) @ values)
    assert_mixture(rows[f"demand[{forecast.WEEKS + forecast.AHEAD}]"], log_weights, mean, variance)


def test_meta_analysis(client):
    rows, data = meta_analysis.main(client), meta_analysis.simulate()
    assert_recovered(rows["average"], meta_analysis.AVERAGE)
    assert_recovered(rows["heterogeneity"], meta_analysis.HETEROGENEITY)
    average, tau = (axis.ravel() for axis in np.meshgrid(midpoints(-1, 0.5, 200), midpoints(0, 1, 200)))
    log_weights = stats.norm.logpdf(data["estimate"], average[:, None], np.hypot(tau[:, None], data["se"])).sum(axis=1)
    log_weights -= (average**2 + (tau / 0.5) ** 2) / 2
    assert_mixture(rows["heterogeneity"], log_weights, tau)
    assert_mixture(rows["new_effect"], log_weights, average, tau**2)
    assert_mixture(rows["new_estimate"], log_weights, average, tau**2 + 0.1**2)
    assert_exact(
        rows["significant"], special.softmax(log_weights) @ stats.norm.cdf(-0.196, average, np.hypot(tau, 0.1))
    )
