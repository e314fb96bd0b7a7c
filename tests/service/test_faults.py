"""An accepted job ends in a result or a stated failure, whatever is killed."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.harness import BAYESD, Serve, environment, eventually, is_alive
from tests.service.models import coin, lasting, robust_regression


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Serve(tmp_path_factory.mktemp("faults")) as service:
        yield service


def accept_jobs(service):
    """A job that has begun and, behind it, one that wants its slot."""
    service.api.wait_until_ready()
    first = service.api.start_fit(lasting(1.5))
    process = service.runner(first)
    return process, [first, service.api.start_fit(lasting(1))]


def assert_all_succeed(service, fit_ids):
    for fit_id in fit_ids:
        fit = service.api.outcome(fit_id)
        assert fit["status"] == "succeeded", fit
        assert next(row["mean"] for row in fit["summary"] if row["name"] == "b") == pytest.approx(2, abs=0.1)
    service.api.fit(coin())


def test_sigkill_of_a_pool_process(service):
    process, fit_ids = accept_jobs(service)
    process.kill()
    assert_all_succeed(service, fit_ids)
    assert service.runner(fit_ids[0], run=2).pid != process.pid


@pytest.mark.parametrize("name", ["worker", "api", "redis"])
def test_sigkill_of(service, name):
    _, fit_ids = accept_jobs(service)
    victim = service.child(name)
    victim.kill()
    assert_all_succeed(service, fit_ids)
    assert service.child(name).pid != victim.pid
    if name != "worker":
        assert not service.events("run lost with its process", job_id=fit_ids[0])


def test_a_job_that_kills_its_process_fails_alone_and_can_be_posted_again(service):
    request = lasting()
    poison = service.api.start_fit(request)
    bystanders = []
    for run in (1, 2, 3):
        service.runner(poison, run).send_signal(signal.SIGSEGV)
        bystanders.append(service.api.start_fit(coin()))
    fit = service.api.outcome(poison)
    assert (fit["status"], fit["error"]["code"]) == ("failed", "worker_lost")
    assert len(service.events("run started", job_id=poison)) == 3
    assert [service.api.outcome(fit_id)["status"] for fit_id in bystanders] == ["succeeded"] * 3
    assert service.api.post_fit(request, wait=0).status_code == 202
    service.api.cancel(poison)


def test_a_lost_message_is_sent_again_and_a_waiting_one_is_not(service):
    consumer = service.child("worker")
    consumer.suspend()
    try:
        service.api.start_fit(coin())  # Its message may go to the read that the consumer had begun.
        lost = service.api.start_fit(coin())
        service.redis.delete("bayesd:queue:short")
        waiting = service.api.start_fit(coin())
        sent = service.redis.zscore("bayesd:sent", waiting)
        service.await_event("sending a job again", job_id=lost)
        eventually(lambda: service.redis.zscore("bayesd:sent", waiting) > sent)
    finally:
        consumer.resume()
    assert service.api.outcome(lost)["status"] == service.api.outcome(waiting)["status"] == "succeeded"
    assert not service.events("sending a job again", job_id=waiting)


def test_a_full_redis_refuses_new_work_finishes_the_old_and_recovers(service):
    api, old = service.api, coin()
    doomed, _ = api.fit(coin())["id"], api.fit(old)
    # The first must hold the slot: a job that gives it up needs a new message, which a full Redis refuses.
    fit_ids = [api.start_fit(lasting(2))]
    eventually(lambda: service.redis.hget(f"bayesd:job:{fit_ids[0]}", "lane") == b"long")
    fit_ids.append(api.start_fit(lasting(1)))
    room = service.redis.config_get("maxmemory")["maxmemory"]
    service.redis.config_set("maxmemory", 1)
    try:
        refused = api.post_fit(coin())
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert api.fit(old)["cached"]
        assert api.delete(f"/v1/fits/{doomed}").status_code == 204
        assert api.outcome(fit_ids[0])["status"] == "succeeded"
        eventually(lambda: api.metric("bayesd_cache_bytes") == 0)
    finally:
        service.redis.config_set("maxmemory", room)
    assert_all_succeed(service, fit_ids)
    assert api.analysis(fit_ids[0], "summary").status_code == 200


def test_a_result_waits_while_redis_refuses_writes(service):
    fit_id = service.api.start_fit(lasting(1))
    service.runner(fit_id)
    service.redis.config_resetstat()
    service.redis.config_set("min-replicas-to-write", 1)  # Stands in for a full disk.
    try:
        assert service.api.post_fit(coin()).status_code == 503
        eventually(lambda: service.redis.info("commandstats").get("cmdstat_set", {}).get("rejected_calls", 0) > 2)
    finally:
        service.redis.config_set("min-replicas-to-write", 0)
    assert_all_succeed(service, [fit_id])
    assert len(service.events("run started", job_id=fit_id)) == 1


def test_a_restart_of_serve_keeps_jobs_and_leaves_no_orphan(serve):
    service = serve()
    old = coin()
    draws = service.api.analysis(service.api.fit(old)["id"], "draws").content
    for number in (signal.SIGKILL, signal.SIGTERM):
        _, fit_ids = accept_jobs(service)
        family = service.family()
        service.stop(number)
        eventually(lambda family=family: not any(map(is_alive, family)))
        service.start()
        assert_all_succeed(service, fit_ids)
    assert service.api.analysis(service.api.fit(old)["id"], "draws").content == draws
    assert service.api.fit(old)["cached"]


def test_a_redis_that_outlived_everything_is_replaced(serve):
    service = serve()
    fit = service.api.fit(coin())
    orphan = service.child("redis")
    service.process.send_signal(signal.SIGSTOP)
    next(process for process in service.family() if process.cmdline()[-1] == str(orphan.pid)).kill()  # Its tether.
    service.stop(signal.SIGKILL)
    try:
        assert service.redis.ping()
        service.start()
        eventually(lambda: not is_alive(orphan))
    finally:
        if is_alive(orphan):
            orphan.kill()
    assert service.api.peek(fit["id"]) == fit


def test_sigterm_lets_a_running_job_finish_and_answers_long_polls(serve):
    service = serve(drain_seconds=50)
    fit_id = service.api.start_fit(lasting(4))
    eventually(lambda: service.redis.hget(f"bayesd:job:{fit_id}", "lane") == b"long")
    with ThreadPoolExecutor() as threads:
        poll = threads.submit(service.api.post_fit, robust_regression(draws=100_000))
        eventually(lambda: service.api.metric('bayesd_queue_depth{queue="long"}') == 1)
        assert service.stop() == 0
    assert poll.result().status_code == 202
    assert service.events("run ended", job_id=fit_id, outcome="succeeded")
    assert not service.events("run started", job_id=poll.result().json()["id"], lane="long")


def test_a_second_serve_names_the_port_or_folder_in_use(service, tmp_path):
    for port, folder, words in [
        (service.url.rpartition(":")[2], tmp_path, "Cannot listen"),
        ("0", service.folder / "data", "Another `bayesd serve`"),
    ]:
        command = [BAYESD, "serve", "--port", port, "--data-dir", folder]
        second = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=60)
        assert second.returncode == 1
        assert words in second.stderr
    service.api.fit(coin())
