"""Bounds that observations put on parameters: `y ~ uniform(0, theta)` means that theta is at least the largest y."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesd.arrays import Floats
from bayesd.ir.algebra import linear_form
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import ONE, ZERO, Array, Expr
from bayesd.language.model import Model, Observation


class _Edge(NamedTuple):
    """slope * element + offset must not be negative. There is no element if the condition is not of that form."""

    observation: Observation
    element: Expr | None
    slope: Expr
    offset: Expr


def _edges(model: Model) -> Iterator[_Edge]:
    parameters = {latent.array for latent in model.sampled}
    for observation in () if model.prior_only else model.observations:
        for holds, *_ in observation.source.contains(observation.value) if observation.value.reduce().known else ():
            if not holds.known and holds.op in ("lt", "le"):
                form = linear_form(holds.args[1] - holds.args[0])
                offset, (part, slope) = form.pop(ONE, ZERO), next(iter(form.items()))
                simple = len(form) == 1 and part.op == "load" and part.payload in parameters
                yield _Edge(observation, part if simple else None, slope, offset)


def observed_bounds(model: Model) -> dict[Array, tuple[Floats, Floats]]:
    """Lower and upper bounds on each element, from conditions that are linear in one parameter."""
    bounds: dict[Array, tuple[Floats, Floats]] = {}
    for observation, element, slope, offset in _edges(model):
        if element is not None:
            array, frame = element.payload, Frame().instances(observation.loops, observation.when)
            lower, upper = bounds.setdefault(array, (np.full(array.shape, -np.inf), np.full(array.shape, np.inf)))
            sign, edge, at = frame.column(slope), frame.column(-offset / slope), frame.offsets(element)
            np.maximum.at(lower.reshape(-1), at[sign > 0], edge[sign > 0])
            np.minimum.at(upper.reshape(-1), at[sign < 0], edge[sign < 0])
    return bounds


def first_wall(model: Model) -> str | None:
    """An observed variable that bounds the parameters in a way that no change of coordinates absorbs."""
    return next((edge.observation.name for edge in _edges(model) if edge.element is None), None)
