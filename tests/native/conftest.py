import ctypes

import numpy as np
import pytest
from llvmlite import ir

from bayesd.native import machine
from bayesd.native.operations import emit


@pytest.fixture(params=["host", "generic"])
def cpu(request, monkeypatch):
    """This processor, then one with neither fused multiply-add nor wide vectors."""
    if request.param == "generic":
        monkeypatch.setenv("BAYESD_CPU", "generic")


def run_primitive(op, *args, inline=False, width=4, bounds=(-np.inf, np.inf), optimise=True):
    vector, module = ir.VectorType(ir.DoubleType(), width), ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [ir.PointerType()] * (len(args) + 1)), "apply")
    builder = ir.IRBuilder(function.append_basic_block())
    values = [builder.load(pointer, typ=vector, align=8) for pointer in function.args[1:]]
    builder.store(emit(builder, op, values, inline, bounds), function.args[0], align=8)
    assert len(function.blocks) == 1
    builder.ret_void()
    library = machine.load(module, optimise)
    call = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(function.args))(library.address("apply"))

    count = len(args[0])
    arrays = [np.resize(np.asarray(arg, dtype=float), count + -count % width) for arg in (args[0], *args)]
    addresses = [array.ctypes.data for array in arrays]
    for start in range(0, count, width):
        call(*(address + 8 * start for address in addresses))
    return arrays[0][:count]


@pytest.fixture
def native(cpu):
    return run_primitive
