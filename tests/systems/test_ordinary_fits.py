"""What every system owes as an ordinary fit."""

import io
import json

import h5netcdf
import numpy as np
import pytest

import bayesd
from app.examples import request_examples
from bayesd.batches import Batch
from bayesd.errors import InputError
from bayesd.exports import export
from bayesd.formula.explained import r_squared
from bayesd.formula.spec import RSquaredRequest
from bayesd.requests import SYSTEMS
from bayesd.schemas.questions import PredictionRequest, QueryRequest
from worker.specs import FitSpec

SETTINGS = bayesd.Settings(seed=3, draws=200)
EXAMPLES = {kind: example["value"] for kind, example in request_examples()["create_fit"].items() if kind in SYSTEMS}


@pytest.fixture(scope="module", params=SYSTEMS)
def fitted(request):
    example = EXAMPLES[request.param]
    return example["model"], example["data"], bayesd.fit(example["model"], example["data"], SETTINGS)


def written(name):
    """An element's name as an expression."""
    variable, _, labels = name.removesuffix("]").partition("[")
    indexes = [label if label.isdecimal() else json.dumps(label) for label in labels.split(",")]
    return f"{variable}[{', '.join(indexes)}]" if labels else variable


def test_it_is_restored_and_replayed_from_json(fitted):
    model, data, posterior = fitted
    recipe = json.loads(json.dumps(posterior.recipe, allow_nan=False))
    assert bayesd.restore(model, data, SETTINGS, posterior.values.copy(), recipe).summary() == posterior.summary()
    np.testing.assert_array_equal(bayesd.fit(model, data, SETTINGS, replay=recipe).values, posterior.values)


def test_every_variable_is_the_same_in_draws_queries_and_netcdf(fitted):
    posterior = fitted[2]
    for variable in posterior.layout.variables:
        names, values = posterior.draws([variable])
        asked = QueryRequest(expressions={"last": f"k * {written(names[-1])}"}, data={"k": 2}, draws=True, thin=2)
        found = np.array(posterior.query(asked).draws["last"], float)
        np.testing.assert_allclose(found, 2 * values[-1, :, ::2], rtol=1e-9, atol=1e-12, err_msg=variable)
        with h5netcdf.File(io.BytesIO(b"".join(export(posterior, "netcdf", [variable]))), "r") as file:
            assert np.nansum(file["posterior"][variable][...]) == pytest.approx(np.nansum(values), abs=1e-6)


def test_nuts_leaves_its_statistics(fitted):
    assert ("diverging" in fitted[2].sampler) == (fitted[2].report.method == "nuts")


def test_an_item_of_a_batch_is_the_same_fit(fitted):
    model, data, posterior = fitted
    ((item,),) = Batch(FitSpec(model=model).model, {}, SETTINGS).fit([data])
    assert (item.summary, item.details) == (posterior.report.summary, posterior.report.details)


def test_what_it_cannot_answer_is_refused_by_name(fitted):
    posterior = fitted[2]
    with pytest.raises(InputError, match="Only a formula"):
        r_squared(posterior, RSquaredRequest())
    with pytest.raises(InputError, match="no option `colour`"):
        posterior.predict(PredictionRequest(options={"colour": 1}))
    with pytest.raises(InputError, match="no variable `nothing`"):
        posterior.query(QueryRequest(expressions={"x": "nothing + 1"}))


def test_a_query_with_a_horizon_reads_the_forecast():
    example = EXAMPLES["structural_var"]
    posterior, series = bayesd.fit(example["model"], example["data"], SETTINGS), next(iter(example["data"]))
    name = f"y[{len(example['data'][series]) + 2},{series}]"
    forecast = posterior.predict(PredictionRequest(horizon=2, draws=True)).draws[name]
    assert posterior.query(QueryRequest(expressions={"y": written(name)}, horizon=2, draws=True)).draws["y"] == forecast
