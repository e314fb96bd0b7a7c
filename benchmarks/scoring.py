"""How a run is scored and checked. ArviZ does the measuring, so that bayesd does not mark its own work."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

from arviz_stats.base.array import BaseArray

from benchmarks.models import Array
from benchmarks.runs import Run

array_stats: Any = BaseArray()  # Its methods have no type annotations.

LARGEST_RHAT = 1.05
LARGEST_Z = 5  # A correct full run makes a few thousand comparisons, and passes them all about 999 times in 1,000.


def rate(runs: Sequence[Run]) -> float:
    """Effective draws of the worst element per second of sampling: the median over seeds."""
    return statistics.median(
        min(float(array_stats.ess(draws, method="bulk")) for draws in run.draws.values()) / run.sample_s for run in runs
    )


def unconverged(run: Run) -> str | None:
    """Why the run's draws cannot be used, if they cannot."""
    for name, draws in run.draws.items():
        if not (rhat := float(array_stats.rhat(draws))) <= LARGEST_RHAT:
            return f"R-hat of {name} is {rhat:.3f}"
    return None


def disagreement(ours: Run, theirs: Run) -> str | None:
    """An element whose mean or spread differs between two runs by more than Monte Carlo error, if there is one."""
    if unmatched := ours.draws.keys() ^ theirs.draws.keys():
        return f"only one has {min(unmatched)}"
    for name, first in ours.draws.items():
        second = theirs.draws[name]
        # Absolute deviations have lighter tails than squares, so their errors are better known.
        # One centre serves both, or a difference in the means would count again wherever draws pile up on one value.
        centre = (first.mean() + second.mean()) / 2
        spreads = abs(first - centre), abs(second - centre)
        for figure, z in ("mean", _z(first, second)), ("spread", _z(*spreads)):
            if not abs(z) <= LARGEST_Z:
                return f"the {figure} of {name} differs by {abs(z):.1f} standard errors"
    return None


def _z(first: Array, second: Array) -> float:
    return float(first.mean() - second.mean()) / math.hypot(array_stats.mcse(first), array_stats.mcse(second))
