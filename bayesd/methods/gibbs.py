"""Fitting by Gibbs steps on the discrete parameters that cannot be summed out."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesd.analysis.summary import Statistics
from bayesd.analysis.verdict import diagnose
from bayesd.arrays import Floats
from bayesd.discrete.conditioning import Conditioned
from bayesd.discrete.elimination import names_of
from bayesd.discrete.gaps import missed_values
from bayesd.discrete.target import GibbsTarget
from bayesd.engines.gibbs.sample import sample
from bayesd.methods.convergence import Convergence
from bayesd.methods.job import Job, Method, Outcome, unmeasured
from bayesd.methods.scouting import MISSED_MODE, missed_a_mode_given_codes
from bayesd.schemas.results import Diagnostics


def plan(job: Job) -> Method | None:
    if not any(latent.source.support.discrete for latent in job.model.sampled):
        return None
    given = Conditioned(job.model)
    return Gibbs(job, given) if given.latents else None


class Gibbs:
    name = "gibbs"

    def __init__(self, job: Job, given: Conditioned) -> None:
        self.job, self.target = job, GibbsTarget(given, job.settings.init, job.idle_cores)
        between = " between Hamiltonian trajectories of the other parameters" if self.target.dimension else ""
        self.notes = [
            f"The values of {names_of(list(given.domains))} cannot be summed out, so they are sampled by"
            f" Metropolis-within-Gibbs steps{between}."
        ]

    def check(self) -> None:
        self.target.starts(self.job.rng(2), 1)

    def _missed_a_mode(self, points: Floats) -> bool:
        job, target = self.job, self.target
        if missed_a_mode_given_codes(job, target, points):
            return True
        return not job.settings.init and missed_values(target, points, job.rng(5), job.monitor)

    def run(self) -> Outcome:
        job, started = self.job, time.monotonic()
        convergence = _Convergence(job, self.target)
        run = sample(self.target, job.settings, convergence.judge, job.monitor, job.deadline, job.max_draws, job.replay)
        seconds = time.monotonic() - started
        values, statistics = convergence.measure(run.points)
        diagnostics = convergence.diagnose(statistics, run.divergences, run.problems)
        if diagnostics.reliable and not convergence.notes and self._missed_a_mode(run.points):
            diagnostics = convergence.diagnose(statistics, run.divergences, [MISSED_MODE])
        return Outcome(values, diagnostics, seconds, statistics, run.notes + convergence.notes, run.recipe)


class _Convergence(Convergence):
    """A discrete element that has the same value throughout every chain is settled by the data, and is not stuck."""

    def __init__(self, job: Job, target: GibbsTarget) -> None:
        super().__init__(job, target.variables)
        layout = job.layout
        discrete = [np.full(part.offsets.size, part.variable.array in target.given.domains) for part in layout.stored]
        self._discrete = np.concatenate(discrete)[layout.judged]

    def diagnose(
        self, statistics: Statistics, divergences: int, problems: Sequence[str], margin: bool = False
    ) -> Diagnostics:
        layout, kept = self._job.layout, ~self._discrete | (statistics.sd != 0)
        rows = np.flatnonzero(layout.judged)[kept]
        if not rows.size:
            return unmeasured(list(problems))
        columns = {name: x[kept] for name, x in vars(statistics).items() if isinstance(x, np.ndarray)}
        return diagnose(
            lambda k: layout.name_of(int(rows[k])), replace(statistics, **columns), divergences, problems, margin
        )
