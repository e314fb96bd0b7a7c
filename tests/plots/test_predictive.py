"""Replicates line up with their observations, whatever the kind of model and data."""

import numpy as np
import pytest
from scipy import stats

import bayesd
from bayesd.errors import InputError
from bayesd.plots import plot
from bayesd.plots.predictive import predictive
from bayesd.plots.replicates import replicated
from bayesd.progress import unwatched
from tests.plots.reading import bars, texts, words

RNG = np.random.default_rng(4)
X = RNG.normal(size=60)


def first(fit, vars=None):
    return replicated(fit, vars, 4, unwatched)[0][0]


def test_a_single_count_is_set_against_its_beta_binomial():
    fit = bayesd.fit("r ~ binomial(n, p); p ~ beta(1, 1)", {"r": 7, "n": 10})
    counts, _, tops = bars(dict(predictive(fit, None, unwatched).keys)["replicates"])
    np.testing.assert_allclose(tops, stats.betabinom.pmf(counts.round(), 10, 8, 4), atol=4 * (0.25 / 4000) ** 0.5)


def test_rows_line_up_past_missing_values_and_a_sample_of_many_is_declared():
    x = np.arange(5000.0)
    y = np.where(x % 1000 == 1, np.nan, 2 * x)
    fit = bayesd.fit("y ~ normal(b * x, 0.01); b ~ normal(0, 10)", {"x": x, "y": y}, bayesd.Settings(draws=200))
    data = first(fit)
    assert data.observed.size == 2000 and not data.is_series
    np.testing.assert_allclose(data.replicates.mean(axis=1), data.observed, atol=0.01)
    np.testing.assert_array_equal(data.observed, y[data.places.astype(int) - 1])
    assert "a random 2,000 of 4,995" in words(plot(fit, "predictive"))


def test_a_series_keeps_its_order_and_is_predicted_from_its_past():
    y = X.cumsum()
    fit = bayesd.fit("for t in 2:T { y[t] ~ normal(y[t - 1] + c, 0.01) }; c ~ normal(0, 0.0001)", {"y": y, "T": 60})
    data = first(fit)
    assert data.is_series and data.places.tolist() == list(range(2, 61))
    np.testing.assert_allclose(data.replicates.mean(axis=1), y[:-1], atol=0.01)


def test_a_formula_shows_the_names_of_its_categories():
    data = {"the answer": np.where(RNG.logistic(size=60) < X, "$yes$", "<no>").tolist(), "x": X}
    fit = bayesd.fit({"kind": "formula", "formula": "`the answer` ~ x", "family": "bernoulli"}, data)
    assert {"$yes$", "<no>", "the answer", "share of <no>"} <= set(texts(plot(fit, "predictive", ["the answer"])))


def test_the_histogram_counts_every_observation():
    y = RNG.negative_binomial(1, 0.1, 300)
    fit = bayesd.fit("y ~ poisson(rate); rate ~ gamma(1, 1)", {"y": y})
    assert predictive(fit, None, unwatched).axes[0].lines[0].get_ydata().sum() == 300


def test_a_system_replicates_the_rows_that_it_kept():
    y = 3 * X + RNG.normal(0, 0.01, 60)
    data = {"y": [None, *y[1:]], "x": X, "z": RNG.normal(size=60)}
    found = first(bayesd.fit({"kind": "model_averaging", "response": "y", "g": 1e6}, data))
    np.testing.assert_array_equal(found.observed, y[1:])
    np.testing.assert_allclose(found.replicates.mean(axis=1), y[1:], atol=0.05)


def test_vars_choose_among_the_observed():
    code = "a ~ normal(m, 1); b ~ normal(m, 1); m ~ normal(0, 1)"
    fit = bayesd.fit(code, {"a": X, "b": X.reshape(30, 2)})
    assert [data.name for data in replicated(fit, None, 4, unwatched)[0]] == ["a", "b[:,1]", "b[:,2]"]
    assert first(fit, ["a[3]"]).observed.tolist() == [X[2]]
    np.testing.assert_array_equal(first(fit, ["b[:,2]"]).observed, X[1::2])
    with pytest.raises(InputError, match="`m` is not observed"):
        plot(fit, "predictive", ["m"])
