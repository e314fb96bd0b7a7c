"""Which parameters a request has, where each lies in the vector of them all, and its prior or fixed value."""

import math
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.distributions import Distribution
from bayesd.errors import InputError, listed, suggestion
from bayesd.ir.evaluate import constant
from bayesd.language.priors import in_prior, parse_prior, read_prior
from bayesd.language.variables import Variable
from bayesd.language.writing import write, write_number
from bayesd.schemas.dcc import DccGarch
from bayesd.systems.dcc.likelihood import MARGIN_NAMES, parts
from bayesd.systems.dcc.returns import Returns
from bayesd.systems.system import variable

# What each can be, whatever the others are. `constraints.py` has the rest.
RANGES = {
    "mu": (-math.inf, math.inf),
    "phi": (-1.0, 1.0),
    "omega": (0.0, math.inf),
    "alpha": (0.0, 2.0),
    "gamma": (-2.0, 2.0),
    "g": (0.0, math.inf),
    "G": (0.0, math.inf),
    **dict.fromkeys(["beta", "a", "b", "A", "B"], (0.0, 1.0)),
    **dict.fromkeys(["margin_nu", "nu"], (2.0, math.inf)),
}
COUPLED = frozenset(["alpha", "gamma", "beta", "a", "b", "g", "A", "B", "G"])  # They share constraints, and may be 0.


class Prior(NamedTuple):
    text: str  # A distribution of the language. Empty for a flat one.
    lower: float  # Its support, cut to the parameter's range.
    upper: float
    proper: bool = True


class Parameters:
    """`fixed` is a vector of all parameters, with NaN for those that are free. Each of these has one of `priors`."""

    def __init__(self, request: DccGarch, returns: Returns) -> None:
        self.series, self.diagonal = len(returns.names), request.dynamics == "diagonal"
        size = len(MARGIN_NAMES) * self.series + 3 * (self.series if self.diagonal else 1) + 1
        self.margins, self.dynamics, (self.nu,) = parts(np.arange(size, dtype=np.int64), self.series)
        self.sds: Floats = returns.values.std(axis=1, ddof=1)
        self.units = np.ones(size)
        self.units[self.margins[0]], self.units[self.margins[2]] = self.sds, self.sds**2
        self.tails = np.isin(np.arange(size), [*self.margins[-1], self.nu])
        self.fixed = np.where(self.tails, math.inf, 0.0)
        self.variables: dict[str, Variable] = {}
        self.places: dict[str, Integers] = {}
        self.kinds: dict[int, str] = {}  # The variable's name, by place.
        self.names: dict[int, str] = {}  # The element's.
        self.priors: dict[int, Prior] = {}
        for name, places, by_series in self._present(request):
            self.variables[name] = variable(name, *[returns.names] * by_series)
            self.places[name], self.fixed[places] = places, math.nan
            for k, place in enumerate(places.tolist()):
                self.kinds[place], self.names[place] = name, self.variables[name].element_name(k)
                self.priors[place] = Prior(_default(name, self.sds[k]), *RANGES[name])
        self.keys: dict[int, str] = {}  # Of the request's `priors`, by the place that each decides.
        for key in sorted(request.priors, key=lambda key: "[" in key):  # An element overrides its variable.
            with in_prior(key, f"model.priors.{key}"):
                self._give(key, request.priors[key])

    def _present(self, request: DccGarch) -> Iterator[tuple[str, Integers, bool]]:
        lacking = {
            "mu": request.mean == "zero",
            "phi": request.mean != "ar1",
            "gamma": request.variance != "gjr",
            "margin_nu": request.margin_distribution == "normal",
        }
        for name, places in zip(MARGIN_NAMES, self.margins, strict=True):
            if not lacking.get(name):
                yield name, places, True
        terms = {"constant": 0, "dcc": 2, "adcc": 3}[request.correlation]
        for name, places in zip(("ABG" if self.diagonal else "abg")[:terms], self.dynamics, strict=False):
            yield name, places, self.diagonal
        if request.distribution == "student_t":
            yield "nu", np.array([self.nu]), False

    def _give(self, key: str, given: str | float) -> None:
        name, bracket, label = unicodedata.normalize("NFC", key).partition("[")
        if name not in self.places:
            hint = "" if name in RANGES else suggestion(name, self.places)
            raise InputError(
                f"This model has no parameter `{name}`.{hint or ' It has ' + ', '.join(self.places) + '.'}"
            )
        places = self.places[name].tolist()
        if bracket:
            offset = self.variables[name].offset_of(label[:-1]) if label.endswith("]") else None
            if offset is None:
                raise InputError(f"`{name}` has no such element. Its first is `{self.names[places[0]]}`.")
            places = [places[offset]]
            if "[" in self.keys.get(places[0], ""):
                raise InputError(f"`{self.names[places[0]]}` is given two priors.")
        found = _read(name, given)
        for place in places:
            self.keys[place] = key
            if isinstance(found, Prior):
                self.fixed[place], self.priors[place] = math.nan, found
            else:
                self.fixed[place] = found
                self.priors.pop(place, None)

    def free(self, places: Integers) -> Integers:
        return np.asarray(places[np.isnan(self.fixed[places])])

    @property
    def of_correlations(self) -> Integers:
        return np.append(self.dynamics, self.nu)

    @property
    def of_joint(self) -> Integers:
        """All that the joint likelihood reads."""
        return np.append(self.margins[:-1], self.of_correlations)

    @property
    def pools_diagonals(self) -> bool:
        """Whether A, B and G have their default joint prior: none is given anything but all zeros."""
        untouched = ~np.isin(self.dynamics, list(self.keys)).any(axis=1)
        return self.diagonal and bool((untouched | ~self.fixed[self.dynamics].any(axis=1)).all())

    def density(self, place: int) -> str:
        """The prior, cut to the parameter's range unless that depends on others."""
        text, lower, upper, _ = self.priors[place]
        ends = {"lower": lower, "upper": upper} if self.kinds[place] not in COUPLED else {}
        cuts = "".join(f", {side}={write_number(end)}" for side, end in ends.items() if math.isfinite(end))
        return f"truncated({text}{cuts})" if cuts else text

    def listed(self, places: Integers | list[int]) -> str:
        return listed(self.names[place] for place in places)


def _default(name: str, sd: float) -> str:
    return {
        "mu": f"normal(0, {write_number(sd)})",
        "phi": "uniform(-1, 1)",
        "omega": f"half_normal({write_number(sd * sd)})",
        "nu": "gamma(2, 0.1)",
    }.get(name, "")


def _read(name: str, given: str | float) -> Prior | float:
    (lower, upper), tree = RANGES[name], parse_prior(given)
    if not isinstance(found := read_prior(tree), Distribution):
        if not (lower < found < upper or (found == 0 and name in COUPLED)):
            raise InputError(f"A fixed value must be one number between {lower:g} and {upper:g}.")
        return found
    if found.support.kind != "interval":
        raise InputError("It takes a continuous distribution on the line.")
    ends = max(lower, constant(found.support.lower)), min(upper, constant(found.support.upper))
    if ends[0] >= ends[1]:
        raise InputError(f"It lies outside the parameter's range, {lower:g} to {upper:g}.")
    cut_flat = found.name == "flat" and (name in COUPLED or math.isfinite(ends[1] - ends[0]))
    proper = found.proper or cut_flat
    # The likelihood levels off as nu grows, or as omega or a weight nears 0, so it cannot tame infinite mass there.
    if not proper and not (found.name == "flat" and name in ("mu", "omega")):
        raise InputError("It is improper, and the posterior could be too. Use a proper one.")
    return Prior(write(tree), *ends, proper)
