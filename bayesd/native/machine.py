"""From an LLVM module to code that runs on this processor."""

import os
from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeVar

import llvmlite.binding as llvm
from llvmlite import ir

Code = TypeVar("Code", bytes, str)


class Processor(NamedTuple):
    name: str
    features: str


@cache
def _host() -> Processor:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return Processor(llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())


def processor() -> Processor:
    """The host, unless BAYESD_CPU names another of LLVM's processors, such as `generic` or `haswell`."""
    host, name = _host(), os.environ.get("BAYESD_CPU")
    return Processor(name, "") if name else host


def _target_machine(target: Processor, optimise: bool) -> llvm.TargetMachine:
    # The JIT's default, the large code model, spends an instruction and a register on the address of each constant.
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        target.name, target.features, opt=2 if optimise else 0, reloc="pic", codemodel="small", jit=True
    )


_shared_target_machine = cache(_target_machine)  # Setting one up costs as much as compiling a small function.


class Library:
    """Loaded object code, which is freed when this is dropped."""

    def __init__(self, code: bytes) -> None:
        # llvmlite's memory manager keeps code and constants in one block, as the small code model requires.
        machine = _target_machine(processor(), optimise=False)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine, use_lmm=True)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def address(self, name: str) -> int:
        address: int = self._engine.get_function_address(name)
        if not address:
            raise KeyError(name)
        return address


def _simplify(module: llvm.ModuleRef, machine: llvm.TargetMachine, thorough: bool) -> None:
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = options.loop_interleaving = False
    options.loop_vectorization = options.slp_vectorization = False
    with options, llvm.create_pass_builder(machine, options) as builder:
        if thorough:
            passes = builder.getModulePassManager()
        else:
            passes = llvm.create_new_module_pass_manager()
            passes.add_sroa_pass()
            passes.add_simplify_cfg_pass()
        passes.run(module, builder)
        # In llvmlite 0.50 an empty method of another base class hides this one, and 300 kB would leak each time.
        llvm.NewPassManager._dispose(passes)
        passes.detach()


def _reserve_writable_page(module: ir.Module) -> None:
    """The loader leaves its table of called functions out of its estimate, and aborts unless there is room to spare."""
    if "bayesd.spare" not in module.globals:
        ir.GlobalVariable(module, ir.IntType(8), "bayesd.spare").initializer = ir.IntType(8)(1)


def _compile(module: ir.Module, optimise: bool, thorough: bool, emit: Callable[..., Code]) -> Code:
    """Vectors are as wide as their types say: LLVM prefers 256 bits only in functions that ask it to."""
    machine = _shared_target_machine(processor(), optimise)
    _reserve_writable_page(module)
    # A context never frees its constants and types, so each module gets its own.
    with llvm.create_context() as context, llvm.parse_assembly(str(module), context) as parsed:
        parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
        parsed.verify()
        _simplify(parsed, machine, thorough)
        return emit(machine, parsed)


def object_code(module: ir.Module, optimise: bool, thorough: bool = False) -> bytes:
    code: bytes = _compile(module, optimise, thorough, llvm.TargetMachine.emit_object)
    return code


def assembly(module: ir.Module, optimise: bool, thorough: bool = False) -> str:
    """The instructions that `load` would run, for reading."""
    text: str = _compile(module, optimise, thorough, llvm.TargetMachine.emit_assembly)
    return text


def load(module: ir.Module, optimise: bool, thorough: bool = False) -> Library:
    """Compile for this processor. Each option roughly doubles the time that takes.

    `optimise` allocates registers and schedules instructions with care. `thorough` first runs LLVM's O2 passes, less
    unrolling and vectorising. Only those hoist loads out of loops and keep a recurrence's x[t-1] in a register, and
    llvmlite offers no way to run them singly.
    """
    return Library(object_code(module, optimise, thorough))
