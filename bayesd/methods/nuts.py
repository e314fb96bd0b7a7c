"""Fitting by the No-U-Turn sampler."""

import time

import numpy as np

from bayesd.compiled import CompiledModel
from bayesd.engines.sample import sample
from bayesd.errors import InputError
from bayesd.methods.convergence import Convergence
from bayesd.methods.job import Job, Outcome
from bayesd.methods.scouting import MISSED_MODE, missed_a_mode
from bayesd.progress import Progress


class Nuts:
    name = "nuts"

    def __init__(self, job: Job) -> None:
        self.job, self.target = job, CompiledModel(job.model, job.settings.init, idle_cores=job.idle_cores)
        self.notes = []
        if names := ", ".join(f"`{name}`" for name in self.target.coordinates.effects):
            self.notes.append(f"Each element of {names} is sampled centred, non-centred or between, as its data suit.")

    def check(self) -> None:
        rng = self.job.rng(2)
        for spread in (1.0, 0.1, 0.01, 3.0, 0.0):
            if np.isfinite(self.target.evaluate(self.target.starts(rng, 4, spread))[0]).any():
                return
        if error := self.target.explain_failure(rng):
            raise error

    def _monitor(self, progress: Progress) -> None:
        self.job.monitor(progress)
        self.target.use_idle_cores()

    def run(self) -> Outcome:
        job, started = self.job, time.monotonic()
        convergence = Convergence(job, self.target.variables)
        try:
            run = sample(
                self.target, job.settings, convergence.judge, self._monitor, job.deadline, job.max_draws, job.replay
            )
        except InputError as error:
            raise (self.target.explain_failure(job.rng(2)) or error) from None
        seconds = time.monotonic() - started
        values, statistics = convergence.measure(run.points)
        diagnostics = convergence.diagnose(statistics, run.divergences, run.problems)
        started = time.monotonic()
        # The other modes of a relabelled fit are its other labellings.
        if diagnostics.reliable and not convergence.notes and missed_a_mode(job, self.target, run.points):
            diagnostics = convergence.diagnose(statistics, run.divergences, [MISSED_MODE])
        seconds += time.monotonic() - started
        return Outcome(values, diagnostics, seconds, statistics, run.notes + convergence.notes, run.recipe)
