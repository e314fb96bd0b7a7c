"""Fitting by adaptive Metropolis, which needs no gradient and so does not mind jumps in the density."""

import time

from bayesd.engines.metropolis.sample import sample
from bayesd.methods.continuous import Continuous
from bayesd.methods.convergence import Convergence
from bayesd.methods.job import Outcome


class Metropolis(Continuous):
    name = "metropolis"
    most_dimensions = 1000

    def run(self) -> Outcome:
        job, started = self.job, time.monotonic()
        convergence = Convergence(job, self.target.variables)
        with self.explaining():
            run = sample(
                self.target, job.settings, convergence.judge, job.monitor, job.deadline, job.max_draws, job.replay
            )
        seconds = time.monotonic() - started
        values, statistics = convergence.measure(run.points)
        diagnostics = convergence.diagnose(statistics, 0, run.problems)
        return Outcome(values, diagnostics, seconds, statistics, run.notes + convergence.notes, run.recipe)
