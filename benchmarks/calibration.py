"""Simulation-based calibration of every engine that is exact or asymptotically exact.

    python -m benchmarks.calibration [--simulations N] [--seed SEED] [--only CASE ...]

Parameters are drawn from the prior and data from the model. If the fit is right, each true value has a uniform rank
among its posterior draws (Talts et al. 2018). So has the log likelihood, which also exposes a fit that ignores the data
or gets a dependence wrong (Modrák et al. 2023). The exit status is 1 if any case fails.
"""

import argparse
import re
import sys
import zlib
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from scipy import stats

import bayesd
from benchmarks.calibration_cases import CASES, Case, Simulation, Values
from benchmarks.models import Array
from benchmarks.report import progress, table

FALSE_ALARM = 0.001  # The most often that a correct engine fails a run of all the cases.
RANKED_DRAWS = 200  # Evenly spaced. A reliable fit has twice as many effective draws, so these are nearly independent.
LEAST_ON_ROUTE = 0.5  # Warm-up and `auto` decide by the data, so some fits may take another route.


@dataclass
class Calibration:
    case: Case
    ranks: dict[str, list[float]] = field(default_factory=dict)  # By quantity, scaled to (0, 1).
    errors: list[str] = field(default_factory=list)
    fits: int = 0
    on_route: int = 0
    unreliable: int = 0

    def worst(self) -> tuple[float, str]:
        """The smallest p-value, times the number of tests in this case (Bonferroni), and what it tested."""
        tests = [
            (p, f"{test} of {name}")
            for name, ranks in self.ranks.items()
            for test, p in uniformity(np.array(ranks)).items()
        ]
        p, name = min(tests, default=(1.0, "nothing"))
        return min(1.0, p * len(tests)), name

    def faults(self) -> list[str]:
        faults, (p, test) = list(self.errors), self.worst()
        if p < FALSE_ALARM / len(CASES):
            faults.append(f"the ranks are not uniform: p = {p:.1g} for the {test}")
        if self.on_route < LEAST_ON_ROUTE * self.fits:
            faults.append(f"only {self.on_route} of {self.fits} fits used the engine that this case is for")
        return faults


def uniformity(ranks: Array) -> dict[str, float]:
    """Exact p-values. Normal scores have most power against a shifted posterior, or one too wide or too narrow."""
    scores, count = stats.norm.ppf(ranks), len(ranks)
    squares = scores @ scores
    return {
        "location": float(2 * stats.norm.sf(abs(scores.sum()) / np.sqrt(count))),
        "spread": float(2 * min(stats.chi2.cdf(squares, count), stats.chi2.sf(squares, count))),
        "shape": float(stats.ks_1samp(ranks, stats.uniform.cdf).pvalue),
    }


def rank(truth: Array, draws: Array, rng: Generator) -> Array:
    """For each column. Spreading it at random over its ties makes it uniform on (0, 1), for discrete values too."""
    below, tied = (draws < truth).sum(axis=0), (draws == truth).sum(axis=0)
    return np.asarray((below + rng.uniform(size=below.shape) * (tied + 1)) / (len(draws) + 1))


def replicate(case: Case, seed: int, index: int) -> tuple[Simulation, bayesd.Settings, Generator]:
    """One simulation, which does not depend on how many others are run."""
    rng = np.random.default_rng([seed, zlib.crc32(case.name.encode()), index])
    return case.simulate(rng), bayesd.Settings(seed=int(rng.integers(2**62)), **case.settings), rng


def _ranks(simulation: Simulation, posterior: bayesd.Posterior, rng: Generator) -> dict[str, float]:
    ranks: dict[str, float] = {}
    values = {}
    for variable, truth in simulation.truth.items():
        names, chains = posterior.draws([variable])
        draws = chains.reshape(len(names), -1).T
        draws = draws[:: len(draws) // RANKED_DRAWS][:RANKED_DRAWS]
        ranks |= dict(zip(names, rank(truth.ravel(), draws, rng).tolist(), strict=True))
        values[variable] = np.concatenate([truth, draws.reshape(-1, *truth.shape[1:])])
    scores = simulation.log_likelihood(Values(**values))
    if not np.isfinite(scores).all():
        raise ValueError("a draw is not finite, or could not have given the data")
    return ranks | {"the log likelihood": float(rank(scores[0], scores[1:], rng))}


def calibrate(case: Case, simulations: int, seed: int = 0) -> Calibration:
    """Unreliable fits are ranked too: leaving them out could hide a bias, or make one."""
    result = Calibration(case)
    for index in range(simulations):
        simulation, settings, rng = replicate(case, seed, index)
        try:
            posterior = bayesd.fit(case.code, simulation.data, settings)
            ranks = _ranks(simulation, posterior, rng)
        except Exception as error:  # A long run should outlive one crash, and say how to repeat it.
            result.errors.append(f"replicate(CASES[{case.name!r}], {seed}, {index}) gave {error!r}")
            continue
        for name, value in ranks.items():
            result.ranks.setdefault(name, []).append(value)
        report = posterior.report
        result.fits += 1
        result.on_route += report.method == case.method and bool(re.search(case.note, " ".join(report.notes)))
        result.unreliable += not report.diagnostics.reliable
    return result


def _row(result: Calibration) -> list[str]:
    p, test = result.worst()
    counts = map(str, (result.fits, result.on_route, result.unreliable))
    return [result.case.name, result.case.method, *counts, f"{p:.2g}", test, "FAIL" if result.faults() else "pass"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--simulations", type=int, default=2000, help="for each case")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=list(CASES), default=list(CASES), metavar="CASE")
    options = parser.parse_args()
    if options.simulations < 1 or options.seed < 0:
        parser.error("--simulations must be at least 1, and --seed at least 0")
    results = []
    for name in options.only:
        results.append(calibrate(CASES[name], options.simulations, options.seed))
        progress("; ".join([" ".join(_row(results[-1])), *results[-1].faults()]))
    header = ["Case", "Method", "Fits", "On route", "Unreliable", "Adjusted p", "Worst test", "Verdict"]
    print(table(header, [_row(result) for result in results]))
    print(f"\nA case fails below an adjusted p of {FALSE_ALARM / len(CASES):.1g}.")
    faults = [f"- {result.case.name}: {fault}" for result in results for fault in result.faults()]
    print(*faults, sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
