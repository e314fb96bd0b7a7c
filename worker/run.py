"""One run of a job in a pool process: its progress, its short budget and its fenced writes."""

import contextlib
import math
import time
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel
from redis import OutOfMemoryError, RedisError

from bayesd.progress import Progress
from worker.config import Config, usable_cores
from worker.record import Blob, Buffer, Claim, Job, key
from worker.store import Store

PULSE_SECONDS = 0.1
CLEARLY_LONG = 4  # Short budgets of sampling still ahead, at which a job gives way without using up its own.

Parsed = TypeVar("Parsed", bound=BaseModel)


class Stale(BaseException):
    """The run no longer owns its job, which was cancelled, deleted, handed on or given to another.

    Like KeyboardInterrupt, it must pass through any `except Exception` on its way out.
    """


class NoRoom(Exception):
    """The cache cannot take a blob."""


class Stores(NamedTuple):
    patient: Store  # For what must not be lost.
    hasty: Store  # For progress, so that sampling goes on while Redis is away.


class Run:
    def __init__(self, claim: Claim, job: Job, stores: Stores, config: Config) -> None:
        self.claim, self.job, self.config = claim, job, config
        self.store, self._hasty = stores
        self._has_slot = job.lane == "long"
        self._cpu_at_start = time.process_time()  # CPU time, so that a busy machine does not make small jobs long.
        self._pulsed_at = time.monotonic()
        self._last = Progress("starting", 0), self._cpu_at_start

    def monitor(self, progress: Progress) -> None:
        """Called between slices of work: reports progress, and raises `Stale` when the work should stop."""
        if time.monotonic() - self._pulsed_at < PULSE_SECONDS:
            return
        fraction = min(max(progress.fraction, 0.0), 1.0) if math.isfinite(progress.fraction) else 0.0
        with contextlib.suppress(RedisError):
            if not self._has_slot and self._is_long(progress):
                self._require(self._hasty.call("extend", run=self.claim))
                self._has_slot = True
            self._require(self._hasty.call("pulse", run=self.claim, phase=progress.phase, fraction=float(fraction)))
        self._pulsed_at = time.monotonic()

    def _is_long(self, progress: Progress) -> bool:
        cpu, budget = time.process_time(), self.config.short_seconds
        (before, cpu_before), self._last = self._last, (progress, cpu)
        gained = progress.fraction - before.fraction if before.phase == progress.phase == "sampling" else 0
        ahead = (1 - progress.fraction) * (cpu - cpu_before) / gained if gained > 0 else 0
        return cpu - self._cpu_at_start > budget or ahead > CLEARLY_LONG * budget

    def idle_cores(self) -> int:
        """How many of this node's cores no job is using."""
        with contextlib.suppress(RedisError):
            busy = self._hasty.redis.scard(key("held", self.claim.node))
            return max(0, min(self.config.workers, usable_cores()) - max(busy, 1))
        return 0

    def inputs(self, job_id: str, *parts: str) -> list[bytes]:
        return self._fields(key("input", job_id), parts)

    def input(self, part: str) -> bytes:
        return self.inputs(self.job.id, part)[0]

    def spec(self, kind: type[Parsed]) -> Parsed:
        return kind.model_validate_json(self.input("spec"))

    def table(self, dataset_id: str) -> bytes:
        stored: bytes = self._require(self.store.large(key("table", dataset_id)))
        return stored

    def file(self) -> bytes:
        """That of a dataset. A large one has a key of its own."""
        return self.input("data") or self.store.large(key("file", self.job.id)) or b""

    def variations(self, batch_id: str, first: int, stop: int) -> list[bytes]:
        return self._fields(key("variations", batch_id), map(str, range(first, stop)))

    def _fields(self, name: str, fields: Iterable[str]) -> list[bytes]:
        return list(map(self._require, self.store.redis.hmget(name, list(fields))))

    def parent(self) -> Job:
        parent: Job = self._require(self.store.job(self.job.parent))
        return parent

    def write(self, name: str, /, **arguments: Any) -> None:
        self._require(self.store.call(name, run=self.claim, **arguments))

    def cache(self, job_id: str, tag: str, chunks: Iterable[Buffer], release_after: int | None = None) -> Blob:
        """Store chunks as the blob of this job or its parent.

        It stays pinned for its first reader, unless `release_after` is the index of the last chunk.
        """
        blob = Blob(job_id, tag, chunks=0, size=0)
        target = {"run": self.claim, "job": job_id, "tag": tag, "budget": int(self.config.draws_cache)}
        for index, chunk in enumerate(chunks):
            try:
                verdict = self.store.call_with(chunk, "add_chunk", index=index, release_after=release_after, **target)
            except OutOfMemoryError:
                raise NoRoom from None
            if verdict != b"stored":
                raise Stale if verdict == b"stale" else NoRoom
            blob = Blob(job_id, tag, index + 1, blob.size + len(chunk))
            self.monitor(Progress("storing", 1))
        return blob

    @staticmethod
    def _require(answer: Any) -> Any:
        if answer is None:
            raise Stale
        return answer
