import math
import tracemalloc

import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from bayesd.analysis.ranks import sort_draws
from bayesd.analysis.summary import COLUMNS, measure, summary_rows
from bayesd.errors import InputError

ON_THE_DATA_SCALE = ("mean", "sd", "median", "lower", "upper", "mcse")
SHAPES = [(4, 1000), (4, 251), (1, 300), (3, 4), (2, 5), (2, 7), (5, 12), (2, 35_000)]


def chain_numbers(shape):
    return np.arange(shape[0])[:, None]


KINDS = {
    "independent": lambda markov, shape: markov(shape),
    "correlated": lambda markov, shape: markov(shape, 0.8),
    "slow": lambda markov, shape: markov(shape, 0.998),
    "antithetic": lambda markov, shape: markov(shape, -0.9),
    "apart": lambda markov, shape: markov(shape) + chain_numbers(shape),
    "unequal spreads": lambda markov, shape: markov(shape) * (1 + chain_numbers(shape)),
    "heavy tails": lambda markov, shape: np.exp(8 * markov(shape, 0.3)),
    "rejections": lambda markov, shape: np.repeat(markov(shape), 3, axis=1)[:, : shape[1]],
    "counts": lambda markov, shape: np.round(2 * markov(shape, 0.5)),
    "binary": lambda markov, shape: (markov(shape, 0.5) > 0).astype(float),
}


def figures(draws, circular=False, **options):
    statistics = measure(np.asarray(draws, dtype=float)[None], np.array([circular]), **options)
    return {column: getattr(statistics, column)[0] for column in COLUMNS}


def arviz_rhat(draws):
    if len(draws) > 1:
        return array_stats.rhat(draws)
    # ArviZ declines a single chain, so its own parts are put together on the two halves.
    halves = array_stats._split_chains(draws)
    return max(array_stats._rhat(array_stats._z_scale(halves)), array_stats._rhat(array_stats._z_fold(halves)))


@pytest.mark.filterwarnings("ignore::RuntimeWarning:arviz_stats")
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_every_figure_agrees_with_arviz(markov, kind, shape):
    draws = KINDS[kind](markov, shape)
    lower, median, upper = np.quantile(draws, [0.055, 0.5, 0.945])
    expected = {
        "mean": draws.mean(),
        "sd": draws.std(ddof=1),
        "median": median,
        "lower": lower,
        "upper": upper,
        "mcse": array_stats.mcse(draws),
        "ess_bulk": array_stats.ess(draws, method="bulk"),
        "ess_tail": array_stats.ess(draws, method="tail", prob=0.05),
        "rhat": arviz_rhat(draws),
    }
    assert figures(draws, prob=0.89) == pytest.approx({name: float(x) for name, x in expected.items()}, rel=1e-9)
    shortest = figures(draws, prob=0.8, interval="hdi")
    assert_array_equal([shortest["lower"], shortest["upper"]], array_stats.hdi(draws.ravel(), 0.8))


@pytest.mark.parametrize("intruder", [0.0, -0.0, 1e300, -1e300, np.inf, -np.inf, np.nan, 5e-324])
@pytest.mark.parametrize("place", [0, 1, 499])
def test_sorting_is_exact_whatever_one_draw_holds(rng, intruder, place):
    draws = rng.standard_normal(500)
    draws[100:110] = 1 + 1e-15 * np.arange(10)[::-1]  # Too close for the packed keys to order.
    draws[place] = intruder
    order, ordered = np.empty(500, dtype=np.uint32), np.empty(500)
    sort_draws(draws, order, ordered)
    assert_array_equal(ordered, np.sort(draws))
    assert_array_equal(draws[order], ordered)
    assert len(set(order)) == 500


@pytest.mark.parametrize("scale", [2.0**-900, 2.0**-664, 2.0**664, 2.0**1021])
def test_figures_follow_a_change_of_scale(markov, scale):
    draws = markov((4, 500), 0.5)
    rescaled = {name: x / scale if name in ON_THE_DATA_SCALE else x for name, x in figures(draws * scale).items()}
    assert rescaled == pytest.approx(figures(draws), rel=1e-10)


def test_a_large_offset_costs_no_precision(markov):
    draws = np.round(markov((4, 500), 0.5) * 1000)
    plain, shifted = figures(draws), figures(draws + 2.0**50)
    assert shifted["mean"] - 2.0**50 == pytest.approx(plain["mean"], abs=np.spacing(2.0**50))
    for column in ("sd", "mcse", "ess_bulk", "ess_tail", "rhat"):
        assert shifted[column] == pytest.approx(plain[column], rel=1e-10)


def test_undefined_figures_are_none_and_spoil_no_neighbour(markov):
    values = markov((5, 4, 100))
    values[0] = 0.1
    values[1, 2, 3] = np.nan
    values[2, 2, 3] = np.inf
    rows = summary_rows(["constant", "nan", "inf", "fine"], measure(values, np.zeros(5, dtype=bool)))
    constant, nan, inf, fine = (row.model_dump(exclude={"name"}, exclude_none=True) for row in rows)
    assert constant == {"mean": 0.1, "sd": 0, "median": 0.1, "lower": 0.1, "upper": 0.1, "mcse": 0}
    assert nan == {}
    assert set(inf) == {"median", "lower", "upper"}
    assert fine == figures(values[3])


def test_three_draws_have_moments_but_no_diagnostics():
    found = figures([[1, 2, 6]])
    assert (found["mean"], found["median"]) == pytest.approx((3, 2))
    assert np.isnan([found["rhat"], found["ess_bulk"], found["ess_tail"], found["mcse"]]).all()


def test_no_elements_give_no_rows():
    assert summary_rows([], measure(np.empty((0, 4, 100)), np.empty(0, dtype=bool))) == []


def test_any_memory_layout_is_read_and_left_alone(markov):
    values = markov((200, 4, 3)).T
    values.flags.writeable = False
    assert measure(values, np.zeros(3, dtype=bool)).ess_bulk[1] == figures(values[1].copy())["ess_bulk"]


@pytest.mark.parametrize("prob", [0, 1, -0.5, math.nan])
def test_an_impossible_probability_is_refused(prob):
    with pytest.raises(InputError, match="between 0 and 1"):
        figures([[1, 2, 3, 4]], prob=prob)


@pytest.mark.parametrize("direction", [0.0, 3.0, -3.1, 2.0])
def test_angles_are_summarised_as_if_the_seam_were_elsewhere(markov, rng, direction):
    line = direction + 0.3 * markov((4, 501), 0.5)
    line[0] += 0.2  # So that the plain R-hat is the larger: in the folded one, rounding decides the middle two ranks.
    angles = line + math.tau * rng.integers(-3, 4, line.shape)
    found, expected = figures(angles, circular=True), figures(line)
    assert found["mean"] == pytest.approx(stats.circmean(angles, math.pi, -math.pi))
    for column in ("sd", "median", "lower", "upper", "ess_bulk", "ess_tail", "rhat"):
        assert found[column] == pytest.approx(expected[column])


def test_the_mean_at_the_seam_is_plus_pi():
    assert figures(np.full((2, 10), -math.pi), circular=True)["mean"] == math.pi


def test_the_error_of_a_diffuse_angle_matches_its_scatter(rng):
    repeats = 400
    statistics = measure(rng.vonmises(1.0, 0.5, (repeats, 4, 250)), np.ones(repeats, dtype=bool))
    assert_allclose(((statistics.mean - 1) / statistics.mcse).std(), 1, atol=4 / math.sqrt(2 * repeats))


def test_many_elements_are_measured_in_place_and_can_be_abandoned(markov):
    values = np.broadcast_to(markov((4, 1000)), (100_000, 4, 1000))
    fractions = []

    def monitor(progress):
        fractions.append(progress.fraction)
        if len(fractions) == 5:
            raise TimeoutError

    figures(values[0])  # Compiling allocates too.
    tracemalloc.start()
    with pytest.raises(TimeoutError):
        measure(values, np.zeros(len(values), dtype=bool), monitor=monitor)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(values) * len(COLUMNS) * 8 + 1_000_000
    assert fractions == sorted(set(fractions))
    assert fractions[-1] < 0.01
