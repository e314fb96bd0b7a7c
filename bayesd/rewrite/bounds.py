"""Bounds that observations put on parameters: `y ~ uniform(0, theta)` means that theta is at least the largest y."""

import numpy as np

from bayesd.arrays import Floats
from bayesd.ir.algebra import linear_form
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import ONE, ZERO, Array
from bayesd.language.model import Model


def observed_bounds(model: Model) -> dict[Array, tuple[Floats, Floats]]:
    """Lower and upper bounds on each element, from conditions that are linear in one parameter."""
    parameters = {latent.array for latent in model.sampled}
    bounds: dict[Array, tuple[Floats, Floats]] = {}
    for observation in () if model.prior_only else model.observations:
        for requirement in observation.source.contains(observation.value):
            if requirement.holds.known or requirement.holds.op not in ("lt", "le"):
                continue
            smaller, larger = requirement.holds.args
            form = linear_form(larger - smaller)
            offset = form.pop(ONE, ZERO)
            if len(form) != 1 or (element := next(iter(form))).op != "load" or element.payload not in parameters:
                continue
            array, frame = element.payload, Frame().instances(observation.loops, observation.when)
            lower, upper = bounds.setdefault(array, (np.full(array.shape, -np.inf), np.full(array.shape, np.inf)))
            slope, edge, at = frame.column(form[element]), frame.column(-offset / form[element]), frame.offsets(element)
            np.maximum.at(lower.reshape(-1), at[slope > 0], edge[slope > 0])
            np.minimum.at(upper.reshape(-1), at[slope < 0], edge[slope < 0])
    return bounds
