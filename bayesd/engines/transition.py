"""The choice between NUTS alone and cheaper flights with NUTS mixed in."""

import math
from collections.abc import Iterator

from bayesd.engines.chains import Transition

ANGLE = 2.0  # Past a quarter turn, successive draws are anticorrelated; nearer a half turn, their squares stop mixing.
TREE_PERIOD = 10
GOOD_ACCEPTANCE = 0.8


def flights(steps: int) -> Transition:
    return Transition(TREE_PERIOD, steps, 0, 2 * math.tan(ANGLE / steps / 2))


def candidates(misfit: float) -> Iterator[Transition]:
    """Transitions worth a trial, cheapest first, given the squared distance of gradients from a standard normal's."""
    if misfit < 1:
        yield flights(1)
    if misfit < 5:
        yield flights(2)
        yield flights(3)


def describe(transition: Transition) -> str:
    steps = "1 gradient" if transition.flight_steps == 1 else f"{transition.flight_steps} gradients"
    return (
        f"The posterior is close to Gaussian, so most draws come from split HMC with {steps} each and a Metropolis "
        f"test, which is exact; one in {transition.tree_period} comes from NUTS."
    )
