"""Bayesian model averaging for linear regression under Zellner's g-prior.

Centred columns are scaled to length 1, so a model is summed up by its size and by the share of the response's variance
that it leaves `unexplained`, 1 - R². For a linear function f of the coefficients, `location` is f'b at the
least-squares estimate b, and `leverage` is f'(X'X)⁻¹f.
"""

from bayesd.systems.averaging.system import build, precompile

__all__ = ["build", "precompile"]
