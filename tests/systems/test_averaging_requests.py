"""What model averaging refuses, how it is stored, and its plots."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest

from bayesd.errors import InputError
from bayesd.fitting import restore
from bayesd.schemas.averaging import ModelAveraging
from bayesd.schemas.questions import PredictionRequest
from tests.systems.averaging_oracle import fit, simulate

DATA = simulate(20, 4)


@pytest.mark.parametrize(
    ("changes", "request_", "field", "words"),
    [
        ({"x2": np.ones(20)}, {}, "data.x2", "two different values"),
        ({"y": [1.0, 2.0, 4.0] + [None] * 17}, {}, "data", "4 complete rows"),
        ({}, {"predictors": ["x1", "y"]}, "model.predictors", "two parts"),
        ({}, {"always": ["x9"]}, "model.always", "`x9`"),
        ({"x2": 2 * DATA["x1"]}, {"always": ["x1", "x2"]}, "model.always", "collinear"),
        ({}, {"always": ["x1"], "heredity": {"x1": ["x2"]}}, "model.always", "`x2`"),
        ({}, {"heredity": {"x1": ["x2"], "x2": ["x1"]}}, "model.heredity", "ancestor"),
        ({}, {"always": ["x1"], "inclusion": {"x1": 0.3}}, "model.inclusion", "`always`"),
        ({}, {"inclusion": "normal(0, 1)"}, "model.inclusion", "beta(a, b)"),
        ({}, {"inclusion": "beta(0, 1)"}, "model.inclusion", "positive"),
        ({}, {"inclusion": "beta(1,"}, "model.inclusion", "`inclusion`"),
        ({}, {"expected_size": 4}, "model.expected_size", "below 4"),
        ({}, {"always": ["x1"], "expected_size": 1}, "model.expected_size", "above 1"),
        ({}, {"size_weights": [1, 2]}, "model.size_weights", "5 numbers"),
        ({"y": DATA["x1"] + DATA["x3"]}, {"g": "hyper"}, "model.g", "exactly"),
        (simulate(20, 33), {"search": "enumerate"}, "model.search", "2^33"),
    ],
)
def test_refusals(changes, request_, field, words):
    with pytest.raises(InputError) as caught:
        fit(DATA | changes, **request_)
    assert caught.value.field == field and words in caught.value.message


@pytest.mark.parametrize("settings", [{"prior_only": True}, {"method": "nuts"}, {"target_accept": 0.9}])
def test_settings_that_it_cannot_heed(settings):
    with pytest.raises(InputError) as caught:
        fit(DATA, settings)
    assert caught.value.field == f"settings.{next(iter(settings))}"


@pytest.mark.parametrize(
    "request_",
    [{"g": 0}, {"g": "hyper", "hyper_a": 2}, {"hyper_a": 3}, {"inclusion": 1}, {"inclusion": 0.5, "expected_size": 2}],
)
def test_requests_that_no_data_could_mend(request_):
    with pytest.raises(ValueError, match=list(request_)[-1]):
        ModelAveraging(kind="model_averaging", response="y", **request_)


def test_a_perfect_fit_is_fine_under_a_fixed_g():
    best = fit(DATA | {"y": DATA["x1"] * 100 + DATA["x3"]}).report.details["top_models"][0]
    assert best["predictors"] == ["x1", "x3"] and best["log_bayes_factor"] == pytest.approx(17 / 2 * np.log(21))


def test_new_rows_need_every_predictor():
    with pytest.raises(InputError, match="`x2` is missing"):
        fit(DATA).predict(PredictionRequest(data={"x1": [1.0]}))


@pytest.mark.parametrize("search", ["enumerate", "sample"])
def test_a_stored_fit_gives_the_same_answers(search):
    request = ModelAveraging(kind="model_averaging", response="y", g="hyper", search=search)
    fitted = fit(DATA, g="hyper", search=search)
    recipe = json.loads(json.dumps(fitted.recipe, allow_nan=False))
    opened, question = restore(request, DATA, fitted.settings, fitted.values, recipe), PredictionRequest(data=DATA)
    assert opened.summary() == fitted.summary() and opened.predict(question) == fitted.predict(question)
    assert opened.probability("beta[x2]", upper=-1) == fitted.probability("beta[x2]", upper=-1)


def test_plots_name_the_predictors_by_their_probability():
    posterior = fit({"y": DATA["y"], "<b>$noise$": DATA["x4"], "signal": DATA["x1"]}, top_models=0)

    def texts(kind, vars=None):
        return [node.text for node in ElementTree.fromstring(posterior.plot(kind, vars)).findall(".//{*}text")]

    for kind in ("inclusion", "models"):
        assert texts(kind).index("signal") < texts(kind).index("<b>$noise$")
        assert "<b>$noise$" not in texts(kind, ["beta[signal]"])
    assert "prior, mean 1" in texts("size")
    with pytest.raises(InputError, match="`sigma`"):
        texts("inclusion", ["sigma"])
