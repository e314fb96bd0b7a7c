"""Model averaging beside the R package BMS, on simulated data: `python -m benchmarks.averaging`.

It needs Debian's `r-cran-bms`. Times are of the processor, on one core. Ours are of whole fits, with their draws,
diagnostics and summaries, and BMS's are of `bms()` alone. BMS enumerates fewer models, which flatters its rate.
"""

import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import bayesd
from bayesd.arrays import Floats
from bayesd.systems import averaging
from benchmarks.report import hardware, pin_to_one_core, progress, table

ROWS = 72
BMS_ENUMERATED, ENUMERATED, SAMPLED = 16, 25, 41  # Predictors.
BMS_BURN, BMS_STEPS = 20_000, 200_000
G_PRIORS = {"UIP": "UIP", "EBL": "EBL", "hyper": "hyper=UIP"}  # Ours, and as BMS spells it.
EFFECTS = (0.9, -0.7, 0.6, 0.5, -0.4, 0.35, 0.3, -0.25, 0.2, 0.15)

BMS = """
suppressMessages(library(BMS))
given <- commandArgs(TRUE)
data <- read.csv(given[1], header = FALSE)
used <- system.time(fit <- bms(data, g = given[2], mcmc = given[3], burn = as.numeric(given[4]),
                               iter = as.numeric(given[5]), mprior = "uniform", nmodel = 20, user.int = FALSE))
cat(used[["user.self"]] + used[["sys.self"]], coef(fit, order.by.pip = FALSE)[, "PIP"])
"""


def simulate(predictors: int, signal: bool = True) -> Floats:
    """The response, then correlated predictors. Without a signal, few models are unlikely enough to pass over."""
    rng = np.random.default_rng(predictors)
    x = rng.normal(size=(ROWS, predictors)) + 0.7 * rng.normal(size=(ROWS, 1))
    return np.column_stack([signal * x[:, : len(EFFECTS)] @ EFFECTS + rng.normal(size=ROWS), x])


def theirs(data: Floats, g: str, search: str) -> tuple[float, Floats]:
    """Seconds, and inclusion probabilities."""
    with tempfile.TemporaryDirectory() as folder:
        script, file = Path(folder, "fit.R"), Path(folder, "data.csv")
        script.write_text(BMS)
        np.savetxt(file, data, delimiter=",")
        length = ["0", "NA"] if search == "enumerate" else [str(BMS_BURN), str(BMS_STEPS)]
        done = subprocess.run(["Rscript", script, file, G_PRIORS[g], search, *length], capture_output=True, check=True)
    seconds, *inclusion = map(float, done.stdout.split())
    return seconds, np.array(inclusion)


def ours(data: Floats, g: str, search: str) -> tuple[float, Floats, dict[str, Any]]:
    """Seconds, inclusion probabilities and details."""
    columns = {f"x{j}": column for j, column in enumerate(data.T)}
    request = {"kind": "model_averaging", "response": "x0", "g": g, "inclusion": 0.5, "search": search}
    started = time.thread_time()
    posterior = bayesd.fit(request, columns)
    seconds = time.thread_time() - started
    if not posterior.report.diagnostics.reliable:
        raise SystemExit(f"The fit with g = {g} is not reliable: {posterior.report.diagnostics.problems}")
    return seconds, np.array([row.mean for row in posterior.summary(["included"])]), posterior.report.details


def row(name: str, their_rate: float, our_rate: float, seconds: float, gap: float) -> list[str]:
    progress(f"{name}: {our_rate / their_rate:.0f}x")
    return [
        name,
        f"{their_rate:,.0f}",
        f"{our_rate:,.0f}",
        f"{our_rate / their_rate:.0f}x",
        f"{seconds:.2f}",
        f"{gap:.1g}",
    ]


def enumeration(g: str) -> list[list[str]]:
    small = simulate(BMS_ENUMERATED)
    (seconds, inclusion), (own_seconds, own_inclusion, _) = theirs(small, g, "enumerate"), ours(small, g, "enumerate")
    rate, gap = 2**BMS_ENUMERATED / seconds, float(abs(inclusion - own_inclusion).max())
    rows = [row(f"2^{BMS_ENUMERATED} models, {g}", rate, 2**BMS_ENUMERATED / own_seconds, own_seconds, gap)]
    for signal in (True, False):
        seconds = ours(simulate(ENUMERATED, signal), g, "enumerate")[0]
        name = f"2^{ENUMERATED} models, {g}{'' if signal else ', pure noise'}"
        rows.append([*row(name, rate, 2**ENUMERATED / seconds, seconds, 0)[:-1], ""])
    return rows


def sampling(g: str) -> list[str]:
    data = simulate(SAMPLED)
    (seconds, inclusion), (own_seconds, own_inclusion, details) = theirs(data, g, "bd"), ours(data, g, "sample")
    rates = (BMS_BURN + BMS_STEPS) / seconds, details["steps"] / own_seconds
    return row(
        f"MC³ steps, {SAMPLED} predictors, {g}", *rates, own_seconds, float(abs(inclusion - own_inclusion).max())
    )


def main() -> None:
    pin_to_one_core()
    averaging.precompile()
    ours(simulate(len(EFFECTS)), "UIP", "enumerate")  # Loads the rest of the library.
    rows = [found for g in G_PRIORS for found in enumeration(g)] + [sampling(g) for g in G_PRIORS]
    header = ["Task", "BMS, per second", "bayesd, per second", "Gain", "Our fit (s)", "Largest gap in inclusion"]
    print(table(header, rows), hardware(), sep="\n\n")


if __name__ == "__main__":
    main()
