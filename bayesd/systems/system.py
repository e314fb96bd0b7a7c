"""What a specialist system provides, so that summaries, draws, queries, plots and exports work on its fits."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from bayesd.arrays import Flags, Floats, Integers
from bayesd.errors import InputError
from bayesd.exact.marginals import Marginals
from bayesd.ir.expr import Array
from bayesd.language.data import Data
from bayesd.language.variables import Variable
from bayesd.posterior import Plot
from bayesd.progress import Monitor
from bayesd.schemas.assessments import Loo, Sensitivity
from bayesd.schemas.estimates import Mode
from bayesd.schemas.questions import PredictionRequest
from bayesd.schemas.results import Diagnostics, MarginalLikelihood
from bayesd.settings import Settings
from bayesd.systems.task import Task

if TYPE_CHECKING:
    from bayesd.systems.posterior import SystemPosterior

Axis = int | Sequence[str] | Sequence[float]  # A length, or labels: names, or numbers such as `range(9, 187)`.


def variable(name: str, *axes: Axis, defined: Flags | None = None) -> Variable:
    """`defined`, in the variable's shape, leaves some elements out of every result."""
    labels: list[Any] = [
        None if isinstance(axis, int) else tuple(x if isinstance(x, str) else float(x) for x in axis) for axis in axes
    ]
    shape = tuple(axis if isinstance(axis, int) else len(axis) for axis in axes)
    return Variable(Array(name, shape), tuple(labels), defined=defined)


class Moments(NamedTuple):
    """Better figures than the draws give, for each element."""

    mean: Floats
    sd: Floats
    mcse: Floats | float = 0.0


@dataclass(frozen=True, eq=False)
class Quantity:
    """A result. Each function takes offsets into the flattened variable, and is called only when it is asked for.

    `values` gives (elements, chains, draws), or a shape that broadcasts to it. A large variable is asked for in blocks
    of ascending offsets, and the same element must get the same values each time.
    """

    variable: Variable
    values: Callable[[Integers], Floats]
    moments: Callable[[Integers], Moments] | None = None
    marginals: Callable[[Integers], Marginals] | None = None  # If the whole distribution is known.
    probability: Callable[[int, float, float], float] | None = None  # Of a range, ends included, if it is exact.


def held(variable: Variable, draws: Floats, **known: Any) -> Quantity:
    """A quantity whose draws, (*shape, chains, draws), are at hand."""
    rows = draws.reshape(variable.array.size, *draws.shape[-2:])
    return Quantity(variable, rows.__getitem__, **known)


@dataclass(frozen=True)
class Fitted:
    """`draws` and `state` are all that is stored. A point estimate has one chain of one draw."""

    method: str
    draws: dict[str, Floats]  # Each is (*shape, chains, draws). They need not be variables that users see.
    diagnostics: Diagnostics
    details: dict[str, Any] = field(default_factory=dict)  # JSON, for users.
    state: dict[str, Any] = field(default_factory=dict)  # Small JSON, for later questions and for a replay.
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Prediction:
    """Its quantities have the fit's chains, and `repeats` consecutive draws for each draw of the fit."""

    quantities: list[Quantity]
    shown: list[str]  # When `vars` is left out.
    repeats: int = 1
    notes: list[str] = field(default_factory=list)
    log_predictive_score: float | None = None


class System(ABC):
    """A request checked against its data. Making one is cheap, since a stored fit is opened by making it again."""

    kind: ClassVar[str]
    plots: ClassVar[Mapping[str, Plot]] = {}  # Import matplotlib inside them: it takes a third of a second to load.
    forecast_fields: ClassVar[Sequence[str]] = ()  # Which of `horizon`, `method` and `paths` predictions heed.

    data: Data  # The user's columns, which queries may read.
    shown: list[str]  # The main results: the default of `vars`, and the report's `parameters`.
    observed: list[str]
    notes: list[str]  # On the data, such as dropped rows.
    code: str = ""  # The program that it samples, if any.

    @abstractmethod
    def check(self, task: Task) -> str:
        """Raise what `fit` would raise before it samples, settings that it cannot heed included. Name the method."""

    @abstractmethod
    def fit(self, task: Task) -> Fitted: ...

    @abstractmethod
    def quantities(self, posterior: SystemPosterior) -> list[Quantity]:
        """Every variable, from `posterior.stored` and `posterior.state`."""

    def predict(
        self, posterior: SystemPosterior, request: PredictionRequest, rng: np.random.Generator, monitor: Monitor
    ) -> Prediction:
        """Heeds `data`, `kind` and the forecast fields. The caller sees to `vars`, `thin`, intervals and draws."""
        raise self._lacks("predictions")

    def marginal_likelihood(self, posterior: SystemPosterior, monitor: Monitor) -> MarginalLikelihood:
        reason = self._lacks("marginal likelihood").message
        return MarginalLikelihood(
            log_marginal_likelihood=None, error=None, method="none", reliable=False, notes=[reason]
        )

    def scored(self) -> Floats | None:
        """The numbers that the marginal likelihood is a density of, as (observations, numbers in each)."""
        return None

    def improper_priors(self) -> dict[str, str]:
        """Each such parameter, with a text that is the same wherever the prior is."""
        return {}

    def mode(self, posterior: SystemPosterior, monitor: Monitor, prob: float) -> Mode:
        raise self._lacks("mode")

    def loo(self, posterior: SystemPosterior, monitor: Monitor) -> Loo:
        raise self._lacks("leave-one-out densities")

    def sensitivity(self, posterior: SystemPosterior, monitor: Monitor, vars: Sequence[str] | None) -> Sensitivity:
        raise self._lacks("sensitivity analysis", " Fit it again with other priors.")

    def _lacks(self, what: str, advice: str = "") -> InputError:
        return InputError(f"This `{self.kind}` fit has no {what}.{advice}")


def refuse_settings(settings: Settings, kind: str, *names: str) -> None:
    """For settings that a system cannot heed, so that none is ignored in silence."""
    for name in names:
        if (value := getattr(settings, name)) != Settings.model_fields[name].default:
            asked = f"`{name}: {value}`" if isinstance(value, str) else f"`{name}`"
            raise InputError(f"This `{kind}` fit cannot use {asked}. Leave it out.", field=f"settings.{name}")
