"""Results as statements, run a block at a time so that all elements never exist for all draws at once."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bayesd import limits
from bayesd.arrays import Flags, Floats, Integers
from bayesd.compiler.forward import Forward
from bayesd.errors import LimitError
from bayesd.ir.evaluate import Frame, Instances, Tick
from bayesd.ir.expr import Array, extent
from bayesd.ir.statements import Define, Draw, widest_table
from bayesd.language.variables import Variable
from bayesd.prediction.world import World
from bayesd.rewrite.inlining import Inliner

BLOCK_VALUES = 1 << 17  # Its temporaries stay in the processor's cache.
STORED_VALUES = 1 << 24


@dataclass(frozen=True, eq=False)
class Output:
    """Some elements of one result. The statement's target says which element each of its values is."""

    variable: Variable
    statement: Define | Draw
    wanted: Flags  # Over the flattened variable.
    circular: bool = False


class Rows:
    """The iterations of an output's statement that give a wanted element."""

    def __init__(self, output: Output, inline: Inliner) -> None:
        self.statement = statement = output.statement.map(inline)
        self._event = statement.written_loops[len(statement.loops) :]
        frame = Frame().instances(statement.loops, statement.when)
        box = frame.across(self._event)
        shape = statement.array.shape
        offsets = np.zeros((*box.shape[:-1], 1), np.int64)
        for position, size in zip(box.positions(statement.target.args, shape), shape, strict=True):
            offsets = offsets * size + position
        keep = output.wanted[offsets]
        for variable in self._event:
            keep = keep & (box(variable < variable.args[0]) != 0)
        self.width = math.prod(map(extent, self._event))
        keep = keep.reshape(self.width, frame.shape[0]).T
        used = keep.any(axis=1)
        self._keep, self.offsets = keep[used], offsets.reshape(keep.shape[::-1]).T[keep]
        self._columns = {loop: frame.column(loop)[used] for loop in statement.loops}
        self.footprint = max(self.width**2, widest_table(statement.inputs))  # Of one iteration in one draw.

    def blocks(self, frame: Frame, rng: np.random.Generator) -> Iterator[Floats]:
        """The values of `offsets`, in order, as (elements, draws)."""
        draws, statement = frame.shape[-1], self.statement
        step = max(BLOCK_VALUES // (draws * self.footprint), 1)
        for start in range(0, len(self._keep), step):
            frame.tick()
            keep = self._keep[start : start + step]
            rows = frame.bind({loop: at[start : start + step] for loop, at in self._columns.items()}, len(keep))
            if isinstance(statement, Define):
                values = rows.full(statement.value)[:, None]
            else:
                values = statement.source.draw(rng, Instances(rows)).reshape(len(keep), draws, -1).swapaxes(1, 2)
            yield values.reshape(-1, draws) if keep.all() else values[keep]


class Evaluation:
    """What the outputs read and cannot write out, such as a recurrence, is computed first and stored."""

    def __init__(self, world: World, outputs: Sequence[Output]) -> None:
        if sum(int(wanted.sum()) for wanted in {o.variable: o.wanted for o in outputs}.values()) > limits.SUMMARY_ROWS:
            raise LimitError(f"That is past the limit of {limits.SUMMARY_ROWS:,} rows. Ask for fewer at a time.")
        random = [write.array for write in world.writes if isinstance(write, Draw)]
        inline = Inliner(world.simulator.defines, [*world.inherited, *random])
        self._world, self.rows = world, [Rows(output, inline) for output in outputs]
        self.size = sum(rows.offsets.size for rows in self.rows)
        read = sorted({array for rows in self.rows for array in rows.statement.reads}, key=lambda array: array.serial)
        written = {write.array for write in world.writes}
        self._computed = [array for array in read if array in written]
        self._forward = Forward(world.writes, self._computed, list(world.inherited))
        self._inputs: list[Array] = list(dict.fromkeys(self._forward.inputs + [a for a in read if a not in written]))

    def blocks(self, chosen: Integers | None, draws: int, rng: np.random.Generator, tick: Tick) -> Iterator[Floats]:
        """Every row in turn, over the chosen draws of the fit, or over all. A block belongs to one output."""
        copied = [a for a in self._inputs if chosen is not None or self._world.inherited[a].fitted is not a]
        stored = sum(array.size for array in [*self._computed, *copied])
        stored += max((rows.footprint for rows in self.rows), default=1)
        if stored * draws <= STORED_VALUES or (stored <= self.size and stored * draws <= limits.DRAW_VALUES):
            yield from self._run(slice(None) if chosen is None else chosen, draws, rng, tick)
            return
        if self.size * draws > limits.DRAW_VALUES:
            raise LimitError(
                f"That needs {self.size:,} elements of {draws:,} draws at once, past the limit of"
                f" {limits.DRAW_VALUES:,} values. Ask for fewer elements, or set `thin`.",
                field="thin",
            )
        values, step = np.empty((self.size, draws)), max(STORED_VALUES // stored, 1)
        for start in range(0, draws, step):
            part = slice(start, min(start + step, draws))
            blocks = self._run(part if chosen is None else chosen[part], part.stop - start, rng, tick)
            np.concatenate(list(blocks), out=values[:, part])
        for own in np.split(values, np.cumsum([rows.offsets.size for rows in self.rows])[:-1]):
            step = max(BLOCK_VALUES // draws, 1)
            yield from (own[start : start + step] for start in range(0, len(own), step))

    def _run(self, chosen: Integers | slice, draws: int, rng: np.random.Generator, tick: Tick) -> Iterator[Floats]:
        store = self._world.starting_draws(self._inputs, chosen)
        frame = Frame(store | self._forward(store, draws, rng, tick), draws, tick)
        for rows in self.rows:
            yield from rows.blocks(frame, rng)
