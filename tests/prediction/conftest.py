"""Posteriors whose draws are set by hand, so that what is predicted from them is known exactly."""

import numpy as np
import pytest

from bayesd.elements import Layout
from bayesd.language.build import build_model
from bayesd.prediction import predict, query
from bayesd.programs.posterior import ProgramPosterior
from bayesd.schemas.questions import PredictionRequest, QueryRequest
from bayesd.settings import Settings
from bayesd.sources import Source


class Fixed:
    """`Fixed(code, data, a=[1, 2])` has a = [1, 2] in every draw. A value may also have a last axis of draws."""

    def __init__(self, code, data=None, draws=4000, prior_only=False, **values):
        source = code if isinstance(code, Source) else Source(code, data or {})
        model = build_model(source.code, source.data, prior_only)
        layout, arrays = Layout(model), {}
        for array in layout.arrays:
            value = np.asarray(values[array.name], dtype=float)
            value = value if value.ndim > len(array.shape) else value[..., None]
            arrays[array] = np.broadcast_to(value, (*array.shape, draws))
        rows = layout.pack(arrays, draws).reshape(layout.size, 4, draws // 4)
        self.posterior = ProgramPosterior(source, model, Settings(seed=1), rows, {"seed": 1}, layout)

    def predict(self, **request):
        self.answer = predict(self.posterior, PredictionRequest(**request))
        return {row.name: row for row in self.answer.summary}

    def means(self, data=None, **request):
        return {name: row.mean for name, row in self.predict(data=data, kind="mean", **request).items()}

    def query(self, data=None, **expressions):
        self.answer = query(self.posterior, QueryRequest(expressions=expressions, data=data))
        return {row.name: row for row in self.answer.summary}


@pytest.fixture
def fixed():
    return Fixed


@pytest.fixture
def near():
    def check(row, mean, sd, draws=4000):
        """For independent draws that are roughly normal."""
        assert abs(row.mean - mean) < 4.5 * sd / np.sqrt(draws), row
        assert abs(row.sd - sd) < 5 * sd / np.sqrt(draws), row

    return check
