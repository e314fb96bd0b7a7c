"""Every write of a stale run is refused, at the store itself."""

import pytest

from tests.service.harness import eventually
from tests.service.models import lasting
from worker.record import Claim
from worker.store import Store


@pytest.mark.parametrize("successor", ["running", "cancelled", "deleted"])
def test_a_stale_run_can_write_nothing(api, shared, successor):
    store, request = Store(shared.redis_url, patient=False), lasting()
    fit_id = api.start_fit(request)
    pid = shared.runner(fit_id).pid
    token, node = (value.decode() for value in store.redis.hmget(f"bayesd:job:{fit_id}", "token", "node"))
    stale = Claim(fit_id, token, node, pid)
    assert store.call("pulse", run=stale, phase="sampling", fraction=0)

    api.delete(f"/v1/fits/{fit_id}") if successor == "deleted" else api.cancel(fit_id)
    if successor == "running":
        api.start_fit(request)
        eventually(lambda: api.peek(fit_id)["status"] == "running")

    assert not store.call("claim", run=stale)
    assert not store.call("pulse", run=stale, phase="stale", fraction=0.5)
    assert not store.call("extend", run=stale)
    assert not store.call("replace_draws", run=stale, result="{}", draws="{}")
    assert store.call_with(b"x", "add_chunk", run=stale, job=fit_id, tag="t", index=0, budget=2**30) == b"stale"
    store.call("fail", run=stale, error='{"code": "internal"}')
    store.call("finish", run=stale, result="{}")

    job = store.job(fit_id)
    assert (job.status if job else "deleted") == successor
    assert job is None or (job.result, job.error) == ("", "")
    assert not store.redis.keys(f"bayesd:chunk:{fit_id}:*")
