"""Fitting continuous parameters by Markov chains."""

import time

from bayesd import limits
from bayesd.engines import sample as nuts
from bayesd.engines.metropolis import sample as metropolis
from bayesd.errors import listed
from bayesd.methods.continuous import Continuous
from bayesd.methods.convergence import Convergence
from bayesd.methods.job import Job, Outcome
from bayesd.methods.scouting import MISSED_MODE, missed_a_mode
from bayesd.progress import Progress


class _Chains(Continuous):
    def _monitor(self, progress: Progress) -> None:
        self.job.monitor(progress)
        self.target.use_idle_cores()

    def run(self) -> Outcome:
        job, started = self.job, time.monotonic()
        sample = (metropolis if self.name == "metropolis" else nuts).sample
        convergence = Convergence(job, self.target.variables)
        with self.explaining():
            run = sample(
                self.target, job.settings, convergence.judge, self._monitor, job.deadline, job.max_draws, job.replay
            )
        seconds = time.monotonic() - started
        values, statistics = convergence.measure(run.points)
        diagnostics = convergence.diagnose(statistics, run.divergences, run.problems)
        started = time.monotonic()
        # The other modes of a relabelled fit are its other labellings.
        if diagnostics.reliable and not convergence.notes and missed_a_mode(job, self.target, run.points):
            diagnostics = convergence.diagnose(statistics, run.divergences, [MISSED_MODE])
        seconds += time.monotonic() - started
        notes = run.notes + convergence.notes
        return Outcome(values, diagnostics, seconds, statistics, notes, run.recipe, self.target, run.journal)


class Nuts(_Chains):
    name = "nuts"
    most_dimensions = limits.PARAMETERS

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        if names := listed(self.target.coordinates.effects):
            self.notes.append(f"Each element of {names} is sampled centred, non-centred or between, as its data suit.")


class Metropolis(_Chains):
    """It needs no gradient, and so does not mind jumps in the density."""

    name = "metropolis"
    most_dimensions = 1000
