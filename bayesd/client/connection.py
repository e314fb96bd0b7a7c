"""Sending a request until it has its answer: the key, retries, and waiting through 202s.

Every request is safe to repeat, since the service names a job by its content and a repeat joins it.
"""

import contextlib
import io
import math
import random
import re
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from bayesd.client.errors import ServiceError, StillRunning, Unreachable, error_for
from bayesd.errors import InputError
from bayesd.progress import Monitor, Progress
from bayesd.schemas.problems import Code, Problem
from bayesd.schemas.resources import Pending

Got = TypeVar("Got")
Record = TypeVar("Record", bound=BaseModel)

RETRIED = (429, 502, 503, 504)  # 502 and 504 are a proxy's words for a lost connection.
LONG_POLL = 25.0  # Seconds. Below the idle limit of common proxies.
WATCHED_POLL = 0.25
FIRST_PAUSE, LONGEST_PAUSE = 0.2, 5.0
FIRST_CONTACT = 2.0  # An address that has never answered is more likely wrong than restarting.
SHORTEST_SECRET = 12
SILENCE = 30.0  # Beyond a call's `wait`, before its connection counts as lost.


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    params: Mapping[str, Any] = field(default_factory=dict)
    content: bytes | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    # The same in every attempt, so that the service can tell a retry from another caller.
    request_id: str = field(default_factory=lambda: secrets.token_hex(8))

    def waiting(self, seconds: float) -> "Call":
        return replace(self, params={**self.params, "wait": round(seconds, 3)})


class Connection:
    def __init__(self, url: str, key: str | None, timeout: float | None, patience: float) -> None:
        address = _address(url)
        self.url, self.patience = str(address).rstrip("/"), patience
        self._timeout = math.inf if timeout is None else timeout
        self._key, self._has_answered = (key or "").strip(), False
        if not re.fullmatch(r"[ -~]*", self._key):  # The error from httpx would quote it.
            raise InputError("The key holds a character that no HTTP header can carry.", field="key")
        # The key goes to this host alone: no redirect is followed, and a proxy may carry only what it cannot read.
        self._http = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            follow_redirects=False,
            trust_env=address.scheme == "https",
        )

    def close(self) -> None:
        self._http.close()

    def deadline(self) -> float:
        return time.monotonic() + self._timeout

    @contextlib.contextmanager
    def open(self, call: Call) -> Iterator[httpx.Response]:
        """One attempt, with the body left to be read."""
        try:
            with self._http.stream(
                call.method,
                call.path,
                params={name: value for name, value in call.params.items() if value is not None},
                # Given bytes, httpx would copy all that is left after each write.
                content=call.content and io.BytesIO(call.content),
                headers={"X-Request-ID": call.request_id, "Content-Type": "application/json", **call.headers},
                timeout=httpx.Timeout(SILENCE + call.params.get("wait", 0), connect=5),
            ) as response:
                self._has_answered = True
                if response.status_code in RETRIED:
                    raise Setback(self._refusal(response, call), _retry_after(response))
                if not response.is_success:
                    raise self._refusal(response, call)
                yield response
        except httpx.RequestError as error:
            reason = self._without_key(str(error) or type(error).__name__).rstrip(".")
            is_absent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout) and not self._has_answered
            lost = Unreachable(f"Cannot reach {self.url}: {reason}.")
            raise Setback(lost, worth=FIRST_CONTACT if is_absent else math.inf) from None

    def send(self, call: Call, read: Callable[[httpx.Response], Got], patience: float | None = None) -> Got:
        """What `read` makes of the answer. It starts afresh if the connection is lost while it reads."""
        retries = Retries(self.patience if patience is None else patience)
        while True:
            try:
                with self.open(call) as response:
                    return read(response)
            except Setback as setback:
                retries.pause(setback)
            except ServiceError as error:
                if call.method == "DELETE" and retries.after_loss and error.problem.code == Code.NOT_FOUND:
                    return read(httpx.Response(204))  # The attempt whose answer was lost deleted it.
                raise

    def result(
        self, call: Call, read: Callable[[httpx.Response], Got], monitor: Monitor | None, deadline: float | None = None
    ) -> Got:
        """Repeat a call that computes until it has a result."""
        deadline = deadline or self.deadline()

        def pending_or_result(response: httpx.Response) -> _NotYet | Got:
            if response.status_code == 202:
                return _NotYet(self.record(Pending, response), _retry_after(response))
            return read(response)

        while True:
            asked, wait = time.monotonic(), self._next_wait(call, monitor, deadline)
            answer = self.send(call.waiting(wait), pending_or_result)
            if not isinstance(answer, _NotYet):
                return answer
            if monitor:
                monitor(Progress(answer.job.progress.phase, answer.job.progress.fraction))
            if time.monotonic() >= deadline:
                raise StillRunning(
                    f"{call.path} is still {answer.job.status} after {self._timeout:g} seconds. The work goes on,"
                    " and the same call joins it."
                )
            # Time that the service spent waiting counts towards Retry-After.
            time.sleep(max(min(answer.retry_after or wait, wait) - (time.monotonic() - asked), 0))

    def _next_wait(self, call: Call, monitor: Monitor | None, deadline: float) -> float:
        """Short if progress is watched, but less so where a large body has to be sent each time."""
        watched = WATCHED_POLL + len(call.content or b"") / 1e6 if monitor else math.inf
        return max(min(watched, LONG_POLL, deadline - time.monotonic()), 0)

    def record(self, kind: type[Record], response: httpx.Response) -> Record:
        return self.parse(kind, response.read())

    def parse(self, kind: type[Record], text: str | bytes) -> Record:
        with contextlib.suppress(ValidationError):  # Its text would quote the body, which may echo the key.
            return kind.model_validate_json(text)
        raise Unreachable(f"The answer from {self.url} is not a {kind.__name__}. Is that bayesd, in this version?")

    def _refusal(self, response: httpx.Response, call: Call) -> ServiceError | Unreachable:
        with contextlib.suppress(ValidationError):
            problem = Problem.model_validate_json(self._without_key(response.read().decode(errors="replace")))
            return error_for(problem, call.request_id)
        hint = " Redirects are not followed: give the final address." if response.is_redirect else ""
        status = f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}".strip()
        return Unreachable(f"{self.url} answered {status}, which is not an answer from bayesd.{hint}")

    def _without_key(self, text: str) -> str:
        """A proxy may echo a request. Shorter words are no keys, and may be part of the message."""
        return text.replace(self._key, "…") if len(self._key) >= SHORTEST_SECRET else text


@dataclass(frozen=True)
class _NotYet:
    job: Pending
    retry_after: float


@dataclass
class Setback(Exception):
    """A failed attempt that is worth repeating."""

    error: ServiceError | Unreachable
    retry_after: float = 0
    worth: float = math.inf  # The most seconds to spend on it.


class Retries:
    """The pauses within one run of failures, which grow until `patience` seconds have gone by."""

    def __init__(self, patience: float) -> None:
        self._patience, self._pause = patience, FIRST_PAUSE
        self._began: float | None = None
        self.after_loss = False  # Whether an attempt may have taken effect unseen.

    def pause(self, setback: Setback) -> None:
        """Wait before the next attempt, or raise if there should be none."""
        now = time.monotonic()
        self._began = self._began or now
        # Clients that failed together do not come back together.
        pause = max(self._pause * random.uniform(0.5, 1), setback.retry_after)
        self._pause = min(2 * self._pause, LONGEST_PAUSE)
        self.after_loss |= isinstance(setback.error, Unreachable)
        if now + pause > self._began + min(self._patience, setback.worth):
            raise setback.error from None
        time.sleep(pause)


def _address(url: str) -> httpx.URL:
    with contextlib.suppress(httpx.InvalidURL):
        address = httpx.URL(url)
        is_plain = not (address.userinfo or address.query or address.fragment) and (address.port or 0) < 2**16
        if address.scheme in ("http", "https") and address.host and is_plain:
            return address
    # The address is not quoted, since it may hold a password.
    raise InputError("The address must be like http://localhost:8000, with no user name, key or query.", field="url")


def _retry_after(response: httpx.Response) -> float:
    """In seconds, whether it came as those or as a date."""
    text = response.headers.get("retry-after", "")
    if text.isdecimal():
        return float(text)
    try:
        return max(parsedate_to_datetime(text).timestamp() - time.time(), 0)
    except ValueError:
        return 0
