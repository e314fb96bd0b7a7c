"""The questions that a client puts to a fit. Each waits for the fit, and then for its answer."""

import secrets
from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

import httpx

from bayesd import exports
from bayesd.client.bodies import body, question_body
from bayesd.client.connection import Call, Connection, Record
from bayesd.errors import InputError
from bayesd.formula.spec import ConditionalEffects, RSquared
from bayesd.progress import Monitor
from bayesd.schemas.assessments import Comparison, Loo, Sensitivity
from bayesd.schemas.estimates import Mode
from bayesd.schemas.questions import Answer
from bayesd.schemas.resources import Batch, Dataset, FitOverview, Summary
from bayesd.schemas.results import MarginalLikelihood, Probability, SummaryRow

if TYPE_CHECKING:
    from bayesd.arrays import Floats

AnyFit = FitOverview | str  # A fit, or its id.
Names = str | Sequence[str] | None  # Of variables or elements.


def id_of(resource: FitOverview | Batch | Dataset | str) -> str:
    return resource if isinstance(resource, str) else resource.id


def segment(name: str) -> str:
    """A name that stays one part of a path."""
    if name in ("", ".", ".."):
        raise InputError(f"`{name}` is not an id or a name.")
    return quote(name, safe="")


def fit_path(fit: AnyFit, rest: str = "") -> str:
    return f"/v1/fits/{segment(id_of(fit))}{rest}"


def _listed(names: Names) -> list[str] | None:
    return None if names is None else [names] if isinstance(names, str) else list(names)


class Analyses:
    _connection: Connection
    _monitor: Monitor | None

    def _result(self, kind: type[Record], call: Call) -> Record:
        return self._connection.result(call, partial(self._connection.record, kind), self._monitor)

    def _analysis(self, kind: type[Record], fit: AnyFit, name: str, **params: Any) -> Record:
        return self._result(kind, Call("GET", fit_path(fit, f"/{name}"), params))

    def _download(self, fit: AnyFit, name: str, vars: Names, format: str) -> bytes:
        call = Call("GET", fit_path(fit, f"/{name}"), {"vars": _listed(vars), "format": format})
        return self._connection.result(call, httpx.Response.read, self._monitor)

    def summary(
        self, fit: AnyFit, vars: Names = None, prob: float = 0.95, interval: Literal["eti", "hdi"] = "eti"
    ) -> list[SummaryRow]:
        return self._analysis(Summary, fit, "summary", vars=_listed(vars), prob=prob, interval=interval).summary

    def draws(self, fit: AnyFit, vars: Names = None) -> dict[str, "Floats"]:
        """For each element, an array of (chains, draws)."""
        import numpy as np
        import pyarrow as pa
        import pyarrow.parquet as pq

        # Parquet keeps every bit, and the infinities that JSON would turn into null.
        table = pq.ParquetFile(pa.BufferReader(self._download(fit, "draws", vars, "parquet"))).read()
        chains = int(table.column(0)[-1].as_py())
        elements = zip(table.column_names[2:], table.columns[2:], strict=True)
        return {name: np.array(column.to_numpy(), np.float64).reshape(chains, -1) for name, column in elements}

    def save_draws(self, fit: AnyFit, path: str | PathLike[str], vars: Names = None) -> None:
        """As .csv, .parquet, .json or .nc, which ArviZ opens. The file appears only once it is whole."""
        target = Path(path)
        if not (format := exports.SUFFIXES.get(target.suffix.lower())):
            raise InputError(f"The name of a file of draws ends in {', '.join(exports.SUFFIXES)}.", field="path")
        unfinished = target.with_name(f".bayesd-{secrets.token_hex(8)}")

        def write(response: httpx.Response) -> None:
            with unfinished.open("wb") as file:
                file.writelines(response.iter_bytes())

        call = Call("GET", fit_path(fit, "/draws"), {"vars": _listed(vars), "format": format})
        try:
            self._connection.result(call, write, self._monitor)
            unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)

    def plot(self, fit: AnyFit, kind: str, vars: Names = None, format: Literal["svg", "png"] = "svg") -> bytes:
        """One of the kinds in the fit's `plots`."""
        return self._download(fit, f"plots/{segment(kind)}", vars, format)

    def probability(self, fit: AnyFit, var: str, lower: float | None = None, upper: float | None = None) -> Probability:
        """That one element lies in a range, ends included."""
        return self._analysis(Probability, fit, "probability", var=var, lower=lower, upper=upper)

    def marginal_likelihood(self, fit: AnyFit) -> MarginalLikelihood:
        return self._analysis(MarginalLikelihood, fit, "marginal-likelihood")

    def mode(self, fit: AnyFit, prob: float = 0.95) -> Mode:
        return self._analysis(Mode, fit, "mode", prob=prob)

    def loo(self, fit: AnyFit) -> Loo:
        return self._analysis(Loo, fit, "loo")

    def sensitivity(self, fit: AnyFit, vars: Names = None) -> Sensitivity:
        return self._analysis(Sensitivity, fit, "sensitivity", vars=_listed(vars))

    def r_squared(self, fit: AnyFit, prob: float = 0.95) -> RSquared:
        return self._analysis(RSquared, fit, "r-squared", prob=prob)

    def query(self, fit: AnyFit, expressions: Mapping[str, str], data: Any = None, **fields: Any) -> Answer:
        """Expressions of the model language, in every draw. `fields` are those of a `QueryRequest`."""
        content = question_body(data, expressions=expressions, **fields)
        return self._result(Answer, Call("POST", fit_path(fit, "/query"), content=content))

    def predict(self, fit: AnyFit, data: Any = None, vars: Names = None, **fields: Any) -> Answer:
        """Replicates, predictions for new data, or forecasts. `fields` are those of a `PredictionRequest`."""
        content = question_body(data, vars=_listed(vars), **fields)
        return self._result(Answer, Call("POST", fit_path(fit, "/predictions"), content=content))

    def conditional_effects(self, fit: AnyFit, effects: Names = None, **fields: Any) -> ConditionalEffects:
        """How a formula's response changes with some columns. `fields` are those of an `EffectsRequest`."""
        content = body(effects=_listed(effects), **fields)
        return self._result(ConditionalEffects, Call("POST", fit_path(fit, "/conditional-effects"), content=content))

    def compare(self, fits: Sequence[AnyFit], prior_probabilities: Sequence[float] | None = None) -> Comparison:
        content = body(fits=list(map(id_of, fits)), prior_probabilities=prior_probabilities)
        return self._result(Comparison, Call("POST", "/v1/comparisons", content=content))
