"""Discrete parameters: summed out where the model's structure allows, and otherwise left to Gibbs steps."""

from bayesd.discrete.evidence import log_evidence
from bayesd.discrete.summing import Summed, sum_out

__all__ = ["Summed", "log_evidence", "sum_out"]
