"""The NumPy back end for statements: derived quantities, pointwise densities and forward simulation."""

from collections.abc import Sequence

import numpy as np

from bayesd.arrays import Floats
from bayesd.ir.evaluate import Frame, Instances, Tick, unticked
from bayesd.ir.expr import Array
from bayesd.ir.schedule import Recurrence, statements_in
from bayesd.ir.statements import Define, Draw, Score, Write

Store = dict[Array, Floats]  # Each array's shape, then an axis of draws.


def execute(
    steps: Sequence[Write | Recurrence[Write]],
    store: Store,
    draws: int,
    rng: np.random.Generator | None = None,
    tick: Tick = unticked,
) -> None:
    """Run scheduled statements, adding what they write to `store`. Elements that nothing writes are NaN."""
    for write in statements_in(steps):
        if write.array not in store:
            store[write.array] = np.full((*write.array.shape, draws), np.nan)
    _run(steps, store, Frame(store, draws, tick), rng)


def _run(
    steps: Sequence[Write | Recurrence[Write]], store: Store, frame: Frame, rng: np.random.Generator | None
) -> None:
    for step in steps:
        if isinstance(step, Recurrence):
            for iteration in range(int(np.ravel(frame(step.variable.args[0]))[0])):
                _run(step.body, store, frame.bind({step.variable: float(iteration)}), rng)
            continue
        frame.tick()
        rows = frame.fresh().instances(step.loops, step.when)
        if not rows.shape[0]:
            continue
        if isinstance(step, Define):
            values = rows(step.value)
        else:
            assert isinstance(step, Draw) and rng is not None
            drawn = step.source.draw(rng, Instances(rows))
            rows = rows.across(step.event)
            values = np.moveaxis(drawn, 0, -1).reshape(rows.shape)
        position = rows.positions(step.target.args, step.array.shape)
        where = tuple(np.broadcast_to(axis, (*rows.shape[:-1], 1))[..., 0] for axis in position)
        store[step.array][where or None] = values


def pointwise(score: Score, store: Store, draws: int) -> Floats:
    """What each iteration of a statement adds to the log density: (iterations, draws)."""
    return Frame(store, draws).instances(score.loops, score.when).full(score.value)
