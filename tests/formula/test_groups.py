"""Group terms, their predictions, conditional effects and R²; and whole fits against answers known otherwise."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayesd import Settings, fitting
from bayesd.errors import InputError
from bayesd.formula.effects import conditional_effects
from bayesd.formula.explained import r_squared
from bayesd.formula.spec import EffectsRequest, RSquaredRequest
from bayesd.prediction.answers import query
from bayesd.schemas.questions import QueryRequest
from tests.formula.pinned import lowered, means, pin, rows
from tests.oracle import assert_moments

rng = np.random.default_rng(2)
x, g, h = rng.normal(size=12), np.arange(12) % 3, np.arange(12) // 6
DATA = {"y": rng.normal(size=12), "x": x, "g": 10 * g, "h": np.array(["p", "q"])[h]}
EFFECTS = rng.normal(size=(3, 2))
ROOT = np.array([[1, 0], [0.6, 0.8]])


@pytest.fixture(scope="module")
def slopes():
    values = {"b_Intercept": 1, "b_x": 2, "sigma": 1, "sd_g__Intercept": 3, "sd_g__x": 0.5, "sd_h__Intercept": 1}
    source = lowered("y ~ 0 + Intercept + x + (x | g) + (1 | h)", DATA)
    return pin(source, values | {"L_g": ROOT, "r_g": EFFECTS, "r_h": [0.1, 0.2]}, draws=1000)


def test_effects_and_correlations_have_the_names_of_brms(slopes):
    found = slopes.summary(["r_g[20,x]", "r_h[q,Intercept]", "cor_g__Intercept__x"])
    assert_allclose([row.mean for row in found], [EFFECTS[2, 1], 0.2, 0.6])


def test_predictions_with_and_without_group_effects(slopes):
    assert rows(slopes)[0].name == "y[1]"
    assert_allclose(means(slopes), 1 + EFFECTS[g, 0] + (2 + EFFECTS[g, 1]) * x + 0.1 + 0.1 * h)
    assert_allclose(means(slopes, options={"re_formula": "NA"}), 1 + 2 * x)
    assert_allclose(means(slopes, {"x": [0, 1]}, options={"group_effects": False}), [1, 3])
    assert_allclose(means(slopes, {"x": [0, 1], "h": "q"}, options={"group_effects": ["h"]}), [1.2, 3.2])
    assert_allclose(means(slopes, {"x": [0], "g": ["10"], "h": ["p"]}), 1.1 + EFFECTS[1, 0])
    question = QueryRequest(expressions={"gain": "eta[2] - eta[1] - c"}, data={"x": [0, 1], "g": 0, "h": "p", "c": 2})
    assert_allclose(query(slopes, question).summary[0].mean, EFFECTS[0, 1])


def test_a_new_group_needs_leave_and_its_rows_share_an_effect(slopes):
    new = {"x": [2, 2, 2], "g": ["new", "new", "other"], "h": "p"}
    with pytest.raises(InputError, match="allow_new_levels"):
        rows(slopes, new)
    first, second, third = rows(slopes, new, options={"allow_new_levels": True})
    sd = np.sqrt(9 + 1 + 2 * 0.6 * 3)
    assert first.mean == second.mean != third.mean
    assert abs(first.mean - 5.1) < 4 * sd / 2000**0.5
    assert abs(first.sd / sd - 1) < 4 / 4000**0.5
    borrowed = means(slopes, new, options={"allow_new_levels": True, "sample_new_levels": "old_levels"})
    assert np.isclose(borrowed[0], 5.1 + EFFECTS @ [1, 2]).any()


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        ({"x": [1, 2]}, {}, "`g` is missing"),
        ({"x": [1, None], "g": 0, "h": "p"}, {}, "row 2 is null"),
        ({"x": ["a"], "g": 0, "h": "p"}, {}, "numbers"),
        ({"x": [1, 2], "g": [0], "h": "p"}, {}, "rows"),
        ({"X": [1]}, {}, "Did you mean `x`"),
        (None, {"group_effects": ["k"]}, "`k`"),
        (None, {"sample_new_levels": "all"}, "gaussian"),
        (None, {"ndraws": 1}, "ndraws"),
    ],
)
def test_faults_in_new_data(slopes, data, options, words):
    with pytest.raises(InputError, match=words):
        rows(slopes, data, options=options)


def test_an_unseen_level_of_a_population_factor_is_refused():
    with pytest.raises(InputError, match="no level `r`"):
        rows(pin(lowered("y ~ h", DATA), {"Intercept": 0, "b_hq": 1, "sigma": 1}), {"h": ["r"]})


def test_nested_groups_stay_apart_when_their_labels_would_run_together():
    data = {"y": x[:4], "a": ["u_v", "u", "u", "u"], "b": ["w", "v_w", "w", "w"]}
    source = lowered("y ~ 0 + (1 | a/b)", data)
    values = {"sigma": 1, "sd_a__Intercept": 1, "sd_a:b__Intercept": 1, "r_a": [0, 0], "r_a:b": [1, 2, 3]}
    assert sorted(means(pin(source, values))) == [1, 2, 3, 3]


def test_a_growth_curve_shares_one_correlation_matrix():
    formulas = ["b1 ~ x + (1 | ID | g)", "b2 + b3 ~ 1 + (1 | ID | g)"]
    source = lowered("y ~ b1 * (1 - exp(-(t / b2)^b3))", DATA | {"t": h + 1}, formulas=formulas, nonlinear=True)
    u = rng.uniform(size=(3, 3))
    values = {row.parameter: 2 for row in source.priors} | {"L_g": np.eye(3), "u_g": u}
    posterior, (b1, b2, b3) = pin(source, values), (2 + u[g]).T
    assert_allclose(means(posterior), (b1 + 2 * x) * (1 - np.exp(-(((h + 1) / b2) ** b3))))
    assert_allclose([row.mean for row in posterior.summary(["r_g__b3[10,Intercept]"])], u[1, 2])
    assert "cor_g__b2_Intercept__b3_Intercept" in source.shown


def test_conditional_effects():
    source = lowered("n | trials(m) ~ 0 + Intercept + x * h + (1 | g)", DATA | {"n": g, "m": g + 3}, family="binomial")
    values = {"b_Intercept": 1, "b_x": 2, "b_hq": -1, "b_x:hq": 0.5, "sd_g__Intercept": 1, "r_g": [1, 2, 3]}
    posterior = pin(source, values)
    for conditions, shift in (({}, 0), ({"g": 10}, 2)):
        found = conditional_effects(posterior, EffectsRequest(resolution=4, conditions=conditions)).effects
        assert [(effect.columns, len(effect.points)) for effect in found] == [(["x"], 4), (["h"], 2), (["x", "h"], 8)]
        assert found[1].conditions == {"x": x.mean(), "m": 1} | conditions
        for effect in found:
            for point in effect.points:
                at = effect.conditions | point.at
                eta = 1 + shift + 2 * at["x"] + (at["h"] == "q") * (0.5 * at["x"] - 1)
                assert_allclose(point.mean, stats.logistic.cdf(eta))


def test_r_squared():
    slope = np.linspace(0, 1, 16)
    posterior = pin(lowered("g ~ 0 + x", DATA, family="poisson"), {"b_x": slope})
    fitted = np.exp(np.outer(x, slope))
    expected = fitted.var(axis=0) / (fitted.var(axis=0) + (10 * g[:, None] - fitted).var(axis=0))
    assert_allclose(r_squared(posterior, RSquaredRequest()).summary[0].mean, expected.mean())


def test_a_mixed_model_with_known_scales_has_the_posterior_of_generalised_least_squares():
    fixed = {"sigma": 0.7, "sd_g__Intercept": 1.5, "sd_g__x": 0.5, "Intercept": "flat()"}
    source = lowered("y ~ x + (x || g)", DATA | {"x": x + 3}, priors=fixed)
    design = np.column_stack([np.ones(12), x + 3])
    covariance = 0.49 * np.eye(12) + np.equal.outer(g, g) * (2.25 + 0.25 * np.outer(x + 3, x + 3))
    spread = np.linalg.inv(design.T @ np.linalg.solve(covariance, design))
    centre = spread @ design.T @ np.linalg.solve(covariance, DATA["y"])
    posterior = fitting.fit(source, {}, Settings(seed=1, method="nuts"))
    for k, name in enumerate(["b_Intercept", "b_x"]):
        assert_moments(posterior, name, centre[k], spread[k, k] ** 0.5)


def test_weakly_informed_correlated_slopes_sample_well():
    own = np.random.default_rng(3)
    data = {"g": np.repeat(np.arange(40), 2), "age": np.repeat(own.uniform(10, 70, 40), 2), "y": own.normal(size=80)}
    source = lowered("y ~ age + (age | g)", data, priors={"cor": "lkj(2)"})
    assert fitting.fit(source, {}, Settings(seed=1)).report.diagnostics.reliable


def test_the_request_loads_without_numpy():
    subprocess.run(
        [sys.executable, "-c", "import sys, bayesd.formula.spec; assert 'numpy' not in sys.modules"], check=True
    )
