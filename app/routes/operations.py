"""Health checks and metrics."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from app import metrics
from app.document import problems
from bayesd.schemas.resources import Health
from worker.problems import Code, refusal

router = APIRouter(tags=["operations"], responses=problems(403))


@router.get("/healthz")
async def get_liveness() -> Health:
    """This process answers."""
    return Health(status="ok")


@router.get("/readyz", responses=problems(503))
async def get_readiness(request: Request) -> Health:
    """Redis answers, and a worker is warm and takes work."""
    if not (await request.state.jobs.census()).slots:
        raise refusal(Code.UNAVAILABLE, "No worker is ready. The first start on a machine compiles for about a minute.")
    return Health(status="ok")


@router.get("/metrics", response_class=PlainTextResponse, responses=problems(401, 503))
async def get_metrics(request: Request) -> Response:
    """Prometheus metrics."""
    return Response(metrics.exposition(await request.state.jobs.census()), media_type=CONTENT_TYPE_LATEST)
