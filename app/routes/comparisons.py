"""Comparing fits. Each fit's share of the work is a job of its own, which later comparisons use again."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app import orders, views
from app.caller import Caller
from app.document import ANY_CALL, POSTING, json_body, not_yet, problems
from app.schemas import Waiting
from bayesd.schemas.assessments import Comparison
from bayesd.schemas.results import MarginalLikelihood
from worker.record import Job
from worker.specs import ComparableSpec, ComparisonRequest, ComparisonSpec, MarginalLikelihoodSpec

router = APIRouter(
    prefix="/v1/comparisons", tags=["analyses"], responses=not_yet() | ANY_CALL | POSTING | problems(404)
)


async def comparable(caller: Caller, fit_id: str) -> Job:
    job = await caller.analyse(fit_id, MarginalLikelihoodSpec())
    if not job.finished:
        return job
    return await caller.analyse(fit_id, ComparableSpec(evidence=MarginalLikelihood.model_validate_json(job.result)))


@router.post("", response_model=Comparison, openapi_extra=json_body(ComparisonRequest))
async def compare_fits(request: Request, query: Annotated[Waiting, Query()]) -> Response:
    """Bayes factors, posterior probabilities, leave-one-out scores and stacking weights of fits to the same data."""
    caller = Caller(request, query.wait)
    asked = await caller.read(lambda body: orders.validated(ComparisonRequest, orders.split(body, ComparisonRequest)))
    for fit_id in asked.fits:  # No work starts unless every fit is the caller's.
        await Caller(request).fit(fit_id)
    records = []
    for record in await asyncio.gather(*(comparable(caller, fit) for fit in asked.fits), return_exceptions=True):
        if isinstance(record, BaseException):
            raise record
        records.append(record)
    if unfinished := [record for record in records if not record.finished]:
        return views.result_response(unfinished[0])
    spec = ComparisonSpec(**asked.model_dump(), records=[r.id for r in records], made=[r.created for r in records])
    return views.result_response(await caller.analyse(asked.fits[0], spec))
