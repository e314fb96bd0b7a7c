"""Listing the templates, and checking a model without fitting it."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app import views
from app.caller import Caller, unless_failed
from app.document import ANY_CALL, FIT_REQUEST_BODY, POSTING, not_yet
from app.schemas import Waiting
from bayesd.schemas.resources import Templates
from bayesd.schemas.results import ModelReport
from bayesd.templates import catalogue
from worker.specs import CheckSpec

router = APIRouter(prefix="/v1", tags=["models"], responses=ANY_CALL)


@router.post("/models/check", response_model=ModelReport, responses=not_yet() | POSTING, openapi_extra=FIT_REQUEST_BODY)
async def check_model(request: Request, query: Annotated[Waiting, Query()]) -> Response:
    """Check a fit request against its data, and say what part each variable plays. Nothing is sampled."""
    job, _ = await Caller(request, query.wait).post(CheckSpec)
    return views.result_response(unless_failed(job))


@router.get("/templates")
def list_templates() -> Templates:
    """The ready-made models, each with its equations, data, options and an example request."""
    return Templates(templates=list(catalogue()))
