"""Judging methods that make independent runs rather than chains: they are reliable when the runs agree."""

import time
from dataclasses import asdict
from typing import Any

import numpy as np

from bayesd.analysis.bridge import Estimate
from bayesd.analysis.summary import Statistics
from bayesd.analysis.verdict import ESS_LIMIT, RHAT_LIMIT
from bayesd.arrays import Floats
from bayesd.compiled import CompiledModel
from bayesd.methods.convergence import Convergence
from bayesd.methods.job import Job, Outcome, unmeasured

FEWEST_RUNS = 4


def run_count(job: Job) -> int:
    return max(job.settings.chains, FEWEST_RUNS)


def dealt(job: Job, runs: Floats) -> Floats:
    """Equally weighted points (runs, n, dimension) as the chains that were asked for: (dimension, chains, draws)."""
    pooled, chains = runs.reshape(-1, runs.shape[2]), job.settings.chains
    chosen = np.arange(chains * job.draws) * len(pooled) // (chains * job.draws)
    return np.ascontiguousarray(pooled[chosen].T).reshape(-1, chains, job.draws)


def disagreements(job: Job, statistics: Statistics, advice: str) -> list[str]:
    """`statistics` treat each run as a chain, so a gap between runs raises R-hat and lowers the effective size."""
    rhat, effective = np.nan_to_num(statistics.rhat, nan=np.inf), np.nan_to_num(statistics.ess_bulk)
    if not rhat.size or (rhat.max() <= RHAT_LIMIT and effective.min() >= ESS_LIMIT):
        return []
    worst = int(rhat.argmax() if rhat.max() > RHAT_LIMIT else effective.argmin())
    name = job.layout.name_of(int(np.flatnonzero(job.layout.judged)[worst]))
    return [
        f"The {statistics.chains} independent runs do not agree closely enough about `{name}`: R-hat is"
        f" {min(rhat[worst], 99):.3f} and the effective sample size {effective[worst]:.0f}, against limits of"
        f" {RHAT_LIMIT} and {ESS_LIMIT}. {advice}"
    ]


def evidence_record(estimate: Estimate) -> dict[str, Any]:
    return {"evidence": asdict(estimate)}


def as_outcome(
    job: Job,
    target: CompiledModel,
    runs: Floats,
    problems: list[str],
    notes: list[str],
    recipe: dict[str, Any],
    started: float,
) -> Outcome:
    """The verdict rests on all the particles, and the figures on the draws that are kept."""
    convergence, seconds = Convergence(job, target.variables), time.monotonic() - started
    values, statistics = convergence.measure(dealt(job, runs))
    figures = convergence.diagnose(statistics, 0, []).model_dump(include={"max_rhat", "min_ess_bulk", "min_ess_tail"})
    diagnostics = unmeasured(problems).model_copy(update=figures)
    return Outcome(values, diagnostics, seconds, statistics, notes + convergence.notes, recipe)
