"""A look for values of a count that have mass, but lie past a gap that no chain stepped over."""

import numpy as np

from bayesd.arrays import Floats
from bayesd.discrete.target import JointDensity
from bayesd.engines.gibbs.state import LEVELS
from bayesd.progress import Monitor, Progress

MOST_COUNTS = 8
MOST_ROWS = 5000
STARTS, REFERENCE_DRAWS, TRIED, BATCH = 32, 16, 256, 16
NATS = 4.0  # Values with less than about 2% of the mass may go unvisited by chance.


def missed_values(target: JointDensity, points: Floats, rng: np.random.Generator, monitor: Monitor) -> bool:
    """Whether the draws keep their density when one count is shifted clear of every value that the chains took.

    By Jensen's inequality, the mean change in log density is a lower bound on the log of the share of mass there.
    """
    given, draws = target.given, points.reshape(len(points), -1)
    counts = np.flatnonzero(given.upper - given.lower >= LEVELS)
    if not 0 < counts.size <= MOST_COUNTS or len(draws) > MOST_ROWS:
        return False
    some, starts = draws[:, rng.integers(draws.shape[1], size=REFERENCE_DRAWS)], target.starts(rng, STARTS)

    def heights(origins: Floats, element: int, shifts: Floats) -> Floats:
        monitor(Progress("sampling", 1.0))
        moved = np.broadcast_to(origins, (len(origins), shifts.size)).copy()
        codes = moved[target.dimension + element] + shifts
        moved[target.dimension + element] = inside = codes.clip(given.lower[element], given.upper[element])
        return np.where(codes == inside, np.fmax(target.evaluate(moved)[0], -np.inf), -np.inf)

    for element in counts.tolist():
        row = target.dimension + element
        seen, reach = draws[row], np.append(starts[row], some[row])
        values = np.linspace(reach.min() - np.ptp(reach), reach.max() + np.ptp(reach), TRIED)
        shifts = np.unique(values.round()) - some[row, 0]
        shifts = shifts[(shifts > seen.max() - some[row].min()) | (shifts < seen.min() - some[row].max())]
        if shifts.size:
            batches = np.split(shifts, range(BATCH, shifts.size, BATCH))
            best = shifts[np.concatenate([heights(some[:, :1], element, batch) for batch in batches]).argmax()]
            if (heights(some, element, np.full(REFERENCE_DRAWS, best)) - target.evaluate(some)[0]).mean() > -NATS:
                return True
    return False
