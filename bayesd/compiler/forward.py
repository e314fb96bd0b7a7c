"""Computing arrays from others over many draws, by NumPy or, where that would be slow, by native code."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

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
WORK_FOR_NUMPY = 10_000_000  # And for this many operations on single values.
NATIVE_DRAWS = 60  # At a time. A power of two would put the rows of a block in the same cache sets.
VALUES_AT_ONCE = 1 << 22

Step = Write | Recurrence[Write]


class Forward:
    """Statements that compute `outputs` from arrays that none of them writes."""

    def __init__(
        self, writes: Sequence[Write], outputs: Sequence[Array], inputs: Sequence[Array] = (), heavy: bool = False
    ) -> None:
        """`heavy` says that many calls will follow, which repay compiling even where one would not."""
        writes = needed(outputs, writes)
        self._steps = schedule(writes)
        self._outputs, self._written = outputs, {write.array for write in writes}
        touched = {*outputs, *(array for write in writes for array in (write.array, *write.reads))}
        self.inputs = [array for array in inputs if array in touched]
        self._size = max([1, sum(array.size for array in touched), *map(_footprint, writes)])
        self._defines = [write for write in writes if isinstance(write, Define)]
        self._work = sum(define.iterations * define.value.size for define in self._defines)
        self._compilable = len(self._defines) == len(writes)
        self._heavy = heavy
        self._recurrent = _serial_steps(self._steps) > SERIAL_STEPS_FOR_NUMPY

    @cached_property
    def _kernel(self) -> Kernel:
        steps, _ = hoist(schedule([define.map(without_checks) for define in self._defines]), [])
        kernel = Kernel(forward_program(steps, self.inputs, self._outputs), brief=not self._heavy)
        for array in self._outputs:
            kernel[array][:] = np.nan
        return kernel

    @cached_property
    def _stages(self) -> list["Forward | Step"]:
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
        native = self._compilable and (
            self._heavy or self._recurrent or (self._work * draws > WORK_FOR_NUMPY and draws > NATIVE_DRAWS)
        )
        chunk = max(VALUES_AT_ONCE // self._size, 1)
        chunk = min(-(-chunk // LANES) * LANES, NATIVE_DRAWS) if native else chunk
        for start in range(0, draws if wanted else 0, chunk):
            tick()
            part, count = slice(start, start + chunk), min(chunk, draws - start)
            store = {array: given[array][..., part] for array in self.inputs}
            store = self._run_native(store, count) if native else self._run(store, count, rng, tick)
            for (array, at), result in zip(wanted, results, strict=True):
                result[:, part] = store[array].reshape(array.size, -1)[at, :count] if array.size else 0
        return results

    def _run(self, store: Store, count: int, rng: np.random.Generator | None, tick: Tick) -> Store:
        store |= {array: np.array(store[array]) for array in self._written if array in store}
        store |= {array: np.full((*array.shape, count), np.nan) for array in self._written - store.keys()}
        for stage in self._stages:
            if isinstance(stage, Forward):
                store |= stage(store, count, rng, tick)
            else:
                execute([stage], store, count, rng, tick)
        return store

    def _run_native(self, store: Store, count: int) -> Store:
        kernel, calls, varying = self._kernel, -(-count // LANES), []
        for array, values in store.items():
            rows = values.reshape(array.size, count)
            if rows.strides[1] or array in self._written:
                padded = np.empty((array.size, calls * LANES))
                padded[:, :count], padded[:, count:] = rows, rows[:, -1:]
                varying.append((_by_vector(kernel[array])[:, 0], _by_vector(padded)))
            else:  # The same in every draw.
                kernel[array][:] = rows[:, :1]
        found = {array: np.empty((array.size, calls * LANES)) for array in self._outputs}
        outputs = [(_by_vector(kernel[array])[:, 0], _by_vector(rows)) for array, rows in found.items()]
        for call in range(calls):
            for lanes, vectors in varying:
                lanes[:] = vectors[:, call]
            kernel()
            for lanes, vectors in outputs:
                vectors[:, call] = lanes
        return found


def _by_vector(rows: Floats) -> NDArray[np.void]:
    """A view with four lanes as one item, which NumPy copies several times faster."""
    return rows.view(f"V{8 * LANES}")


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
