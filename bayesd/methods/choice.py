"""Which method fits a model. `auto` is exact where it can be, and never picks an approximation."""

from collections.abc import Callable
from dataclasses import replace

from bayesd.errors import BayesdError
from bayesd.methods import exact, gibbs, summed
from bayesd.methods.abc import Abc
from bayesd.methods.chains import Metropolis, Nuts
from bayesd.methods.job import Job, Method, Outcome
from bayesd.methods.jumps import density_jumps
from bayesd.methods.laplace import Laplace
from bayesd.methods.scouting import MISSED_MODE
from bayesd.methods.simulation import Simulation
from bayesd.methods.smc import Smc

BY_NAME: dict[str, Callable[[Job], Method]] = {"nuts": Nuts, "metropolis": Metropolis, "smc": Smc, "laplace": Laplace}
MOST_FOR_METROPOLIS = 50  # Parameters. With more, NUTS does better even across jumps.
MOST_FOR_SMC = 20
SEPARATE_MODES = 1.2  # An R-hat that slow mixing alone seldom explains.


def choose(job: Job) -> Method:
    asked = job.settings.method
    if asked == "exact":
        return exact.insist(job)
    if asked == "abc":
        return Abc(job)
    if not job.model.sampled:
        return Simulation(job)
    if method := (exact.plan(job) if asked == "auto" else None) or summed.plan(job, choose):
        return method
    if asked in ("auto", "nuts", "metropolis") and (method := gibbs.plan(job)):
        return method
    if asked != "auto":
        return BY_NAME[asked](job)
    size = int(job.layout.judged.sum())
    if size <= MOST_FOR_METROPOLIS and (jump := density_jumps(job.model)):
        method = Metropolis(job)
        method.notes.append(jump)
        return method
    return _NutsOrSmc(job) if size <= MOST_FOR_SMC and not job.model.improper_priors else Nuts(job)


class _NutsOrSmc:
    """Chains cannot weigh modes that they do not cross between. If there are such modes, SMC starts over."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._method: Method = Smc(job) if job.replay and job.replay.get("after_nuts") else Nuts(job)
        self.name, self.notes = self._method.name, self._method.notes

    def check(self) -> None:
        self._method.check()

    def run(self) -> Outcome:
        first = self._method.run()
        apart = (first.diagnostics.max_rhat or 0) > SEPARATE_MODES or MISSED_MODE in first.diagnostics.problems
        if self.job.replay is not None or not apart:
            return first
        try:
            smc = Smc(self.job)
            second = smc.run()
        except BayesdError:
            return first
        if not second.diagnostics.reliable:
            return first
        self.name = smc.name
        self.notes = [
            "The posterior has modes that NUTS did not cross between, so SMC was used to weigh them.",
            *smc.notes,
        ]
        return replace(second, seconds=first.seconds + second.seconds, recipe=second.recipe | {"after_nuts": True})
