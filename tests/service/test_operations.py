"""Logs, metrics, readiness and the commands of a deployment."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
import redis
import yaml
from kombu import Connection
from prometheus_client.parser import text_string_to_metric_families

from app.config import ApiConfig
from bayesd import limits
from tests.service.harness import BAYESD, Api, Command, environment, eventually, redis_program
from tests.service.models import coin, lasting, misspelt
from worker.broker import broker_url

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


@pytest.fixture
def redis_url(tmp_path_factory):
    """A Redis with the options of the compose file, on a private socket."""
    folder = tmp_path_factory.mktemp("r")
    options = [word.replace("${BAYESD_REDIS_MEMORY:-4gb}", "4gb") for word in COMPOSE["redis"]["command"][1:]]
    command = [redis_program(), *options, "--port", "0", "--unixsocket", "s"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server:
        url = f"unix://{folder}/s?db=3"
        eventually(lambda: redis.Redis.from_url(url).ping())
        yield url
        server.kill()


@pytest.fixture
def part(redis_url, running, tmp_path):
    """Starts a service of the compose file as a process, in a folder of its own."""

    def start(name, folder, **settings):
        program, *arguments = COMPOSE[name]["command"]
        assert program == "bayesd"
        options = {"redis_url": redis_url, "port": 0, "workers": 1, "lease_seconds": 3, "drain_seconds": 0}
        (tmp_path / folder).mkdir()
        for module in ("app.py", "worker.py"):
            (tmp_path / folder / module).write_text("raise SystemExit('a module of the user was imported')")
        return running(Command(tmp_path / folder, *arguments, **options | settings))

    return start


def is_healthy(name, **settings):
    _, program, *arguments = COMPOSE[name]["healthcheck"]["test"]
    command = [{"bayesd": BAYESD, "python": sys.executable}[program], *arguments]
    return subprocess.run(command, env=environment(**settings), capture_output=True, timeout=60).returncode == 0


def test_separate_workers_share_the_work_and_cover_for_each_other(part, redis_url):
    url = part("api", "api").await_event("listening")["url"]
    api = Api(url)
    eventually(lambda: is_healthy("api", port=url.rpartition(":")[2]))
    assert api.get("/readyz").status_code == 503
    assert not is_healthy("worker", redis_url=redis_url)
    early = api.start_fit(coin())

    workers = [part("worker", "first"), part("worker", "second")]
    for worker in workers:
        worker.wait_until_ready()
    assert is_healthy("worker", redis_url=redis_url)
    assert api.outcome(early)["status"] == "succeeded"

    store = redis.Redis.from_url(redis_url)
    fit_ids = [api.start_fit(lasting(seconds)) for seconds in (600, 4)]
    states = lambda: [store.hmget(f"bayesd:job:{fit_id}", "status", "lane") for fit_id in fit_ids]  # noqa: E731
    eventually(lambda: states() == [[b"running", b"long"]] * 2)
    assert len({store.hget(f"bayesd:job:{fit_id}", "node") for fit_id in fit_ids}) == 2
    api.cancel(fit_ids[0])

    # Pausing a supervisor lapses its lease while its run goes on: that run is stale, and must change nothing.
    def runs(worker):
        return len(worker.events("run started", job_id=fit_ids[1])) - len(worker.events("run ended", job_id=fit_ids[1]))

    (paused,) = filter(runs, workers)
    frozen = paused.own(paused.events("run started", job_id=fit_ids[1])[-1]["pid"])
    paused.process.send_signal(signal.SIGSTOP)
    frozen.suspend()
    try:
        newer = api.outcome(fit_ids[1])
        assert newer["status"] == "succeeded"
        ended = len(paused.events("run ended", job_id=fit_ids[1]))
        frozen.resume()
        assert paused.await_event("run ended", count=ended + 1, job_id=fit_ids[1])["outcome"] == "stopped"
    finally:
        paused.process.send_signal(signal.SIGCONT)
    assert api.peek(fit_ids[1]) == newer
    eventually(lambda: api.metric("bayesd_long_slots") == 2)

    fit_id = api.start_fit(lasting(2))
    victim = eventually(lambda: next((w for w in workers if w.events("run started", job_id=fit_id)), None))
    victim.stop(signal.SIGKILL)
    assert api.outcome(fit_id)["status"] == "succeeded"
    assert sorted(path.name for path in victim.folder.iterdir()) == ["app.py", "log", "worker.py"]


def test_an_api_without_its_redis_is_alive_but_unavailable(running, tmp_path):
    process = running(Command(tmp_path, "api", port=0, redis_url=f"unix://{tmp_path}/absent"))
    api = Api(process.await_event("listening")["url"])
    assert api.get("/healthz").status_code == 200
    for response in (api.get("/readyz"), api.post_fit(coin())):
        assert (response.status_code, response.headers["Retry-After"]) == (503, "1")


def test_a_worker_refuses_a_redis_that_would_evict_jobs(part, redis_url):
    redis.Redis.from_url(redis_url).config_set("maxmemory-policy", "allkeys-lru")
    worker = part("worker", "worker")
    assert worker.process.wait(60) == 1
    assert "noeviction" in worker.log_file.read_text()


def test_compose_publishes_only_the_api_and_only_with_keys():
    assert [name for name, service in COMPOSE.items() if "ports" in service] == ["api"]
    assert COMPOSE["api"]["environment"]["BAYESD_API_KEYS"].startswith("${BAYESD_API_KEYS:?")
    assert int(COMPOSE["worker"]["stop_grace_period"].rstrip("s")) > ApiConfig.model_fields["drain_seconds"].default


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("redis://me:secret@localhost:7000/2", {"port": 7000, "virtual_host": "2", "password": "secret"}),
        ("redis://localhost?db=4", {"virtual_host": "4"}),
        ("rediss://localhost", {"ssl": {"ssl_cert_reqs": 2}}),
    ],
)
def test_celery_is_given_the_same_redis(url, expected):
    connection = Connection(broker_url(url))  # Parses the address without connecting.
    assert {name: getattr(connection, name) for name in expected} == expected


def test_a_request_can_be_followed_from_the_api_to_the_worker(api, shared):
    response = api.post("/v1/fits", json=coin(), headers={"X-Request-ID": "trace-1"})
    ids = {"request_id": "trace-1", "fit_id": response.json()["id"]}
    assert response.headers["X-Request-ID"] == "trace-1"
    shared.await_event("request", route="/v1/fits", status=200, **ids)
    shared.await_event("run ended", outcome="succeeded", **ids)
    assert api.get("/healthz", headers={"X-Request-ID": "two words"}).headers["X-Request-ID"].isalnum()


def test_metrics_count_what_happened(api):
    expected = {
        'bayesd_jobs_total{kind="fit",status="succeeded"}': 1,
        'bayesd_failures_total{code="invalid_input"}': 1,
        'bayesd_cache_lookups_total{kind="fit",outcome="hit"}': 1,
        'bayesd_cache_lookups_total{kind="fit",outcome="miss"}': 2,
        'bayesd_job_wait_seconds_count{kind="fit"}': 2,
        'bayesd_job_run_seconds_bucket{kind="fit",le="3600"}': 2,
        'bayesd_http_request_seconds_count{method="POST",route="/v1/fits",status="422"}': 1,
    }
    before = {sample: api.metric(sample) for sample in expected}
    for request in [coin()] * 2 + [misspelt()]:
        api.post_fit(request)
    assert {sample: api.metric(sample) - before[sample] for sample in expected} == expected
    names = [family.name for family in text_string_to_metric_families(api.get("/metrics").text)]
    assert len(names) == len(set(names))


def test_the_api_process_loads_no_numerical_library():
    code = "import sys, app.server; sys.exit(sorted({'numba', 'scipy', 'llvmlite'} & set(sys.modules)) or 0)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_manual_states_every_setting_and_limit():
    manual = (ROOT / "docs/operations.md").read_text()
    assert [name for name in ApiConfig.model_fields if f"`BAYESD_{name.upper()}`" not in manual] == []
    assert [name for name, value in vars(limits).items() if name.isupper() and f" {value:,} " not in manual] == []
