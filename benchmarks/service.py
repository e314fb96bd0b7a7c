"""What the service itself costs: start-up, latency, cached throughput, fairness and scaling out.

make benchmark-service      (throughput needs wrk; scaling needs taskset and two idle cores)
"""

import contextlib
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.service import models
from tests.service.harness import Api, Command, Serve, eventually, redis_program

LONG_JOBS = 6


def timed(action, *arguments):
    start = time.perf_counter()
    result = action(*arguments)
    return time.perf_counter() - start, result


def report(name, value):
    print(f"{name:58}{value}", flush=True)


def latency(api):
    runs = [timed(api.fit, models.coin()) for _ in range(50)]
    added = [wall - fit["timing"]["compile_s"] - fit["timing"]["sample_s"] for wall, fit in runs]
    report("small fit, median", f"{1000 * statistics.median(wall for wall, _ in runs):.1f} ms")
    report("  of which outside compiling and sampling", f"{1000 * statistics.median(added):.1f} ms")


def throughput(service):
    if not shutil.which("wrk"):
        return report("cached summaries", "not measured: install wrk")
    summary = service.api.analysis(service.api.fit(models.coin())["id"], "summary").raise_for_status()
    command = ["wrk", "--threads", "1", "--connections", "16", "--duration", "10s", "--latency", str(summary.url)]
    lines = subprocess.check_output(command, text=True).splitlines()
    wanted = [" ".join(line.split()) for line in lines if line.split()[0] in ("99%", "Requests/sec:", "Non-2xx")]
    return report("cached summaries, one API process, 16 connections", ", ".join(wanted))


def fairness(service):
    api, old = service.api, models.coin()
    api.fit(old)
    holders = [api.start_fit(models.lasting()) for _ in range(3)]
    eventually(lambda: api.metric('bayesd_queue_depth{queue="long"}') == 1)
    for name, make in {"a 422": models.misspelt, "a cached fit": lambda: old, "a small fit": models.coin}.items():
        worst = max(timed(api.post_fit, make())[0] for _ in range(20))
        report(f"with every slot busy, {name}, worst of 20", f"{1000 * worst:.0f} ms")
    victim = next(fit_id for fit_id in holders if api.peek(fit_id)["status"] == "running")
    ended = len(service.events("run ended", job_id=victim))
    seconds, _ = timed(lambda: api.cancel(victim) and service.await_event("run ended", ended + 1, job_id=victim))
    report("from cancel to a free core", f"{1000 * seconds:.0f} ms")


def scaling(folder):
    """Each worker has a core and a folder to itself, as if on another machine."""
    cores = sorted(os.sched_getaffinity(0))[:2] if shutil.which("taskset") else []
    if len(cores) < 2:
        return report("two workers over one", "not measured: needs taskset and two cores")
    options = ["--port", "0", "--unixsocket", "socket", "--save", ""]
    server = subprocess.Popen([redis_program(), *options], cwd=folder, stdout=subprocess.DEVNULL)
    settings, rates = {"redis_url": f"unix://{folder}/socket", "workers": 1, "port": 0}, []
    with server, contextlib.ExitStack() as stack:
        stack.callback(server.terminate)
        api = Api(stack.enter_context(Command(folder / "api", "api", **settings)).await_event("listening")["url"])
        for core in cores:
            worker = Command(folder / f"worker{core}", "worker", prefix=["taskset", "-c", str(core)], **settings)
            stack.enter_context(worker).wait_until_ready()
            requests = [models.robust_regression(draws=200_000) for _ in range(LONG_JOBS)]
            start = time.perf_counter()
            fits = [api.outcome(fit_id) for fit_id in [api.start_fit(request) for request in requests]]
            rates.append(60 * LONG_JOBS / (time.perf_counter() - start))
            assert all(fit["status"] == "succeeded" for fit in fits)
            report(f"long jobs a minute on {len(rates)} worker(s)", f"{rates[-1]:.1f}")
    return report("two workers over one", f"{rates[1] / rates[0]:.2f}x")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Serve(folder / "serve", workers=2) as service:
            service.stop()
            report("second start of bayesd serve", f"{timed(service.start)[0]:.1f} s")
            latency(service.api)
            throughput(service)
            fairness(service)
        scaling(folder)


if __name__ == "__main__":
    main()
