"""Tables that are uploaded once and named in fit requests."""

import asyncio
from typing import Annotated

import orjson
from fastapi import APIRouter, Query, Request, Response

from app import orders, views
from app.bodies import read_file
from app.caller import Caller, no_such, unless_failed
from app.document import ANY_CALL, FILE_BODY, POSTING, not_yet, problems
from app.errors import RETRY_AFTER
from app.schemas import DatasetQuery, Waiting
from bayesd.schemas.resources import Dataset, PendingDataset
from worker.record import Job
from worker.specs import DatasetSpec

router = APIRouter(prefix="/v1/datasets", tags=["datasets"], responses=ANY_CALL)


def dataset_response(job: Job) -> Response:
    if not unless_failed(job).finished:
        pending = {"id": job.id, **views.progress_view(job.status, job.phase, job.fraction)}
        return views.json_response(pending, 202, {**RETRY_AFTER, "Location": f"/v1/datasets/{job.id}"})
    return views.json_response({"id": job.id, **orjson.loads(job.result)})


@router.post("", response_model=Dataset, responses=not_yet(PendingDataset) | POSTING, openapi_extra=FILE_BODY)
async def create_dataset(request: Request, query: Annotated[DatasetQuery, Query()]) -> Response:
    """Read a CSV, TSV, JSON, Parquet or xlsx file. The same file and options give the same id."""
    caller = Caller(request, query.wait)
    file = await read_file(request, caller.config)
    order = await asyncio.to_thread(orders.dataset_order, file, caller.owner, query, caller.config.analysis_seconds)
    await caller.jobs.renew(order.id)
    await caller.start(order)
    job_id = order.id
    del file, order  # A long poll must not hold on to the file.
    return dataset_response(await caller.outcome(job_id))


@router.get("/{dataset_id}", response_model=Dataset, responses=not_yet(PendingDataset) | problems(404))
async def get_dataset(request: Request, dataset_id: str, query: Annotated[Waiting, Query()]) -> Response:
    """The columns of a dataset."""
    return dataset_response(await Caller(request, query.wait).own(DatasetSpec.kind, dataset_id))


@router.delete("/{dataset_id}", status_code=204, responses=problems(404))
async def delete_dataset(request: Request, dataset_id: str) -> None:
    """No new fit can name it. Its rows are removed when the last fit or batch that uses it is."""
    caller = Caller(request)
    if not await caller.jobs.delete(dataset_id, caller.owner, DatasetSpec.kind):
        raise no_such(DatasetSpec.kind)
