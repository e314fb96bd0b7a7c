"""The one place where an exception becomes an HTTP response."""

from collections.abc import Callable, Coroutine, Mapping
from typing import Any

import structlog
from fastapi.exceptions import RequestValidationError
from redis import OutOfMemoryError, RedisError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from bayesd.schemas.validation import validation_problem
from worker.problems import Code, Problem, ProblemError, problem

MEDIA_TYPE = "application/problem+json"
RETRY_AFTER = {"Retry-After": "1"}
HEADERS = {
    Code.QUEUE_FULL: RETRY_AFTER,
    Code.UNAVAILABLE: RETRY_AFTER,
    Code.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
}

log = structlog.get_logger()


def problem_response(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    return Response(problem.model_dump_json(), problem.status, headers or HEADERS.get(problem.code), MEDIA_TYPE)


async def on_problem(_: Request, error: ProblemError) -> Response:
    return problem_response(error.problem)


async def on_invalid_parameters(_: Request, error: RequestValidationError) -> Response:
    return problem_response(validation_problem(error.errors()))


async def on_no_route(request: Request, error: HTTPException) -> Response:
    if error.status_code == Code.METHOD_NOT_ALLOWED.status:
        return problem_response(
            problem(Code.METHOD_NOT_ALLOWED, f"This path takes no {request.method}."), error.headers
        )
    return problem_response(problem(Code.NOT_FOUND, "There is no such path. /docs lists them all."))


async def on_disconnect(_: Request, error: ClientDisconnect) -> Response:
    return problem_response(problem(Code.UNREADABLE_BODY, "The connection closed before the body had arrived."))


async def on_redis_error(_: Request, error: RedisError) -> Response:
    log.warning("cannot use Redis", reason=type(error).__name__)  # A pipeline's error text quotes the user's data.
    if isinstance(error, OutOfMemoryError):
        return problem_response(problem(Code.UNAVAILABLE, "The store is full. Delete fits, or try again later."))
    return problem_response(problem(Code.UNAVAILABLE, "The store is not answering. Accepted jobs are kept."))


HANDLERS: dict[int | type[Exception], Callable[[Request, Any], Coroutine[Any, Any, Response]]] = {
    ProblemError: on_problem,
    RequestValidationError: on_invalid_parameters,
    HTTPException: on_no_route,
    ClientDisconnect: on_disconnect,
    RedisError: on_redis_error,
}
