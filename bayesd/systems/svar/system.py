"""A structural VAR as a system: A from the shared engines, then D and B exactly, and all else from those."""

import math
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from bayesd import limits
from bayesd.arrays import Floats
from bayesd.errors import InputError, LimitError
from bayesd.language.data import Data
from bayesd.methods.job import FIRST_DRAWS
from bayesd.progress import Monitor, Progress
from bayesd.schemas.questions import PredictionRequest
from bayesd.schemas.svar import StructuralVar
from bayesd.systems.posterior import SystemPosterior
from bayesd.systems.svar.lag_prior import LagPrior
from bayesd.systems.svar.paths import Dynamics, Steps
from bayesd.systems.svar.program import write_program
from bayesd.systems.svar.regression import Regression
from bayesd.systems.svar.sampling import Sampler
from bayesd.systems.svar.series import continued, read_series
from bayesd.systems.svar.structure import Structure
from bayesd.systems.system import Axis, Fitted, Prediction, Quantity, System, held, refuse_settings, variable
from bayesd.systems.task import Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOTS = ("irf", "cumulative_irf", "variance_share", "cumulative_variance_share", "history", "prior")
COPIES = 4  # Of B, in size, that a recursion holds: B, Phi and two of its own steps.
IMPROPER = (
    "A flat `lag_prior` or a `kappa` of 0 is improper, so the prior has no draws of `B`, responses, decompositions or"
    " forecasts."
)
TILTED = (
    "The mean of `lag_prior` does not meet a long-run restriction, so that restriction also pulls on the priors of `A`"
    " and `D`, here as in the posterior."
)


def _plot(kind: str, posterior: SystemPosterior, vars: Sequence[str] | None) -> "Figure":
    from bayesd.systems.svar import plots  # Matplotlib is slow to load.

    return plots.beside_priors(posterior, vars) if kind == "prior" else plots.by_series_and_shock(kind, posterior, vars)


class StructuralVarSystem(System):
    kind = "structural_var"
    plots: ClassVar = {kind: partial(_plot, kind) for kind in PLOTS}
    forecast_fields = ("horizon",)

    def __init__(self, request: StructuralVar, data: Data) -> None:
        self.request, self.data = request, data
        self.structure = Structure(request.A, request.priors)
        self.series = read_series(request, data)
        labels = _shock_labels(request)
        self.shocks: Axis = labels or self.structure.size
        self.lag_prior = LagPrior(request, self.series, labels)
        self.shown, self.observed = ["A", "det_A", "H", "D"], self.series.names
        self.notes = self.series.notes + self.structure.notes
        self.code = write_program(self.structure)

    def check(self, task: Task) -> str:
        return Sampler(self.structure, self._regression(task), task).check()

    def _regression(self, task: Task) -> Regression:
        settings = task.settings
        if settings.method in ("exact", "abc"):
            refuse_settings(settings, self.kind, "method")
        if (settings.draws or FIRST_DRAWS) > (most := self._most_draws(settings.chains)):
            raise LimitError(
                f"The draws of `B` and `Phi` would be past the limit of {limits.DRAW_VALUES:,} values. Set `draws` to"
                f" at most {most:,}, or use fewer `lags`.",
                field="settings.draws",
            )
        return Regression(
            self.series, self.lag_prior, settings.prior_only, partial(task.monitor, Progress("checking", 0.0))
        )

    def _most_draws(self, chains: int) -> int:
        size = self.structure.size
        return limits.DRAW_VALUES // (COPIES * size * (size + self.series.regressors) * chains)

    def fit(self, task: Task) -> Fitted:
        regression, rng = self._regression(task), task.rng(0)
        sampler = Sampler(self.structure, regression, task)
        method, draws, diagnostics, notes = sampler.sample()
        if (thin := math.ceil(draws.shape[-1] / self._most_draws(draws.shape[-2]))) > 1:
            draws, notes = draws[..., ::thin], [*notes, f"One draw in {thin} was kept, so that `B` fits in memory."]
        drawn = {"A": draws.reshape(*draws.shape[:2], -1)}
        with np.errstate(all="ignore"):
            if regression.rows or regression.kappa.all():
                drawn["D"] = regression.variances(drawn["A"], rng)
            if regression.rows or ("D" in drawn and self.lag_prior.proper):
                tick = partial(task.monitor, Progress("sampling", 1.0))
                drawn["B"] = regression.coefficients(drawn["A"], drawn["D"], rng, tick)
        notes += [IMPROPER] * ("B" not in drawn) + [TILTED] * regression.tilts_prior
        stored = {name: own.reshape(*own.shape[:-1], *draws.shape[2:]) for name, own in drawn.items()}
        details = {"rows": len(self.series.times), "Omega": regression.Omega.tolist(), "S": regression.S.tolist()}
        return Fitted(method, stored, diagnostics, details, sampler.state, notes)

    def quantities(self, posterior: SystemPosterior) -> list[Quantity]:
        size, k, names = self.structure.size, self.series.regressors, self.series.names
        stored, shape = posterior.stored, posterior.values.shape[1:]
        flat = stored["A"].reshape(size, size, -1)
        impacts = self.structure.impacts(flat)
        found = [
            held(variable("A", size, size), stored["A"]),
            held(variable("det_A"), self.structure.determinants(flat).reshape(shape)),
            held(variable("H", size, size), impacts.reshape(stored["A"].shape)),
            held(variable("D", size, defined=np.full(size, "D" in stored)), stored.get("D", np.zeros((size, 1, 1)))),
        ]
        if "B" not in stored:
            return found
        dynamics, stepwise = self._dynamics(posterior, impacts), partial(_stepwise, shape)
        by_horizon, times = (range(self.request.horizon + 1), names, self.shocks), self.series.times
        to_sd = self.request.shock_size == "sd"
        return [
            *found,
            held(variable("B", size, k), stored["B"]),
            Quantity(variable("Phi", size, k), lambda offsets: dynamics.Phi.reshape(-1, *shape)[offsets]),
            stepwise("irf", by_horizon, partial(dynamics.responses, to_sd, False)),
            stepwise("cumulative_irf", by_horizon, partial(dynamics.responses, to_sd, True)),
            stepwise("variance_share", by_horizon, partial(dynamics.variance_shares, False)),
            stepwise("cumulative_variance_share", by_horizon, partial(dynamics.variance_shares, True)),
            stepwise("shock", (times, self.shocks), dynamics.shocks),
            stepwise("history", (times, names, self.shocks), dynamics.history),
            stepwise("baseline", (times, names), dynamics.baseline),
        ]

    def predict(
        self, posterior: SystemPosterior, request: PredictionRequest, rng: np.random.Generator, monitor: Monitor
    ) -> Prediction:
        """New rows, or with no horizon the fitted ones, get one-step forecasts. The horizon follows the last row."""
        if "B" not in posterior.stored:
            raise InputError(IMPROPER)
        series = continued(self.series, request.data) if request.data else self.series
        first = series.times.start if request.data or not request.horizon else series.times.stop
        dynamics, seeds = self._dynamics(posterior), rng.integers(2**63)

        def steps() -> Iterator[Floats]:
            noise = np.random.default_rng(seeds) if request.kind == "observation" else None
            known = dynamics.one_step_forecasts(series, noise) if first in series.times else ()
            for step in chain(known, dynamics.forecasts(series.centred[-series.lags :], noise)):
                monitor(Progress("summarising", 0.0))
                yield step

        axes = range(first, series.times.stop + (request.horizon or 0)), series.names
        return Prediction([_stepwise(posterior.values.shape[1:], "y", axes, steps)], ["y"])

    def _dynamics(self, posterior: SystemPosterior, impacts: Floats | None = None) -> Dynamics:
        flat = {name: draws.reshape(*draws.shape[:-2], -1) for name, draws in posterior.stored.items()}
        return Dynamics(self.series, H=self.structure.impacts(flat["A"]) if impacts is None else impacts, **flat)


def _stepwise(
    shape: tuple[int, ...], name: str, axes: Sequence[Axis], start: Callable[[], Iterator[Floats]]
) -> Quantity:
    result = variable(name, *axes)
    return Quantity(result, Steps(start, result.array.size // result.array.shape[0], shape))


def _shock_labels(request: StructuralVar) -> list[str]:
    labels = [unicodedata.normalize("NFC", label) for label in request.shocks or []]
    if request.shocks is not None and not len(labels) == len(set(filter(str.strip, labels))) == len(request.A):
        raise InputError(
            f"`shocks` needs {len(request.A)} different labels, one for each row of `A`.", field="model.shocks"
        )
    return labels
