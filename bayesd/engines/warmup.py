"""The policy of warm-up: windows of draws, each followed by a better metric, until nothing much changes."""

import numpy as np

from bayesd.arrays import LANES, Floats
from bayesd.engines import basins, fisher, transition
from bayesd.engines.approach import approach, climb, find_starts, scatter
from bayesd.engines.chains import NUTS, Chains, Transition
from bayesd.engines.metric import unit_metric
from bayesd.engines.native.state import MAX_DEPTH
from bayesd.progress import Progress

WINDOWS = (10, 15, 25, 50, 50, 100, 100, 200, 200, 250)  # Draws per chain.
WINDOW_VALUES = 2**25  # The most numbers that the positions of one window may hold.
FIRST_CLIMB = 15
TRIAL = 30
RETUNE_DRAWS = 48
SETTLED_CHANGE = 1.6
UPHEAVAL, RUNAWAY_UPHEAVALS = 10, 6  # A metric that changes so much in so many windows running has no limit to find.
NEAR_GAUSSIAN = 0.3
DEFAULT_ACCEPT = 0.8
FINE_GAIN = 0.4

# Costs in the target's unit, vector operations: of the Python around a whole run and around one window.
RUN_COST, WINDOW_COST = 6e6, 3e5


class Warmup:
    """Tunes a set of chains. Its attributes are always consistent, so they are usable when time runs out."""

    def __init__(self, chains: Chains, rng: np.random.Generator, length: int | None, accept: float | None) -> None:
        self.chains, self.rng, self.length = chains, rng, length
        self.target_accept = accept or DEFAULT_ACCEPT
        dimension = chains.dimension
        self.dense = dimension <= 40 or (dimension <= 400 and dimension**2 <= chains.target.cost)
        self.metric = unit_metric(dimension)
        self.recent: Floats = np.empty((chains.count, 0, dimension))  # The latest draws, as points.
        self.steps = np.ones(chains.count)
        self.transition = NUTS
        self.iterations = 0
        self.misfit = np.inf  # The mean squared distance of whitened gradients from those of the standard normal.
        self._worst_misfit = 0.0  # Along any one axis.
        self.apart = False
        self.ran_away = False
        self.notes: list[str] = []
        self._trees = transition.Trees(1.0, np.inf, 1.0)
        self._call_cost = chains.target.cost + 400 + 60 * dimension  # With the sampler's own work.
        # Where draws are cheaper than the work between windows, windows may as well be long.
        self._shortest = 0 if length is not None else int(WINDOW_COST / self._call_cost / 5)
        self._trial = max(TRIAL, self._shortest)

    def run(self) -> None:
        self._approach()
        trials = 2 if self.length is None else min(self.length // (3 * TRIAL), 2)
        budget = sum(WINDOWS) if self.length is None else self.length - trials * TRIAL
        index = upheavals = 0
        while self.iterations < budget and not self.ran_away:
            count = min(max(WINDOWS[min(index, len(WINDOWS) - 1)], self._shortest), budget - self.iterations)
            change = self.window(count, max_depth=min(5 + index, MAX_DEPTH))
            upheavals = upheavals + 1 if change > UPHEAVAL else 0
            self.ran_away |= upheavals >= RUNAWAY_UPHEAVALS
            if self.chains.target.tunable and index in (0, 2):
                self.retune()
            elif self.length is None and self._settled(change):
                break
            index += 1
            self.chains.clock.progress = Progress("warmup", min(self.iterations / (self.length or 400), 0.99))
        self.finish(trials)
        if self.length is not None and self.length > self.iterations and not self.ran_away:
            self._draw(self.length - self.iterations, NUTS, MAX_DEPTH, FINE_GAIN)

    def window(self, count: int, max_depth: int = MAX_DEPTH) -> float:
        """Draw, then refit the metric. Returns the largest factor by which it changed."""
        count = min(count, max(WINDOW_VALUES // self.recent[:, :1].size, WINDOWS[0]))
        positions, gradients = self._draw(count, NUTS, max_depth, gain=1.5 if self.iterations < 25 else 0.8)
        return self._refit(positions, gradients) if count >= 4 else np.inf

    def retune(self) -> None:
        """Let the target refit its coordinates to the recent draws, and carry the metric over to them."""
        kept = max(RETUNE_DRAWS // self.chains.count, 4)
        self._retune(self.recent[:, :: -max(self.recent.shape[1] // kept, 1)][:, kept - 1 :: -1])
        gradients = self.metric.whitened_gradients(self.chains.evaluate(self.recent)[1])
        if self.recent.shape[1] >= 4 and np.isfinite(gradients).all():
            self._refit(self.metric.positions(self.recent), gradients)

    def start(self) -> Floats:
        """Hand the metric and steps to the chains, and return the positions from which they go on."""
        self.chains.use(self.metric)
        self.chains.records["step"] = self.steps
        return self.metric.positions(self.recent[:, -1:])

    def _approach(self) -> None:
        self.recent = find_starts(self.chains, self.rng)
        if self.chains.target.tunable:
            self._retune(climb(self.chains, self.recent, self.metric, FIRST_CLIMB).points)
        points, self.metric = approach(self.chains, self.recent, self.metric, self.dense, self.rng)
        self.recent = scatter(self.chains, points, self.metric, self.recent, self.rng)

    def _retune(self, points: Floats) -> None:
        self.recent = self.chains.target.retune(points.reshape(-1, points.shape[2]), self.rng).reshape(points.shape)
        self.chains.bind()

    def _draw(self, count: int, moves: Transition, max_depth: int, gain: float) -> tuple[Floats, Floats]:
        positions, gradients = self.chains.adapt(self.start(), count, moves, max_depth, gain, self.target_accept)
        self.iterations += count
        self.recent = self.metric.points(positions)
        records = self.chains.records
        log_steps = records["log_step_sum"] / records["trees"]
        if self.iterations == count:  # The first window's mean would remember the arbitrary step it began with.
            log_steps = np.log(records["step"])
        self.steps[:] = np.exp(log_steps if self.apart else log_steps.sum() / len(log_steps))
        trees = records["trees"].sum()
        rejection = max(1 - records["accept_sum"].sum() / trees, 0.0)
        self._trees = transition.Trees(self.steps[0], records["leaves"].sum() / trees, rejection)
        return positions, gradients

    def _refit(self, positions: Floats, gradients: Floats) -> float:
        """Fit one metric to all the chains if they agree, or else one to each."""
        metric, was_apart = self.metric, self.apart
        heights = self.chains.records["log_density_sum"] / self.chains.records["recorded"]
        if not np.abs(self.recent[:, -1]).max() < 1e100 or not np.abs(positions).max() + np.abs(gradients).max() < 1e60:
            self.ran_away = True
            return np.inf
        common = metric.take(slice(leader := int(heights.argmax()), leader + 1))
        pooled = positions if metric.shared else common.positions(self.recent)
        self.apart = basins.apart(pooled)
        if not self.apart:
            if not metric.shared:
                gradients = common.whitened_gradients(metric.target_gradients(gradients))
            shape = (1, -1, self.chains.dimension)
            metric, positions, gradients = common, pooled.reshape(shape), gradients.reshape(shape)
        misfits = fisher.misfits(positions, gradients)
        self.misfit, self._worst_misfit = float(misfits.sum()), float(misfits.max())
        try:
            if self.dense:
                self.metric, change = fisher.refit_dense(metric, positions, gradients)
            else:
                self.metric, change = fisher.refit_low_rank(metric, positions, gradients, fisher.MAX_RANK, self.rng)
        except np.linalg.LinAlgError:
            return np.inf
        self.ran_away = self.iterations >= 25 and (self.apart or change > 2) and self.metric.graininess() > 0.01
        if self.apart and was_apart and not self.ran_away:
            self._rescue(heights)
        return change

    def _rescue(self, heights: Floats) -> None:
        """Move the chains whose modes hold no mass to speak of."""
        lost, others, deficit = basins.stranded(heights, self.metric.log_volume(), self.chains.dimension)
        if not len(lost):
            return
        sources = np.arange(self.chains.count)
        sources[lost] = others[np.arange(len(lost)) % len(others)]
        self.recent, self.steps, self.metric = self.recent[sources], self.steps[sources], self.metric.take(sources)
        self.notes.append(
            f"During warm-up {len(lost)} of {self.chains.count} chains stayed in a local mode at least {deficit:.0f} "
            "nats below the best one. Its mass is negligible, so they were moved to join the others."
        )

    def _settled(self, change: float) -> bool:
        if change > SETTLED_CHANGE:
            return False
        return self.iterations >= (350 if self.apart else 25 if self.misfit < NEAR_GAUSSIAN else 100)

    def finish(self, trials: int) -> None:
        """Tune the step under the final metric, and meanwhile try flights in at most `trials` short runs."""
        self.transition, trees = NUTS, self._trees
        if not trials or self.ran_away:
            return
        if self.apart or trees.leaves * trees.angle > transition.LONGEST_TREE:
            self._draw(self._trial, NUTS, MAX_DEPTH, FINE_GAIN)
            return
        overhead = (self.chains.gradient_calls * LANES / self.chains.count + RUN_COST / self._call_cost) / 1000
        worst = transition.WORST_REJECTION * (1 - self.target_accept) / (1 - DEFAULT_ACCEPT)
        if self.misfit < transition.ONE_STEP_MISFIT and trials > 1 and self._call_cost * 1000 > RUN_COST / 2:
            rejection = self._try(candidate := transition.flights(1, transition.ANGLE))
            if rejection < worst and transition.one_step_pays(rejection, overhead):
                self.transition = candidate
                return
        length = transition.flight_length(self._worst_misfit)
        candidate = transition.best_flights(length, trees.angle, trees.rejection, overhead, worst)
        rejection = self._try(candidate)
        best = transition.best_flights(length, transition.angle_of(candidate.flight_step), rejection, overhead, worst)
        if best.flight_steps <= 2 * self._trees.leaves:
            self.transition = best
            if self.misfit > NEAR_GAUSSIAN:  # The trees are now there for the tails, where long steps diverge.
                self.steps = np.minimum(self.steps, best.flight_step)

    def _try(self, candidate: Transition) -> float:
        """The share of these flights that are rejected."""
        self._draw(self._trial, candidate._replace(tree_period=4), MAX_DEPTH, FINE_GAIN)
        records = self.chains.records
        return max(1 - float(records["flight_accept_sum"].sum() / records["flights"].sum()), 0.0)
