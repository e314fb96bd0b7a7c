"""Computing arrays from others over many draws, by NumPy or, for long recurrences, by native code."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayesd.arrays import LANES, Floats, Integers
from bayesd.compiler.gradient import forward_program
from bayesd.compiler.hoisting import hoist
from bayesd.compiler.kernel import Kernel
from bayesd.ir.evaluate import Frame, Tick, unticked
from bayesd.ir.execute import Store, execute
from bayesd.ir.expr import Array, Expr, extent, index
from bayesd.ir.schedule import Recurrence, schedule, unscheduled
from bayesd.ir.statements import Define, Write, needed, widest_table
from bayesd.ir.traverse import substitute, transform

SERIAL_STEPS_FOR_NUMPY = 60  # NumPy takes as long for these as a compile does.
VALUES_AT_ONCE = 1 << 22

Step = Write | Recurrence[Write]


class Forward:
    """Statements that compute `outputs` from arrays that none of them writes."""

    def __init__(self, writes: Sequence[Write], outputs: Sequence[Array], inputs: Sequence[Array] = ()) -> None:
        writes = needed(outputs, writes)
        self._steps = schedule(writes)
        self._outputs, self._written = outputs, {write.array for write in writes}
        touched = {*outputs, *(array for write in writes for array in (write.array, *write.reads))}
        self.inputs = [array for array in inputs if array in touched]
        self._size = max([1, sum(array.size for array in touched), *map(_footprint, writes)])
        self._kernel: Kernel | None = None
        defines = [write for write in writes if isinstance(write, Define)]
        if _serial_steps(self._steps) > SERIAL_STEPS_FOR_NUMPY and len(defines) == len(writes):
            steps, _ = hoist(schedule([define.map(without_checks) for define in defines]), [])
            self._kernel = Kernel(forward_program(steps, self.inputs, outputs))
            for array in outputs:
                self._kernel[array][:] = np.nan
        self._stages = [] if self._kernel else self._staged()

    def _staged(self) -> list["Forward | Step"]:
        """Long stretches of a recurrence in which nothing is drawn, such as the past of a forecast, run natively."""
        stages: list[Forward | Step] = []
        filled = set(self.inputs)
        for step in self._steps:
            writes = unscheduled(step)
            long = _serial_steps([step]) > SERIAL_STEPS_FOR_NUMPY
            past, future = _split_at_first_draw(writes) if long else ([], writes)
            if past:
                outputs = list(dict.fromkeys(write.array for write in past))
                stages.append(Forward(past, outputs, sorted(filled, key=lambda array: array.serial)))
            stages += schedule(future) if past else [step]
            filled.update(write.array for write in writes)
        return stages

    def __call__(
        self, given: Mapping[Array, Floats], draws: int, rng: np.random.Generator | None = None, tick: Tick = unticked
    ) -> dict[Array, Floats]:
        """Arrays have their own shapes, then an axis of draws. An output may also be given, in part."""
        found = self.elements(given, draws, [slice(None)] * len(self._outputs), rng, tick)
        return {array: rows.reshape(*array.shape, draws) for array, rows in zip(self._outputs, found, strict=True)}

    def elements(
        self,
        given: Mapping[Array, Floats],
        draws: int,
        offsets: Sequence[Integers | slice],
        rng: np.random.Generator | None = None,
        tick: Tick = unticked,
    ) -> list[Floats]:
        """Only some elements of each output, as (elements, draws). The rest never exist for all draws at once."""
        wanted = list(zip(self._outputs, offsets, strict=True))
        results = [np.empty((array.size if isinstance(at, slice) else at.size, draws)) for array, at in wanted]
        chunk = LANES if self._kernel else max(VALUES_AT_ONCE // self._size, 1)
        for start in range(0, draws if wanted else 0, chunk):
            part, count = slice(start, start + chunk), min(chunk, draws - start)
            store = self._run({array: given[array][..., part] for array in self.inputs}, count, rng, tick)
            for (array, at), result in zip(wanted, results, strict=True):
                result[:, part] = store[array].reshape(array.size, -1)[at, :count] if array.size else 0
        return results

    def _run(self, store: Store, count: int, rng: np.random.Generator | None, tick: Tick) -> Store:
        tick()
        kernel = self._kernel
        if kernel is None:
            store |= {array: np.array(store[array]) for array in self._written if array in store}
            store |= {array: np.full((*array.shape, count), np.nan) for array in self._written - store.keys()}
            for stage in self._stages:
                if isinstance(stage, Forward):
                    store |= stage(store, count, rng, tick)
                else:
                    execute([stage], store, count, rng, tick)
            return store
        for array, values in store.items():
            kernel[array][:, :count] = values.reshape(array.size, count)
        kernel()
        return {array: kernel[array] for array in self._outputs}


def _footprint(write: Write) -> int:
    """Roughly the values that a statement holds at once for one draw. Drawing a vector may take a matrix."""
    event = math.prod(map(extent, write.written_loops[len(write.loops) :]))
    return max(write.iterations * event**2, widest_table(write.inputs))


def _split_at_first_draw(writes: Sequence[Write]) -> tuple[list[Write], list[Write]]:
    """The iterations of a recurrence before anything is drawn, and the rest."""
    variable = writes[0].loops[0]
    draws = [write for write in writes if not isinstance(write, Define)]
    times = [Frame().instances(write.loops, write.when).column(variable) for write in draws]
    first = int(min((taken.min() for taken in times if taken.size), default=extent(variable)))

    def part(chosen: Sequence[Write], start: int, count: int) -> list[Write]:
        own = index(count)
        moved = [write.map(partial(substitute, values={variable: own + start})) for write in chosen if count]
        return [replace(write, loops=(own, *write.loops[1:])) for write in moved]

    defines = [write for write in writes if write not in draws]
    return part(defines, 0, first), part(writes, first, extent(variable) - first)


def without_checks(root: Expr) -> Expr:
    """Once a model is checked, its indexes and conditions need no marks."""
    return transform(root, lambda expr: expr.args[0] if expr.op in ("checked", "required") else expr)


def _serial_steps(steps: Sequence[Write | Recurrence[Write]], repeats: int = 0) -> int:
    return sum(
        _serial_steps(step.body, max(repeats, 1) * extent(step.variable)) if isinstance(step, Recurrence) else repeats
        for step in steps
    )
