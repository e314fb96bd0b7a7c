"""The contract of `sample`: settings, doubling, deadlines, replay and errors."""

import itertools
import json

import numpy as np
import pytest
from scipy import stats

from bayesd.engines import clock
from bayesd.engines.chains import Chains
from bayesd.engines.evaluate import evaluate
from bayesd.engines.native import machine
from bayesd.engines.sample import precompile
from bayesd.errors import FitError, InputError
from tests.engines import targets
from tests.engines.checks import assert_follows
from tests.engines.targets import KnownTarget, run


def skewed(dimension=5):
    return KnownTarget(targets.LOG_GAMMA, dimension, 3.0)


class Funnel(KnownTarget):
    """A funnel whose coordinates become the easy ones at the given call of `retune`."""

    tunable = True

    def __init__(self, fixed_at):
        super().__init__(targets.FUNNEL, 6, 1.5, 1)
        self.fixed_at, self.retunes = fixed_at, 0

    def retune(self, points, rng):
        self.retunes += 1
        if self.retunes != self.fixed_at:
            return points
        self.numbers[1] = 0
        return np.c_[points[:, :1], points[:, 1:] * np.exp(-points[:, :1])]


@pytest.fixture
def looks_at_the_clock(monkeypatch):
    """Time that passes by a second whenever the sampler looks, so that each slice is one round."""
    readings = itertools.count()

    class Time:
        @staticmethod
        def monotonic():
            return targets.time.monotonic() + next(readings)

    def restart():
        nonlocal readings
        readings = itertools.count()

    monkeypatch.setattr(clock, "time", Time)
    return restart


@pytest.mark.parametrize("chains", [1, 3, 4, 9])
def test_any_number_of_independent_chains(chains):
    points = run(skewed(), chains=chains, draws=500).points
    assert points.shape == (5, chains, 500)
    assert points.flags.c_contiguous
    assert len(set(points[0, :, -1])) == chains
    assert_follows(points[0], stats.loggamma(3), [0.3])


def test_the_seed_decides_the_draws():
    assert np.array_equal(run(skewed(), seed=5).points, run(skewed(), seed=5).points)
    assert not np.array_equal(run(skewed(), seed=5).points, run(skewed(), seed=6).points)


def test_draws_do_not_depend_on_slices(monkeypatch):
    whole = run(skewed(), chains=6, draws=100)
    monkeypatch.setattr(clock, "SLICE_SECONDS", 0)
    reports = []
    sliced = run(skewed(), chains=6, draws=100, monitor=reports.append)
    assert np.array_equal(whole.points, sliced.points)
    assert len(reports) > sliced.gradient_calls / 3
    assert [phase for phase, _ in itertools.groupby(report.phase for report in reports)] == ["warmup", "sampling"]
    assert all(0 <= report.fraction <= 1 for report in reports)


def test_the_monitor_can_abandon_the_run():
    def cancel(progress):
        if progress.phase == "sampling":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(skewed(), monitor=cancel)


def test_draws_double_until_the_judge_passes_them():
    looks = []

    def judge(points, margin):
        looks.append((points.copy(), margin))
        return len(looks) == 3

    result = run(skewed(), judge=judge)
    assert [(points.shape[2], margin) for points, margin in looks] == [(1000, False), (2000, True), (4000, True)]
    assert np.array_equal(result.points[:, :, :1000], looks[0][0])
    assert np.array_equal(run(skewed(), judge=judge, replay=result.recipe).points, result.points)
    assert len(looks) == 3


def test_doubling_stops_at_the_cap():
    assert run(skewed(), judge=lambda points, margin: False, max_draws=3000).points.shape[2] == 3000


def test_a_given_number_of_draws_is_not_judged():
    assert run(skewed(), judge=lambda points, margin: pytest.fail("judged"), draws=40).points.shape[2] == 40


@pytest.mark.parametrize("length", [0, 1, 7, 60, 2500])
def test_warm_up_has_the_given_length(length, monkeypatch):
    counts, adapt = [], Chains.adapt
    monkeypatch.setattr(Chains, "adapt", lambda *given: counts.append(given[2]) or adapt(*given))
    assert np.isfinite(run(skewed(), warmup=length, target_accept=0.8, draws=10).points).all()
    assert sum(counts) == length


def test_a_higher_target_acceptance_takes_shorter_steps():
    assert run(skewed(), target_accept=0.995).gradient_calls > 2 * run(skewed(), target_accept=0.7).gradient_calls


@pytest.mark.parametrize("make", [skewed, lambda: Funnel(2)], ids=["plain", "tunable"])
def test_a_run_cut_at_any_moment_is_replayed_exactly(make, looks_at_the_clock):
    outcomes = set()
    for seconds in (5, 30, 100, 200, 400, 800, 1600, 3200, 8000, 16_000):
        looks_at_the_clock()
        try:
            cut = run(make(), seconds=seconds, draws=20_000)
        except FitError:
            outcomes.add("no draws")
            continue
        outcomes.add("warm-up" if any("during warm-up" in problem for problem in cut.problems) else "sampling")
        assert any("Time ran out" in problem for problem in cut.problems)
        again = run(make(), seconds=0, draws=20_000, replay=json.loads(json.dumps(cut.recipe)))
        assert np.array_equal(again.points, cut.points)
        np.testing.assert_equal(again[1:], cut[1:])
    assert outcomes == {"no draws", "warm-up", "sampling"}


@pytest.mark.parametrize("fixed_at", [1, 2])
def test_coordinates_are_retuned_in_warm_up(fixed_at):
    result = run(Funnel(fixed_at))
    assert result.divergences == 0
    assert_follows(result.points[0], stats.norm(0, 1.5))
    assert_follows(result.points[1], stats.norm())


def test_a_divergence_retunes_and_starts_the_draws_afresh():
    in_warm_up = Funnel(None)
    run(in_warm_up, target_accept=0.8, draws=4)
    result = run(Funnel(in_warm_up.retunes + 1), draws=20_000)
    assert any("diverged" in note for note in result.notes)
    assert result.divergences == 0
    assert_follows(result.points[1], stats.norm())


def test_a_model_without_any_density_is_refused():
    with pytest.raises(InputError, match="No starting point"):
        run(KnownTarget(targets.NOWHERE, 2))


def test_starts_are_sought_at_other_spreads():
    assert run(KnownTarget(targets.WALL, 1, 5.0), draws=20).points.min() > 5


@pytest.mark.parametrize("count", [0, 1, 4, 7])
def test_evaluate_takes_any_number_of_points(count):
    points = np.random.default_rng(1).normal(size=(5, count)).T
    log_densities, gradients = evaluate(skewed(), points)
    np.testing.assert_allclose(log_densities, (3 * points - np.exp(points)).sum(axis=1))
    np.testing.assert_allclose(gradients, 3 - np.exp(points))


def test_evaluate_refuses_points_of_another_dimension():
    with pytest.raises(ValueError, match="dimension 5"):
        evaluate(skewed(), np.zeros((2, 6)))


def test_precompile_leaves_nothing_to_compile():
    precompile()
    run(skewed(), draws=4)
    entries = (machine.begin, machine.advance, machine.export, machine.evaluate_rows)
    assert [len(entry.signatures) for entry in entries] == [1, 1, 1, 1]
