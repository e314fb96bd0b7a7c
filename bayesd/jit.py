"""Numba, set up to compile once and keep the result on disk."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])


def cache_folder(source_folder: Path) -> Path:
    """Where code compiled from a folder's sources is kept.

    Numba's own check misses an edit to a callee in another file, so the name holds a hash of them all.
    Compiled functions therefore call only functions of their own folder.
    """
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(source_folder.glob("*.py"))))
    root = Path(os.environ.get("BAYESD_CACHE_DIR") or platformdirs.user_cache_dir("bayesd"))
    return root / "native" / f"{source_folder.name}-{digest.hexdigest()[:16]}"


def jit(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit` that releases the GIL, follows IEEE on division by zero and caches on disk."""

    def decorate(function: Function) -> Function:
        others = numba.config.CACHE_DIR  # type: ignore[attr-defined]
        numba.config.CACHE_DIR = str(cache_folder(Path(function.__code__.co_filename).parent))  # type: ignore[attr-defined]
        try:
            return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))
        finally:
            numba.config.CACHE_DIR = others  # type: ignore[attr-defined]

    return decorate
