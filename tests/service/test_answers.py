"""Model kinds, questions put to a fit, and comparisons, against answers known in closed form."""

import math

import numpy as np
import pytest
from scipy import special, stats

from tests.service.harness import PATIENCE
from tests.service.models import coin, request

X = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]
Y = [1.2, 2.7, 5.3, 6.8, 9.1, 11.2, 12.7, 15.1]


def post(api, path, body):
    return api.post(f"/v1/{path}", json=body, params={"wait": PATIENCE})


def beta_binomial(a, b, heads=55):
    return request(f"r ~ binomial(n, p); p ~ beta({a}, {b})", {"r": heads, "n": 91}, method="auto")


def test_a_listed_template_runs_its_own_example(api):
    listed = {template["name"]: template for template in api.get("/v1/templates").json()["templates"]}
    example = listed["t_test"]["example"]
    fit, checked = api.fit(example), post(api, "models/check", example).json()
    assert fit["details"]["t_statistic"] == pytest.approx(stats.ttest_1samp(example["data"]["y"], 0).statistic)
    assert (fit["details"], fit["propriety"]) == (checked["details"], checked["propriety"])
    assert {prior["status"] for prior in fit["propriety"]} == {"normalised", "improper"}


@pytest.mark.parametrize(
    ("model", "field"),
    [
        ({"kind": "template", "name": "t_tset"}, "model.name"),
        ({"kind": "template", "name": "t_test", "options": {"scale": -1}}, "model.options.scale"),
        ({"kind": "formula"}, "model.formula"),
        ({"kind": "stan"}, "model.kind"),
    ],
)
def test_a_fault_in_a_model_names_its_field(api, model, field):
    response = api.post_fit({"model": model, "data": {"y": Y}})
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, field)


def test_a_formula_with_its_predictions_effects_and_r_squared(api):
    fit_id = api.fit({"model": {"kind": "formula", "formula": "y ~ x"}, "data": {"x": X, "y": Y}})["id"]
    line = np.polynomial.Polynomial.fit(X, Y, 1)
    (row,) = post(api, f"fits/{fit_id}/predictions", {"data": [{"x": 10}], "kind": "mean"}).json()["summary"]
    assert abs(row["mean"] - line(10)) < 5 * row["mcse"]
    (effect,) = post(api, f"fits/{fit_id}/conditional-effects", {"resolution": 3}).json()["effects"]
    assert [point["mean"] for point in effect["points"]] == pytest.approx(line(np.array([0, 3.5, 7])), abs=0.05)
    (r2,) = api.analysis(fit_id, "r-squared").json()["summary"]
    assert r2["lower"] < r2["median"] == pytest.approx(np.corrcoef(X, Y)[0, 1] ** 2, abs=0.002)
    assert api.analysis(api.fit(coin())["id"], "r-squared").status_code == 422


def test_probability_and_mode(api):
    fit_id = api.fit(beta_binomial(1, 1))["id"]
    tail = api.analysis(fit_id, "probability", var="p", lower="", upper=0.1).json()
    assert tail["probability"] == pytest.approx(stats.beta.cdf(0.1, 56, 37), rel=1e-9, abs=0)
    assert api.analysis(fit_id, "probability", var="p").status_code == 422
    (row,) = api.analysis(fit_id, "mode").json()["maximum_likelihood"]
    assert [row["estimate"], row["se"]] == pytest.approx([55 / 91, math.sqrt(55 * 36 / 91**3)], rel=1e-4)


def test_queries_and_predictions_are_made_once(api, shared):
    fit_id = api.fit(beta_binomial(1, 1))["id"]
    first = post(api, f"fits/{fit_id}/query", {"expressions": {"heads": "m * p"}, "data": {"m": 10, "n": 5}})
    (row,) = first.json()["summary"]
    assert abs(row["mean"] - 10 * 56 / 93) < 5 * row["mcse"]
    again = post(api, f"fits/{fit_id}/query", {"data": {"n": 5, "m": 10}, "expressions": {"heads": "m * p"}})
    assert again.content == first.content
    assert len(shared.events("run started", fit_id=fit_id, kind="query")) == 1

    (replicate,) = api.post(f"/v1/fits/{fit_id}/predictions").json()["summary"]
    assert abs(replicate["mean"] - 91 * 56 / 93) < 5 * replicate["mcse"]
    refused = post(api, f"fits/{fit_id}/query", {"expressions": {"a": "q"}})
    assert (refused.status_code, refused.json()["errors"][0]["field"]) == (422, "expressions.a")
    assert post(api, f"fits/{fit_id}/predictions", {"horizn": 2}).status_code == 422


def test_loo_and_sensitivity(api):
    y = [1] * 12 + [0] * 8
    fit_id = api.fit(request("y ~ bernoulli(p); p ~ beta(1, 1)", {"y": y}, method="auto"))["id"]
    exact = 12 * math.log(12 / 21) + 8 * math.log(8 / 21)
    assert api.analysis(fit_id, "loo").json()["elpd_loo"] == pytest.approx(exact, abs=0.1)
    (row,) = api.analysis(api.fit(beta_binomial(20, 80))["id"], "sensitivity").json()["sensitivity"]
    assert (row["name"], row["verdict"]) == ("p", "conflict")


def test_a_comparison_shares_each_fits_evidence(api, shared):
    fits = [api.fit(beta_binomial(*prior))["id"] for prior in ((1, 1), (30, 20))]
    api.analysis(fits[0], "marginal-likelihood")
    factor = special.betaln(56, 37) - special.betaln(85, 56) + special.betaln(30, 20)
    for odds in (1, 3):
        answer = post(api, "comparisons", {"fits": fits, "prior_probabilities": [odds, 1]}).json()
        assert answer["log_bayes_factors"][0][1] == pytest.approx(factor)
        assert answer["models"][0]["posterior_probability"] == pytest.approx(special.expit(factor + math.log(odds)))
    for kind in ("marginal_likelihood", "comparable"):
        assert len(shared.events("run started", fit_id=fits[0], kind=kind)) == 1

    other = api.fit(beta_binomial(1, 1, heads=54))["id"]
    assert "different observations" in post(api, "comparisons", {"fits": [fits[0], other]}).json()["detail"]
    api.delete(f"/v1/fits/{fits[1]}")
    assert post(api, "comparisons", {"fits": fits, "prior_probabilities": [1, 1]}).status_code == 404
