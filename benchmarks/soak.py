"""Submit mixed jobs on loopback while killing the service's own processes; count the lost, wrong and stuck.

make soak ARGS="--jobs 2000"
"""

import argparse
import collections
import contextlib
import random
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil

from tests.service import models
from tests.service.harness import Serve, eventually

CLIENTS = 8
STUCK_SECONDS = 300
RECYCLE_BYTES = 400 * 2**20
VICTIMS = ["pool"] * 5 + ["redis"] * 3 + ["worker", "api"]


def ask(api, method, path, until, **options):
    """Repeat a request through outages until its status is one of `until`."""

    def attempt():
        response = api.request(method, path, **options)
        assert response.status_code in (*until, 202, 429, 503), f"{path}: {response.status_code} {response.text}"
        return response.status_code in until and response

    return eventually(attempt, STUCK_SECONDS, pause=0.1)


def choose_job(number):
    """Its kind, its request, and the known mean of one parameter with the slack to allow."""
    chance = random.Random(number)
    kind = chance.choices(["small", "draws", "refused", "long", "cancelled"], [72, 15, 9, 2, 2])[0]
    if kind == "refused":
        return kind, models.misspelt(), None
    if kind in ("long", "cancelled"):
        return kind, models.lasting(1.5 if kind == "long" else 600), ("b", 2, 0.1)
    heads = chance.randint(5, 85)
    request = models.coin(heads)
    request["model"]["code"] += f"; scaled = p * {number}"  # Every job compiles a program of its own.
    return kind, request, ("p", (heads + 1) / 93, 0)


def follow(api, number):
    """Post one job. Once it is acknowledged it is only ever read, so that a loss cannot hide behind a repeat."""
    kind, request, truth = choose_job(number)
    accepted = ask(api, "POST", "/v1/fits?wait=0", (200, 202, 422), json=request)
    if accepted.status_code == 422:
        return "right" if kind == "refused" else "wrong"
    path = f"/v1/fits/{accepted.json()['id']}"
    if kind == "cancelled":
        time.sleep(0.3)
        ask(api, "POST", f"{path}/cancel", (200, 404))
    answer = ask(api, "GET", path, (200, 404))
    if answer.status_code == 404:
        return "lost"
    fit = answer.json()
    code = (fit["error"] or {}).get("code")
    if code == "worker_lost":
        return "stated failure"
    if kind in ("refused", "cancelled"):
        return "right" if (code or fit["status"]) == {"refused": "invalid_input"}.get(kind, kind) else "wrong"
    name, mean, slack = truth
    row = next((row for row in fit["summary"] if row["name"] == name), None)
    if row is None or abs(row["mean"] - mean) > 6 * row["mcse"] + slack:
        return "wrong"
    if kind == "draws":
        draws = ask(api, "GET", f"{path}/draws?vars=p", (200,)).json()["draws"]["p"]
        return "right" if abs(statistics.fmean(map(statistics.fmean, draws)) - row["mean"]) < 1e-9 else "wrong"
    return "right"


def verdict(api, number):
    try:
        return follow(api, number)
    except AssertionError as error:
        print(f"job {number}: {error}", file=sys.stderr)
        return "stuck" if "Not true within" in str(error) else "wrong"


def cause_havoc(service, over, pause, kills):
    chance = random.Random(0)
    while not over.wait(pause * chance.uniform(0.5, 1.5)):
        victim = chance.choice(VICTIMS)
        with contextlib.suppress(psutil.NoSuchProcess, IndexError, httpx.TransportError):
            if service.api.get("/readyz").status_code == 200:
                pool = service.child("worker").children()
                (chance.choice(pool) if victim == "pool" else service.child(victim)).kill()
                kills[victim] += 1


def watch_memory(service, over, samples):
    while not over.wait(0.5):
        with contextlib.suppress(psutil.NoSuchProcess, ValueError):
            pools = [process for process in service.family() if "worker.pool" in process.cmdline()]
            samples.append(max(process.memory_info().rss for process in pools))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--pause", type=float, default=3, help="mean seconds between kills")
    arguments = parser.parse_args()
    over, kills, memory = threading.Event(), collections.Counter(), []
    with tempfile.TemporaryDirectory() as folder, Serve(folder, workers=2, recycle_memory=RECYCLE_BYTES) as service:
        with ThreadPoolExecutor(2) as threads, ThreadPoolExecutor(CLIENTS) as clients:
            background = [
                threads.submit(cause_havoc, service, over, arguments.pause, kills),
                threads.submit(watch_memory, service, over, memory),
            ]
            try:
                counts = collections.Counter(clients.map(lambda job: verdict(service.api, job), range(arguments.jobs)))
            finally:
                over.set()
        for task in background:
            task.result()
    first, last = (max(half) / 2**20 for half in (memory[: len(memory) // 2], memory[len(memory) // 2 :]))
    print(f"killed: {dict(kills)}")
    print(f"largest worker process: {first:.0f} MiB in the first half, {last:.0f} MiB in the second")
    print(", ".join(f"{counts[name]} {name}" for name in ("right", "stated failure", "lost", "wrong", "stuck")))
    return bool(counts["lost"] or counts["wrong"] or counts["stuck"] or last > 1.25 * first)


if __name__ == "__main__":
    sys.exit(main())
