"""Questions put to a finished fit. Each runs on a worker once, and its answer is stored."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from app import orders, schemas, views
from app.caller import Caller
from app.document import ANY_CALL, POSTING, json_body, not_yet, problems
from app.schemas import DrawsQuery, MarginalLikelihoodQuery, SummaryQuery, Waiting
from bayesd.exports import MEDIA_TYPES
from bayesd.formula.spec import ConditionalEffects, EffectsRequest, RSquared
from bayesd.schemas.assessments import Loo, Sensitivity
from bayesd.schemas.estimates import Mode
from bayesd.schemas.questions import Answer, PredictionRequest, QueryRequest
from bayesd.schemas.resources import Draws, Summary
from bayesd.schemas.results import MarginalLikelihood, Probability
from worker.record import Blob, Order
from worker.specs import PlotOptions, PlotSpec

PICTURES = {"svg": "image/svg+xml", "png": "image/png"}
INERT = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"  # For an SVG opened as a page.

router = APIRouter(prefix="/v1/fits/{fit_id}", tags=["analyses"], responses=not_yet() | ANY_CALL | problems(404, 429))


class PlotQuery(PlotOptions, Waiting):
    pass


def files(*media_types: str) -> dict[int | str, dict[str, Any]]:
    file = {"schema": {"type": "string", "format": "binary"}}
    return {200: {"content": {media_type: file for media_type in media_types if media_type != views.JSON}}}


async def download(caller: Caller, order: Order, media_type: str = views.JSON) -> Response:
    """Stream an answer from the cache, having it made again if it was evicted."""
    while (job := await caller.answer(order)).finished:
        blob = msgspec.json.decode(job.result, type=Blob)
        if await caller.jobs.open_export(blob):
            headers = {"Content-Length": str(blob.size)}  # Lets a client tell a download that was cut short.
            return StreamingResponse(caller.jobs.chunks(blob), headers=headers, media_type=media_type)
    return views.result_response(job)


async def ask(caller: Caller, fit_id: str, question: type[BaseModel]) -> Response:
    owner, seconds = caller.owner, caller.config.analysis_seconds
    order = await caller.read(lambda body: orders.question_order(body, fit_id, owner, question, seconds))
    return await download(caller, order)


@router.get("/summary", response_model=Summary)
async def get_summary(request: Request, fit_id: str, query: Annotated[SummaryQuery, Query()]) -> Response:
    """Means, intervals and convergence figures, a row for each element."""
    return views.result_response(await Caller(request, query.wait).analyse(fit_id, query))


@router.get("/draws", response_model=Draws, responses=files(*MEDIA_TYPES.values()))
async def get_draws(request: Request, fit_id: str, query: Annotated[DrawsQuery, Query()]) -> Response:
    """The posterior draws, streamed. CSV and Parquet have a row for each draw of each chain; NetCDF opens in ArviZ."""
    caller = Caller(request, query.wait)
    order = orders.analysis_order(fit_id, caller.owner, query, caller.config.analysis_seconds)
    return await download(caller, order, MEDIA_TYPES[query.format])


@router.get("/plots/{kind}", response_class=Response, responses=files(*PICTURES.values()))
async def get_plot(
    request: Request,
    fit_id: str,
    kind: Annotated[str, Path(max_length=64, description="One of the fit's `plots`.", examples=["posterior"])],
    query: Annotated[PlotQuery, Query()],
) -> Response:
    """A picture that a page can embed."""
    caller, spec = Caller(request, query.wait), PlotSpec(plot=kind, vars=query.vars, format=query.format)
    order = orders.analysis_order(fit_id, caller.owner, spec, caller.config.analysis_seconds)
    response = await download(caller, order, PICTURES[query.format])
    response.headers["Content-Security-Policy"] = INERT
    return response


@router.get("/marginal-likelihood", response_model=MarginalLikelihood)
async def get_marginal_likelihood(
    request: Request, fit_id: str, query: Annotated[MarginalLikelihoodQuery, Query()]
) -> Response:
    """The log density of the observations under the model, with its standard error."""
    return views.result_response(await Caller(request, query.wait).analyse(fit_id, query))


@router.get("/probability", response_model=Probability)
async def get_probability(
    request: Request, fit_id: str, query: Annotated[schemas.ProbabilityQuery, Query()]
) -> Response:
    """The probability that one element lies in a range, ends included. Exact where its distribution is known."""
    return views.result_response(await Caller(request, query.wait).analyse(fit_id, query))


@router.get("/mode", response_model=Mode)
async def get_mode(request: Request, fit_id: str, query: Annotated[schemas.ModeQuery, Query()]) -> Response:
    """The posterior mode and the maximum likelihood, with standard errors and Wald intervals."""
    return views.result_response(await Caller(request, query.wait).analyse(fit_id, query))


@router.get("/loo", response_model=Loo)
async def get_loo(request: Request, fit_id: str, query: Annotated[schemas.LooQuery, Query()]) -> Response:
    """Leave-one-out cross-validation by Pareto-smoothed importance sampling, and WAIC."""
    return views.result_response(await Caller(request, query.wait).analyse(fit_id, query))


@router.get("/sensitivity", response_model=Sensitivity)
async def get_sensitivity(
    request: Request, fit_id: str, query: Annotated[schemas.SensitivityQuery, Query()]
) -> Response:
    """How far each parameter moves when the prior or the likelihood is power-scaled."""
    return views.result_response(await Caller(request, query.wait).analyse(fit_id, query))


@router.get("/r-squared", response_model=RSquared)
async def get_r_squared(request: Request, fit_id: str, query: Annotated[schemas.RSquaredQuery, Query()]) -> Response:
    """The Bayesian R² of a formula."""
    return views.result_response(await Caller(request, query.wait).analyse(fit_id, query))


@router.post("/query", response_model=Answer, responses=POSTING, openapi_extra=json_body(QueryRequest))
async def query_fit(request: Request, fit_id: str, query: Annotated[Waiting, Query()]) -> Response:
    """Expressions of the model language, evaluated in every draw, on the fitted data or on new data."""
    return await ask(Caller(request, query.wait), fit_id, QueryRequest)


@router.post("/predictions", response_model=Answer, responses=POSTING, openapi_extra=json_body(PredictionRequest))
async def predict(request: Request, fit_id: str, query: Annotated[Waiting, Query()]) -> Response:
    """Replicates of the observations, predictions for new data, or forecasts."""
    return await ask(Caller(request, query.wait), fit_id, PredictionRequest)


@router.post(
    "/conditional-effects",
    response_model=ConditionalEffects,
    responses=POSTING,
    openapi_extra=json_body(EffectsRequest),
)
async def get_conditional_effects(request: Request, fit_id: str, query: Annotated[Waiting, Query()]) -> Response:
    """How the response of a formula changes with one or two columns, while the others are held fixed."""
    return await ask(Caller(request, query.wait), fit_id, EffectsRequest)
