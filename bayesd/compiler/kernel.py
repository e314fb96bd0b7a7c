"""A program compiled to native code, and bound to its data and working memory."""

import ctypes
from collections.abc import Callable, Hashable, Sequence

import numpy as np
from cachetools import LRUCache

from bayesd import limits
from bayesd.arrays import LANES, Floats, aligned_zeros
from bayesd.compiler.emit import emit_program
from bayesd.compiler.loops import Program, work
from bayesd.compiler.structure import Structure, structure_of
from bayesd.compiler.threads import FIRST_TABLE, THREADS
from bayesd.errors import LimitError
from bayesd.ir.expr import Array
from bayesd.native.machine import Library, load, processor

QUICK_WORK = 20_000
ENTRY_POINT = ctypes.CFUNCTYPE(None, ctypes.c_void_p)

_compiled: LRUCache[Hashable, tuple[Library, set[int]]] = LRUCache(64)


class Kernel:
    """Native code calls `void run(void *state)` at `address`. Python may call the kernel itself."""

    def __init__(self, program: Program, idle_cores: Callable[[], int] = lambda: 0, brief: bool = False) -> None:
        """A `brief` kernel will run only a thousand times or so. If it is small, a quick compile matters more."""
        self.cost = work(program.body)
        if self.cost > 20 * limits.OPERATIONS:
            raise LimitError(f"One evaluation of this model is past the limit of {limits.OPERATIONS:,} operations.")
        structure = structure_of(program, self.cost)
        arrays = structure.arrays
        working = [array for array in arrays if array.values is None]
        layout = dict.fromkeys([*program.inputs, *program.cleared, *program.outputs, *working])
        ends = np.cumsum([0, *(array.size for array in layout)]).tolist()
        if ends[-1] > limits.ELEMENTS:
            raise LimitError(f"The model's working arrays are past the limit of {limits.ELEMENTS:,} elements.")
        self._memory = aligned_zeros(program.shares, ends[-1] + 2, LANES)
        self._start = dict(zip(layout, ends, strict=False))
        self[arrays[-1]][:] = np.reshape([constant.payload for constant in structure.constants], (-1, 1))
        self._library, as_integers = _native_code(program, structure, not brief or self.cost > QUICK_WORK)
        self._data = {array: _checked(array) for array in arrays if array.values is not None}
        self._integers = {arrays[k]: self._data[arrays[k]].astype(np.int64) for k in as_integers}
        self._tables = np.array([self._table(program, arrays, k) for k in range(program.shares)], np.uint64)
        self._state = np.zeros(FIRST_TABLE + program.shares, np.uint64)
        self._state[FIRST_TABLE:] = [table.ctypes.data for table in self._tables]
        self.address: int = self._library.address("run")
        self.state: int = self._state.ctypes.data
        self._run, self._idle_cores = ENTRY_POINT(self.address), idle_cores
        self.use_idle_cores()

    def _table(self, program: Program, arrays: Sequence[Array], share: int) -> list[int]:
        def address(array: Array) -> int:
            if array in self._data:
                return self._data[array].ctypes.data
            return self._memory[0 if array in program.inputs else share, self._start[array] :].ctypes.data

        table = [address(program.cleared[0]) if program.cleared else 0]
        for array in arrays:
            table += address(array), self._integers[array].ctypes.data if array in self._integers else 0
        return table

    def use_idle_cores(self) -> None:
        """Ask again how many threads it may run on."""
        if len(self._tables) > 1:
            self._state[THREADS] = min(1 + max(self._idle_cores(), 0), len(self._tables))

    def __getitem__(self, array: Array) -> Floats:
        """A view of an array's memory: (elements, lanes)."""
        return self._memory[0, self._start[array] : self._start[array] + array.size]

    def __call__(self) -> None:
        self._run(self.state)


def _native_code(program: Program, structure: Structure, optimise: bool) -> tuple[Library, set[int]]:
    """The code keeps no state of its own, so any number of kernels can share it."""
    key = processor(), optimise, structure.key
    if (found := _compiled.get(key)) is None:
        emitted = emit_program(program, structure, optimise)
        found = load(emitted.module, optimise), emitted.as_integers
        if structure.key is not None:
            _compiled[key] = found
    return found


def _checked(array: Array) -> Floats:
    """The code was proved safe for the array's shape and range, so its memory must be just that."""
    values = array.values
    if values is None or values.shape != array.shape or values.dtype != np.float64 or not values.flags.c_contiguous:
        raise TypeError(f"{array} is not a contiguous array of doubles of its stated shape")
    return values
