"""Predictions and queries of a fitted system."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.errors import InputError
from bayesd.language.data import columns
from bayesd.prediction import report
from bayesd.prediction.expressions import names_in, parsed
from bayesd.progress import Monitor, Progress
from bayesd.schemas.questions import Answer, PredictionRequest, QueryRequest, Question
from bayesd.systems.expressions import evaluated
from bayesd.systems.results import Results
from bayesd.systems.system import Prediction, Quantity

if TYPE_CHECKING:
    from bayesd.systems.posterior import SystemPosterior


def predict(posterior: "SystemPosterior", request: PredictionRequest, monitor: Monitor) -> Answer:
    prediction = _predicted(posterior, request, monitor)
    results = _beside_the_fit(posterior, prediction)
    answer = _answer(posterior, results, request.vars or prediction.shown, request, prediction.notes, monitor)
    return answer.model_copy(update={"log_predictive_score": prediction.log_predictive_score})


def query(posterior: "SystemPosterior", request: QueryRequest, monitor: Monitor) -> Answer:
    """Data that only the expressions read are constants. Any other data, or a horizon, bring in the predictions."""
    expressions, fitted = parsed(request.expressions), columns(posterior.system.data)
    rows, read = columns(request.data or {}), names_in(expressions)
    constants = {name: rows.pop(name) for name in read.intersection(rows).difference(fitted)}
    for name in constants.keys() & posterior.layout.variables.keys():
        raise InputError(f"`{name}` is defined by the model, so new data cannot set it.", field=f"data.{name}")
    prediction = Prediction([], [])
    if rows or request.horizon or request.options:
        asked = request.model_dump(include={"horizon", "seed", "options"})
        prediction = _predicted(posterior, PredictionRequest(**asked, data=rows or None), monitor)
    known = _beside_the_fit(posterior, prediction)
    results = Results(evaluated(expressions, known, fitted | rows | constants, monitor), known.chains, known.draws)
    return _answer(posterior, results, list(expressions), request, prediction.notes, monitor)


def _predicted(posterior: "SystemPosterior", request: PredictionRequest, monitor: Monitor) -> Prediction:
    monitor(Progress("checking", 0.0))
    request.refuse_options(*posterior.system.forecast_fields)
    return posterior.system.predict(posterior, request, report.noise(posterior, request), monitor)


def _beside_the_fit(posterior: "SystemPosterior", prediction: Prediction) -> Results:
    """The predicted quantities, and those of the fit that they do not replace."""
    fit, repeats = posterior.layout, prediction.repeats

    def repeated(quantity: Quantity) -> Quantity:
        def values(offsets: Integers) -> Floats:
            found = quantity.values(offsets)
            return found if found.shape[-1] == 1 else np.repeat(found, repeats, axis=-1)

        return replace(quantity, values=values)

    own = fit.quantities.values()
    return Results(
        [*(map(repeated, own) if repeats > 1 else own), *prediction.quantities], fit.chains, fit.draws * repeats
    )


def _answer(
    posterior: "SystemPosterior",
    results: Results,
    names: list[str],
    question: Question,
    notes: list[str],
    monitor: Monitor,
) -> Answer:
    chosen = results.select(names)
    report.check_size(question, sum(part.offsets.size for part in chosen), results.chains, results.draws)
    rows = results.rows(chosen, question.prob, question.interval, question.thin, monitor)
    return report.answer(posterior, rows, results.values(chosen, question.thin) if question.draws else None, notes)
