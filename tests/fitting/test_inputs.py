"""`bayesd.fit` takes what Python users hold."""

import numpy as np
import pandas as pd
import pytest

import bayesd


def test_a_frames_categories_order_a_formulas_levels():
    dose = pd.Categorical(["low", "high"] * 10, ["low", "high"])
    frame = pd.DataFrame({"y": np.cos(np.arange(20.0)), "dose": dose})
    assert "b_dosehigh" in bayesd.check({"kind": "formula", "formula": "y ~ dose"}, frame).parameters


@pytest.mark.parametrize("y", [np.ma.masked_equal([2.0, -999.0, 4.0], -999.0), pd.Series([2, None, 4], dtype="Int64")])
def test_hidden_values_are_missing(y):
    (row,) = bayesd.fit("y ~ normal(m, 1); m ~ normal(0, 1)", {"y": y}, {"seed": 1}).summary(["m"])
    assert abs(row.mean - 6 / 3) <= 4 * row.mcse + 1e-12


def test_fits_to_different_data_have_independent_noise():
    code = "y ~ normal(m, 1); m ~ normal(0, 1)"
    one, again, other = (bayesd.fit(code, {"y": y}).draws().values.ravel() for y in (0.5, 0.5, 0.6))
    np.testing.assert_array_equal(one, again)
    assert abs(np.corrcoef(one, other)[0, 1]) < 4 / np.sqrt(one.size)


def test_a_recipe_from_another_method_gives_a_new_fit_with_its_seed():
    code, data = "y ~ normal(m, 1); m ~ normal(0, 1)", {"y": 0.5}
    earlier = bayesd.fit(code, data, {"method": "nuts", "seed": 7})
    again = bayesd.fit(code, data, replay=earlier.recipe)
    np.testing.assert_array_equal(again.values, bayesd.fit(code, data, {"seed": 7}).values)
