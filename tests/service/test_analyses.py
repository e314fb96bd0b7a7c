"""Summaries, draws and evidence of a finished fit."""

import csv
import io
import json
import math

import numpy as np
import pytest

from bayesd.exports import text as exports
from tests.service.models import coin, request
from worker import analyses


def test_summary_and_draws_describe_the_same_derived_quantity(api, shared):
    fit_id = api.fit(coin())["id"]
    draws = api.analysis(fit_id, "draws", vars=["p", "odds"]).json()["draws"]
    p, odds = np.array(draws["p"]), np.array(draws["odds"])
    assert p.shape == (4, 1000)
    np.testing.assert_allclose(odds, p / (1 - p), rtol=1e-12)

    (row,) = api.analysis(fit_id, "summary", vars="odds", prob=0.5).json()["summary"]
    assert [row["mean"], row["lower"], row["upper"]] == pytest.approx([odds.mean(), *np.quantile(odds, [0.25, 0.75])])
    (shortest,) = api.analysis(fit_id, "summary", vars="odds", prob=0.5, interval="hdi").json()["summary"]
    assert shortest["upper"] - shortest["lower"] < row["upper"] - row["lower"]

    assert api.analysis(fit_id, "summary", prob="0.50", vars="odds", wait=3).json()["summary"] == [row]
    assert len(shared.events("run started", fit_id=fit_id, kind="summary")) == 2


def test_marginal_likelihood_of_a_uniform_prior(api):
    answer = api.analysis(api.fit(coin())["id"], "marginal-likelihood").json()
    assert abs(answer["log_marginal_likelihood"] - math.log(1 / 92)) < 5 * answer["error"]


@pytest.mark.parametrize("name", ["summary", "draws"])
def test_an_unknown_variable_is_refused(api, name):
    response = api.analysis(api.fit(coin())["id"], name, vars="ods")
    assert response.status_code == 422
    assert "`ods`" in response.json()["detail"]


def test_csv_and_json_hold_the_same_draws_under_any_label(api):
    labels = ['a,"b"', "=1+1;=2", "Åland"]
    rows = [{"y": float(index), "g": label} for index, label in enumerate(labels * 2)]
    fit_id = api.fit(request("y ~ normal(mu[g], 1); mu[levels(g)] ~ normal(0, 5)", rows, draws=50))["id"]
    draws = api.analysis(fit_id, "draws").json()["draws"]
    table = list(csv.DictReader(io.StringIO(api.analysis(fit_id, "draws", format="csv").text)))
    assert set(draws) == {f"mu[{label}]" for label in labels}
    assert [(int(row["chain"]), int(row["draw"])) for row in table] == [(c + 1, d + 1) for c, d in np.ndindex(4, 50)]
    for name, chains in draws.items():
        assert [float(row[name]) for row in table] == np.ravel(chains).tolist()


def test_exports_survive_odd_values_names_and_chunk_edges(monkeypatch):
    monkeypatch.setattr(exports, "CHUNK_BYTES", 100)
    monkeypatch.setattr(analyses, "CHUNK_BYTES", 100)
    names, values = ["=cmd()", "draw"], np.random.default_rng(0).normal(size=(2, 3, 7))
    values[0, 1, :3] = np.nan, np.inf, -np.inf

    as_json = json.loads(b"".join(analyses.in_chunks(exports.json_pieces(names, values))), parse_constant=pytest.fail)
    np.testing.assert_array_equal(
        np.array(list(as_json["draws"].values()), float), np.where(np.isfinite(values), values, np.nan)
    )
    header, *rows = csv.reader(io.StringIO(b"".join(analyses.in_chunks(exports.csv_pieces(names, values))).decode()))
    assert header == [".chain", ".draw", "'=cmd()", "draw"]
    np.testing.assert_array_equal(np.array(rows, float)[:, 2:].T, values.reshape(2, -1))
