"""The posterior by MC³: chains from scattered starts, thinned more and more until they are reliable."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from bayesd.analysis.summary import FEWEST_DRAWS, Statistics, measure
from bayesd.analysis.verdict import diagnose
from bayesd.arrays import Floats
from bayesd.engines.clock import Clock, OutOfTime
from bayesd.errors import FitError
from bayesd.methods.job import FIRST_DRAWS
from bayesd.progress import Monitor, Progress
from bayesd.schemas.results import Diagnostics
from bayesd.systems.averaging import chain
from bayesd.systems.averaging.chain import Best, Target, Trace
from bayesd.systems.averaging.drawing import draw_parameters
from bayesd.systems.averaging.shrinkage import FixedG
from bayesd.systems.averaging.signs import Signs
from bayesd.systems.averaging.space import Coefficients, Found, Models, Space
from bayesd.systems.averaging.total import estimate_total
from bayesd.systems.task import Task

WARMUP_DRAWS = 250
STEPS_PER_PREDICTOR = 20  # Between kept draws, to begin with.
GROWTH = 4
MOST_THINNING = 1 << 17
STEPS_AT_ONCE = 1 << 16
# The least effective size, as a share of the draws, that is worth more thinning; and that which more would not raise.
POOR_SHARE, GOOD_SHARE = 0.1, 0.5
CHAIN_STREAMS = 10


class Chains:
    def __init__(self, space: Space, top_models: int, task: Task) -> None:
        design, prior, rng = space.design, space.prior, task.rng(1)
        related, keys = prior.needs.any(axis=0) | prior.needs.any(axis=1), rng.integers(1 << 62, size=design.count)
        scoring = space.g.scoring(task.monitor)
        self._target = Target(
            design.correlations, len(prior.always), prior.needs, related, prior.log_odds, prior.log_size, keys, scoring
        )
        # Starts run from the smallest model to the largest, since the posterior may have a mode at either end.
        self._states = []
        for share in np.linspace(0, 1, task.settings.chains):
            task.monitor(Progress("warmup", 0.0))
            wanted = prior.parents_first(rng.permutation(prior.free).tolist())
            room = min(len(wanted), design.largest_size - len(prior.always))
            self._states.append(chain.start(space, self._target, wanted[: round(share * room)]))
        self._streams = [task.rng(CHAIN_STREAMS + c).spawn(2) for c in range(task.settings.chains)]
        self._best = Best(
            np.zeros((top_models, design.count), np.bool_), np.full(top_models, -np.inf), np.zeros(top_models, np.int64)
        )
        self.clock = Clock(task.monitor, task.deadline, task.replay and task.replay["state"]["stop_at"])
        if task.replay:
            self.clock.deadline = np.inf

    def run(self, draws: int, thin: int, phase: str) -> Trace:
        """As (chains, draws, ...), with fewer draws if time runs out."""
        trace, done = Trace.empty(len(self._states), draws, len(self._target.keys)), 0
        parts = [trace.part(c) for c in range(len(self._states))]
        try:
            while done < draws * thin:
                self.clock.progress = Progress(phase, done / (draws * thin))
                steps = min(self.clock.grant(), draws * thin - done, STEPS_AT_ONCE)
                for state, part, (choices, patience) in zip(self._states, parts, self._streams, strict=True):
                    noise = choices.random(steps), patience.standard_exponential(steps)
                    chain.advance(self._target, state, self._best, part, *noise, done, thin)
                done += steps
                self.clock.charge(steps)
        except OutOfTime:
            return trace.part(np.s_[:, : done // thin])
        return trace

    @property
    def steps(self) -> int:
        return self.clock.rounds * len(self._states)

    @property
    def acceptance(self) -> float:
        return float(sum(state.counters[chain.ACCEPTED] for state in self._states) / self.steps)

    def best(self) -> Models:
        order = np.argsort(-self._best.log_weight, kind="stable")[: np.isfinite(self._best.log_weight).sum()]
        return Models(self._best.included[order], self._best.log_weight[order])


class _Run(NamedTuple):
    trace: Trace
    thin: int
    draws: dict[str, Floats]
    names: list[str]
    statistics: Statistics

    def diagnose(self, problems: list[str], margin: bool = False) -> Diagnostics:
        return diagnose(self.names.__getitem__, self.statistics, 0, problems, margin)

    def needs_thinning(self) -> bool:
        least = np.fmin.reduce([*self.statistics.ess_bulk, *self.statistics.ess_tail]) / self.trace.log_weight.size
        return bool(least < POOR_SHARE or (least < GOOD_SHARE and not self.diagnose([], margin=True).reliable))


def sample_models(space: Space, top_models: int, task: Task) -> Found:
    settings, chains = task.settings, Chains(space, top_models, task)
    thin, run, problems = STEPS_PER_PREDICTOR * max(len(space.prior.free), 1), None, list[str]()
    warmup = chains.run(WARMUP_DRAWS if settings.warmup is None else settings.warmup, thin, "warmup")
    while not chains.clock.expired:  # Each run is the warm-up of the next.
        trace = chains.run(settings.draws or FIRST_DRAWS, thin, "sampling")
        if chains.clock.expired and (run or trace.log_weight.shape[1] < FEWEST_DRAWS):
            break
        run = _assess(space, trace, thin, task)
        if not run.needs_thinning():
            break
        if thin >= MOST_THINNING:
            if not run.diagnose([]).reliable:
                problems.append(
                    f"The chains mix too slowly, though only one step in {thin:,} was kept. Very different models may"
                    " fit alike. Try fewer predictors, or a smaller `expected_size`."
                )
            break
        thin = min(thin * GROWTH, MOST_THINNING)
    if run is None:
        if warmup.log_weight.shape[1] < FEWEST_DRAWS:
            raise FitError("`max_seconds` ran out before there were any draws.", field="settings.max_seconds")
        run = _assess(space, warmup, thin, task)
    if chains.clock.expired:
        problems.append("`max_seconds` ran out before the chains had run long enough. Allow more time.")

    coefficients, moments = _rao_blackwellised(space, run.trace, task.monitor)
    sizes = run.trace.included.sum(axis=2).ravel()
    return Found(
        draws=run.draws,
        diagnostics=run.diagnose(problems),
        coefficients=coefficients,
        moments=moments,
        size_posterior=np.bincount(sizes, minlength=space.design.count + 1) / sizes.size,
        best=chains.best(),
        total=estimate_total(space, run.trace, task.rng(3), task.monitor),
        details={"steps": chains.steps, "thinning": run.thin, "acceptance": chains.acceptance},
        state={"stop_at": chains.clock.rounds if chains.clock.expired else None},
        notes=[f"The models were sampled by MC³, keeping one step in {run.thin:,}."],
    )


def _assess(space: Space, trace: Trace, thin: int, task: Task) -> _Run:
    """What never varies is not judged: a predictor that is out of every draw is a finding, and no stuck chain."""
    draws = draw_parameters(space, trace.included, trace.unexplained, task.rng(2), task.monitor)
    series = {
        f"{name}[{label}]": row
        for name in ("included", "beta")
        for label, row in zip(space.design.names, draws[name], strict=True)
    }
    series |= {name: draws[name] for name in ("intercept", "sigma")}
    series["size"] = draws["included"].sum(axis=0)
    series["log model weight"] = trace.log_weight.round(6)  # The same model can differ in its last digits.
    if not isinstance(space.g, FixedG):
        series["shrinkage"] = draws["shrinkage"]
    names = [name for name, values in series.items() if np.ptp(values) > 0]
    values = np.array([series[name] for name in names])
    return _Run(trace, thin, draws, names, measure(values, np.zeros(len(names), np.bool_), monitor=task.monitor))


def _rao_blackwellised(
    space: Space, trace: Trace, monitor: Monitor
) -> tuple[Coefficients, dict[str, tuple[Floats, Floats, Floats]]]:
    """Averages over the draws of what is expected of each predictor, given only which others are in the model."""
    design, signs, shape = space.design, Signs(space.g), trace.log_weight.shape
    sizes, averages, errors = trace.included.sum(axis=2), np.empty((6, design.count)), np.empty((2, design.count))
    for j in range(design.count):
        monitor(Progress("summarising", j / design.count))
        log_odds, unexplained, location, leverage = (field[:, :, j].flatten() for field in trace[3:])
        size = np.minimum(sizes + ~trace.included[:, :, j], design.largest_size).ravel()
        chance, shrinkage = expit(log_odds), space.g.shrinkage(size, unexplained)
        mean = shrinkage.mean * location
        square = shrinkage.square * location**2 + shrinkage.spread(unexplained) * leverage / (design.rows - 3)
        positive = signs.positive(size, unexplained, location[:, None], leverage[:, None])[:, 0]
        terms = chance * np.array([np.ones_like(mean), mean, square, positive, mean > 0])
        averages[:, j] = *terms.mean(axis=1), expit(-log_odds).mean()
        errors[:, j] = measure(terms[:2].reshape(2, *shape), np.zeros(2, np.bool_)).mcse
    found, exclusion = Coefficients(*averages[:5]), averages[5]
    return found, {
        "included": (found.inclusion, np.sqrt(found.inclusion * exclusion), errors[0]),
        "beta_standardised": (found.mean, found.sd, errors[1]),
    }
