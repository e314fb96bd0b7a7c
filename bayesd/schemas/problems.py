"""Failures as RFC 9457 problem objects, which a response carries and a failed job stores."""

from enum import StrEnum
from http import HTTPStatus

from pydantic import Field

from bayesd.errors import BayesdError, InputError, LimitError
from bayesd.schemas.results import Result


class Code(StrEnum):
    """The kind of a problem, for programs to act on."""

    status: HTTPStatus

    def __new__(cls, value: str, status: int) -> "Code":
        code = str.__new__(cls, value)
        code._value_ = value
        code.status = HTTPStatus(status)
        return code

    UNREADABLE_BODY = "unreadable_body", 400
    UNAUTHORIZED = "unauthorized", 401
    FORBIDDEN = "forbidden", 403
    NOT_FOUND = "not_found", 404
    METHOD_NOT_ALLOWED = "method_not_allowed", 405
    CONFLICT = "conflict", 409
    BODY_TOO_LARGE = "body_too_large", 413
    UNSUPPORTED_ENCODING = "unsupported_encoding", 415
    INVALID_INPUT = "invalid_input", 422
    LIMIT_EXCEEDED = "limit_exceeded", 422
    FIT_FAILED = "fit_failed", 422
    OUT_OF_TIME = "out_of_time", 422
    OUT_OF_MEMORY = "out_of_memory", 422
    QUEUE_FULL = "queue_full", 429
    WORKER_LOST = "worker_lost", 500
    INTERNAL = "internal", 500
    UNAVAILABLE = "unavailable", 503


class Fault(Result):
    """One thing wrong with a request, and where it is."""

    message: str
    line: int | None = Field(default=None, description="In the program, counted from 1.")
    column: int | None = None
    field: str | None = Field(default=None, description="A path into the request.", examples=["settings.draws"])


class Problem(Result):
    """What went wrong (RFC 9457)."""

    type: str = "about:blank"
    title: str
    status: int
    code: Code
    detail: str
    errors: list[Fault] = Field(default=[], description="The faults in a request, where they have a place.")

    @property
    def is_refusal(self) -> bool:
        """Whether the request was at fault, as against a valid one that failed later."""
        return self.code in (Code.INVALID_INPUT, Code.LIMIT_EXCEEDED)


def problem(code: Code, detail: str, *errors: Fault) -> Problem:
    return Problem(title=code.status.phrase, status=code.status, code=code, detail=detail, errors=list(errors))


def library_problem(error: BayesdError) -> Problem:
    code = Code.FIT_FAILED
    if isinstance(error, InputError):
        code = Code.LIMIT_EXCEEDED if isinstance(error, LimitError) else Code.INVALID_INPUT
    line, column = error.place or (None, None)
    return problem(code, str(error), Fault(message=error.message, line=line, column=column, field=error.field))
