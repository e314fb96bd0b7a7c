"""Sample a target: warm up, keep draws, start afresh on divergences, and go on until the draws are good enough."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numba
import numpy as np

from bayesd.arrays import Floats
from bayesd.engines.chains import Chains
from bayesd.engines.clock import OutOfTime
from bayesd.engines.kept import FEWEST_DRAWS, FIRST_DRAWS, Judge, KeptDraws
from bayesd.engines.native import machine
from bayesd.engines.replay import clock_for, where_stopped
from bayesd.engines.target import Target
from bayesd.engines.warmup import Warmup
from bayesd.progress import Monitor, Progress
from bayesd.settings import Settings

__all__ = ["FEWEST_DRAWS", "FIRST_DRAWS", "Judge", "Run", "precompile", "sample"]


class Run(NamedTuple):
    points: Floats  # (dimension, chains, draws), in the target's coordinates as they are at the end.
    divergences: int  # Among the kept draws.
    problems: list[str]  # Each makes the fit unreliable.
    notes: list[str]
    gradient_calls: int
    recipe: dict[str, Any]  # All that the seed does not determine: the judge's verdicts, and where time ran out.
    journal: Mapping[str, Floats] = {}  # Statistics of each transition, as (chains, draws).


def sample(
    target: Target,
    settings: Settings,
    judge: Judge,
    monitor: Monitor,
    deadline: float,
    max_draws: int,
    replay: dict[str, Any] | None = None,
) -> Run:
    """Draw from `target`, stopping by `deadline` on the monotonic clock.

    Unless `settings.draws` is given, the draws double up to `max_draws` until `judge(points, margin)` accepts them.
    Given the recipe of an earlier run and a target as that run found it, `replay` repeats its draws, whatever the time.
    """
    verdicts: list[bool] = []

    def recorded_judge(points: Floats, margin: bool) -> bool:
        recorded = replay["verdicts"][len(verdicts) :] if replay else []  # Another build may need more.
        verdicts.append(recorded[0] if recorded else bool(judge(points, margin)))
        return verdicts[-1]

    clock = clock_for(monitor, deadline, replay)
    rng = np.random.default_rng(settings.seed)
    chains = Chains(target, settings.chains, rng, clock)
    warmup = Warmup(chains, rng, settings.warmup, settings.target_accept)
    kept = KeptDraws(warmup, settings)
    try:
        with np.errstate(all="ignore"):
            clock.report(Progress("warmup", 0.0))
            warmup.run()
            kept.collect(recorded_judge, max_draws)
    except OutOfTime:
        kept.salvage()
    recipe = {"verdicts": verdicts, **where_stopped(clock)}
    return Run(kept.points, kept.divergences, kept.problems, kept.notes, chains.gradient_calls, recipe, kept.journal)


def precompile() -> None:
    """Compile every native entry point, or load it from the disk cache."""
    types: Any = numba.types
    matrix = types.float64[:, ::1]
    arrays = types.Tuple((matrix, matrix, types.float64[::1]))
    entries: list[tuple[Any, tuple[Any, ...]]] = [
        (machine.begin, (types.int64,)),
        (machine.advance, (types.int64, types.int64)),
        (machine.export, (types.int64, types.int64, types.float64[:, :, ::1], types.int64)),
        (machine.evaluate_rows, (types.int64, types.int64, arrays, arrays)),
    ]
    for function, signature in entries:
        function.compile(signature)
