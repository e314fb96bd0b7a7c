"""A DCC-GARCH request as an ordinary fit."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayesd import limits
from bayesd.analysis.bridge import Estimate
from bayesd.analysis.summary import FEWEST_DRAWS, defined
from bayesd.answers.evidence import reported
from bayesd.arrays import Floats, Integers
from bayesd.errors import InputError, LimitError
from bayesd.ir.evaluate import Tick, unticked
from bayesd.language.data import Data
from bayesd.methods.choice import MOST_FOR_METROPOLIS
from bayesd.methods.job import FIRST_DRAWS, unmeasured
from bayesd.posterior import Plot
from bayesd.progress import Monitor, Progress
from bayesd.schemas.dcc import DccGarch
from bayesd.schemas.estimates import Mode
from bayesd.schemas.questions import PredictionRequest
from bayesd.schemas.results import MarginalLikelihood
from bayesd.settings import Settings
from bayesd.systems.dcc import modes, sampling
from bayesd.systems.dcc.constraints import GUESSES
from bayesd.systems.dcc.parameters import COUPLED, Parameters
from bayesd.systems.dcc.prior_program import PriorProgram, has_wall
from bayesd.systems.dcc.returns import check_estimable, new_returns, read_returns
from bayesd.systems.dcc.stages import NOTHING, Stages
from bayesd.systems.dcc.target import DccTarget
from bayesd.systems.dcc.ticking import ticker
from bayesd.systems.dcc.uncertainty import freedom
from bayesd.systems.dcc.walk import EXPECTED, PATHS, Future, Walk
from bayesd.systems.posterior import SystemPosterior
from bayesd.systems.system import Fitted, Prediction, Quantity, System, held, refuse_settings, variable
from bayesd.systems.task import Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEWEST_ROWS = 100  # To estimate anything.
DEFAULT_PATHS = 4000
ROW_VALUES = limits.DRAW_VALUES // 16  # In the matrices of all draws for one row, of which a walk holds about 16 sets.


def _plot(kind: str, posterior: SystemPosterior, vars: Sequence[str] | None) -> "Figure":
    figure: Figure = getattr(import_module("bayesd.systems.dcc.plots"), kind)(posterior.system, posterior, vars)
    return figure


class DccSystem(System):
    """It stores `points`, the vectors of all parameters."""

    kind = "dcc_garch"
    plots: ClassVar[Mapping[str, Plot]] = {kind: partial(_plot, kind) for kind in ("volatility", "correlation")}
    forecast_fields = ("horizon", "method", "paths")

    def __init__(self, request: DccGarch, data: Data) -> None:
        if request.dynamics == "diagonal" and request.correlation == "constant":
            raise InputError("Constant correlations have no `dynamics`. Leave it out.", field="model.dynamics")
        self.request, self.data, self.returns = request, data, read_returns(request.series, data)
        self.parameters = parameters = Parameters(request, self.returns)
        check_estimable(self.returns, FEWEST_ROWS if parameters.priors else 0)
        self.shown, self.observed = list(parameters.places), self.returns.names
        candidates = {"joint": parameters.of_joint, "fixed_margins": parameters.of_correlations, "two_stage": NOTHING}
        self.sampled = parameters.free(candidates[request.estimation])
        self.notes = self.returns.notes.copy()
        if unheeded := [place for place in parameters.priors if place in parameters.keys and place not in self.sampled]:
            self.notes.append(f"The prior of {parameters.listed(unheeded)} is not used, since that is maximised.")
        if request.estimation == "joint" and parameters.free(parameters.margins[-1]).size:
            self.notes.append(
                "`margin_distribution` plays no part in the joint likelihood, which has `distribution`. `margin_nu` is"
                " maximised afterwards, for `margin_log_likelihood`."
            )

    def stages(self, tick: Tick = unticked, heeded: Integers = NOTHING) -> Stages:
        return Stages(self.parameters, self.returns.values, self.request.centre_nbar, tick, heeded)

    def anchors(self, margins: Floats | None = None) -> Floats:
        """Points within the priors and the constraints, as columns. They keep any `margins` that are given."""
        stages = self.stages(heeded=self.sampled)
        starts = [stages.margin_start(guess) if margins is None else margins for guess in range(len(GUESSES))]
        return np.transpose([stages.correlation_start(start, guess) for guess, start in enumerate(starts)])

    def target(self, anchors: Floats, places: Integers, scored: bool) -> DccTarget:
        likelihood = self.stages().likelihood.at(anchors[:, 0])
        program = PriorProgram(self.parameters, places, anchors[:, 0], likelihood if scored else None)
        return DccTarget(program, likelihood, anchors, scored)

    def check(self, task: Task) -> str:
        settings = task.settings
        self.anchors()  # The priors may leave no room for the constraints.
        refuse_settings(settings, self.kind, "init", *["prior_only"] * (self.request.estimation != "joint"))
        if not self.sampled.size:
            refuse_settings(settings, self.kind, "method", "prior_only")
            return "two_stage" if self.parameters.priors else "fixed"
        if settings.method not in ("nuts", "metropolis"):
            refuse_settings(settings, self.kind, "method")
        if (wanted := settings.draws or FIRST_DRAWS) > (most := self._most_draws(settings)):
            message = f"{settings.chains} chains of {wanted:,} draws are too many. Set `draws` to at most {most:,}."
            raise LimitError(message, field="settings.draws")
        if settings.method != "auto":
            return settings.method
        walled = has_wall(self.parameters, self.sampled) and self.sampled.size <= MOST_FOR_METROPOLIS
        return "metropolis" if walled else "nuts"

    def _most_draws(self, settings: Settings) -> int:
        return min(
            ROW_VALUES // (max(self.parameters.series**2, len(self.parameters.fixed)) * settings.chains), limits.DRAWS
        )

    def _maximise(self, task: Task) -> tuple[Floats, list[str], list[str]]:
        """The point at which whatever is not sampled peaks, with any problems and notes."""
        stages = self.stages(ticker(task.monitor, "warmup", math.inf if task.replay else task.deadline))
        found = list(stages.two_stage(not self.sampled.size)) if self.request.estimation != "joint" else []
        point = found[-1][1].point if found else stages.margin_start()
        if not stages.correlations().free.size:  # Fixed dynamics must suit the margins as they ended.
            point = stages.correlation_start(point)
        problems = [
            f"The search for {self.parameters.listed(stage.free)} did not converge. Try a simpler model, or fix some."
            for stage, peak in found
            if not peak.converged
        ]
        with np.errstate(all="ignore"):
            freedoms = [freedom(stage, peak.point) for stage, peak in found]
        return point, problems, modes.remarks_on(self.parameters, freedoms)

    def fit(self, task: Task) -> Fitted:
        method, joint = self.check(task), self.request.estimation == "joint"
        point, problems, notes = self._maximise(task)
        if self.sampled.size:
            fitted = self._sample(task, method, self.anchors(None if joint else point))
        else:
            fitted = Fitted(method, {"points": point[:, None, None]}, unmeasured([]))
        points, stages = fitted.draws["points"], self.stages(ticker(task.monitor, "summarising"))
        for series in range(self.parameters.series if joint else 0):
            if (stage := stages.margin(series, only_tails=True)).free.size:
                points[stage.free] = stage.maximise([_mean(points)]).point[stage.free]
        details = self._details(stages, _mean(points))
        if details["log_likelihood"] is None and not self.sampled.size:
            problems.append("The likelihood is undefined at these parameters.")
        problems += fitted.diagnostics.problems
        diagnostics = fitted.diagnostics.model_copy(update={"reliable": not problems, "problems": problems})
        return replace(fitted, diagnostics=diagnostics, details=details, notes=notes + fitted.notes)

    def _sample(self, task: Task, method: str, anchors: Floats) -> Fitted:
        task.monitor(Progress("compiling", 0.0))
        started = time.monotonic()
        target = self.target(anchors, self.sampled, not task.settings.prior_only)
        task.compile_s += time.monotonic() - started
        names, replay = [self.parameters.names[place] for place in self.sampled], task.replay and task.replay["state"]
        values, diagnostics, run = sampling.sample(target, method, names, task, self._most_draws(task.settings), replay)
        points, task.sampler = np.tile(anchors[:, :1, None], (1, *values.shape[1:])), run.journal
        points[self.sampled] = values
        return Fitted(method, {"points": points}, diagnostics, state=run.recipe, notes=run.notes)

    def _details(self, stages: Stages, point: Floats) -> dict[str, Any]:
        margins = {name: defined(stages.margin(k).evaluate(point)[0]) for k, name in enumerate(self.returns.names)}
        height, (qbar, nbar) = stages.likelihood(point), np.vectorize(defined, [object])(stages.likelihood.moments)
        return {
            "rows": len(self.returns.times),
            "log_likelihood": defined(height),
            "margin_log_likelihood": margins,
            "Qbar": qbar.tolist(),
            "Nbar": nbar.tolist(),
        }

    def walk(self, points: Floats, tick: Tick = unticked, new: Floats | None = None, future: Future = EXPECTED) -> Walk:
        returns = self.returns.values if new is None else np.hstack([self.returns.values, new])
        flat = points.reshape(len(points), -1)
        return Walk(returns, len(self.returns.times), self.request.centre_nbar, flat, tick, future)

    def _paths(self, walk: Walk, names: Sequence[str], times: range, chains: int) -> list[Quantity]:
        def values(name: str, offsets: Integers) -> Floats:
            found = walk.elements(name, offsets, times.start - self.returns.times.start)
            return found.reshape(len(found), chains, found.shape[1] // chains)

        return [
            Quantity(variable(name, times, *[self.returns.names] * PATHS.get(name, 1)), partial(values, name))
            for name in names
        ]

    def quantities(self, posterior: SystemPosterior) -> list[Quantity]:
        points, parameters = posterior.stored["points"], self.parameters
        own = [held(parameters.variables[name], points[places]) for name, places in parameters.places.items()]
        paths = self._paths(self.walk(points), list(PATHS), self.returns.times, points.shape[1])
        return own + paths

    def predict(
        self, posterior: SystemPosterior, request: PredictionRequest, rng: np.random.Generator, monitor: Monitor
    ) -> Prediction:
        points, horizon, times = posterior.stored["points"], request.horizon or 0, self.returns.times
        new, notes = None if request.data is None else new_returns(self.returns, request.data), []
        if new is not None or horizon:
            times = range(times.stop, times.stop + (0 if new is None else new.shape[1]) + horizon)
        else:
            notes.append("With no `horizon` or `data`, each fitted row is forecast from those before it.")
        method = (request.method or "r") if horizon > 1 else "r"
        if horizon > 1 and method != "simulate" and self.request.correlation == "adcc":
            method = "simulate"
            notes.append("Asymmetric correlations have no approximate forecast, so paths were simulated.")
        asked = {name.partition("[")[0].strip() for name in request.vars or ["y"]}
        noisy = request.kind == "observation" and "y" in asked
        random = method == "simulate" or noisy or (horizon > 0 and "residual" in asked)
        repeats = math.ceil(max(request.paths or DEFAULT_PATHS, FEWEST_DRAWS) / points[0].size) if random else 1
        if points[0].size * repeats > (most := ROW_VALUES // max(self.parameters.series**2, len(points))):
            raise LimitError(
                f"That is past the limit of {most:,} paths for this model. Set `paths` lower.", field="paths"
            )
        future = Future(method, noisy, repeats, int(rng.integers(2**63)))
        walk = self.walk(points, ticker(monitor, "summarising"), new, future)
        paths = self._paths(walk, ["y", *PATHS], times, points.shape[1])
        return Prediction(paths, ["y"], repeats, notes)

    def mode(self, posterior: SystemPosterior, monitor: Monitor, prob: float) -> Mode:
        points, tick = posterior.stored["points"], ticker(monitor, "summarising")
        if not self.sampled.size:
            return modes.two_stage_mode(self.stages(tick), _mean(points), prob)
        if posterior.settings.prior_only:
            raise self._lacks("mode", " Fit it again without `prior_only`.")
        starts = np.vstack([_mean(points), points[:, :3, -1].T])
        found = modes.posterior_modes(self.stages(tick, self.sampled), self.stages(tick), self.sampled, starts, prob)
        given = ["The margins are held at their own estimates, whose error the standard errors leave out."]
        return found.model_copy(update={"notes": given * (self.request.estimation != "joint") + found.notes})

    def marginal_likelihood(self, posterior: SystemPosterior, monitor: Monitor) -> MarginalLikelihood:
        point, improper = _mean(posterior.stored["points"]), list(self.improper_priors())
        cut = self.sampled[[self.parameters.kinds[place] in COUPLED for place in self.sampled]]
        if reason := self._why_no_evidence(posterior.settings):
            found = Estimate(None, None, False, [reason], "none")
        elif not self.sampled.size:
            found = Estimate(defined(self.stages().likelihood(point)), 0.0, True, [], "exact")
        else:
            target = self.target(point[:, None], self.sampled, True)
            prior = self.target(point[:, None], cut, False) if cut.size else None
            found = sampling.log_evidence(target, posterior.stored["points"], prior, posterior.settings, monitor)
        return reported(found, improper, posterior.recipe["reliable"])

    def _why_no_evidence(self, settings: Settings) -> str | None:
        if settings.prior_only:
            return "This fit ignores the observations. For their marginal likelihood, fit again without `prior_only`."
        if self.parameters.free(self.parameters.of_joint).size > self.sampled.size:
            return "Parameters that are maximised are not integrated over. Fit again with `estimation: joint`."
        return None

    def scored(self) -> Floats:
        return self.returns.values[np.argsort(self.returns.names)].T

    def improper_priors(self) -> dict[str, str]:
        priors = {self.parameters.names[place]: self.parameters.priors[place] for place in self.sampled}
        return {name: prior.text for name, prior in priors.items() if not prior.proper}


def _mean(points: Floats) -> Floats:
    """It is exact for parameters that never move."""
    first = points[:, 0, 0]
    return np.where((points == first[:, None, None]).all(axis=(1, 2)), first, points.mean(axis=(1, 2)))
