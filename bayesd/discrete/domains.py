"""The values that each discrete parameter can take."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesd.arrays import Floats
from bayesd.ir.evaluate import tabulate
from bayesd.ir.expr import Array, Expr, data, index
from bayesd.ir.statements import Define, by_array
from bayesd.ir.tensor import gather, whole_array
from bayesd.ir.traverse import free_variables, transform
from bayesd.language.model import Latent

WIDENINGS = 20  # A range that is still growing after so many passes is taken to have no end.
Range = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Domain:
    """Whole numbers from `lower` to `upper`, which stand for themselves or for positions in `listed`.

    It covers all the elements of a variable, so the prior of one element may rule some of it out.
    """

    lower: float
    upper: float
    listed: Floats | None = None

    @property
    def size(self) -> float:
        return self.upper - self.lower + 1

    def value(self, code: Expr) -> Expr:
        return code if self.listed is None else gather(whole_array(data("listed", self.listed)), (code,))

    def values(self, codes: Floats) -> Floats:
        return codes if self.listed is None else self.listed[codes.astype(np.intp)]

    def codes(self, values: Floats) -> Floats:
        """Of the nearest values at or above these."""
        return np.ceil(values) if self.listed is None else np.searchsorted(self.listed, values).astype(np.float64)


def find_domains(latents: Sequence[Latent], defines: Sequence[Define]) -> dict[Array, Domain]:
    """For the variables whose statements all draw single whole numbers, or all draw from lists in the data."""
    domains, counts = {}, []
    for array, own in by_array(latents).items():
        lists = [latent.source.support.values for latent in own]
        if all(latent.source.support.kind == "integer" for latent in own):
            counts += own
        elif all(values is not None and values.reduce().known for values in lists):
            elements = [values.general()[0] for values in lists if values is not None]
            listed = np.unique(np.concatenate([tabulate(e, free_variables(e)).ravel() for e in elements]))
            domains[array] = Domain(0, listed.size - 1, listed)
    return domains | {array: Domain(*ends) for array, ends in _ranges(counts, defines).items()}


def _ranges(latents: Sequence[Latent], defines: Sequence[Define]) -> dict[Array, Range]:
    """A bound may be another discrete parameter, so ranges grow from nothing until they hold still."""
    arrays = {latent.array for latent in latents}
    given = [(define.array, define.value, define.value) for define in defines if define.array in arrays]
    bounds = given + [(latent.array, latent.source.support.lower, latent.source.support.upper) for latent in latents]
    ranges: dict[Array, Range] = {}
    for done in range(2 * (WIDENINGS + len(bounds))):
        before = dict(ranges)
        for array, *ends in bounds:
            if any((end.reads & arrays) - ranges.keys() for end in ends):
                continue
            lower, upper = (transform(end, partial(_ranged, ranges), lambda e: e.reads) for end in ends)
            low, high = ranges.get(array, (math.inf, -math.inf))
            if done >= WIDENINGS + len(bounds):
                low, high = -math.inf if lower.lower < low else low, math.inf if upper.upper > high else high
            ranges[array] = min(low, float(np.ceil(lower.lower))), max(high, float(np.floor(upper.upper)))
        if ranges == before:
            break
    return {latent.array: ranges.get(latent.array, (-math.inf, math.inf)) for latent in latents}


def _ranged(ranges: Mapping[Array, Range], expr: Expr) -> Expr:
    """In place of a discrete parameter, something known that has its range."""
    return data("range", ranges[expr.payload])[index(2)] if expr.op == "load" and expr.payload in ranges else expr
