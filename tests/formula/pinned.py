"""A formula with its parameters held at chosen values, so that densities and means can be checked without sampling."""

import numpy as np

from bayesd import Settings
from bayesd.answers.pointwise import Pointwise, likelihood
from bayesd.elements import Layout
from bayesd.formula.lowering import lower
from bayesd.formula.spec import Formula
from bayesd.language.build import build_model
from bayesd.prediction.answers import predict
from bayesd.programs.posterior import ProgramPosterior
from bayesd.schemas.questions import PredictionRequest


def lowered(formula, data, **fields):
    return lower(Formula(formula=formula, **fields), data)


def pin(source, values, draws=8):
    """`values` has every parameter. A last axis of `2 * draws` gives one value for each draw."""
    model = build_model(source.code, source.data)
    layout, count = Layout(model), 2 * draws
    assert set(values) == set(model.parameters)
    arrays = {}
    for name, value in values.items():
        array = model.variables[name].array
        arrays[array] = np.broadcast_to(np.reshape(value, (*array.shape, -1)), (*array.shape, count)).astype(float)
    rows = layout.pack(arrays, count).reshape(-1, 2, draws)
    return ProgramPosterior(source, model, Settings(), rows, {"method": "nuts", "seed": 1}, layout)


def log_likelihood(posterior):
    pointwise = Pointwise(posterior.model, likelihood(posterior.model))
    return np.concatenate(list(pointwise.blocks(posterior.random_variables(), 1)))[:, 0]


def rows(posterior, data=None, kind="mean", **fields):
    return predict(posterior, PredictionRequest(data=data, kind=kind, **fields)).summary


def means(posterior, data=None, **fields):
    return np.array([row.mean for row in rows(posterior, data, **fields)])


def priors(source):
    return {row.parameter: row.prior for row in source.priors}
