"""The choice between NUTS alone and cheaper flights with NUTS mixed in.

NUTS spends about half its gradients on finding a length and on points that it does not choose. Once the posterior is
well whitened the length is known, and a flight of that length gives about twice the effective draws for the work.
"""

import math
from typing import NamedTuple

from bayesd.engines.chains import Transition

ANGLE = 2.15  # Past a quarter turn, successive draws are anticorrelated; nearer a half turn their squares stop mixing.
RESONANT_LENGTH = 2.45  # Longer flights must vary widely, or the Gaussian axes would only change sign.
TREE_PERIOD = 10
LONGEST_TREE = 12.0  # In radians. Longer trees mean scales so unequal that no one length suits them.
ONE_STEP_MISFIT, ONE_STEP_AXIS_MISFIT = 0.7, 0.05
ONE_STEP_OVERHEAD = 3.0  # Past this, a second step costs too little to be worth saving.
ONE_STEP_REJECTION = 0.15  # More suggests tails heavier than a Gaussian's, where a flight blind to the gradient sticks.
WORST_REJECTION = 0.15
LOSS_PER_REJECTION = 7.0  # Effective draws fall roughly as 1 / (1 + this * rejection rate).


class Trees(NamedTuple):
    """What warm-up has learnt from its last trees."""

    step: float
    leaves: float
    rejection: float

    @property
    def angle(self) -> float:
        return angle_of(self.step)

    @property
    def radians(self) -> float:
        return self.leaves * self.angle

    def beaten_by(self, flights: Transition) -> bool:
        return self.radians <= LONGEST_TREE and flights.flight_steps <= 2 * self.leaves


def angle_of(step: float) -> float:
    return 2 * math.atan(step / 2)


def flight_length(worst_misfit: float) -> float:
    """In radians. An axis with this misfit has a whitened variance of `1 + misfit / 2`, and turns more slowly."""
    return ANGLE * math.cbrt(1 + min(worst_misfit, 8) / 2)


def flights(steps: int, length: float) -> Transition:
    spread = steps // (2 if length > RESONANT_LENGTH else 4)
    return Transition(TREE_PERIOD, steps, spread, 2 * math.tan(length / steps / 2))


def one_step_may_pay(misfit: float, worst_misfit: float, overhead: float) -> bool:
    """Whether flights of one step deserve a trial. A misfit that sits in one axis is skew or a heavy tail."""
    return misfit < ONE_STEP_MISFIT and worst_misfit < ONE_STEP_AXIS_MISFIT and overhead < ONE_STEP_OVERHEAD


def one_step_pays(rejection: float, overhead: float) -> bool:
    """Whether flights of one step beat those of two, which are seldom rejected where this question arises.

    `overhead` is the rest of the run's cost, in gradient calls for each kept draw.
    """
    return rejection < ONE_STEP_REJECTION and _cost(1, rejection, overhead) < _cost(2, rejection / 4, overhead)


def best_flights(length: float, angle: float, rejection: float, overhead: float, worst: float) -> Transition:
    """The most efficient flights of a length. Rejection, known at steps of one angle, goes as the angle squared."""

    def rejection_at(steps: int) -> float:
        return rejection * (length / steps / angle) ** 2

    fewest = max(2, math.ceil(length / 1.2), math.ceil(length / angle * math.sqrt(rejection / worst)))
    choices = range(fewest, min(3 * fewest, fewest + 40))
    return flights(min(choices, key=lambda steps: _cost(steps, rejection_at(steps), overhead)), length)


def _cost(steps: int, rejection: float, overhead: float) -> float:
    return (steps + overhead) * (1 + LOSS_PER_REJECTION * rejection)


def describe(transition: Transition) -> str:
    steps = "1 gradient" if transition.flight_steps == 1 else f"about {transition.flight_steps} gradients"
    return (
        f"After whitening, the posterior is close enough to Gaussian that most draws come from split HMC with {steps} "
        f"each and a Metropolis test, which is exact. At least one draw in {TREE_PERIOD} comes from NUTS."
    )
