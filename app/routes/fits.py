"""Creating, reading, listing, cancelling and deleting fits."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app import views
from app.caller import Caller, no_such
from app.document import ANY_CALL, FIT_REQUEST_BODY, POSTING, not_yet, problems
from app.schemas import Page, Waiting
from bayesd.schemas.resources import Fit, FitList, StoredRequest
from worker.record import batch_item
from worker.specs import BatchSpec, FitSpec

router = APIRouter(prefix="/v1/fits", tags=["fits"], responses=ANY_CALL)


@router.post("", response_model=Fit, responses=not_yet(Fit) | POSTING, openapi_extra=FIT_REQUEST_BODY)
async def create_fit(request: Request, query: Annotated[Waiting, Query()]) -> Response:
    """Fit a model. A repeat joins the same fit, or restarts one that was cancelled or has failed."""
    job, cached = await Caller(request, query.wait).post(FitSpec)
    return views.fit_response(job, cached, views.has_joined(request, job))


@router.get("", response_model=FitList)
async def list_fits(request: Request, page: Annotated[Page, Query()]) -> Response:
    """The caller's fits, newest first."""
    caller = Caller(request)
    jobs, cursor = await caller.jobs.fits(caller.owner, page.cursor, page.limit)
    return views.json_response({"fits": [views.overview(job) for job in jobs], "next_cursor": cursor})


@router.get("/{fit_id}", response_model=Fit, responses=not_yet(Fit) | problems(404))
async def get_fit(request: Request, fit_id: str, query: Annotated[Waiting, Query()]) -> Response:
    """A fit, as soon as it has finished."""
    return views.fit_response(await Caller(request, query.wait).fit(fit_id))


@router.get("/{fit_id}/request", response_model=StoredRequest, responses=problems(404))
async def get_fit_request(request: Request, fit_id: str) -> Response:
    """The model, dataset and settings of a fit. Those of a batch's item are the batch's."""
    caller = Caller(request)
    await caller.fit(fit_id)
    item = batch_item(fit_id)
    if not (spec := await caller.jobs.spec(item.batch if item else fit_id)):
        raise no_such(FitSpec.kind)
    stored = BatchSpec.model_validate_json(spec)  # It has a fit's fields too.
    return Response(stored.model_dump_json(include=set(StoredRequest.model_fields)), media_type=views.JSON)


@router.post("/{fit_id}/cancel", response_model=Fit, responses=problems(404))
async def cancel_fit(request: Request, fit_id: str) -> Response:
    """Stop a fit and any analysis of it that is under way. A finished fit keeps its result."""
    caller = Caller(request)
    await caller.materialise(fit_id)
    await caller.jobs.cancel(fit_id, caller.owner)
    return views.json_response(views.fit_view(await caller.fit(fit_id)))


@router.delete("/{fit_id}", status_code=204, responses=problems(404))
async def delete_fit(request: Request, fit_id: str) -> None:
    """Stop a fit, and remove it with its data, draws and analyses."""
    caller = Caller(request)
    await caller.materialise(fit_id)
    if not await caller.jobs.delete(fit_id, caller.owner):
        raise no_such(FitSpec.kind)
    caller.state["fit_id"] = fit_id
