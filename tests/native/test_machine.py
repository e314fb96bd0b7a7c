import ctypes
import gc
import platform
import subprocess
import sys
import weakref

import numpy as np
import pytest
from llvmlite import ir

from bayesd.native import machine, precompile
from bayesd.native.loops import Index, Matrix, downwards, upwards
from bayesd.native.operations import emit
from bayesd.native.runtime import Definition, Runtime
from bayesd.native.vectors import INT64, intrinsic

x86 = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="reads x86 instructions")


def start(result, *arguments):
    function = ir.Function(ir.Module(), ir.FunctionType(result, arguments), "entry")
    return ir.IRBuilder(function.append_basic_block()), *function.args


def run(module):
    library = machine.load(module, optimise=False)
    return ctypes.CFUNCTYPE(ctypes.c_int64)(library.address("entry"))()


@x86
@pytest.mark.parametrize(
    ("name", "registers", "fused"),
    [("generic", "xmm", False), ("haswell", "ymm", True), ("skylake-avx512", "zmm", True), ("znver4", "zmm", True)],
)
def test_the_chosen_processor_uses_its_widest_vectors(monkeypatch, name, registers, fused):
    monkeypatch.setenv("BAYESD_CPU", name)
    vector = ir.VectorType(ir.DoubleType(), 8)
    builder, x = start(vector, vector)
    builder.ret(emit(builder, "exp", [x], inline=True))
    text = machine.assembly(builder.module, optimise=True)
    assert max(kind for kind in ("xmm", "ymm", "zmm") if kind in text) == registers
    assert ("vfmadd" in text) == fused


@x86
@pytest.mark.parametrize("backwards", [False, True])
def test_thorough_compilation_keeps_a_recurrence_in_a_register(monkeypatch, backwards):
    monkeypatch.setenv("BAYESD_CPU", "haswell")
    builder, pointer = start(ir.VoidType(), ir.PointerType())
    x = Matrix(pointer, Index(builder, INT64(1000)), Index(builder, INT64(1)))
    for t in (downwards if backwards else upwards)(x.rows, 1):
        x[t - 1 if backwards else t, 0] = intrinsic("sqrt", x[t if backwards else t - 1, 0])
    builder.ret_void()
    loop = machine.assembly(builder.module, optimise=True, thorough=True).split(".LBB")[1].splitlines()
    assert [(line.split()[0], "(" in line) for line in loop if "%ymm" in line] == [
        ("vsqrtpd", False),
        ("vmovapd", True),
    ]


def test_a_library_frees_its_code_and_refuses_unknown_names():
    (builder,) = start(INT64)
    builder.ret(INT64(1))
    library = machine.load(builder.module, optimise=True)
    with pytest.raises(KeyError):
        library.address("missing")
    engine = weakref.ref(library._engine)
    del library
    gc.collect()
    assert engine() is None


def test_a_runtime_is_built_once_and_again_if_its_file_is_damaged(monkeypatch, tmp_path):
    monkeypatch.setenv("BAYESD_CACHE_DIR", str(tmp_path))
    builds = []

    def body(_):
        builds.append(1)
        return INT64(42)

    def answer():
        runtime = Runtime("example", {"answer": Definition(INT64, [], body)}, pure=True)
        (builder,) = start(INT64)
        builder.ret(runtime.call(builder, "answer", []))
        return run(builder.module), len(builds)

    assert [answer(), answer()] == [(42, 1), (42, 1)]
    (stored,) = tmp_path.glob("native/*/*")
    stored.write_bytes(stored.read_bytes()[:-50])
    assert [answer(), answer()] == [(42, 2), (42, 2)]
    monkeypatch.setenv("BAYESD_CACHE_DIR", str(stored))  # A file, so nothing can be written under it.
    assert answer() == (42, 3)


def test_a_second_process_compiles_nothing_and_still_finds_scipy():
    precompile()
    program = """
import runpy, sys
from bayesd.native import precompile, runtime
from bayesd.special import tails

runtime.object_code = None
precompile()
assert not any(function.stats.cache_misses for function in tails.FUNCTIONS.values())
native = runpy.run_path(sys.argv[1])["run_primitive"]
print(native("lgamma", [-0.5])[0], native("log_gamma_q", [1], [3])[0])
"""
    arguments = [sys.executable, "-c", program, __file__.replace("test_machine", "conftest")]
    printed = subprocess.run(arguments, stdout=subprocess.PIPE, check=True).stdout
    np.testing.assert_allclose(list(map(float, printed.split())), [np.log(2 * np.sqrt(np.pi)), -3], rtol=1e-14)
