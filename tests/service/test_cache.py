"""Draws are a cache; requests and summaries are durable, in a stated format."""

import json
from pathlib import Path

import pytest

from tests.service.harness import Serve, eventually
from tests.service.models import coin, lasting, wide

BUDGET = 12_000_000


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    # Each pool process is replaced after one job, so none remembers a posterior.
    with Serve(tmp_path_factory.mktemp("cache"), draws_cache=BUDGET, recycle_memory="1MiB") as service:
        yield service


def evict(service, fit_id):
    while service.redis.keys(f"bayesd:chunk:{fit_id}:*"):
        service.api.fit(wide(150))
        stored = sum(map(service.redis.strlen, service.redis.keys("bayesd:chunk:*")))
        assert stored == service.api.metric("bayesd_cache_bytes") <= BUDGET


def test_evicted_draws_are_replayed_exactly(service):
    api = service.api
    fit = api.fit(wide(100))
    assert len(service.redis.keys(f"bayesd:chunk:{fit['id']}:*")) == 5  # The last has the sampler's statistics.
    before = api.analysis(fit["id"], "draws", vars="z[100]").content
    assert not service.events("draws replayed", fit_id=fit["id"])
    evict(service, fit["id"])
    evict(service, service.events("run started", fit_id=fit["id"], kind="draws")[0]["job_id"])
    assert api.analysis(fit["id"], "draws", vars="z[100]").content == before
    assert [event["identical"] for event in service.events("draws replayed", fit_id=fit["id"])] == [True]
    assert api.peek(fit["id"]) == fit


def test_a_fit_cut_short_by_time_is_replayed_exactly(service):
    fit = service.api.fit(lasting(1))
    evict(service, fit["id"])
    assert service.api.analysis(fit["id"], "summary").json()["summary"] == fit["summary"]
    service.await_event("draws replayed", fit_id=fit["id"], identical=True)


def test_a_replay_that_differs_says_so_and_drops_what_was_derived(service):
    api, fit_id = service.api, service.api.fit(coin(seed=77))["id"]
    old = api.analysis(fit_id, "summary").json()
    # Another seed stands in for another processor.
    spec = json.loads(service.redis.hget(f"bayesd:input:{fit_id}", "spec"))
    spec["settings"]["seed"] = 78
    service.redis.hset(f"bayesd:input:{fit_id}", "spec", json.dumps(spec))
    evict(service, fit_id)

    assert api.analysis(fit_id, "draws").is_success
    fit = api.peek(fit_id)
    assert "different" in fit["notes"][-1]
    assert api.analysis(fit_id, "summary").json()["summary"] == fit["summary"] != old["summary"]


def test_a_fit_by_another_engine_version_is_kept_if_its_draws_come_out_the_same(service):
    fit = service.api.fit(coin())
    draws = json.loads(service.redis.hget(f"bayesd:job:{fit['id']}", "draws"))
    draws["engine"], draws["recipe"]["engine"] = "0", {"unknown": "to this version"}
    service.redis.hset(f"bayesd:job:{fit['id']}", "draws", json.dumps(draws))
    for prob in (0.8, 0.9):
        assert service.api.analysis(fit["id"], "summary", prob=prob).status_code == 200
    assert [event["identical"] for event in service.events("draws replayed", fit_id=fit["id"])] == [True]
    assert service.api.peek(fit["id"]) == fit


def test_draws_larger_than_the_cache_are_served_in_parts(service):
    fit_id = service.api.fit(wide(500))["id"]
    whole = service.api.analysis(fit_id, "draws")
    assert whole.status_code == 422
    assert "BAYESD_DRAWS_CACHE" in whole.json()["detail"]
    assert list(service.api.analysis(fit_id, "draws", vars="z[500]").json()["draws"]) == ["z[500]"]


def test_a_download_under_way_is_not_evicted(service):
    fit_id = service.api.fit(wide(100))["id"]
    with service.api.stream("GET", f"/v1/fits/{fit_id}/draws?wait=60") as download:
        evict(service, fit_id)
        service.api.fit(wide(150))
        assert len(json.loads(download.read())["draws"]) == 100


def test_a_fit_stored_in_format_1_is_still_read(service):
    stored = json.loads(Path(__file__).with_name("format-1.json").read_text())
    for name, fields in stored["hashes"].items():
        service.redis.hset(name, mapping=fields)
    fit_id = stored["answer"]["id"]
    answer = service.api.peek(fit_id)
    assert {name: answer[name] for name in stored["answer"]} == stored["answer"]
    assert [service.api.analysis(fit_id, f"plots/{kind}").status_code for kind in answer["plots"][::5]] == [200, 200]
    assert service.api.get(f"/v1/fits/{fit_id}/request").json()["model"]["kind"] == "program"
    (row,) = service.api.analysis(fit_id, "summary", vars="p").json()["summary"]
    assert abs(row["mean"] - 56 / 93) < 4 * row["mcse"]

    service.redis.hset(f"bayesd:job:{fit_id}", "format", 2)
    assert "format 2" in service.api.peek(fit_id)["detail"]
    assert service.api.delete(f"/v1/fits/{fit_id}").status_code == 204


def test_retention_removes_a_fit_with_all_it_had(serve):
    service = serve(retention_seconds=3)
    fit_id = service.api.fit(coin())["id"]
    assert service.api.analysis(fit_id, "draws").is_success
    eventually(lambda: service.api.peek(fit_id)["status"] == 404)
    kinds = {name.split(b":")[1].decode() for name in service.redis.scan_iter()}
    assert kinds == {"cache", "metrics", "nodes", "processes", "sequence", "slots", "swept"}


def test_a_gigabyte_streams_out_with_flat_memory_in_the_api(serve):
    service = serve()
    tosses = coin()
    tosses["model"]["code"] += "; for i in 1:14000 { multiple[i] = p * i }"
    fit_id = service.api.fit(tosses)["id"]
    process = service.child("api")
    before, peak, size = process.memory_info().rss, 0, 0
    with service.api.stream("GET", f"/v1/fits/{fit_id}/draws?vars=multiple&wait=80") as download:
        for piece in download.iter_raw(2**22):
            size, peak = size + len(piece), max(peak, process.memory_info().rss)
    service.api.delete(f"/v1/fits/{fit_id}")
    assert size == int(download.headers["Content-Length"]) > 10**9
    assert peak - before < 50_000_000
