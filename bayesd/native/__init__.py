"""Native numerics for the compiler: LLVM for this processor, vector functions and matrix routines."""
