"""The probability of a range of values, estimated from draws."""

import math

import numpy as np

from bayesd.analysis.summary import defined, measure
from bayesd.arrays import Floats
from bayesd.errors import InputError
from bayesd.schemas.results import Probability


def checked_range(lower: float | None, upper: float | None) -> tuple[float, float]:
    if lower is None and upper is None:
        raise InputError("Give `lower`, `upper` or both, to say which values to count.", field="lower")
    ends = -math.inf if lower is None else float(lower), math.inf if upper is None else float(upper)
    for name, end in zip(("lower", "upper"), ends, strict=True):
        if math.isnan(end):
            raise InputError(f"`{name}` must be a number.", field=name)
    if ends[0] > ends[1]:
        raise InputError(f"`lower` ({ends[0]:g}) must not be above `upper` ({ends[1]:g}).", field="lower")
    return ends


def share_of_draws(draws: Floats, lower: float, upper: float, circular: bool) -> Probability:
    """`draws` is (chains, draws). On the circle the range is an arc, which may reach past ±π as an interval does."""
    if circular and math.isfinite(upper - lower):
        draws = lower + (draws - lower) % math.tau
    inside = ((lower <= draws) & (draws <= upper)).astype(np.float64)
    share, notes = float(inside.mean()), []
    if share in (0, 1):
        notes.append(
            f"{'All' if share else 'None'} of the {draws.size:,} draws lie in this range, so the probability is known"
            f" only to be {'close to 1' if share else 'small'}."
        )
    if undefined := int(np.isnan(draws).sum()):
        notes.append(f"{undefined:,} of the {draws.size:,} draws are undefined, and count as outside the range.")
    error = measure(inside[None], np.zeros(1, np.bool_)).mcse[0]
    return Probability(probability=share, mcse=defined(error), exact=False, notes=notes)
