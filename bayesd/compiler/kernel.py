"""A program compiled to native code, and bound to its data and working memory."""

import ctypes
from collections.abc import Callable

import numpy as np

from bayesd import limits
from bayesd.arrays import LANES, Floats, aligned_zeros
from bayesd.compiler.emit import emit_program
from bayesd.compiler.loops import Program, work
from bayesd.errors import LimitError
from bayesd.ir.expr import Array
from bayesd.native.machine import load

ENTRY_POINT = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class Kernel:
    """Native code calls `void run(void *state)` at `address`. Python may call the kernel itself."""

    def __init__(self, program: Program, idle_cores: Callable[[], int] = lambda: 0) -> None:
        self.cost = work(program.body)
        if self.cost > 20 * limits.OPERATIONS:
            raise LimitError(f"One evaluation of this model is past the limit of {limits.OPERATIONS:,} operations.")
        emitted = emit_program(program)
        working = [array for array in emitted.arrays if array.values is None]
        layout = dict.fromkeys([*program.inputs, *program.cleared, *program.outputs, *working])
        ends = np.cumsum([0, *(array.size for array in layout)]).tolist()
        if ends[-1] > limits.ELEMENTS:
            raise LimitError(f"The model's working arrays are past the limit of {limits.ELEMENTS:,} elements.")
        self._memory = aligned_zeros(ends[-1] + 1, LANES)
        self._start = dict(zip(layout, ends, strict=False))
        self._data = {array: _checked(array) for array in emitted.arrays if array.values is not None}
        self._integers = {array: self._data[array].astype(np.int64) for array in emitted.as_integers}
        table = [self[program.cleared[0]].ctypes.data if program.cleared else 0]
        for array in emitted.arrays:
            table.append((self._data[array] if array in self._data else self[array]).ctypes.data)
            table.append(self._integers[array].ctypes.data if array in self._integers else 0)
        self._table = np.array(table, np.uint64)
        self._library = load(emitted.module, optimise=True)
        self.address: int = self._library.address("run")
        self.state: int = self._table.ctypes.data
        self._run = ENTRY_POINT(self.address)

    def __getitem__(self, array: Array) -> Floats:
        """A view of an array's memory: (elements, lanes)."""
        return self._memory[self._start[array] : self._start[array] + array.size]

    def __call__(self) -> None:
        self._run(self.state)


def _checked(array: Array) -> Floats:
    """The code was proved safe for the array's shape and range, so its memory must be just that."""
    values = array.values
    if values is None or values.shape != array.shape or values.dtype != np.float64 or not values.flags.c_contiguous:
        raise TypeError(f"{array} is not a contiguous array of doubles of its stated shape")
    return values
