"""A fit's progress as server-sent events, which a client can resume."""

import contextlib
from collections.abc import AsyncIterator
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Header, Request, Response
from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse, format_sse_event
from redis import RedisError

from app import views
from app.caller import Caller
from app.document import ANY_CALL, Responses, problems

START, END = "0-0", "end"
RESPONSES: Responses = {
    200: {"content": {"text/event-stream": {"schema": {"type": "object"}}}},
    204: {"description": "The client has had the last event."},
}

LastEventId = Annotated[str, Header(pattern=f"^([0-9]{{1,15}}-[0-9]{{1,15}}|{END})$", description="Resume after this.")]

router = APIRouter(prefix="/v1/fits", tags=["fits"], responses=ANY_CALL)


def event(name: str, event_id: str, content: Any) -> bytes:
    return format_sse_event(event=name, id=event_id, data_str=orjson.dumps(content).decode())


async def stream(caller: Caller, fit_id: str, after: str) -> AsyncIterator[bytes]:
    jobs = caller.jobs
    with jobs.changes.watch(fit_id, progress=True) as watch:
        while not jobs.changes.closing:
            entries = []
            with contextlib.suppress(RedisError):
                job = await jobs.wait(fit_id, caller.owner, deadline=0)  # First, so that no event is later than it.
                if job is None:
                    return
                entries = await jobs.events(fit_id, after)
                for entry in entries:
                    after = entry.id
                    yield event("progress", entry.id, views.progress_view(entry.status, entry.phase, entry.fraction))
                if job.finished:
                    yield event("fit", END, views.fit_view(job))
                    return
            if not entries:
                yield KEEPALIVE_COMMENT
            await watch.wait()


@router.get("/{fit_id}/events", response_class=Response, responses=RESPONSES | problems(404))
async def watch_fit(request: Request, fit_id: str, last_event_id: LastEventId = START) -> Response:
    """`progress` events with the status, phase and fraction, then one `fit` event with the finished fit."""
    caller = Caller(request)
    job = await caller.fit(fit_id)
    if last_event_id == END and job.finished:
        return Response(status_code=204)  # The one answer that stops a browser from reconnecting.
    events = stream(caller, fit_id, START if last_event_id == END else last_event_id)
    return EventSourceResponse(events, headers={"Cache-Control": "no-cache", "X-Accel-Buffering": "no"})
