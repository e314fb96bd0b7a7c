from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bayesd.analysis.summary import COLUMNS, Statistics, measure
from bayesd.analysis.verdict import diagnose


def name_of(element):
    return f"x[{element + 1}]"


def measured(values):
    return measure(values, np.zeros(len(values), dtype=bool))


def healthy(count, **first):
    """Figures well inside the limits, but for those given to the first element."""
    columns = dict.fromkeys(COLUMNS, 1.0) | {"ess_bulk": 3000.0, "ess_tail": 3000.0}
    statistics = Statistics(**{name: np.full(count, x) for name, x in columns.items()}, chains=4, draws=1000)
    for name, figure in first.items():
        getattr(statistics, name)[0] = figure
    return statistics


def only_problem(statistics, divergences=0, **options):
    diagnostics = diagnose(name_of, statistics, divergences, **options)
    assert not diagnostics.reliable
    [problem] = diagnostics.problems
    return problem


def test_figures_on_the_limits_pass_but_not_with_a_margin():
    statistics = healthy(3, rhat=1.01, ess_bulk=400, ess_tail=401)
    assert diagnose(name_of, statistics, 0).model_dump() == {
        "reliable": True,
        "problems": [],
        "max_rhat": 1.01,
        "min_ess_bulk": 400,
        "min_ess_tail": 401,
        "divergences": 0,
    }
    assert len(diagnose(name_of, statistics, 0, margin=True).problems) == 3


@pytest.mark.parametrize(
    ("figure", "words"),
    [
        ({"rhat": 1.011}, "R-hat is 1.011"),
        ({"rhat": 1.5}, "several modes"),
        ({"ess_bulk": 399.9}, "bulk ESS is 399"),
        ({"ess_tail": 90}, "at least 5 times as many draws"),
        ({"mean": np.nan}, "infinite or undefined"),
        ({"sd": 0}, "never moved"),
    ],
)
def test_a_small_model_gets_no_allowance(figure, words):
    problem = only_problem(healthy(19, **figure))
    assert words in problem
    assert "`x[1]`" in problem


def test_one_divergence_or_an_engine_problem_is_enough():
    assert "1 of 4,000 transitions diverged" in only_problem(healthy(2), divergences=1)
    assert only_problem(healthy(2), problems=["Time ran out."]) == "Time ran out."


def test_the_worst_are_named_first_and_the_rest_counted():
    statistics = replace(healthy(10), rhat=1.02 + np.arange(10) / 1000)
    assert "`x[10]`, `x[9]`, `x[8]` and 7 more" in only_problem(statistics)


def test_chance_excuses_only_a_few_near_misses():
    assert diagnose(name_of, healthy(1000, rhat=1.015), 0).reliable
    assert "R-hat" in only_problem(healthy(1000, rhat=1.03))
    assert "R-hat" in only_problem(replace(healthy(1000), rhat=np.repeat([1.011, 1.0], [60, 940])))


def test_quick_parameters_do_not_excuse_a_slow_one():
    assert "bulk ESS" in only_problem(healthy(10_000, ess_bulk=390))
    assert diagnose(name_of, replace(healthy(1000), ess_bulk=np.repeat([390.0, 600], [1, 999])), 0).reliable


@pytest.mark.parametrize("shape", [(64, 50), (1, 399), (4, 4)])
def test_few_draws_are_never_reliable(markov, shape):
    assert "cannot be judged" in only_problem(measured(markov((1, *shape), -0.5)))


def test_chains_stuck_at_different_points_disagree():
    diagnostics = diagnose(name_of, measured(np.arange(4.0)[None, :, None] + np.zeros(1000)), 0)
    assert "R-hat is over 100" in diagnostics.problems[0]


def test_a_model_without_parameters_is_reliable():
    diagnostics = diagnose(name_of, healthy(0), 0)
    assert (diagnostics.reliable, diagnostics.max_rhat, diagnostics.min_ess_bulk) == (True, None, None)


def test_many_well_mixed_parameters_pass_where_fixed_limits_would_fail_them(markov):
    fits = [measured(markov((500, 4, 1000), 0.6)) for _ in range(16)]  # Each ESS is 1,000.
    failures = sum(not diagnose(name_of, fit, 0).reliable for fit in fits)
    assert failures <= stats.binom.isf(1e-3, len(fits), 0.05)
    assert sum(fit.rhat.max() > 1.01 for fit in fits) > len(fits) / 2


def test_one_stray_chain_is_found_among_many_parameters(markov):
    values = markov((2000, 4, 1000), 0.3)
    values[1234, 0] += 0.6
    assert "disagree about `x[1235]`" in diagnose(name_of, measured(values), 0).problems[0]
