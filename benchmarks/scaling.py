"""How the library's costs grow with the data.

    python -m benchmarks.scaling [--only MODEL ...] [--rows N]

It times each model's compilation and gradient with 1, 10 and 100 times its rows and groups, and measures the time and
peak memory of one large logistic regression.
"""

import argparse
import ctypes
import resource
import sys
import time
import timeit

import numpy as np

import bayesd
from bayesd.arrays import LANES
from bayesd.engines.target import Target
from bayesd.programs.fitting import compile_target
from bayesd.settings import Settings
from benchmarks.models import CHAINS, DRAWS, MODELS, WARM_UP, Model, binary_outcomes
from benchmarks.report import hardware, progress, table

SCALES = (1, 10, 100)
COLUMNS = 20
SECONDS_PER_TIMING = 0.05
START_SPREAD = 0.1  # Far from the origin a density may be infinite, and its gradient take a short cut.


def gradient_seconds(target: Target) -> float:
    """The time for one chain's gradient: its share of a call, which serves `LANES` chains."""
    target.position[...] = target.starts(np.random.default_rng(1), LANES, START_SPREAD).T
    kernel, state = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(target.address), target.state
    timer = timeit.Timer(lambda: kernel(state))
    calls = max(int(SECONDS_PER_TIMING / min(timer.repeat(2, 1))), 1)
    if not np.isfinite(target.log_density).all():
        raise SystemExit("The gradient was timed at a point that has no density.")
    return min(timer.repeat(5, calls)) / calls / LANES


def growth(model: Model) -> list[str]:
    compile_s, gradient_s = [], []
    for scale in SCALES:
        data = model.data(scale)
        start = time.perf_counter()
        target = compile_target(model.code, data)
        compile_s.append(time.perf_counter() - start)
        gradient_s.append(gradient_seconds(target))
    progress(f"timed {model.name}")
    return [
        model.name,
        *(f"{seconds * 1e6:,.2f}" for seconds in gradient_s),
        f"{gradient_s[-1] / gradient_s[-2]:.1f}×",
        *(f"{seconds * 1e3:,.0f}" for seconds in compile_s),
    ]


def peak_megabytes() -> float:
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e6


def large_fit(rows: int) -> str:
    data = binary_outcomes(np.random.default_rng(1), rows, COLUMNS)
    progress(f"fitting {rows:,} rows")
    start = time.perf_counter()
    report = bayesd.fit(MODELS["logistic"].code, data, Settings(seed=1, chains=CHAINS, draws=DRAWS)).report
    seconds, diagnostics = time.perf_counter() - start, report.diagnostics
    return (
        f"A logistic regression on {rows:,} rows by {COLUMNS} columns took {seconds:.1f} s, of which "
        f"{report.compile_s:.1f} s was compiling. The process peaked at {peak_megabytes():,.0f} MB, data included. "
        f"The worst bulk ESS was {diagnostics.min_ess_bulk or 0:,.0f}, and the fit was "
        f"{'reliable' if diagnostics.reliable else 'NOT reliable'}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="*", choices=MODELS, default=list(MODELS), metavar="MODEL", help="%(choices)s")
    parser.add_argument("--rows", type=int, default=1_000_000, metavar="N", help="of the large fit; 0 leaves it out")
    arguments = parser.parse_args()
    bayesd.fit(WARM_UP.code, WARM_UP.data(), Settings(seed=1))
    if arguments.rows:  # First, so that the peak memory is its own.
        print(large_fit(arguments.rows), end="\n\n", flush=True)
    if arguments.only:
        gradients, compiles = ([f"{figure} ×{scale}" for scale in SCALES] for figure in ("Gradient, µs", "Compile, ms"))
        header = ["Model", *gradients, f"×{SCALES[-1]} over ×{SCALES[-2]}", *compiles]
        print(table(header, [growth(MODELS[name]) for name in arguments.only]), end="\n\n")
    print(hardware())


if __name__ == "__main__":
    main()
