"""A program and its data -> a posterior."""

import hashlib
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from bayesd import limits, native
from bayesd.analysis import summary
from bayesd.analysis.summary import COLUMNS, Statistics, measure, summary_rows
from bayesd.analysis.verdict import diagnose
from bayesd.arrays import Floats
from bayesd.compiled import CompiledModel
from bayesd.compiler.forward import Forward
from bayesd.elements import Elements, Layout
from bayesd.engines import sample as engine
from bayesd.errors import InputError, LimitError
from bayesd.language.build import build_model
from bayesd.language.data import Data
from bayesd.language.model import Model
from bayesd.posterior import Posterior
from bayesd.progress import Monitor, Progress, unwatched
from bayesd.results import Diagnostics, FitReport, ModelReport, SummaryRow
from bayesd.settings import Settings

SUMMARY_ROWS = 200
DEFAULTS = Settings()


def compile_target(code: str, data: Data) -> CompiledModel:
    """The log density and gradient of a program, as the engines see them."""
    return CompiledModel(build_model(code, data))


def check(code: str, data: Data, settings: Settings = DEFAULTS) -> ModelReport:
    """Find whatever faults can be found without sampling."""
    fitting = _Fitting(build_model(code, data, settings.prior_only), settings)
    fitting.check_start()
    return ModelReport(**fitting.description(), code=code, improper_priors=fitting.model.improper_priors)


def fit(
    code: str,
    data: Data,
    settings: Settings = DEFAULTS,
    monitor: Monitor = unwatched,
    replay: dict[str, Any] | None = None,
    idle_cores: Callable[[], int] = lambda: 0,
) -> Posterior:
    """Given an earlier posterior's `recipe`, `replay` repeats its draws."""
    started = time.monotonic()
    monitor(Progress("checking", 0.0))
    model = build_model(code, data, settings.prior_only)
    monitor(Progress("compiling", 0.0))
    return _Fitting(model, settings, monitor).run(started, replay)


def restore(code: str, data: Data, settings: Settings, values: Floats, recipe: dict[str, Any]) -> Posterior:
    """A posterior from its stored `values` and `recipe`, without sampling."""
    return Posterior(build_model(code, data, settings.prior_only), values, recipe)


def warm_up() -> None:
    """Compile or load all native code that does not depend on the model, so that the first fit does not wait."""
    native.precompile()
    engine.precompile()
    summary.precompile()
    code = "y ~ normal(a[g], s); a[1:2] ~ normal(0, t); s ~ gamma(2, 1); t ~ gamma(2, 1)"
    fit(code, {"y": np.cos(np.arange(40)), "g": 1 + np.arange(40) % 2}, Settings(draws=50)).marginal_likelihood()


class _Fitting:
    def __init__(self, model: Model, settings: Settings, monitor: Monitor = unwatched) -> None:
        if settings.seed is None:
            settings = settings.model_copy(
                update={"seed": int.from_bytes(hashlib.sha256(model.code.encode()).digest()[:7])}
            )
        self.model, self.settings, self.monitor = model, settings, monitor
        self.rng = np.random.default_rng([settings.seed or 0, 1])
        elements = max(sum({latent.array: latent.array.size for latent in model.latents}.values()), 1)
        self.max_draws = min(limits.DRAW_VALUES // (elements * settings.chains), limits.DRAWS)
        if (settings.draws or engine.FIRST_DRAWS) > self.max_draws:
            raise LimitError(
                f"{settings.chains} chains of {settings.draws or engine.FIRST_DRAWS:,} draws of {elements:,} elements"
                f" are past the limit of {limits.DRAW_VALUES:,} values. Set `draws` to at most {self.max_draws:,}.",
                field="settings.draws",
            )
        self.layout, self.target = Layout(model), CompiledModel(model, settings.init)
        self._measured: tuple[tuple[int, ...], Floats, Floats, Statistics] | None = None

    def description(self) -> dict[str, Any]:
        model, guided = self.model, self.target.coordinates.effects
        notes = []
        if guided:
            names = ", ".join(f"`{name}`" for name in guided)
            notes.append(
                f"Each element of {names} is sampled between its centred and non-centred forms, as its data suit."
            )
        method = "nuts" if self.target.dimension else "exact"
        return {
            "parameters": model.parameters,
            "observed": model.observed,
            "predicted": model.predicted,
            "method": method,
            "notes": notes,
        }

    def check_start(self) -> None:
        for spread in (1.0, 0.1, 0.01, 3.0, 0.0):
            if np.isfinite(self.target.evaluate(self.target.starts(self.rng, 4, spread))[0]).any():
                return
        if error := self.target.explain_failure(self.rng):
            raise error

    def run(self, started: float, replay: dict[str, Any] | None) -> Posterior:
        compiled = time.monotonic()
        run = self._sample(started + self.settings.max_seconds, replay)
        sampled = time.monotonic()
        self.monitor(Progress("summarising", 0.0))
        values, statistics = self._measure(run.points)
        self._predict(values)
        diagnostics = self._diagnose(statistics, run.divergences, run.problems + self._improper())
        recipe = {"engine": run.recipe, "seed": self.settings.seed, "reliable": diagnostics.reliable}
        posterior = Posterior(self.model, values, recipe, self.layout)
        description = self.description()
        posterior.report = FitReport(
            **description | {"notes": description["notes"] + run.notes},
            diagnostics=diagnostics,
            summary=self._first_rows(posterior, statistics),
            summary_complete=self.layout.size + len(self.layout.derived) <= SUMMARY_ROWS,
            compile_s=compiled - started,
            sample_s=sampled - compiled,
        )
        return posterior

    def _sample(self, deadline: float, replay: dict[str, Any] | None) -> engine.Run:
        settings = self.settings
        if not self.target.dimension:
            return engine.Run(np.zeros((0, settings.chains, settings.draws or engine.FIRST_DRAWS)), 0, [], [], 0, {})
        try:
            return engine.sample(
                self.target, settings, self._judge, self.monitor, deadline, self.max_draws, replay and replay["engine"]
            )
        except InputError as error:
            raise (self.target.explain_failure(self.rng) or error) from None

    def _judge(self, points: Floats, margin: bool) -> bool:
        return self._diagnose(self._measure(points)[1], 0, [], margin).reliable

    def _measure(self, points: Floats) -> tuple[Floats, Statistics]:
        """The stored rows, and the statistics of those that are judged. The last look is usually the final one."""
        ends = points[:, :, [0, -1]]
        if self._measured is None or self._measured[0] != points.shape or not np.array_equal(self._measured[1], ends):
            self._measured = None  # Free its memory first.
            dimension, chains, draws = points.shape
            rows = self.layout.pack(self.target.variables(points.reshape(dimension, chains * draws)), chains * draws)
            values, judged = rows.reshape(-1, chains, draws), self.layout.judged
            circular = self.layout.circular(self.layout.stored)[judged]
            statistics = measure(values if judged.all() else values[judged], circular, monitor=self.monitor)
            self._measured = points.shape, ends, values, statistics
        return self._measured[2:]

    def _diagnose(
        self, statistics: Statistics, divergences: int, problems: list[str], margin: bool = False
    ) -> Diagnostics:
        rows = np.flatnonzero(self.layout.judged)
        if not rows.size:
            return Diagnostics(
                reliable=not problems,
                problems=problems,
                max_rhat=None,
                min_ess_bulk=None,
                min_ess_tail=None,
                divergences=0,
            )
        return diagnose(lambda k: self.layout.name_of(int(rows[k])), statistics, divergences, problems, margin)

    def _improper(self) -> list[str]:
        return [
            f"`{name}` has an improper prior and no observation depends on it, so its posterior is improper."
            " Give it a proper prior."
            for name in self.model.uninformed_improper
        ]

    def _predict(self, values: Floats) -> None:
        """Fill in the rows that no engine sampled."""
        model, rows = self.model, values.reshape(len(values), values.shape[1] * values.shape[2])
        simulated = [latent for latent in model.latents if latent not in model.sampled]
        if simulated:
            sampled = self.layout.unpack(rows, {latent.array for latent in model.sampled})
            outputs = list(dict.fromkeys(latent.array for latent in simulated))
            forward = Forward([*model.defines, *simulated], outputs, list(sampled))
            self.layout.pack(forward(sampled, rows.shape[1], self.rng), rows.shape[1], rows)

    def _first_rows(self, posterior: Posterior, statistics: Statistics) -> list[SummaryRow]:
        chosen, room = [], SUMMARY_ROWS
        for part in self.layout.select(None):
            chosen.append(Elements(part.variable, part.offsets[:room]))
            room -= chosen[-1].offsets.size
        names = [name for part in chosen for name in part.names()]
        judged = np.zeros(len(names), np.bool_)
        judged[: self.layout.size] = self.layout.judged[: len(names)]
        ends = np.cumsum([part.offsets.size for part in chosen])
        rest = [
            Elements(part.variable, part.offsets[~done])
            for part, done in zip(chosen, np.split(judged, ends[:-1]), strict=False)
        ]
        rest = [part for part in rest if part.offsets.size]
        others = measure(posterior.values_of(rest), self.layout.circular(rest))
        order = np.argsort(np.argsort(~judged, kind="stable"))
        columns = {
            c: np.concatenate([getattr(statistics, c)[: judged.sum()], getattr(others, c)])[order] for c in COLUMNS
        }
        return summary_rows(names, Statistics(**columns, chains=others.chains, draws=others.draws))
