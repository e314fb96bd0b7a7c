"""The DCC likelihood and its gradient, in Numba. Time is the last axis, so that every inner loop is a vector loop."""
