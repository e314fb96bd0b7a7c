"""Several chains over models, from scattered starts, run side by side in slices."""

import numpy as np
from scipy.special import entr, gammaln, log_softmax

from bayesd.arrays import Flags, Floats
from bayesd.engines.clock import Clock, OutOfTime
from bayesd.progress import Progress
from bayesd.systems.averaging import stepping
from bayesd.systems.averaging.size_prior import SizePrior
from bayesd.systems.averaging.space import Models, Space
from bayesd.systems.averaging.stepping import Best, Target, Trace
from bayesd.systems.task import Task

STEPS_AT_ONCE = 1 << 16
NEGLIGIBLE = -12.0  # A log ratio of posterior probabilities.
UNEXPECTED = -9.0  # The log prior probability of a size.
CHAIN_STREAMS = 10


class Chains:
    def __init__(self, space: Space, top_models: int, task: Task) -> None:
        design, prior, rng = space.design, space.prior, task.rng(1)
        related, keys = np.asarray((prior.needs | prior.needs.T).any(axis=0)), rng.integers(1 << 62, size=design.count)
        scoring = space.g.scoring(task.monitor)
        self._target = Target(
            design.correlations, len(prior.always), prior.needs, related, prior.log_odds, prior.log_size, keys, scoring
        )
        # Starts run from the smallest model to the largest, since the posterior may have a mode at either end.
        self._space, self._states = space, []
        for share in np.linspace(0, 1, task.settings.chains):
            task.monitor(Progress("warmup", 0.0))
            wanted = prior.parents_first(rng.permutation(prior.free).tolist())
            room = min(len(wanted), design.largest_size - len(prior.always))
            self._states.append(stepping.start(space, self._target, wanted[: round(share * room)]))
        self._streams = [task.rng(CHAIN_STREAMS + c).spawn(2) for c in range(task.settings.chains)]
        self._best = Best(
            np.zeros((top_models, design.count), np.bool_), np.full(top_models, -np.inf), np.zeros(top_models, np.int64)
        )
        deadline, stop_at = (np.inf, task.replay["state"]["stop_at"]) if task.replay else (task.deadline, None)
        self.clock = Clock(task.monitor, deadline, stop_at)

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
                    stepping.advance(self._target, state, self._best, part, *noise, done, thin)
                done += steps
                self.clock.charge(steps)
        except OutOfTime:
            return trace.part(np.s_[:, : done // thin])
        return trace

    def rescue(self, trace: Trace, sizes: SizePrior) -> None:
        """Move to the best model any chain that is caught among models which cannot matter.

        With about as many predictors as rows, large models fit the noise, and a chain may never leave them.
        """
        prior, best, late = self._space.prior, self.best(), slice(trace.log_weight.shape[1] // 2, None)
        for c, state in enumerate(self._states if trace.log_weight.size else ()):
            if self._is_negligible(trace.included[c, late], trace.log_weight[c, late] - best.log_weight[0], sizes):
                wanted = prior.parents_first(np.intersect1d(np.flatnonzero(best.included[0]), prior.free).tolist())
                self._states[c] = stepping.start(self._space, self._target, wanted)
                self._states[c].counters[stepping.ACCEPTED] = state.counters[stepping.ACCEPTED]

    def _is_negligible(self, included: Flags, log_ratios: Floats, sizes: SizePrior) -> bool:
        """Of a chain's models, given their weights against the best one's.

        They are if all the models of their sizes would be, were each as good. At sizes that the prior all but rules
        out, it is enough that the chain's own region is, whose extent the entropy of its predictors bounds.
        """
        size, shares = included.sum(axis=1), included.mean(axis=0)
        taken, free = size - self._target.always, len(self._space.prior.free)
        if (log_ratios + gammaln(free + 1) - gammaln(taken + 1) - gammaln(free - taken + 1)).max() < NEGLIGIBLE:
            return True
        region = log_ratios.mean() + (entr(shares) + entr(1 - shares)).sum()
        return bool(region < NEGLIGIBLE and log_softmax(sizes.log_mass)[size].max() < UNEXPECTED)

    @property
    def steps(self) -> int:
        return self.clock.rounds * len(self._states)

    @property
    def acceptance(self) -> float:
        return float(sum(state.counters[stepping.ACCEPTED] for state in self._states) / self.steps)

    def best(self) -> Models:
        order = np.argsort(-self._best.log_weight, kind="stable")[: np.isfinite(self._best.log_weight).sum()]
        return Models(self._best.included[order], self._best.log_weight[order])
