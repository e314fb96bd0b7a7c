"""The posterior by MC³: chains thinned more and more until they are reliable."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from bayesd.analysis.summary import FEWEST_DRAWS, Statistics, measure
from bayesd.analysis.verdict import ESS_LIMIT, diagnose
from bayesd.arrays import Floats
from bayesd.errors import FitError
from bayesd.methods.job import FIRST_DRAWS
from bayesd.progress import Monitor, Progress
from bayesd.schemas.results import Diagnostics
from bayesd.systems.averaging.chains import Chains
from bayesd.systems.averaging.drawing import draw_parameters
from bayesd.systems.averaging.shrinkage import FixedG
from bayesd.systems.averaging.signs import Signs
from bayesd.systems.averaging.size_prior import size_prior
from bayesd.systems.averaging.space import Coefficients, Found, Space
from bayesd.systems.averaging.stepping import Trace
from bayesd.systems.averaging.total import estimate_total
from bayesd.systems.task import Task

WARMUP_DRAWS = 250
STEPS_PER_PREDICTOR = 20  # Between kept draws, to begin with.
GROWTH = 4
MOST_THINNING = 1 << 17
# The least effective size, as a share of the draws, that is worth more thinning; and that which more would not raise.
POOR_SHARE, GOOD_SHARE = 0.1, 0.5


class _Run(NamedTuple):
    trace: Trace
    thin: int
    draws: dict[str, Floats]
    names: list[str]
    statistics: Statistics

    def diagnose(self, problems: list[str], margin: bool = False) -> Diagnostics:
        return diagnose(self.names.__getitem__, self.statistics, 0, problems, margin)

    @property
    def least_size(self) -> float:
        return float(np.fmin.reduce([*self.statistics.ess_bulk, *self.statistics.ess_tail]))

    def needs_thinning(self) -> bool:
        share = self.least_size / self.trace.log_weight.size
        return share < POOR_SHARE or (share < GOOD_SHARE and not self.diagnose([], margin=True).reliable)

    def is_hopeless(self) -> bool:
        """Whether even the most thinning would leave too few effective draws."""
        wanted = min(ESS_LIMIT, POOR_SHARE * self.trace.log_weight.size)
        return self.thin >= MOST_THINNING or self.least_size * MOST_THINNING / self.thin < wanted


def sample_models(space: Space, top_models: int, task: Task) -> Found:
    settings, chains = task.settings, Chains(space, top_models, task)
    thin, run, problems = STEPS_PER_PREDICTOR * max(len(space.prior.free), 1), None, list[str]()
    prior_sizes = size_prior(space.prior, task.rng(4), task.monitor)
    trace = warmup = chains.run(WARMUP_DRAWS if settings.warmup is None else settings.warmup, thin, "warmup")
    while not chains.clock.expired:  # Each run is the warm-up of the next.
        chains.rescue(trace, prior_sizes)
        trace, first = chains.run(settings.draws or FIRST_DRAWS, thin, "sampling"), run is None
        if chains.clock.expired and (run or trace.log_weight.shape[1] < FEWEST_DRAWS):
            break
        run = _assess(space, trace, thin, task)
        if not run.needs_thinning() or (not first and run.is_hopeless()):
            break
        thin = min(thin * GROWTH, MOST_THINNING)
    if run is None:
        if warmup.log_weight.shape[1] < FEWEST_DRAWS:
            raise FitError("`max_seconds` ran out before there were any draws.", field="settings.max_seconds")
        run = _assess(space, warmup, thin, task)
    # A complete run that is reliable stays so, even if there was no time to better it.
    complete = run.trace is not warmup and run.trace.log_weight.shape[1] == (settings.draws or FIRST_DRAWS)
    if not (complete and run.diagnose([]).reliable):
        if chains.clock.expired:
            problems.append("`max_seconds` ran out before the chains had run long enough. Allow more time.")
        if run.needs_thinning():
            problems.append(
                f"The chains mix too slowly, though only one step in {run.thin:,} was kept. Very different models may"
                " fit alike, as when they have nearly as many predictors as rows. Try a small `expected_size` or"
                " `inclusion`, a fixed `g`, or fewer predictors."
            )

    coefficients, moments = _rao_blackwellised(space, run.trace, task.monitor)
    sizes = run.trace.included.sum(axis=2).ravel()
    return Found(
        draws=run.draws,
        diagnostics=run.diagnose(problems),
        coefficients=coefficients,
        moments=moments,
        size_prior=prior_sizes,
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
        signed = signs.positive(chance / chance.size, size, unexplained, location[None], leverage[None])[:, 0]
        terms = chance * np.array([np.ones_like(mean), mean, square])
        averages[:, j] = *terms.mean(axis=1), *signed, expit(-log_odds).mean()
        errors[:, j] = measure(terms[:2].reshape(2, *shape), np.zeros(2, np.bool_)).mcse
    found, exclusion = Coefficients(*averages[:5]), averages[5]
    return found, {
        "included": (found.inclusion, np.sqrt(found.inclusion * exclusion), errors[0]),
        "beta_standardised": (found.mean, found.sd, errors[1]),
    }
