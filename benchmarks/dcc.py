"""DCC-GARCH against the stated times of rmgarch 1.4-2, on three series of 1,500 rows, and on ten.

    python -m benchmarks.dcc [returns.csv [SERIES ...]]

Times are CPU seconds. The first call of each row includes whatever it is the first to load or compile.
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np

import bayesd
from bayesd.arrays import Floats
from bayesd.posterior import Posterior
from bayesd.systems.dcc import precompile

STUDENT: dict[str, object] = {"distribution": "student_t"}
ASYMMETRIC = {"variance": "gjr", "correlation": "adcc", "centre_nbar": True}
RICH = STUDENT | {"mean": "ar1", "variance": "gjr", "margin_distribution": "student_t"}
# With rmgarch's seconds for the fit, and for the fit with standard errors, on one AMD EPYC core.
TWO_STAGE: list[tuple[str, dict[str, object], float, float]] = [
    ("DCC, normal", {}, 0.42, 1.0),
    ("DCC, Student-t", STUDENT, 0.45, 1.0),
    ("asymmetric DCC, GJR", ASYMMETRIC, 0.72, 1.2),
    ("DCC, AR(1), GJR, Student-t margins", RICH, 1.5, 2.3),
]


def simulate(
    series: int,
    rows: int,
    seed: int = 0,
    alpha: float = 0.07,
    beta: float = 0.9,
    a: float = 0.03,
    b: float = 0.94,
    nu: float | None = None,
) -> dict[str, Floats]:
    """Returns with a mean of 0.05, and in the long run variances of 1 and correlations near a half."""
    rng, limit = np.random.default_rng(seed), 0.5 + 0.5 * np.eye(series)
    q, variance, table = limit, np.ones(series), np.empty((rows, series))
    noise = rng.normal(size=table.shape) * (np.sqrt((nu - 2) / rng.chisquare(nu, (rows, 1))) if nu else 1)
    for t in range(rows):
        z = np.linalg.cholesky(q) @ noise[t] / np.sqrt(q.diagonal())
        table[t] = 0.05 + np.sqrt(variance) * z
        variance = 1 - alpha - beta + (alpha * z * z + beta) * variance
        q = (1 - a - b) * limit + a * np.outer(z, z) + b * q
    return {f"series {k + 1}": column for k, column in enumerate(table.T)}


def read(path: Path, names: list[str]) -> dict[str, Floats]:
    """By default the last three columns."""
    table = np.genfromtxt(path, delimiter=",", names=True)
    return {name: table[name] for name in names or (table.dtype.names or ())[-3:]}


def timed(model: dict[str, object], data: dict[str, Floats], seed: int, errors: bool) -> tuple[float, Posterior]:
    started = time.process_time()
    posterior = bayesd.fit({"kind": "dcc_garch", **model}, data, bayesd.Settings(seed=seed))
    if errors:
        posterior.mode()
    return time.process_time() - started, posterior


def row(
    name: str,
    model: dict[str, object],
    data: dict[str, Floats],
    repeats: int,
    baseline: float = 0,
    errors: bool = False,
) -> None:
    seconds, fits = zip(*(timed(model, data, seed, errors) for seed in range(1 + repeats)), strict=True)
    repeat, verdicts = statistics.median(seconds[1:]), [fit.report.diagnostics for fit in fits]
    against = f"{baseline} | {baseline / repeat:.0f}x" if baseline else " | "
    sizes = [verdict.min_ess_bulk for verdict in verdicts if verdict.min_ess_bulk]
    reliable, least = sum(verdict.reliable for verdict in verdicts), f"{min(sizes):,.0f}" if sizes else ""
    print(f"| {name} | {seconds[0]:.3f} | {repeat:.3f} | {against} | {reliable} of {len(fits)} | {least} |", flush=True)


def main(arguments: list[str]) -> None:
    three, ten = read(Path(arguments[0]), arguments[1:]) if arguments else simulate(3, 1500), simulate(10, 1500)
    precompile()  # As a worker does when it starts.
    print("| Fit | First (s) | Repeat (s) | rmgarch (s) | Gain | Reliable | Least bulk ESS |\n" + "| --- " * 7 + "|")
    for name, model, fit_only, with_errors in TWO_STAGE:
        row(f"Two stages: {name}", model | {"estimation": "two_stage"}, three, 9, fit_only)
        row("… with standard errors", model | {"estimation": "two_stage"}, three, 9, with_errors, errors=True)
    row("Fixed margins: DCC, normal", {"estimation": "fixed_margins"}, three, 3)
    row("Full posterior: DCC, normal", {}, three, 5)
    row("Full posterior: asymmetric DCC, GJR, Student-t", ASYMMETRIC | STUDENT, three, 1)
    row("Full posterior: diagonal DCC, normal", {"dynamics": "diagonal"}, three, 1)
    row("Ten series, two stages", {"estimation": "two_stage"}, ten, 3)
    row("Ten series, full posterior", {}, ten, 1)


if __name__ == "__main__":
    main(sys.argv[1:])
