"""Libraries of functions that every model shares: compiled once for each processor and kept on disk."""

import contextlib
import hashlib
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import llvmlite.binding as llvm
from llvmlite import ir

from bayesd import special
from bayesd.jit import cache_folder
from bayesd.native.machine import Library, Processor, object_code, processor
from bayesd.native.vectors import declare

CHECKSUM_BYTES = 32


class Definition(NamedTuple):
    result: ir.Type
    arguments: Sequence[ir.Type]
    body: Callable[..., ir.Value | None]  # Given a builder and the arguments.


def _read(path: Path) -> bytes | None:
    """LLVM aborts the process on a damaged object file, so each starts with its checksum."""
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[CHECKSUM_BYTES:]).digest() == stored[:CHECKSUM_BYTES]:
            return stored[CHECKSUM_BYTES:]
    return None


def _write(path: Path, code: bytes) -> None:
    """Other processes see all of the file or none. A cache that cannot be written only costs time."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(hashlib.sha256(code).digest() + code)
        Path(draft.name).replace(path)


class Runtime:
    """Functions that are `pure` touch no memory, so LLVM may merge or move calls to them."""

    def __init__(self, name: str, definitions: Mapping[str, Definition], pure: bool) -> None:
        self._name, self._definitions, self._pure = name, definitions, pure
        self._loaded: dict[Processor, Library] = {}
        self._lock = threading.Lock()

    def call(self, builder: ir.IRBuilder, name: str, args: Sequence[ir.Value]) -> ir.Value:
        self.load()
        result, arguments, _ = self._definitions[name]
        return builder.call(declare(builder.module, self._symbol(name), result, arguments, self._pure), args)

    def load(self) -> None:
        with self._lock:
            if processor() not in self._loaded:
                library = self._loaded[processor()] = Library(self._object_code())
                for symbol in map(self._symbol, self._definitions):
                    llvm.add_symbol(symbol, library.address(symbol))

    def _symbol(self, name: str) -> str:
        # Processors differ in how they pass vectors, and symbols are global to the process.
        target = processor()
        return f"bayesd.{'host' if target.features else target.name}.{name}"

    def _object_code(self) -> bytes:
        formulas = cache_folder(Path(special.__file__).parent).name
        key = (llvm.get_process_triple(), processor(), llvm.llvm_version_info, formulas)
        path = cache_folder(Path(__file__).parent) / f"{self._name}-{hashlib.sha256(repr(key).encode()).hexdigest()}"
        code = _read(path)
        if code is None:
            code = object_code(self._module(), optimise=True, thorough=True)
            _write(path, code)
        return code

    def _module(self) -> ir.Module:
        module = ir.Module(self._name)
        for name, (result, arguments, body) in self._definitions.items():
            function = declare(module, self._symbol(name), result, arguments, self._pure)
            builder = ir.IRBuilder(function.append_basic_block())
            value = body(builder, *function.args)
            if value is None:
                builder.ret_void()
            else:
                builder.ret(value)
        return module
