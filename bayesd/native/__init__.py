"""Native numerics for the compiler: LLVM for this processor, vector functions and matrix routines."""

from bayesd.native import matrices, operations
from bayesd.special import tails


def precompile() -> None:
    """Compile, or load from the cache, all that models share, so that no request has to wait for it."""
    operations.RUNTIME.load()
    matrices.RUNTIME.load()
    for op in tails.FUNCTIONS:
        operations.scalar_symbol(op)
