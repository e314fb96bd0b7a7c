"""The prior over models: a weight for each size, times the odds of each predictor, for the models that are allowed."""

import math
import unicodedata
from graphlib import CycleError, TopologicalSorter

import numpy as np
from scipy.special import logit

from bayesd.arrays import Flags, Floats
from bayesd.distributions.bounded import Beta
from bayesd.errors import InputError, suggestion
from bayesd.ir.evaluate import constant
from bayesd.language.expressions import Translator
from bayesd.language.parser import parse_expression
from bayesd.language.scope import Scope
from bayesd.schemas.averaging import ModelAveraging
from bayesd.systems.averaging.design import Design


class ModelPrior:
    """It is not normalised. `needs[child, parent]` is the heredity among the free predictors."""

    def __init__(self, request: ModelAveraging, design: Design) -> None:
        self._names = design.names
        self.always = np.unique(np.array([self._find(name, "always") for name in request.always], np.int64))
        self.free = np.setdiff1d(np.arange(design.count), self.always)
        if len(self.always) > design.largest_size:
            message = f"With {design.rows} rows a model can hold {design.largest_size} predictors, fewer than `always`."
            raise InputError(message, field="model.always")
        self.needs = self._heredity(request.heredity)
        self.log_odds, self.log_size = np.zeros(design.count), np.full(design.count + 1, -np.inf)
        self.log_size[len(self.always) :] = self._weights(request)
        self.log_size[design.largest_size + 1 :] = -np.inf

    def log_weight(self, included: Flags) -> Floats:
        """Of (models, predictors)."""
        children = np.flatnonzero(self.needs.any(axis=1))
        orphans = included[:, children] & ((~included).astype(np.float32) @ self.needs[children].T > 0)
        allowed = included[:, self.always].all(axis=1) & ~orphans.any(axis=1)
        return np.where(allowed, self.log_size[included.sum(axis=1)] + included @ self.log_odds, -np.inf)

    def parents_first(self, preferred: list[int]) -> list[int]:
        """The free predictors, in the preferred order as far as heredity lets them be."""
        placed: dict[int, None] = {}
        for predictor in preferred:
            path = [predictor]
            while path:
                waiting = [j for j in np.flatnonzero(self.needs[path[-1]]).tolist() if j not in placed]
                if waiting:
                    path.append(waiting[0])
                else:
                    placed[path.pop()] = None
        return list(placed)

    def _find(self, name: str, field: str) -> int:
        name = unicodedata.normalize("NFC", name)
        if name not in self._names:
            message = f"`{name}` in `{field}` is not one of the predictors.{suggestion(name, self._names)}"
            raise InputError(message, field=f"model.{field}")
        return self._names.index(name)

    def _heredity(self, heredity: dict[str, list[str]]) -> Flags:
        parents = {
            self._find(child, "heredity"): [self._find(name, "heredity") for name in names]
            for child, names in heredity.items()
        }
        try:
            TopologicalSorter(parents).prepare()
        except CycleError as error:
            message = f"In `heredity`, `{self._names[error.args[1][0]]}` is its own parent or ancestor."
            raise InputError(message, field="model.heredity") from None
        needs = np.zeros((len(self._names),) * 2, np.bool_)
        for child, own in parents.items():
            needs[child, own] = True
        needs[:, self.always] = False
        for child, parent in np.argwhere(needs[self.always]):
            raise InputError(
                f"`{self._names[self.always[child]]}` is in `always`, and `heredity` lets it in only with"
                f" `{self._names[parent]}`. Put that in `always` too.",
                field="model.always",
            )
        return needs

    def _weights(self, request: ModelAveraging) -> Floats:
        """The log weight of one model with each number of free predictors. Chances go to `log_odds`."""
        fixed, free = len(self.always), len(self.free)
        if request.size_weights is not None:
            if len(request.size_weights) not in (fixed + free + 1, free + 1):
                raise InputError(
                    f"`size_weights` needs {fixed + free + 1} numbers, for the sizes 0 to {fixed + free}, and has"
                    f" {len(request.size_weights)}.",
                    field="model.size_weights",
                )
            return np.log(request.size_weights[-free - 1 :])
        if isinstance(request.inclusion, dict):
            for name, chance in request.inclusion.items():
                if (j := self._find(name, "inclusion")) in self.always:
                    message = f"`{name}` is in `always`, so it takes no chance in `inclusion`."
                    raise InputError(message, field="model.inclusion")
                self.log_odds[j] = logit(chance)
            return np.zeros(free + 1)
        counts = np.arange(free + 1)
        if isinstance(request.inclusion, float):
            return np.asarray(counts * logit(request.inclusion))
        a, b = (1.0, 1.0) if request.inclusion is None else _beta_shapes(request.inclusion)
        if (mean := request.expected_size) is not None:
            if not fixed < mean < fixed + free:
                counted = ", since it counts `always`" if fixed else ""
                message = f"`expected_size` must be above {fixed} and below {fixed + free}{counted}. It is {mean:g}."
                raise InputError(message, field="model.expected_size")
            b = (fixed + free - mean) / (mean - fixed)  # Ley and Steel (2009).
        return _log_rising(a, free) + _log_rising(b, free)[::-1]


def _log_rising(start: float, count: int) -> Floats:
    """log Γ(start + k) / Γ(start) for k up to `count`. As a sum it keeps its digits when `start` is huge."""
    return np.concatenate([[0.0], np.cumsum(np.log(start + np.arange(count)))])


def _beta_shapes(text: str) -> tuple[float, float]:
    try:
        family = Translator({}).family(parse_expression(text), Scope())
        if not family.shape and not family.event_rank and isinstance(given := family.over(())(), Beta):
            a, b = constant(given.a), constant(given.b)
            if 0 < a < math.inf and 0 < b < math.inf:
                return a, b
    except InputError as error:
        raise InputError(f"In `inclusion`: {error.message}", error.place, "model.inclusion") from None
    raise InputError(
        "`inclusion` must be `beta(a, b)` with positive a and b, a number between 0 and 1, or numbers by predictor.",
        field="model.inclusion",
    )
