"""Job records as responses. Results were validated when they were made, so they are passed on as they are."""

from datetime import UTC, datetime
from typing import Any

import orjson
from starlette.requests import Request
from starlette.responses import Response

from app.errors import RETRY_AFTER
from bayesd.schemas.resources import Batch, FitOverview
from worker.record import Job

JSON = "application/json"
NO_REPORT: dict[str, Any] = {
    "method": None,
    "diagnostics": None,
    "summary_complete": False,
    "details": {},
    **{name: [] for name in ("summary", "observed", "parameters", "predicted", "notes", "plots", "propriety")},
}


def progress_view(status: str, phase: str, fraction: float) -> dict[str, Any]:
    return {"status": status, "progress": {"phase": phase, "fraction": fraction}}


def has_joined(request: Request, job: Job) -> bool:
    """A client that gives up may cancel what it started, but not what another is waiting for."""
    return not job.finished and job.request_id != request.state.request_id


def stored_report(job: Job) -> dict[str, Any]:
    report: dict[str, Any] = orjson.loads(job.result or "{}")
    if report and "plots" not in report:  # Format 1 allows this for a program.
        replicates = ["predictive"] if report["observed"] and report["method"] != "abc" else []
        report["plots"] = ["posterior", "trace", "rank", "forest", "pair", *replicates]
    return report


def fit_view(job: Job, cached: bool = False, joined: bool = False) -> dict[str, Any]:
    report = NO_REPORT | stored_report(job)
    timing = {
        "queue_s": job.started and round(job.started - job.created, 6),
        "compile_s": report.pop("compile_s", None),
        "sample_s": report.pop("sample_s", None),
        "total_s": job.ended and round(job.ended - job.created, 6),
    }
    return {
        "id": job.id,
        **progress_view(job.status, job.phase, job.fraction),
        "kind": job.model_kind or None,
        "title": job.title or None,
        "cached": cached,
        "joined": joined,
        **report,
        "timing": timing,
        "created_at": datetime.fromtimestamp(job.created, UTC),
        "error": orjson.loads(job.error) if job.error else None,
    }


def batch_view(job: Job, cached: bool = False, joined: bool = False) -> dict[str, Any]:
    """`results` comes last, so that they can be streamed into it."""
    view = fit_view(job, cached, joined)
    return {name: view[name] for name in Batch.model_fields if name in view} | {"results": []}


def overview(job: Job) -> dict[str, Any]:
    return {name: value for name, value in fit_view(job).items() if name in FitOverview.model_fields}


def json_response(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(orjson.dumps(content), status, headers, JSON)


def fit_response(job: Job, cached: bool = False, joined: bool = False) -> Response:
    headers = {} if job.finished else {**RETRY_AFTER, "Location": f"/v1/fits/{job.id}"}
    return json_response(fit_view(job, cached, joined), 200 if job.finished else 202, headers)


def result_response(job: Job) -> Response:
    """The stored JSON of a job that has succeeded, or 202 for one under way."""
    if job.finished:
        return Response(job.result, media_type=JSON)
    return json_response(progress_view(job.status, job.phase, job.fraction), 202, RETRY_AFTER)
