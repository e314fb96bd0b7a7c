"""Loops -> their gradient -> native code, four chains to a vector."""
