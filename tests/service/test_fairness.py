"""Long jobs take turns, and never hold up short ones. benchmarks/service.py measures how quickly."""

from tests.service.harness import eventually, is_alive
from tests.service.models import coin, lasting, misspelt, wide


def occupy_slot(service):
    fit_id = service.api.start_fit(lasting())
    eventually(lambda: service.redis.hget(f"bayesd:job:{fit_id}", "lane") == b"long")
    return fit_id


def test_a_job_that_outlives_the_short_budget_carries_on_in_a_free_slot(api, shared):
    fit = api.fit(lasting(2))
    assert shared.redis.hget(f"bayesd:job:{fit['id']}", "lane") == b"long"
    assert len(shared.events("run started", job_id=fit["id"])) == 1


def test_short_work_answers_while_every_slot_is_busy(api, shared):
    old = coin()
    old_id = api.fit(old)["id"]
    holder = occupy_slot(shared)
    waiting = [api.start_fit(lasting()) for _ in range(3)]

    assert api.post_fit(misspelt()).status_code == 422
    assert api.fit(old)["cached"]
    assert api.fit(coin())["diagnostics"]["reliable"]
    assert api.analysis(old_id, "summary").status_code == 200
    assert [api.peek(fit_id)["status"] for fit_id in (holder, *waiting)] == ["running", "queued", "queued", "queued"]
    assert api.metric('bayesd_queue_depth{queue="long"}') == 3


def test_a_freed_slot_goes_to_the_oldest_job_that_still_waits(api, shared):
    holder = occupy_slot(shared)
    cancelled, second, third = (api.start_fit(lasting()) for _ in range(3))
    eventually(lambda: api.metric('bayesd_queue_depth{queue="long"}') == 3)
    api.cancel(cancelled)
    api.cancel(holder)
    shared.await_event("run started", job_id=second, lane="long")
    assert api.peek(third)["status"] == "queued"
    assert not shared.events("run started", job_id=cancelled, lane="long")


def test_cancel_frees_a_process_that_cannot_answer(api, shared):
    fit_id = occupy_slot(shared)
    process = shared.runner(fit_id)
    process.suspend()  # As deaf as native code.
    api.cancel(fit_id)
    eventually(lambda: not is_alive(process))
    api.fit(lasting(1))


def test_time_memory_and_queue_bounds_hold(serve):
    service = serve(grace_seconds=2, job_memory="600MiB", max_queue=2)
    api = service.api

    stuck = api.start_fit(lasting(1))
    process = service.runner(stuck)
    process.suspend()
    assert api.outcome(stuck)["error"]["code"] == "out_of_time"
    eventually(lambda: not is_alive(process))

    error = api.post_fit(wide(2000, draws=15_000)).json()["error"]
    assert error["code"] == "out_of_memory"
    assert "BAYESD_JOB_MEMORY" in error["detail"]

    old = coin()
    api.fit(old)
    unfinished = [lasting(), lasting()]
    first, _ = map(api.start_fit, unfinished)
    refused = api.post_fit(coin())
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    assert api.fit(old)["cached"]
    assert api.post_fit(unfinished[1], wait=0).status_code == 202
    api.cancel(first)
    api.fit(coin())
