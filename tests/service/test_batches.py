"""Batches: their order, their items' fits, and what happens when an item or a process goes wrong."""

import pytest

from tests.service.harness import PATIENCE, eventually
from tests.service.models import coin, lasting, request


def post(api, batch, wait=PATIENCE):
    return api.post("/v1/batches", json=batch, params={"wait": wait})


def two_arms(count):
    shared = request("y ~ binomial(n, p); p[1:2] ~ beta(1, 1)", {"n": [998, 998]}, method="auto")
    return shared | {"variations": [{"y": [k, 300]} for k in range(count)], "expressions": {"wins": "p[2] > p[1]"}}


def test_results_come_in_order_and_each_is_a_fit(api, shared):
    batch = two_arms(600)
    batch["variations"][400] = {"y": [999, 0]}
    answer = post(api, batch).json()
    failed = answer["results"].pop(400)
    assert (answer["status"], failed["fit"], failed["error"]["code"]) == ("succeeded", None, "invalid_input")
    means = [result["summary"][0]["mean"] for result in answer["results"]]
    assert means == pytest.approx([(k + 1) / 1000 for k in range(600) if k != 400])
    assert post(api, batch).json()["cached"]

    item = answer["results"][310]
    wins = api.post(f"/v1/fits/{item['fit']}/query", json={"expressions": batch["expressions"]}).json()["summary"]
    assert api.outcome(item["fit"])["summary"] + wins == [pytest.approx(row) for row in item["summary"]]
    assert api.delete(f"/v1/fits/{answer['results'][5]['fit']}").status_code == 204
    for gone in (answer["results"][5]["fit"], f"{answer['id']}-600", answer["id"]):
        assert api.get(f"/v1/fits/{gone}").status_code == 404
    assert api.delete(f"/v1/batches/{answer['id']}").status_code == 204
    assert not shared.redis.keys(f"*{answer['id']}*")


def test_a_sampled_item_has_the_draws_of_its_fit(api):
    (_, item) = post(api, coin() | {"variations": [{"r": 3}, {"r": 30}]}).json()["results"]
    api.cancel(item["fit"])
    assert item["summary"] == api.analysis(item["fit"], "summary").json()["summary"]
    assert item["diagnostics"] == api.outcome(item["fit"])["diagnostics"]


def test_a_formula_over_many_responses(api):
    x = [0, 1, 2, 3, 4, 5]
    variations = [{"y": [slope * value + (-1) ** value / 10 for value in x]} for slope in (1, 2, 3)] + [{}]
    batch = {"model": {"kind": "formula", "formula": "y ~ x"}, "data": {"x": x}, "variations": variations}
    *fitted, failed = post(api, batch | {"expressions": {"twice": "2 * b_x"}}).json()["results"]
    assert [item["summary"][-1]["median"] for item in fitted] == pytest.approx([2, 4, 6], abs=0.1)
    assert "`y`" in failed["error"]["detail"]


@pytest.mark.parametrize(
    "change",
    [
        {"variations": []},
        {"variations": {"y": [1, 2]}},
        {"expressions": {"a": "p +"}},
        {"model": {"kind": "program", "code": "y ~"}},
    ],
)
def test_a_fault_of_the_whole_batch_is_refused(api, change):
    assert post(api, two_arms(2) | change).status_code == 422


def test_other_jobs_come_first_and_a_batch_can_be_cancelled(api, shared):
    batch_id = post(api, lasting(1) | {"variations": [{}] * 100}, wait=0).json()["id"]
    path = f"/v1/batches/{batch_id}"
    eventually(lambda: api.get(path, params={"wait": 0}).json()["progress"]["fraction"])
    api.fit(lasting(2))
    assert api.get(path, params={"wait": 0}).status_code == 202
    assert api.post(f"{path}/cancel").json()["status"] == "cancelled"
    eventually(lambda: not api.metric("bayesd_running_jobs") + api.metric("bayesd_queue_depth"))


def test_an_item_that_kills_its_process_fails_alone(serve):
    service = serve(job_memory="700MiB")
    batch = request("z[1:K] ~ normal(0, 1)", method="auto", prior_only=True)
    results = post(service.api, batch | {"variations": [{"K": k} for k in (1, 2, 40_000, 3, 4)]}).json()["results"]
    assert [len(result["summary"]) for result in results] == [1, 2, 0, 3, 4]
    assert results[2]["error"]["code"] == "out_of_memory"
    assert results[2].keys() == results[0].keys()
