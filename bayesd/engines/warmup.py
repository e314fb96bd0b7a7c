"""The policy of warm-up: windows of draws, each followed by a better metric, until nothing much changes."""

import math

import numpy as np

from bayesd.arrays import LANES, Floats
from bayesd.engines import basins, fisher, transition
from bayesd.engines.approach import approach, climb, find_starts, scatter
from bayesd.engines.chains import NUTS, Chains, Transition, Tuning
from bayesd.engines.metric import unit_metric
from bayesd.engines.native.state import MAX_DEPTH
from bayesd.progress import Progress

WINDOWS = (10, 15, 25, 50, 50, 100, 100, 200, 200, 250)  # Draws per chain.
WINDOW_VALUES = 2**25  # The most numbers that the positions of one window may hold.
TRIAL = 30  # Draws per chain.
FIRST_CLIMB = 8  # Gradient calls before the first retuning.
RETUNE_DRAWS = 48
RETUNE_MISFITS = {0: 0.5, 2: 10.0}  # After these windows, a greater misfit calls for new coordinates.
LARGEST_DENSE = 400
DEFAULT_ACCEPT = 0.8
FINE_GAIN = 0.4

SETTLED_CHANGE = 1.6
NEAR_GAUSSIAN, MILD = 0.3, 10.0  # Misfits.
UPHEAVAL, RUNAWAY_UPHEAVALS = 10, 6  # A metric that changes so much in so many windows running has no limit to find.

# Costs in the target's unit, vector operations: of the Python around a whole run and around one window.
RUN_COST, WINDOW_COST = 6e6, 3e5


class Warmup:
    """Tunes a set of chains. Its attributes are always consistent, so they are usable when time runs out."""

    def __init__(self, chains: Chains, rng: np.random.Generator, length: int | None, accept: float | None) -> None:
        self.chains, self.rng, self.length = chains, rng, length
        self.target_accept = accept or DEFAULT_ACCEPT
        self.metric = unit_metric(chains.dimension)
        self.recent: Floats = np.empty((chains.count, 0, chains.dimension))  # The latest draws, as points.
        self.steps = np.ones(chains.count)
        self.transition = NUTS
        self.iterations = 0
        self.misfit = math.inf  # The variance of the whitened gradient about that of the standard normal.
        self.apart = self.ran_away = False
        self.notes: list[str] = []
        self._dense = False
        self._worst_misfit = 0.0  # Along any one axis.
        self._trees = transition.Trees(1.0, math.inf, 1.0)
        self._suspects = np.zeros(chains.count, np.bool_)  # Chains that looked stranded in the last window.
        self._call_cost = chains.target.cost + 400 + 60 * chains.dimension  # With the sampler's own work.
        # Where draws are cheaper than the work between windows, windows may as well be long.
        self._shortest = 0 if length is not None else int(WINDOW_COST / self._call_cost / 5)

    def run(self) -> None:
        self.recent = find_starts(self.chains, self.rng)
        if self.chains.target.tunable:
            self._retune(climb(self.chains, self.recent, self.metric, FIRST_CLIMB).points)
        self._approach()
        trials = 2 if self.length is None else min(self.length // (3 * TRIAL), 2)
        budget = sum(WINDOWS) if self.length is None else self.length - trials * TRIAL
        index = upheavals = 0
        while self.iterations < budget and not self.ran_away:
            count = min(max(WINDOWS[min(index, len(WINDOWS) - 1)], self._shortest), budget - self.iterations)
            misfit_before = self.misfit
            change = self.window(count, max_depth=min(5 + index, MAX_DEPTH))
            upheavals = upheavals + 1 if change > UPHEAVAL else 0
            self.ran_away |= upheavals >= RUNAWAY_UPHEAVALS
            if self.chains.target.tunable and self.misfit > RETUNE_MISFITS.get(index, math.inf):
                self.retune()
            elif self.length is None and self._settled(change, misfit_before):
                break
            index += 1
            self.chains.clock.progress = Progress("warmup", min(self.iterations / (self.length or 400), 0.99))
        self.finish(trials)
        if self.length is not None and self.length > self.iterations and not self.ran_away:
            self._draw(self.length - self.iterations, NUTS)

    def window(self, count: int, max_depth: int = MAX_DEPTH) -> float:
        """Draw, then refit the metric. Returns the largest factor by which it changed."""
        count = min(count, max(WINDOW_VALUES // self.recent[:, :1].size, WINDOWS[0]))
        positions, gradients = self._draw(count, NUTS, max_depth, gain=1.5 if self.iterations < 25 else 0.8)
        if count < 4:
            return math.inf
        self._dense = self._dense or self._outgrew_low_rank(count)
        heights = np.fmax(self.chains.records["log_density_sum"] / count, -np.inf)  # NaN is lowest.
        change = self._refit(positions, gradients, heights)
        self._rescue(heights)
        return change

    def retune(self) -> None:
        """Let the target refit its coordinates to the recent draws, and carry the metric over to them."""
        if self.ran_away:
            return
        kept = max(RETUNE_DRAWS // self.chains.count, 4)
        self._retune(self.recent[:, :: -max(self.recent.shape[1] // kept, 1)][:, kept - 1 :: -1])
        heights, gradients = self.chains.evaluate(self.recent)
        positions, gradients = self.metric.positions(self.recent), self.metric.whitened_gradients(gradients)
        if self._dense and not fisher.misfits(positions, gradients).sum() < 2 * self.misfit + 1:
            self._approach()  # So few draws could not mend a dense metric that no longer fits.
        elif self.recent.shape[1] >= 4:
            self._refit(positions, gradients, heights.sum(axis=1))

    def finish(self, trials: int) -> None:
        """Tune the step under the final metric, and meanwhile try flights in at most `trials` short runs."""
        self.transition = NUTS
        if not trials or self.ran_away:
            return
        overhead = (self.chains.gradient_calls * LANES / self.chains.count + RUN_COST / self._call_cost) / 1000
        worst = transition.WORST_REJECTION * (1 - self.target_accept) / (1 - DEFAULT_ACCEPT)
        trees, length = self._trees, transition.flight_length(self._worst_misfit)
        candidate = transition.best_flights(length, trees.angle, trees.rejection, overhead, worst)
        if not trees.beaten_by(candidate):
            self._draw(max(TRIAL, self._shortest), NUTS)
            return
        if trials > 1 and not self.apart and transition.one_step_may_pay(self.misfit, self._worst_misfit, overhead):
            rejection = self._try(one_step := transition.flights(1, transition.ANGLE))
            if rejection < worst and transition.one_step_pays(rejection, overhead):
                self.transition = one_step
                return
        angle = transition.angle_of(candidate.flight_step)
        best = transition.best_flights(length, angle, self._try(candidate), overhead, worst)
        if self._trees.beaten_by(best):
            self.transition = best
            if self.misfit > NEAR_GAUSSIAN:  # The trees are now there for the tails, where long steps diverge.
                self.steps = np.minimum(self.steps, best.flight_step)

    def start(self) -> Floats:
        """Hand the metric and steps to the chains, and return the positions from which they go on."""
        self.chains.use(self.metric)
        self.chains.records["step"] = self.steps
        return self.metric.positions(self.recent[:, -1:])

    def _approach(self) -> None:
        chains, dimension, starts = self.chains, self.chains.dimension, self.recent[:, -1:]
        affordable = dimension <= LARGEST_DENSE and dimension**2 <= chains.target.cost
        points, self.metric = approach(chains, starts, affordable, self.rng)
        self.recent = np.concatenate([self.recent[:, :-1], scatter(chains, points, self.metric, starts, self.rng)], 1)
        self._dense, self.misfit = self.metric.factor is not None, math.inf

    def _retune(self, points: Floats) -> None:
        self.recent = self.chains.target.retune(points.reshape(-1, points.shape[2]), self.rng).reshape(points.shape)
        self.chains.bind()

    def _draw(
        self, count: int, moves: Transition, max_depth: int = MAX_DEPTH, gain: float = FINE_GAIN
    ) -> tuple[Floats, Floats]:
        # The mean curvature is at most 1 + misfit. Rejections at far shorter steps than that calls for come from
        # jumps in the density, which no step cures.
        least_step = max(0.6 * math.sqrt((1 - self.target_accept) / (1 + self.misfit)), 1e-100)
        self.steps = np.maximum(self.steps, least_step)
        tuning = Tuning(max_depth, gain, self.target_accept, least_step)
        positions, gradients = self.chains.adapt(self.start(), count, moves, tuning)
        self.iterations += count
        self.recent = self.metric.points(positions)
        records = self.chains.records
        trees, leaves, accepted = (sum(records[name].tolist()) for name in ("trees", "leaves", "accept_sum"))
        # The first window's mean would remember the arbitrary step that it began with.
        log_steps = np.log(records["step"]) if self.iterations == count else records["log_step_sum"] / records["trees"]
        self.steps[:] = np.exp(log_steps if self.apart else log_steps.sum() / len(log_steps))
        self._trees = transition.Trees(float(self.steps.min()), leaves / trees, max(1 - accepted / trees, 0.0))
        return positions, gradients

    def _try(self, candidate: Transition) -> float:
        """The share of these flights that are rejected: by the worst chain, if they are in different places."""
        self._draw(max(TRIAL, self._shortest), candidate._replace(tree_period=4))
        records = self.chains.records
        accepted = records["flight_accept_sum"] / records["flights"]
        return max(1 - float(accepted.min() if self.apart else accepted.mean()), 0.0)

    def _refit(self, positions: Floats, gradients: Floats, heights: Floats) -> float:
        """Fit one metric to all the chains if they agree, or else one to each."""
        metric = self.metric
        if not np.abs(self.recent[:, -1]).max() < 1e100 or not np.abs(positions).max() < 1e60:
            self.ran_away = True
            return math.inf
        common = metric.take(slice(leader := int(heights.argmax()), leader + 1))
        pooled = positions if metric.shared else common.positions(self.recent)
        self.apart = basins.apart(pooled) and not basins.on_one_ridge(self.chains, self.recent)
        if not self.apart:
            if not metric.shared:
                gradients = common.whitened_gradients(metric.target_gradients(gradients))
            shape = (1, -1, self.chains.dimension)
            metric, positions, gradients = common, pooled.reshape(shape), gradients.reshape(shape)
        misfits = fisher.misfits(positions, gradients)
        self.misfit, self._worst_misfit = float(misfits.sum()), float(misfits.max())
        if not self.misfit < 1e120:
            self.misfit = self._worst_misfit = math.inf
            return math.inf
        try:
            if self._dense:
                self.metric, change = fisher.refit_dense(metric, positions, gradients)
            else:
                self.metric, change = fisher.refit_low_rank(metric, positions, gradients, self.misfit, self.rng)
        except np.linalg.LinAlgError:
            return math.inf
        self.ran_away = self.iterations >= 25 and (self.apart or change > 2) and self.metric.graininess() > 0.01
        return change

    def _outgrew_low_rank(self, count: int) -> bool:
        """Whether a dense metric would cost little more, or there are more correlations than a low-rank one holds."""
        dimension = self.chains.dimension
        if dimension > min(LARGEST_DENSE, self.chains.count * count):
            return False
        rank = 0 if self.metric.basis is None else self.metric.basis.shape[1]
        return dimension <= 6 * rank or (self.iterations >= 100 and self._trees.radians > transition.LONGEST_TREE)

    def _rescue(self, heights: Floats) -> None:
        """Move the chains that have spent two windows in modes with no mass to speak of."""
        if not self.apart or self.ran_away:
            self._suspects[:] = False
            return
        deficits = basins.deficits(heights, self.metric.log_volume())
        stranded = deficits > basins.negligible(self.chains.dimension)
        lost, others, self._suspects = np.flatnonzero(stranded & self._suspects), np.flatnonzero(~stranded), stranded
        if not len(lost):
            return
        sources = np.arange(self.chains.count)
        sources[lost] = others[np.arange(len(lost)) % len(others)]
        self.recent, self.steps, self.metric = self.recent[sources], self.steps[sources], self.metric.take(sources)
        self._suspects = stranded[sources]
        self.notes.append(
            f"During warm-up {len(lost)} of {self.chains.count} chains stayed in a local mode at least "
            f"{deficits[lost].min():.0f} nats below the best one. Its mass is negligible, so they were moved to join "
            "the others."
        )

    def _settled(self, change: float, misfit_before: float) -> bool:
        least = 25 if self.misfit < NEAR_GAUSSIAN else 50 if self.misfit < MILD else 100
        if self.apart:  # Give them time to find one another.
            least = max(3 * least, 150)
        improving = self.misfit > 1 and self.misfit < misfit_before / 1.7
        return change < SETTLED_CHANGE and not improving and self.iterations >= least
