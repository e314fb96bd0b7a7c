"""Special functions that SciPy lacks or loses in the tails, written once for NumPy and for native code."""
