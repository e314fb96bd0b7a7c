"""Race formula models, through HTTP, against Bambi with nutpie on simulated data, all on one core.

    python -m benchmarks.formulas [--peer-python PYTHON | --no-peers] [--only MODEL ...] [--seeds SEED ...]
    python -m benchmarks.formulas --large [ROWS]

Both sides get the same priors, and are scored and checked as in `benchmarks.race`. Bambi's imports and a first,
unscored model are not timed. `--large` gives the time and peak memory of two crossed groupings, in this process.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np

from benchmarks.models import CHAINS, DRAWS
from benchmarks.peers import timed
from benchmarks.race import ROOT, Runs, fault, results_against, results_alone
from benchmarks.report import hardware, pin_to_one_core, progress, table
from benchmarks.runs import Run, run_file
from benchmarks.server import RequestError, Server, serve

ROWS, GROUPS, ITEMS = 1000, 50, 20
LARGE_ROWS, ROWS_PER_GROUP = 100_000, 20


@dataclass(frozen=True)
class Regression:
    formula: str
    scored: dict[str, str]  # Our names, and Bambi's.
    family: str = "gaussian"
    formulas: list[str] = field(default_factory=list)

    @property
    def priors(self) -> dict[str, str]:
        found = {"Intercept": "normal(0, 5)", "b": "normal(0, 2)"}
        if "|" in self.formula:
            found["sd"] = "half_normal(1)"
        if self.formulas:
            found["Intercept_sigma"] = "normal(0, 5)"
        elif self.family == "gaussian":
            found["sigma"] = "half_normal(2)"
        return found


SLOPES = {"b_x": "x", "b_z": "z"}
MODELS = {
    "interaction": Regression("y ~ x * z + f", SLOPES | {"b_x:z": "x:z", "sigma": "sigma"}),
    "varying_slopes": Regression(  # Bambi has no correlated effects.
        "y ~ x + z + (1 | g) + (0 + x | g)", SLOPES | {"sd_g__Intercept": "1|g_sigma", "sd_g__x": "x|g_sigma"}
    ),
    "crossed_logistic": Regression(
        "success ~ x + z + (1 | g) + (1 | item)",
        SLOPES | {"sd_g__Intercept": "1|g_sigma", "sd_item__Intercept": "1|item_sigma"},
        "bernoulli",
    ),
    "distributional": Regression("uneven ~ x + z", SLOPES | {"b_sigma_z": "sigma_z"}, formulas=["sigma ~ z"]),
    "zero_inflated": Regression("count ~ x + z + offset(exposure)", SLOPES, "zero_inflated_poisson"),
}
WARM_UP = Regression("y ~ z", {"b_z": "z"})


def simulate(rows: int = ROWS, groups: int = GROUPS, items: int = ITEMS) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    (x, z, noise), exposure = rng.normal(size=(3, rows)), rng.uniform(0, 1, rows)
    g, item, f = (rng.integers(count, size=rows) for count in (groups, items, 4))
    line = 0.3 + 0.5 * x - 0.3 * z
    grouped, by_item = line + rng.normal(0, 0.8, groups)[g], rng.normal(0, 0.5, items)[item]
    return {
        "x": x,
        "z": z,
        "exposure": exposure,
        "g": g,
        "item": item,
        "f": np.array(list("abcd"))[f],
        "y": grouped + rng.normal(0, 0.4, groups)[g] * x + 0.2 * f + noise,
        "crossed": grouped + by_item + noise,
        "success": (rng.logistic(grouped + by_item) > 0).astype(np.int64),
        "uneven": line + np.exp(0.4 * z) * noise,
        "count": rng.poisson(np.exp(line + exposure)) * (rng.random(rows) > 0.3),
    }


def fit_bayesd(server: Server, model: Regression, seed: int) -> Run:
    spec = {"formula": model.formula, "family": model.family, "formulas": model.formulas, "priors": model.priors}
    settings = {"seed": seed, "chains": CHAINS, "draws": DRAWS}
    request = {"model": {"kind": "formula", **spec}, "data": simulate(), "settings": settings}
    body, start = json.dumps(request, default=np.ndarray.tolist).encode(), time.perf_counter()
    answer, answer_s = server.result("/v1/fits", body), time.perf_counter() - start
    if answer["status"] != "succeeded":
        raise RequestError(f"`{model.formula}` {answer['status']}: {answer['error']}")
    found = server.result(f"/v1/fits/{answer['id']}/draws?{urlencode({'vars': list(model.scored)}, doseq=True)}")
    return Run(answer["timing"]["sample_s"], answer_s, {name: np.array(found["draws"][name]) for name in model.scored})


def fit_bambi(model: Regression, seeds: list[int]) -> list[Run]:
    import bambi
    import nutpie
    import pandas

    def normal(sd: Any) -> Any:
        return bambi.Prior("Normal", mu=0, sigma=sd)

    linear = {"Intercept": normal(5), "common": normal(2), "group_specific": normal(bambi.Prior("HalfNormal", sigma=1))}
    others = {"psi": bambi.Prior("Beta", alpha=1, beta=1)} if model.family == "zero_inflated_poisson" else {}
    if model.family == "gaussian":
        others["sigma"] = linear if model.formulas else bambi.Prior("HalfNormal", sigma=2)
    data, options = pandas.DataFrame(simulate()), {"cores": 1, "progress_bar": False, "save_warmup": False}

    def build() -> Any:
        built = bambi.Model(bambi.Formula(model.formula, *model.formulas), data, model.family, linear | others)
        built.build()
        compiled = nutpie.compile_pymc_model(built.backend.model, var_names=list(model.scored.values()))
        nutpie.sample(compiled, chains=1, tune=1, draws=1, seed=0, **options)  # Some functions compile on first use.
        return compiled

    def sample(seed: int) -> dict[str, Any]:
        posterior = nutpie.sample(compiled, chains=CHAINS, draws=DRAWS, seed=seed, **options)["posterior"]
        return {ours: posterior[theirs].to_numpy() for ours, theirs in model.scored.items()}

    compiled, compile_s = timed(build)
    return [Run(seconds, compile_s + seconds, draws) for draws, seconds in (timed(sample, seed) for seed in seeds)]


def run_bambi(python: str, names: list[str], seeds: list[int]) -> Runs:
    with tempfile.TemporaryDirectory() as folder:
        command = [python, "-m", "benchmarks.formulas", "--as-peer", folder, "--only", *names, "--seeds"]
        empty_caches = {"PYTENSOR_FLAGS": f"base_compiledir={folder}/compiled", "NUMBA_CACHE_DIR": f"{folder}/numba"}
        done = subprocess.run([*command, *map(str, seeds)], cwd=ROOT, env=os.environ | empty_caches, stdout=sys.stderr)
        if done.returncode:
            raise SystemExit(f"Bambi failed in {python}. It needs `pip install bambi nutpie`; or pass --no-peers.")
        return {name: [Run.load(run_file(Path(folder), name, seed)) for seed in seeds] for name in names}


def large(rows: int) -> str:
    from bayesd import Settings, fitting
    from bayesd.formula.lowering import lower
    from bayesd.formula.spec import Formula
    from benchmarks.scaling import peak_megabytes

    groups = rows // ROWS_PER_GROUP
    data, spec = (
        simulate(rows, groups - groups // 5, groups // 5),
        Formula(formula="crossed ~ x + z + (1|g) + (1|item)"),
    )
    fitting.warm_up()
    start = time.perf_counter()
    diagnostics = fitting.fit(lower(spec, data), {}, Settings(seed=1)).report.diagnostics
    figures = [
        f"{time.perf_counter() - start:.1f}",
        f"{peak_megabytes():,.0f}",
        f"{diagnostics.min_ess_bulk or 0:,.0f}",
    ]
    header = ["Rows", "Groups", "Seconds", "Peak memory, MB", "Least ESS", "Reliable"]
    return table(header, [[f"{rows:,}", f"{groups:,}", *figures, "yes" if diagnostics.reliable else "no"]])


def race(names: list[str], seeds: list[int], python: str | None) -> int:
    with serve(workers=1) as server:
        fit_bayesd(server, WARM_UP, 0)
        ours = {name: [fit_bayesd(server, MODELS[name], seed) for seed in seeds] for name in names}
    peers = {"Bambi": run_bambi(python, names, seeds)} if python else {}
    faults = {name: fault(ours[name], {peer: runs[name] for peer, runs in peers.items()}) for name in names}
    if valid := {name: runs for name, runs in ours.items() if not faults[name]}:
        print(results_against(valid, peers) if peers else results_alone(valid), end="\n\n")
    print(*(f"No valid run of {name}: {reason}.\n" for name, reason in faults.items() if reason), hardware(), sep="\n")
    return int(len(valid) < len(names))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--large", nargs="?", type=int, const=LARGE_ROWS, metavar="ROWS", help="default: 100,000")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1], metavar="SEED")
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS), metavar="MODEL", help="%(choices)s")
    parser.add_argument("--peer-python", default=sys.executable, metavar="PYTHON", help="one with bambi and nutpie")
    parser.add_argument("--no-peers", dest="peer_python", action="store_const", const=None, help="time bayesd alone")
    parser.add_argument("--as-peer", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    names, seeds = sorted(set(arguments.only), key=arguments.only.index), sorted(set(arguments.seeds))
    pin_to_one_core()
    if arguments.large:
        print(large(arguments.large), hardware(), sep="\n\n")
    elif arguments.as_peer:
        fit_bambi(WARM_UP, [0])
        for name in names:
            for seed, run in zip(seeds, fit_bambi(MODELS[name], seeds), strict=True):
                run.save(run_file(arguments.as_peer, name, seed))
                progress(f"Bambi: {name} answered in {run.answer_s:.1f} s")
    else:
        return race(names, seeds, arguments.peer_python)
    return 0


if __name__ == "__main__":
    sys.exit(main())
