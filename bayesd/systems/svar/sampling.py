"""Draws of A, by whichever method suits its structure.

The density is zero where det(A) is, and each way to match equations with shocks has its own piece of the ridge. A
chain of local steps stays in the piece where it starts, and can look converged without a tenth of the mass. So `auto`
uses walkers that leap between the pieces, and SMC where those cannot run or do not mix.
"""

import time
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayesd.analysis.summary import FEWEST_DRAWS, measure
from bayesd.analysis.verdict import diagnose
from bayesd.arrays import Floats
from bayesd.engines.clock import OutOfTime
from bayesd.engines.replay import TOO_SOON, clock_for, where_stopped
from bayesd.errors import FitError, InputError, LimitError
from bayesd.methods.job import FIRST_DRAWS
from bayesd.programs import fitting
from bayesd.progress import Progress
from bayesd.schemas.results import Diagnostics
from bayesd.sources import Source
from bayesd.systems.svar import ridge
from bayesd.systems.svar.program import program_data, write_program
from bayesd.systems.svar.regression import Regression
from bayesd.systems.svar.structure import Structure
from bayesd.systems.svar.walkers import Walkers
from bayesd.systems.task import Task

TUNING = ("init", "warmup", "target_accept")
NO_SUPPORT = (
    "Hardly any `A` that its elements' priors allow also meets those in `priors`. Check that their signs agree: `H` is"
    " the inverse of `A`, and swapping two equations flips the sign of `det_A`."
)
LOCAL = (
    "Chains seldom cross between the separate modes that this posterior can have, and may miss one without a sign."
    " With continuous priors and `method` left out, the modes are weighed."
)
SLOW = (
    "The walkers did not forget where they started, so the modes may have the wrong weights. Try narrower priors, or"
    " sign restrictions that tell the equations apart."
)
CUT_SHORT = "Time ran out, so there are few draws and they may be far off. Raise `settings.max_seconds`."


class Sampled(NamedTuple):
    method: str
    draws: Floats  # (n, n, chains, draws)
    diagnostics: Diagnostics
    notes: list[str]


class Sampler:
    def __init__(self, structure: Structure, regression: Regression, task: Task) -> None:
        self._structure, self._regression, self._task = structure, regression, task
        settings, self._free = task.settings, np.isnan(structure.fixed)
        total = "log_likelihood" if regression.rows else "log_prior" if regression.tilts_prior else None
        self._source = Source(write_program(structure, total), program_data(regression))
        self._walks = settings.method == "auto" and bool(regression.rows) and ridge.suits(structure)
        self._one_piece = not structure.further and (structure.is_recursive() or not total)
        continuous = all(prior.distribution.support.continuous for prior in structure.free.values())
        self._engine = "smc" if settings.method == "auto" and continuous and not self._one_piece else settings.method
        self._clock = clock_for(task.monitor, task.deadline, task.replay and task.replay["state"])

    @property
    def state(self) -> dict[str, Any]:
        """For a replay."""
        return where_stopped(self._clock)

    def check(self) -> str:
        with np.errstate(all="ignore"), suppress(OutOfTime):
            if self._walks and self._walkers.start():
                return "metropolis"
        try:
            return fitting.check(self._source, self._task.settings.model_copy(update={"method": self._engine})).method
        except InputError as error:
            raise self._explained(error) from None

    def sample(self) -> Sampled:
        with np.errstate(all="ignore"):
            walked = self._walk() if self._walks else None
        if walked is None:
            return self._by_engine()
        if walked.diagnostics.reliable or self._clock.expired or not self._needs_second_try(walked):
            return walked
        with suppress(InputError, FitError):
            if (second := self._by_engine()).diagnostics.reliable:
                return second
        return walked

    def _needs_second_try(self, walked: Sampled) -> bool:
        """No engine can mend a shortage of draws that the user chose."""
        if replay := self._task.replay:
            return bool(replay["programs"])
        return SLOW in walked.diagnostics.problems or self._task.settings.draws is None

    @cached_property
    def _walkers(self) -> Walkers:
        task, structure, regression, started = self._task, self._structure, self._regression, time.monotonic()
        task.monitor(Progress("compiling", 0.0))
        target = fitting.compile_target(write_program(structure, unbounded=True), self._source.data)
        task.compile_s += time.monotonic() - started
        proposals = ridge.ridge_of(structure, regression.whitener(), regression.rows)
        return Walkers(
            proposals, self._free, lambda x: target.evaluate(x)[0], task.settings.chains, task.rng(1), self._clock
        )

    def _walk(self) -> Sampled | None:
        walkers, wanted = self._walkers, self._task.settings.draws or FIRST_DRAWS
        try:
            if not walkers.start():
                return None
            problems = [] if walkers.tune() else [SLOW]
            if not problems or self._task.settings.draws:  # Otherwise the last trial's draws are as good as any.
                walkers.sample(wanted)
        except OutOfTime:
            problems = [CUT_SHORT]
        draws = walkers.chains(wanted)
        if draws.shape[-1] < FEWEST_DRAWS:
            raise FitError(TOO_SOON)
        names = list(self._structure.priors)[: len(self._structure.free)]
        statistics = measure(draws[self._free], np.zeros(len(names), np.bool_), monitor=self._task.monitor)
        draws[~self._free] = self._structure.fixed[~self._free][:, None, None]  # They were off by rounding.
        note = (
            f"{walkers.count} walkers drew rows of `A` afresh along the ridge, and kept one step in {walkers.thin:,}."
        )
        diagnostics = diagnose(names.__getitem__, statistics, 0, problems)
        return Sampled("metropolis", draws, diagnostics, [note, *self._unheeded()])

    def _by_engine(self) -> Sampled:
        try:
            found = self._task.sample(self._source.code, self._source.data, method=self._engine)
        except InputError as error:
            raise self._explained(error) from None
        report, draws = found.report, found.draws(["A"]).values
        notes = report.notes + (self._unheeded() if self._engine != self._task.settings.method else [])
        notes += [LOCAL] * (report.method not in ("smc", "exact") and not self._one_piece)
        return Sampled(report.method, draws.reshape(*self._free.shape, *draws.shape[1:]), report.diagnostics, notes)

    def _unheeded(self) -> list[str]:
        given = [name for name in TUNING if getattr(self._task.settings, name) is not None]
        return [f"`{name}` is for `method: nuts`, and this fit had no need of it." for name in given]

    def _explained(self, error: InputError) -> InputError:
        """The user did not write the program, so a place in it would mean nothing."""
        if isinstance(error, LimitError) or (error.field or "").startswith("settings"):
            return error
        priors = [prior.distribution for prior in self._structure.free.values()]
        if self._structure.further and all(prior.proper and prior.support.continuous for prior in priors):
            return InputError(NO_SUPPORT, field="model.priors")
        return InputError(f"`A` cannot be sampled under these priors. {error.message}", field="model.A")
