"""Discrete parameters: summed out where the model's structure allows, and otherwise left to Gibbs steps."""

from bayesd.discrete.summing import Summed, sum_out

__all__ = ["Summed", "sum_out"]
