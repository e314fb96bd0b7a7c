"""Fitting without a sampler, where the posterior has a closed form or finitely many values."""

import time

import numpy as np

from bayesd.analysis.summary import FEWEST_DRAWS
from bayesd.elements import Elements
from bayesd.errors import InputError
from bayesd.exact.finite import Enumeration
from bayesd.exact.solution import NotExact, Solution
from bayesd.exact.solve import solve
from bayesd.methods.job import Job, Method, Outcome, unmeasured
from bayesd.methods.simulation import Simulation
from bayesd.progress import Progress

VALUES_AT_ONCE = 1 << 19
MOST_NOTES = 8
ELEMENTS_NAMED = 3  # A longer variable is described by its first.


def plan(job: Job) -> Method | None:
    """The exact method, if the model allows it."""
    try:
        return _plan(job)
    except NotExact:
        return None


def insist(job: Job) -> Method:
    """The exact method, or an error that says why the model does not allow it."""
    try:
        return _plan(job)
    except NotExact as refusal:
        message = f"This model has no exact solution, because {refusal.reason}. Leave `method` as `auto` to sample it."
        raise InputError(message, refusal.place, field="settings.method") from None


def _plan(job: Job) -> Method:
    return Exact(job, solve(job.model, job.monitor)) if job.model.sampled else Simulation(job)


class Exact:
    name = "exact"

    def __init__(self, job: Job, solution: Solution) -> None:
        self.job, self.solution = job, solution
        if isinstance(solution, Enumeration):
            self.notes = ["The posterior is exact: every combination of the parameters' values was tried."]
        else:
            self.notes = [note for part in job.layout.stored[:MOST_NOTES] for note in self._closed_forms(part)]

    def _closed_forms(self, part: Elements) -> list[str]:
        count, notes = part.offsets.size, []
        for offset in part.offsets[: count if count <= ELEMENTS_NAMED else 1, None]:
            if marginal := self.solution.marginals(part.variable.array, offset):
                others = f", and the other {count - 1:,} elements have their own" if count > ELEMENTS_NAMED else ""
                name = part.variable.element_name(int(offset[0]))
                notes.append(f"{name} has the closed form {marginal.describe()}{others}")
        return notes

    def check(self) -> None:
        """Solving it showed any fault."""

    def run(self) -> Outcome:
        job, started, rng = self.job, time.monotonic(), self.job.rng(0)
        count = job.settings.chains * job.draws
        rows = np.zeros((job.layout.size, count))
        step = max(VALUES_AT_ONCE // sum(latent.array.size for latent in job.model.sampled), 1)
        done, chains = 0, job.settings.chains
        while done < count and not (done >= FEWEST_DRAWS * chains and self._must_stop(done)):
            job.monitor(Progress("sampling", done / count))
            some = rows[:, done : done + step]
            with np.errstate(all="ignore"):
                job.layout.pack(self.solution.draw(rng, some.shape[1]), some.shape[1], some)
            done += some.shape[1]
        kept = done // chains
        late = f"`max_seconds` ran out after {kept:,} draws a chain. Figures with an mcse of 0 are exact all the same."
        values = np.ascontiguousarray(rows[:, : kept * chains]).reshape(len(rows), chains, kept)
        return Outcome(values, unmeasured([late] * (done < count)), time.monotonic() - started, recipe={"drawn": done})

    def _must_stop(self, done: int) -> bool:
        return bool(done >= self.job.replay["drawn"]) if self.job.replay else time.monotonic() > self.job.deadline
