"""The searches that make up each estimate: a margin alone, the correlations given the margins, or all together."""

from collections.abc import Callable, Iterator

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.systems.dcc import constraints
from bayesd.systems.dcc.climbing import LogPrior, Peak, Stage
from bayesd.systems.dcc.likelihood import MARGIN_SLOTS, Likelihood, alone
from bayesd.systems.dcc.parameters import Parameters

NOTHING = np.zeros(0, np.int64)


class Stages:
    """The supports of the priors at the `heeded` places bound the search. `tick` is called at every evaluation."""

    def __init__(
        self,
        parameters: Parameters,
        returns: Floats,
        centre_nbar: bool,
        tick: Callable[[], None] = lambda: None,
        heeded: Integers = NOTHING,
    ) -> None:
        self.parameters, self._returns, self._tick = parameters, returns, tick
        self._ends = constraints.box(parameters, heeded)
        self.likelihood = Likelihood(returns, parameters.fixed, centre_nbar)

    def margin(self, series: int, only_tails: bool = False) -> Stage:
        places = self.parameters.margins[:, series]
        free, likelihood = self.parameters.free(places[-1:] if only_tails else places), alone(self._returns[series])
        return Stage(self.parameters, likelihood, MARGIN_SLOTS, places, free, self._ends, self._tick)

    def joint(self, free: Integers, log_prior: LogPrior | None = None) -> Stage:
        places = self.parameters.of_joint
        return Stage(self.parameters, self.likelihood, places, places, free, self._ends, self._tick, log_prior)

    def correlations(self) -> Stage:
        return self.joint(self.parameters.free(self.parameters.of_correlations))

    def margin_start(self, guess: int = 0) -> Floats:
        """A point whose margins keep the constraints."""
        point = self.parameters.fixed.copy()
        for series, places in enumerate(self.parameters.margins.T):
            point[places] = constraints.margin_start(self.parameters, self._ends, self._returns[series], series, guess)
        return point

    def correlation_start(self, point: Floats, guess: int = 0) -> Floats:
        """The point with its other parameters within the constraints too."""
        self.likelihood.point[:] = point = point.copy()
        self.likelihood.standardise()
        start = constraints.correlation_start(self.parameters, self._ends, self.likelihood.moments, guess)
        point[self.parameters.of_correlations] = start
        return point

    def two_stage(self, correlations: bool = True) -> Iterator[tuple[Stage, Peak]]:
        """Each search of Engle and Sheppard (2001) that has something to find. A peak holds those before it."""
        guesses = range(len(constraints.GUESSES))
        starts = np.array([self.margin_start(guess) for guess in guesses])
        for stage in map(self.margin, range(self.parameters.series)):
            if stage.free.size:
                yield stage, (peak := stage.maximise(starts))
                starts[:, stage.free] = peak.point[stage.free]
        if correlations and (stage := self.correlations()).free.size:
            yield stage, stage.maximise(self.correlation_start(starts[0], guess) for guess in guesses)
