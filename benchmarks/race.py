"""Race bayesd, through HTTP, against NumPyro and nutpie on simulated data, all on one core.

    python -m benchmarks.race [--peer-python PYTHON | --no-peers] [--only MODEL ...] [--seeds SEED ...]

ESS/s   bulk ESS of the worst element per second of sampling, warm-up included; the median over seeds.
Answer  seconds from a new model to 4 x 1000 draws, on the first seed. For bayesd it is the wall time of the request,
        summary included. For a peer it is the CPU time to compile and sample.

Each ratio is against whichever peer is better on that figure. A model scores nothing, and the exit status is 1, if
bayesd's chains have not converged or its posterior differs from a peer's.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlencode

import numpy as np

from benchmarks.models import CHAINS, DRAWS, MODELS, WARM_UP, Model
from benchmarks.peers import PEERS
from benchmarks.report import hardware, pin_to_one_core, progress, table
from benchmarks.runs import Run, run_file
from benchmarks.scoring import disagreement, rate, unconverged
from benchmarks.server import RequestError, Server, serve

ROOT = Path(__file__).resolve().parent.parent
PEER_PACKAGES = ("numpyro", "jax", "pymc", "nutpie")

Runs = dict[str, list[Run]]  # By model, one for each seed.


def fit(server: Server, model: Model, seed: int) -> Run:
    request = {
        "model": {"kind": "program", "code": model.code},
        "data": model.data(),
        "settings": {"seed": seed, "chains": CHAINS, "draws": DRAWS},
    }
    body = json.dumps(request, default=np.ndarray.tolist).encode()
    start = time.perf_counter()
    answer = server.result("/v1/fits", body)
    answer_s = time.perf_counter() - start
    if answer["status"] != "succeeded":
        raise RequestError(f"the fit {answer['status']}: {answer['error']}")
    draws = server.result(f"/v1/fits/{answer['id']}/draws?{urlencode({'vars': model.scored}, doseq=True)}")["draws"]
    return Run(answer["timing"]["sample_s"], answer_s, {name: np.array(chains) for name, chains in draws.items()})


def run_bayesd(names: list[str], seeds: list[int]) -> tuple[Runs, dict[str, str]]:
    """The runs, and the fault of each model that has none."""
    runs, faults = {}, {}
    with serve(workers=1) as server:
        fit(server, WARM_UP, 0)
        for name in names:
            try:
                runs[name] = [fit(server, MODELS[name], seed) for seed in seeds]
                progress(f"bayesd: {name} answered in {runs[name][0].answer_s:.3f} s")
            except RequestError as error:
                faults[name] = str(error)
    return runs, faults


def peer_versions(python: str) -> str:
    script = (
        f"from importlib.metadata import version; print(*(p + ' ' + version(p) for p in {PEER_PACKAGES}), sep=', ')"
    )
    try:
        return subprocess.check_output([python, "-c", script], text=True, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        raise SystemExit(
            f"{python} cannot run the peers. Install the `peers` extra, or pass --peer-python or --no-peers."
        ) from None


def run_peer(python: str, peer: str, names: list[str], seeds: list[int]) -> Runs:
    with tempfile.TemporaryDirectory() as folder:
        # Empty caches, or a second race would find every model compiled.
        caches = {"PYTENSOR_FLAGS": f"base_compiledir={folder}/pytensor", "NUMBA_CACHE_DIR": f"{folder}/numba"}
        environment = os.environ | caches | {"JAX_PLATFORMS": "cpu", "JAX_ENABLE_COMPILATION_CACHE": "false"}
        command = [python, "-m", "benchmarks.peers", peer, folder, "--only", *names, "--seeds", *map(str, seeds)]
        subprocess.run(command, cwd=ROOT, env=environment, stdout=sys.stderr, check=True)
        return {name: [Run.load(run_file(Path(folder), name, seed)) for seed in seeds] for name in names}


def fault(ours: list[Run], peers: dict[str, list[Run]]) -> str | None:
    for seed_number, run in enumerate(ours):
        if reason := unconverged(run):
            return reason
        for peer, theirs in peers.items():
            # A peer that has not converged keeps its score, but is no evidence about the posterior.
            if doubt := unconverged(theirs[seed_number]):
                progress(f"{peer} is left out of a comparison of posteriors: {doubt}")
            elif reason := disagreement(run, theirs[seed_number]):
                return f"against {peer}, {reason}"
    return None


def results_alone(ours: Runs) -> str:
    rows = [[name, f"{rate(runs):,.0f}", f"{runs[0].answer_s:.3f}"] for name, runs in ours.items()]
    return table(["Model", "ESS/s", "Answer, s"], rows)


def results_against(ours: Runs, peers: dict[str, Runs]) -> str:
    rows, gains = [], []
    for name, runs in ours.items():
        entrants = [runs, *(theirs[name] for theirs in peers.values())]
        rates, answers = [rate(entrant) for entrant in entrants], [entrant[0].answer_s for entrant in entrants]
        rate_gain, answer_gain = rates[0] / max(rates[1:]), min(answers[1:]) / answers[0]
        gains.append((rate_gain, answer_gain))
        rate_cells = [*(f"{figure:,.0f}" for figure in rates), f"{rate_gain:.1f}×"]
        rows.append([name, *rate_cells, *(f"{seconds:.3g}" for seconds in answers), f"{answer_gain:.1f}×"])
    blanks = [""] * (1 + len(peers))
    columns = list(zip(*gains, strict=True))
    overall = {"geometric mean": map(statistics.geometric_mean, columns), "worst": (min(column) for column in columns)}
    for label, (rate_gain, answer_gain) in overall.items():
        rows.append([f"**{label}**", *blanks, f"**{rate_gain:.1f}×**", *blanks, f"**{answer_gain:.1f}×**"])
    return table(["Model", "bayesd ESS/s", *peers, "Ratio", "bayesd answer, s", *peers, "Ratio"], rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS), metavar="MODEL", help="%(choices)s")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1], metavar="SEED", help="default: 1")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--peer-python", default=sys.executable, metavar="PYTHON", help="one with the `peers` extra")
    choice.add_argument("--no-peers", action="store_true", help="time bayesd alone")
    arguments = parser.parse_args()
    names, seeds = list(dict.fromkeys(arguments.only)), list(dict.fromkeys(arguments.seeds))  # A repeat is a cache hit.
    versions = "none" if arguments.no_peers else peer_versions(arguments.peer_python)

    pin_to_one_core()
    ours, faults = run_bayesd(names, seeds)
    entered = PEERS if ours and not arguments.no_peers else ()
    peers = {peer: run_peer(arguments.peer_python, peer, list(ours), seeds) for peer in entered}
    for name, runs in ours.items():
        if reason := fault(runs, {peer: theirs[name] for peer, theirs in peers.items()}):
            faults[name] = reason
    if valid := {name: runs for name, runs in ours.items() if name not in faults}:
        print(results_against(valid, peers) if peers else results_alone(valid), end="\n\n")
    for name, reason in faults.items():
        print(f"No valid run of {name}: {reason}.\n")
    print(f"{hardware()} Peers: {versions}. Seeds: {', '.join(map(str, seeds))}.")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
