"""Questions put to a finished fit. Each runs on a worker once, and its answer is stored."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from app import views
from app.caller import Caller
from app.document import ANY_CALL, not_yet, problems
from app.schemas import Draws, DrawsQuery, MarginalLikelihoodQuery, Summary, SummaryQuery
from bayesd.results import MarginalLikelihood
from worker.record import Blob

MEDIA_TYPES = {"json": views.JSON, "csv": "text/csv"}

router = APIRouter(prefix="/v1/fits/{fit_id}", tags=["analyses"], responses=not_yet() | ANY_CALL | problems(404, 429))


@router.get("/summary", response_model=Summary)
async def get_summary(request: Request, fit_id: str, query: Annotated[SummaryQuery, Query()]) -> Response:
    """Means, intervals and convergence figures, a row for each element."""
    return views.result_response(await Caller(request, query.wait).analyse(fit_id, query))


@router.get("/draws", response_model=Draws, responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}})
async def get_draws(request: Request, fit_id: str, query: Annotated[DrawsQuery, Query()]) -> Response:
    """The posterior draws, streamed. CSV has a row for each draw of each chain."""
    caller = Caller(request, query.wait)
    while (job := await caller.analyse(fit_id, query)).finished:
        blob = msgspec.json.decode(job.result, type=Blob)
        if await caller.jobs.open_export(blob):
            headers = {"Content-Length": str(blob.size)}  # Lets a client tell a download that was cut short.
            return StreamingResponse(caller.jobs.chunks(blob), headers=headers, media_type=MEDIA_TYPES[query.format])
    return views.result_response(job)


@router.get("/marginal-likelihood", response_model=MarginalLikelihood)
async def get_marginal_likelihood(
    request: Request, fit_id: str, query: Annotated[MarginalLikelihoodQuery, Query()]
) -> Response:
    """The log density of the observations under the model, with its standard error."""
    return views.result_response(await Caller(request, query.wait).analyse(fit_id, query))
