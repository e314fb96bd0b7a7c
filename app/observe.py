"""Gives each request an id, a log line and a place in the metrics, and keeps tracebacks out of responses."""

import re
import secrets
import time

import structlog
from redis import RedisError
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import metrics
from app.errors import problem_response
from worker.problems import INTERNAL
from worker.store import Evicted

REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
PROBES = {"/healthz", "/readyz", "/metrics"}

log = structlog.get_logger()


class Observe:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        offered = Headers(scope=scope).get("x-request-id", "")
        request_id = scope["state"]["request_id"] = offered if REQUEST_ID.fullmatch(offered) else secrets.token_hex(8)
        started, status = time.perf_counter(), 0

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            await self.app(scope, receive, send_with_id)
        except Exception as error:
            # Returning from a response that has begun drops the connection, so the client knows it is incomplete.
            if isinstance(error.__cause__ or error, Evicted | RedisError) and status:
                log.warning("response cut short by the store", request_id=request_id)
            else:
                log.exception("request crashed", request_id=request_id)
            if not status:
                await problem_response(INTERNAL)(scope, receive, send_with_id)
        finally:
            record(scope, status, time.perf_counter() - started)
        return None


def record(scope: Scope, status: int, seconds: float) -> None:
    """Only the route's pattern is kept: a path or query could hold a key sent by mistake."""
    route = getattr(scope.get("route"), "path", "unmatched")
    metrics.requests.labels(scope["method"], route, status).observe(seconds)
    (log.debug if route in PROBES else log.info)(
        "request",
        method=scope["method"],
        route=route,
        status=status,
        seconds=round(seconds, 4),
        request_id=scope["state"]["request_id"],
        fit_id=scope["state"].get("fit_id"),
    )
