"""Effective draws a second of the labour-market model: `python -m benchmarks.structural_var [CSV]`.

The file needs columns `Wage` and `Employment`. Without one, 186 quarters are simulated to resemble those of Baumeister
and Hamilton (2015). The time is the processor's, for the whole fit, with the program compiled anew only in the first.
"""

import csv
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

import bayesd
from bayesd.fitting import warm_up
from bayesd.settings import Settings
from bayesd.systems import svar
from benchmarks.report import hardware, pin_to_one_core, table

BASELINE = 250  # BHSBVAR 3.1.3 on one AMD EPYC core: 330 effective draws of the slower element in 1.3 s.
SEEDS = 9
SERIES = ["Wage", "Employment"]
MODEL = {
    "kind": "structural_var",
    "series": SERIES,
    "lags": 8,
    "A": [["truncated(student_t(3, 0.6, 0.6), lower=0)", 1], ["truncated(student_t(3, -0.6, 0.6), upper=0)", 1]],
    "long_run": [{"equation": 2, "series": "Wage", "variance": 0.1}],
}


def simulated() -> dict[str, Any]:
    y = np.random.default_rng(0).multivariate_normal([0, 0], [[0.6, 0.025], [0.025, 0.1]], 186, method="cholesky")
    for t in range(1, len(y)):
        y[t, 1] += 0.8 * y[t - 1, 1]
    return dict(zip(SERIES, y.T, strict=True))


def read(path: Path) -> dict[str, Any]:
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    return {name: [float(row[name]) for row in rows] for name in SERIES}


def timed(data: dict[str, Any], seed: int) -> tuple[float, float]:
    """Seconds, and the bulk ESS of the slower element of A."""
    started = time.process_time()
    diagnostics = bayesd.fit(MODEL, data, Settings(seed=seed)).report.diagnostics
    if not diagnostics.reliable:
        sys.exit(f"The fit with seed {seed} is not reliable. {diagnostics.problems[0]}")
    return time.process_time() - started, diagnostics.min_ess_bulk or 0.0


def row(name: str, seconds: float, effective: float) -> list[str]:
    rate = effective / seconds
    return [name, f"{seconds:.3f}", f"{effective:,.0f}", f"{rate:,.0f}", f"{BASELINE}", f"{rate / BASELINE:.0f}x"]


def main() -> None:
    data = read(Path(sys.argv[1])) if sys.argv[1:] else simulated()
    pin_to_one_core()
    warm_up()
    svar.precompile()
    first, *later = (timed(data, seed) for seed in range(1 + SEEDS))
    rows = [row("first fit", *first), row(f"median of {SEEDS} more", *map(statistics.median, zip(*later, strict=True)))]
    print(table(["Structural VAR", "Seconds", "ESS", "ESS a second", "BHSBVAR", "Gain"], rows), hardware(), sep="\n\n")


if __name__ == "__main__":
    main()
