"""Adaptive Metropolis: steps along learnt axes, mixed with leaps to independent draws from a fitted mixture."""
