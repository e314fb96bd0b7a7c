"""Fitting with discrete parameters summed out, then drawn exactly given each draw of the others."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesd.discrete import Summed, sum_out
from bayesd.discrete.elimination import names_of
from bayesd.elements import Layout
from bayesd.methods.job import Job, Method, Outcome
from bayesd.methods.simulation import simulate_rest
from bayesd.progress import Progress

RECOVERY_SHARE = 0.15  # Of the time that is left, kept back for drawing the discrete parameters.
RECOVERY_STREAM = 11


def plan(job: Job, choose: Callable[[Job], Method]) -> Method | None:
    summed = sum_out(job.model)
    return None if summed is None else SummedOut(job, summed, choose)


class SummedOut:
    """Convergence is judged on the reduced model alone, since nothing can go wrong with the draws that follow."""

    def __init__(self, job: Job, summed: Summed, choose: Callable[[Job], Method]) -> None:
        self.job, self.summed = job, summed
        names = {array.name for array in summed.arrays}
        init = {name: value for name, value in (job.settings.init or {}).items() if name not in names}
        self.reduced = replace(
            job,
            model=summed.model,
            layout=Layout(summed.model),
            settings=job.settings.model_copy(update={"init": init or None}),
            deadline=(1 - RECOVERY_SHARE) * job.deadline + RECOVERY_SHARE * time.monotonic(),
            draw_limit=job.max_draws,
        )
        self.inner = choose(self.reduced)
        self.name = self.inner.name
        how = " by the forward algorithm" if any(e.trellis.chained for e in summed.eliminations) else ""
        self.notes = [
            f"The values of {names_of(summed.arrays)} are summed out{how}, then drawn exactly given all else.",
            *(self.inner.notes if summed.model.sampled else []),
        ]

    def check(self) -> None:
        self.inner.check()

    def run(self) -> Outcome:
        job, outcome = self.job, self.inner.run()
        started, (size, chains, draws) = time.monotonic(), outcome.values.shape
        simulate_rest(self.reduced, outcome.values)  # Summing can leave a parameter that the data no longer read.
        variables = self.reduced.layout.unpack(outcome.values.reshape(size, chains * draws))
        rows = job.layout.pack(variables, chains * draws)
        for part, recovered in self.summed.recover(variables, chains * draws, job.rng(RECOVERY_STREAM)):
            job.layout.pack(recovered, part.stop - part.start, rows[:, part])
            job.monitor(Progress("summarising", part.stop / (chains * draws)))
        seconds = outcome.seconds + time.monotonic() - started
        return replace(outcome, values=np.reshape(rows, (-1, chains, draws)), statistics=None, seconds=seconds)
