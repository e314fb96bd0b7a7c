"""Every engine, kind of model and endpoint, through the library, HTTP and the command line, small and ten times larger.

    make benchmark ARGS="fits endpoints stored --only nuts"

Each figure is one run of a model that the process has not compiled. Only the command line pays for starting Python.
"""

import argparse
import gc
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import orjson

import bayesd
from bayesd import exports, plots, requests
from bayesd.posterior import PLOTS, Posterior
from bayesd.schemas.questions import PredictionRequest, QueryRequest
from benchmarks import report
from benchmarks.server import Server, serve
from benchmarks.tour_requests import MAKERS, Request, request

SCALES = (1, 10)
LIFT = {"expressions": {"lift": "exp(u) - 1"}}
Call = tuple[str, dict[str, Any] | None, Callable[[Posterior], object]]  # A path, a body, and the same in the library.
ENDPOINTS: dict[str, Call] = {
    "summary": ("summary?interval=hdi", None, lambda p: p.summary(interval="hdi")),
    "probability": ("probability?var=b&lower=0.2", None, lambda p: p.probability("b", 0.2)),
    "query": ("query", LIFT, lambda p: p.query(QueryRequest(**LIFT))),
    "predictions": ("predictions", {"seed": 1}, lambda p: p.predict(PredictionRequest(seed=1))),
    "marginal likelihood": ("marginal-likelihood", None, lambda p: p.marginal_likelihood()),
    "loo": ("loo", None, lambda p: p.loo()),
    "mode": ("mode", None, lambda p: p.mode()),
    "sensitivity": ("sensitivity", None, lambda p: p.sensitivity()),
    **{
        f"draws, {kind}": (f"draws?format={kind}", None, lambda p, kind=kind: sum(map(len, exports.export(p, kind))))
        for kind in exports.MEDIA_TYPES
    },
    **{f"plot, {kind}": (f"plots/{kind}", None, lambda p, kind=kind: p.plot(kind)) for kind in PLOTS},
}


def seconds(action: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def in_a_child(action: Callable[..., Any], *arguments: Any) -> Any:
    """A fork of this warm process, so that neither compiled models nor peak memory carry over."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(action, *arguments).result()


def fit(asked: Request) -> Posterior:
    return bayesd.fit(asked["model"], asked["data"], bayesd.Settings(**asked["settings"]))


def in_the_library(name: str, scale: int) -> tuple[float, float, bool]:
    asked, start = request(name, scale), time.perf_counter()
    reliable = fit(asked).report.diagnostics.reliable
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, reliable


def on_the_command_line(asked: Request) -> float:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "request.json")).write_bytes(orjson.dumps(asked))
        start = time.perf_counter()
        done = subprocess.run([sys.executable, "-m", "app", "fit", str(path), "--json"], capture_output=True, text=True)
        if done.returncode not in (0, 3):  # 3 is for an unreliable fit, which the table marks.
            raise SystemExit(done.stdout + done.stderr)
        return time.perf_counter() - start


def pair(values: list[float]) -> str:
    return " → ".join(f"{value:.2g}" if value < 10 else f"{value:.0f}" for value in values)


def fits(server: Server, only: list[str]) -> str:
    rows = []
    for name in only or MAKERS:
        library, memory, reliable = zip(*(in_a_child(in_the_library, name, scale) for scale in SCALES), strict=True)
        asked = [request(name, scale) for scale in SCALES]
        http = [seconds(server.result, "/v1/fits", orjson.dumps(one)) for one in asked]
        command = [on_the_command_line(one) for one in asked]
        title = MAKERS[name][0] + "".join(
            f" (×{k} unreliable)" for k, ok in zip(SCALES, reliable, strict=True) if not ok
        )
        rows.append([title, *map(pair, (library, http, command, memory))])
        report.progress(" | ".join(rows[-1]))
    return report.table(["Fit", "Library, s", "HTTP, s", "Command line, s", "Peak MB"], rows)


def library_endpoints(scale: int, names: list[str]) -> list[float]:
    posterior = fit(request("groups", scale))
    return [seconds(ENDPOINTS[name][2], posterior) for name in names]


def endpoints(server: Server, only: list[str]) -> str:
    names = only or list(ENDPOINTS)
    library, http = [in_a_child(library_endpoints, scale, names) for scale in SCALES], []
    for scale in SCALES:
        fit_id = server.result("/v1/fits", orjson.dumps(request("groups", scale)))["id"]
        calls = [
            (f"/v1/fits/{fit_id}/{path}", body and orjson.dumps(body)) for path, body, _ in map(ENDPOINTS.get, names)
        ]
        http.append([seconds(server.content, *call) for call in calls])
    rows = [[name, *(pair([run[k] for run in runs]) for runs in (library, http))] for k, name in enumerate(names)]
    return report.table([f"Endpoint, on: {MAKERS['groups'][0]}", "Library, s", "HTTP, s"], rows)


def stored(server: Server, _: list[str]) -> str:
    def coin(number: int) -> bytes:
        model = {"kind": "program", "code": "r ~ binomial(n, p); p ~ beta(2, 2)"}
        return orjson.dumps({"model": model, "data": {"r": 5, "n": 10 + number}})

    made, times = 0, []
    for scale in SCALES:
        new = sorted(seconds(server.result, "/v1/fits", coin(k)) for k in range(made, 300 * scale))
        made = 300 * scale
        again = sorted(seconds(server.result, "/v1/fits", coin(k)) for k in range(101))
        pages = sorted(seconds(server.send, "/v1/fits?limit=50") for _ in range(101))
        times.append([1000 * run[len(run) // 2] for run in (new, again, pages)])
    titles = ("A new exact fit", "A cached one", "A page of 50")
    rows = [[title, pair(list(own))] for title, own in zip(titles, zip(*times, strict=True), strict=True)]
    return report.table(["With 300 stored fits", "HTTP, median ms"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (fits, endpoints, stored)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--only", nargs="*", default=[], help="Names of fits or of endpoints.")
    arguments = parser.parse_args()
    bayesd.warm_up()
    requests.precompile()
    plots.precompile()
    gc.freeze()  # As in a worker. A child's collector would otherwise copy every page that it shares.
    with serve(workers=1) as server:
        for name in arguments.parts:
            print(parts[name](server, arguments.only), end="\n\n", flush=True)
    print(report.hardware())


if __name__ == "__main__":
    main()
