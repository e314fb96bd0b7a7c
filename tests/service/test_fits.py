"""The life of a fit through HTTP."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from scipy import stats

from bayesd.schemas.resources import Fit
from tests.service.harness import eventually
from tests.service.models import coin, lasting, misspelt, robust_regression


def server_events(lines):
    event = {}
    for line in lines:
        if line and not line.startswith(":"):
            name, _, value = line.partition(": ")
            event[name] = json.loads(value) if name == "data" else value
        elif event:
            yield event
            event = {}


def test_a_posted_model_comes_back_as_its_posterior(api):
    fit = api.fit(coin())
    row = next(row for row in fit["summary"] if row["name"] == "p")
    assert abs(row["mean"] - stats.beta(56, 37).mean()) < 4 * row["mcse"]
    assert (fit["parameters"], fit["observed"], fit["error"]) == (["p"], ["r"], None)
    assert fit["diagnostics"]["reliable"]
    assert fit["progress"] == {"phase": "done", "fraction": 1}
    assert 0 < fit["timing"]["queue_s"] + fit["timing"]["sample_s"] < fit["timing"]["total_s"]
    assert set(fit) == set(Fit.model_fields)
    assert api.peek(fit["id"]) == fit


def test_a_repeat_is_a_cache_hit_however_it_is_spelt(api, shared):
    request = coin()
    first = api.fit(request)
    respelt = json.dumps(request | {"settings": request["settings"] | {"chains": 4}}, indent=3, sort_keys=True)
    for options in ({"content": respelt}, {"content": gzip.compress(respelt.encode())}):
        headers = {"Content-Encoding": "gzip"} if isinstance(options["content"], bytes) else {}
        assert api.post("/v1/fits", headers=headers, **options).json() == first | {"cached": True}
    assert not first["cached"]
    assert len(shared.events("run started", job_id=first["id"])) == 1


def test_any_change_to_the_request_makes_another_fit(api):
    requests = [coin(seed=0), coin(seed=0, heads=54), coin(seed=0, draws=500), coin(seed=None)]
    requests.append(coin(seed=0) | {"model": {"kind": "program", "code": "r ~ binomial(n, p); p ~ beta(2, 1)"}})
    assert len({api.fit(request)["id"] for request in requests}) == len(requests)


def test_large_data_are_fitted_and_cached(api):
    request = robust_regression(rows=10_000, draws=100)
    fit = api.fit(request)
    assert next(row["mean"] for row in fit["summary"] if row["name"] == "b") == pytest.approx(2, abs=0.1)
    assert api.fit(request)["cached"]
    request["data"]["y"][-1] += 1
    assert api.start_fit(request) != fit["id"]


def test_fifty_identical_posts_compute_once(api, shared):
    request = lasting(1)
    with ThreadPoolExecutor(50) as threads:
        fits = list(threads.map(api.fit, [request] * 50))
    assert all(fit["summary"] == fits[0]["summary"] for fit in fits)
    assert len(shared.events("run started", job_id=fits[0]["id"])) == 1


def test_an_unfinished_fit_answers_202_and_can_be_joined(api):
    request = lasting()
    response = api.post_fit(request, wait=0.2)
    fit = Fit.model_validate_json(response.content)
    assert (response.status_code, response.headers["Retry-After"]) == (202, "1")
    assert api.get(response.headers["Location"], params={"wait": 0}).json()["id"] == api.start_fit(request) == fit.id
    assert api.analysis(fit.id, "summary", wait=0).status_code == 202


def test_a_fault_in_the_model_is_a_422_with_its_place(api):
    for path in ("/v1/fits", "/v1/models/check"):
        response = api.post(path, json=misspelt())
        assert (response.status_code, response.headers["Content-Type"]) == (422, "application/problem+json")
        assert "nromal" in response.json()["detail"]
        assert [(error["line"], error["column"]) for error in response.json()["errors"]] == [(2, 5)]


def test_a_refused_request_leaves_no_fit_and_no_data(api, shared):
    request, before = misspelt(), api.get("/v1/fits").json()
    for _ in range(2):
        assert api.post_fit(request).status_code == 422
        assert api.get("/v1/fits").json() == before
    fit_id = shared.events("run started", kind="fit")[-1]["job_id"]
    assert not shared.redis.hexists(f"bayesd:input:{fit_id}", "data")


def test_a_fit_that_was_accepted_and_then_refused_stays_listed(api, shared):
    consumer = shared.child("worker")
    consumer.suspend()
    try:
        fit_id = api.start_fit(misspelt())
    finally:
        consumer.resume()
    assert api.outcome(fit_id)["error"]["code"] == "invalid_input"
    assert api.get("/v1/fits").json()["fits"][0]["id"] == fit_id


@pytest.mark.parametrize(
    ("model", "title"),
    [
        ({"kind": "program", "code": "\n y ~ normal(m, 1)\n m ~ normal(0, 9)"}, "y ~ normal(m, 1); m ~ normal(0, 9)"),
        (
            {"kind": "program", "code": "y ~ normal(m, 1); m ~ flat() # " + "é" * 99},
            "y ~ normal(m, 1); m ~ flat() # " + "é" * 48 + "…",
        ),
        ({"kind": "formula", "formula": "y ~ 1"}, "y ~ 1"),
        ({"kind": "template", "name": "normal_mean"}, "normal_mean"),
    ],
)
def test_a_fit_is_listed_by_title_and_gives_back_its_request(api, model, title):
    data = {"y": [1.0, 3.0, 2.0, 2.5]}
    fit = api.fit({"model": model, "data": data, "settings": {"draws": 50}})
    listed = api.get("/v1/fits").json()["fits"][0]
    assert (listed["id"], listed["kind"], listed["title"]) == (fit["id"], model["kind"], title)
    stored = api.get(f"/v1/fits/{fit['id']}/request").json()
    assert model.items() <= stored["model"].items()
    assert api.fit(stored | {"data": data})["summary"] == fit["summary"]


def test_a_client_that_polls_by_posting_learns_of_a_failure(api, shared):
    request = misspelt()
    while (response := api.post_fit(request, wait=0)).status_code == 202:
        shared.await_event("run ended", job_id=response.json()["id"])
        assert len(shared.events("run started", job_id=response.json()["id"])) == 1
    assert response.status_code == 422


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"settings": {"chians": 2}}, "settings.chians", "Did you mean `chains`?"),
        ({"settings": {"chains": 0}}, "settings.chains", "greater than or equal to 1"),
        ({"model": {"kind": "program"}}, "model.code", "required"),
        ({"data": 3}, "data", "list of rows"),
        ({"dat": {}}, "dat", "not a known field"),
        ({"data": {"r": float("nan")}}, None, "null"),
    ],
)
def test_a_malformed_request_names_its_fault(api, change, field, words):
    problem = api.post("/v1/fits", content=json.dumps(coin() | change)).json()
    assert (problem["status"], problem["errors"][0]["field"]) == (422, field)
    assert words in problem["detail"]


@pytest.mark.parametrize("padding", [b"", b" " * 300_000], ids=["small", "large"])
@pytest.mark.parametrize("value", [b"1e999", b'"\xff"', b'"\\ud800"', b"[1,", b"[" * 5000 + b"]" * 5000])
def test_data_that_are_not_json_are_refused(api, padding, value):
    body = b'{"model": {"kind": "program", "code": "x ~ normal(0, 1)"}, "data": {%s"y": %s}}' % (padding, value)
    assert api.post("/v1/fits", content=body).status_code == 422


def test_unknown_paths_methods_and_parameters_are_problems(api):
    responses = [api.get("/v2"), api.get("/v1/fits/nothing"), api.put("/v1/fits"), api.get("/v1/fits?limt=1")]
    assert [response.json()["status"] for response in responses] == [404, 404, 405, 422]


def test_check_describes_a_model_and_makes_no_fit(api):
    before = api.get("/v1/fits").json()
    report = api.post("/v1/models/check", json=lasting()).json()
    assert (sorted(report["parameters"]), report["observed"], report["method"]) == (["a", "b", "s"], ["y"], "nuts")
    assert api.get("/v1/fits").json() == before


def test_fits_are_listed_newest_first_in_stable_pages(api):
    ids = [api.fit(coin())["id"] for _ in range(5)][::-1]
    first = api.get("/v1/fits", params={"limit": 2}).json()
    api.fit(coin())
    api.delete(f"/v1/fits/{ids[1]}")
    second = api.get("/v1/fits", params={"limit": 3, "cursor": first["next_cursor"]}).json()
    assert [fit["id"] for fit in first["fits"] + second["fits"]] == ids
    assert api.get("/v1/fits", params={"cursor": "2"}).json()["next_cursor"] is None


def test_cancel_stops_the_run_and_posting_again_restarts_it(api, shared):
    request = lasting()
    fit_id = api.start_fit(request)
    eventually(lambda: api.peek(fit_id)["progress"]["phase"] == "sampling")
    with ThreadPoolExecutor() as threads:
        waiter = threads.submit(api.outcome, fit_id)
        assert api.cancel(fit_id).json()["status"] == waiter.result()["status"] == "cancelled"
    shared.await_event("run ended", job_id=fit_id, outcome="stopped")
    assert api.analysis(fit_id, "summary").status_code == 409
    assert api.post_fit(request, wait=0).status_code == 202
    shared.runner(fit_id, run=2)


def test_cancel_leaves_a_finished_fit_alone(api):
    fit = api.fit(coin())
    assert api.cancel(fit["id"]).json() == fit


def test_delete_leaves_nothing_behind(api, shared):
    finished, unfinished = api.fit(coin())["id"], api.start_fit(lasting())
    shared.runner(unfinished)
    before = set(shared.redis.keys())
    assert api.analysis(finished, "draws").is_success
    derived = set(shared.redis.keys()) - before
    for fit_id in (finished, unfinished):
        assert [api.delete(f"/v1/fits/{fit_id}").status_code for _ in range(2)] == [204, 404]
        assert api.analysis(fit_id, "draws").status_code == 404
    shared.await_event("run ended", job_id=unfinished, outcome="stopped")
    assert shared.redis.keys(f"*{finished}*") == shared.redis.keys(f"*{unfinished}*") == []
    assert derived and not shared.redis.exists(*(name for name in derived if name.count(b":") > 1 and len(name) > 40))


def test_progress_streams_resumes_and_ends_with_the_fit(api):
    fit_id = api.start_fit(lasting(1.5))
    path = f"/v1/fits/{fit_id}/events"
    with api.stream("GET", path) as response:
        assert response.headers["Content-Type"].startswith("text/event-stream")
        live = server_events(response.iter_lines())
        seen = [next(live), next(live)]
        assert api.peek(fit_id)["status"] == "running"
    rest = list(server_events(api.get(path, headers={"Last-Event-ID": seen[-1]["id"]}).iter_lines()))
    assert seen + rest == list(server_events(api.get(path).iter_lines()))
    assert "sampling" in [event["data"]["progress"]["phase"] for event in rest]
    assert (rest[-1]["event"], rest[-1]["data"]) == ("fit", api.peek(fit_id))
    assert api.get(path, headers={"Last-Event-ID": rest[-1]["id"]}).status_code == 204
