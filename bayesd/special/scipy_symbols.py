"""SciPy's scalar functions as named C symbols. Cached machine code can refer to a name, but not to an address."""

import ctypes
from functools import cache

import llvmlite.binding as llvm
from scipy.special import cython_special

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))


@cache
def symbol(name: str, arity: int) -> str:
    """Register the version that takes doubles. Cython gives it one more argument, an int that should be 0."""
    signature = f"double ({'double, ' * arity}int __pyx_skip_dispatch)".encode()
    exported = vars(cython_special)["__pyx_capi__"]
    versions = (exported.get(prefix + name) for prefix in ("", "__pyx_fuse_0", "__pyx_fuse_1"))
    capsule = next(version for version in versions if version is not None and _capsule_name(version) == signature)
    llvm.add_symbol(f"bayesd.scipy.{name}", _capsule_pointer(capsule, signature))
    return f"bayesd.scipy.{name}"
