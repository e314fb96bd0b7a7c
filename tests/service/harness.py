"""Real bayesd processes on loopback, for the service tests and benchmarks."""

import contextlib
import functools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil
import redis

from worker.config import Config
from worker.redis_server import find_server

BAYESD = str(Path(sys.executable).with_name("bayesd"))
PATIENCE = 60
FIRST_START = 600  # Includes compiling the native code.


def eventually(condition, seconds=PATIENCE, pause=0.02):
    """The first true value of `condition`, which may fail to connect until then."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(httpx.TransportError, redis.ConnectionError):
            if value := condition():
                return value
        time.sleep(pause)
    raise AssertionError(f"Not true within {seconds} s: line {condition.__code__.co_firstlineno}")


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@functools.cache
def redis_program():
    return find_server(Config().cache_dir)


def environment(**settings):
    """Only the given settings, so that no test reaches the developer's own Redis."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("BAYESD_")}
    settings = {"cache_dir": Config().cache_dir, **settings}
    return kept | {f"BAYESD_{name.upper()}": str(value) for name, value in settings.items()}


class Command:
    """One `bayesd` command, run in its own folder and watched through its log."""

    def __init__(self, folder, *arguments, prefix=(), **settings):
        self.folder, self.arguments, self.settings = Path(folder), [*prefix, BAYESD, *arguments], settings
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log_file = self.folder / "log"
        self.start()

    def start(self):
        self._events, self._read = [], 0
        self.log_file.unlink(missing_ok=True)  # A process of the last start may still write to it.
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(
                self.arguments, cwd=self.folder, env=environment(**self.settings), stdout=log, stderr=log
            )

    def events(self, event, **fields):
        with self.log_file.open("rb") as log:
            log.seek(self._read)
            whole_lines = log.read().rpartition(b"\n")[0]
        self._read += len(whole_lines)
        self._events += [json.loads(line) for line in whole_lines.splitlines() if line.startswith(b"{")]
        return [entry for entry in self._events if entry["event"] == event and fields.items() <= entry.items()]

    def await_event(self, event, count=1, seconds=PATIENCE, **fields):
        def latest():
            assert self.process.poll() is None, self.log_file.read_text()
            return self.events(event, **fields)[count - 1 :]

        return eventually(latest, seconds)[-1]

    def wait_until_ready(self):
        return self.await_event("ready", seconds=FIRST_START)

    def child(self, name):
        """The newest redis, worker or api process."""
        return self.own(self.events("process started", name=name)[-1]["pid"])

    def runner(self, job_id, run=1):
        """The pool process of a job's first or later run, once that has begun."""
        return self.own(self.await_event("run started", count=run, job_id=job_id)["pid"])

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def own(self, pid):
        """Signals go only to this command's own descendants."""
        for process in self.family():
            if process.pid == pid:
                return process
        raise psutil.NoSuchProcess(pid)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Api(httpx.Client):
    def __init__(self, url, **options):
        super().__init__(base_url=url, timeout=PATIENCE + 30, trust_env=False, **options)

    def post_fit(self, request, wait=PATIENCE):
        return self.post("/v1/fits", json=request, params={"wait": wait})

    def start_fit(self, request):
        response = self.post_fit(request, wait=0)
        assert response.is_success, response.text
        return response.json()["id"]

    def fit(self, request):
        fit = self.post_fit(request).json()
        assert fit["status"] == "succeeded", fit
        return fit

    def peek(self, fit_id):
        return self.get(f"/v1/fits/{fit_id}", params={"wait": 0}).json()

    def outcome(self, fit_id):
        """The finished fit, through any restart of the API or Redis."""

        def finished():
            response = self.get(f"/v1/fits/{fit_id}", params={"wait": 5})
            assert response.status_code in (200, 202, 503), response.text
            return response.status_code == 200 and response.json()

        return eventually(finished)

    def analysis(self, fit_id, name, **parameters):
        return self.get(f"/v1/fits/{fit_id}/{name}", params={"wait": PATIENCE, **parameters})

    def cancel(self, fit_id):
        return self.post(f"/v1/fits/{fit_id}/cancel")

    def metric(self, sample):
        lines = self.get("/metrics").text.splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(sample))

    def wait_until_ready(self):
        eventually(lambda: self.get("/readyz").status_code == 200, FIRST_START)


class Serve(Command):
    """`bayesd serve` on a free port, ready, with a client as `api`."""

    def __init__(self, folder, workers=1, **settings):
        options = ["--port", "0", "--workers", str(workers), "--data-dir", str(Path(folder) / "data")]
        super().__init__(folder, "serve", *options, **{"drain_seconds": 0, "lease_seconds": 3, **settings})

    def start(self):
        super().start()
        try:
            self.url = self.wait_until_ready()["url"]
        except BaseException:
            self.stop()
            raise
        self.api = Api(self.url)
        self.api.wait_until_ready()
        if "redis_url" not in self.settings:
            self.redis_url = f"unix://{(self.folder / 'data/redis/socket').readlink()}"
            self.redis = redis.Redis.from_url(self.redis_url)
