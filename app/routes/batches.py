"""One model over many data sets."""

from collections.abc import AsyncIterator
from typing import Annotated

import orjson
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from app import views
from app.caller import Caller, no_such
from app.document import ANY_CALL, POSTING, json_body, not_yet, problems
from app.errors import RETRY_AFTER
from app.schemas import BatchRequest, Waiting
from bayesd.schemas.resources import Batch
from worker.record import Job
from worker.specs import BatchSpec

router = APIRouter(prefix="/v1/batches", tags=["batches"], responses=ANY_CALL)


async def with_results(caller: Caller, job: Job, cached: bool) -> AsyncIterator[bytes]:
    separator = orjson.dumps(views.batch_view(job, cached)).removesuffix(b"]}")
    async for results in caller.jobs.batch_results(job.id):
        yield separator + results
        separator = b","
    yield b"]}"


def batch_response(caller: Caller, job: Job, cached: bool = False, joined: bool = False) -> Response:
    if job.status == "succeeded":
        return StreamingResponse(with_results(caller, job, cached), media_type=views.JSON)
    headers = {} if job.finished else {**RETRY_AFTER, "Location": f"/v1/batches/{job.id}"}
    return views.json_response(views.batch_view(job, joined=joined), 200 if job.finished else 202, headers)


@router.post("", response_model=Batch, responses=not_yet(Batch) | POSTING, openapi_extra=json_body(BatchRequest))
async def create_batch(request: Request, query: Annotated[Waiting, Query()]) -> Response:
    """Fit a model to each variation of its data. Other jobs come first, and an item that is at fault fails alone."""
    caller = Caller(request, query.wait)
    job, cached = await caller.post(BatchSpec)
    return batch_response(caller, job, cached, views.has_joined(request, job))


@router.get("/{batch_id}", response_model=Batch, responses=not_yet(Batch) | problems(404))
async def get_batch(request: Request, batch_id: str, query: Annotated[Waiting, Query()]) -> Response:
    """A batch, as soon as it has finished."""
    caller = Caller(request, query.wait)
    return batch_response(caller, await caller.own(BatchSpec.kind, batch_id))


@router.post("/{batch_id}/cancel", response_model=Batch, responses=problems(404))
async def cancel_batch(request: Request, batch_id: str) -> Response:
    """Stop a batch. A finished one keeps its results."""
    caller = Caller(request)
    await caller.jobs.cancel(batch_id, caller.owner, BatchSpec.kind)
    return batch_response(caller, await caller.own(BatchSpec.kind, batch_id))


@router.delete("/{batch_id}", status_code=204, responses=problems(404))
async def delete_batch(request: Request, batch_id: str) -> None:
    """Stop a batch, and remove it with its data, its results and the fits of its items."""
    caller = Caller(request)
    if not await caller.jobs.delete(batch_id, caller.owner, BatchSpec.kind):
        raise no_such(BatchSpec.kind)
