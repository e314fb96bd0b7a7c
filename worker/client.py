"""Jobs as an API process uses them: submitting, waiting and reading, without blocking its event loop."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from typing import Any, NamedTuple, cast

from redis import RedisError
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError

from worker.broker import Broker
from worker.census import Census, read_census
from worker.changes import Changes, Watch
from worker.config import Config
from worker.problems import Code, refusal
from worker.reads import RecordReader
from worker.record import Blob, Buffer, Job, Order, is_readable, key, read_job
from worker.scripts import INCOMING, SOURCE, command
from worker.staging import PIECE_BYTES, Staged
from worker.store import Evicted

CONNECTIONS = 64
TIMEOUT_SECONDS = 10
RESULTS_AT_ONCE = 16


class Event(NamedTuple):
    id: str
    status: str
    phase: str
    fraction: float


class JobClient:
    """Its methods raise `RedisError` when Redis is away or full."""

    def __init__(self, config: Config) -> None:
        self.config = config
        pool = BlockingConnectionPool.from_url(
            config.redis_address,
            max_connections=CONNECTIONS,
            timeout=TIMEOUT_SECONDS,
            socket_timeout=TIMEOUT_SECONDS,
            socket_connect_timeout=TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 1),  # Replaces a connection that predates a restart of Redis.
        )
        self._redis = Redis.from_pool(pool)
        self._script = self._redis.register_script(SOURCE)
        self._records = RecordReader(self._redis)
        self._broker = Broker(config.redis_address)
        self.changes = Changes(self._redis)

    @contextlib.asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        background = [asyncio.create_task(self.changes.listen()), asyncio.create_task(self._prime())]
        try:
            yield
        finally:
            for task in background:
                task.cancel()
            await asyncio.gather(*background, return_exceptions=True)
            await self._redis.aclose()

    async def _prime(self) -> None:
        """Celery sets itself up on first use, at both ends. Spend that on a job that does not exist."""
        while True:
            with contextlib.suppress(RedisError):
                await self.census()
                return await asyncio.to_thread(self._broker.send, "none")
            await asyncio.sleep(0.2)

    async def _call(self, name: str, /, **arguments: Any) -> Any:
        return await self._script(args=command(name, **arguments))

    async def _call_with(self, parts: dict[Any, Any], arguments: list[str | bytes]) -> Any:
        while True:
            transaction = self._redis.pipeline()
            transaction.hset(INCOMING, mapping=parts)
            # Given the script itself, it would first ask whether that is loaded.
            transaction.evalsha(self._script.sha, 0, *arguments)
            transaction.delete(INCOMING)
            try:
                return (await transaction.execute())[1]
            except NoScriptError:
                await self._redis.script_load(SOURCE)

    @contextlib.asynccontextmanager
    async def _staged(self, value: Buffer) -> AsyncIterator[str]:
        staged = Staged(value)
        try:
            for transaction in staged.transactions(self._redis):
                staged.check(await transaction.execute())
            yield staged.key
        finally:
            await self._redis.unlink(staged.key)

    async def read(self, job_id: str, owner: str) -> Job | None:
        return read_job(await self._records.read(job_id), owner)

    async def submit(self, order: Order, request_id: str) -> None:
        """Start a job, unless it is under way, has succeeded, or has a failure that nobody has seen yet."""
        fields = order._asdict()
        parts = {part: fields.pop(part) for part in ("spec", "data", "variations")}
        fields |= {"request_id": request_id, "max_queue": self.config.max_queue}
        if order.kind == "dataset" and len(order.data) > PIECE_BYTES:
            async with self._staged(order.data) as staged:
                verdict = await self._call_with(parts | {"data": b""}, command("submit", staged=staged, **fields))
        else:
            verdict = await self._call_with(parts, command("submit", **fields))
        if verdict == b"queue_full":
            raise refusal(
                Code.QUEUE_FULL,
                f"You have {self.config.max_queue} unfinished jobs, which is the limit (BAYESD_MAX_QUEUE). "
                "Wait for some, or cancel them.",
            )
        if verdict == b"created":
            await asyncio.to_thread(self._broker.send, order.id)

    async def wait(self, job_id: str, owner: str, deadline: float) -> Job | None:
        """The job once it has finished, or as it stands at the deadline (by `time.monotonic`). None if it is gone."""
        with self.changes.watch(job_id) as watch:
            job = await self.read(job_id, owner)
            while job and not job.finished and await self._may_have_changed(watch, deadline):
                with contextlib.suppress(RedisError):  # An accepted job outlives a restart of Redis.
                    job = await self.read(job_id, owner)
        if job and job.status in ("failed", "cancelled") and not job.told:
            await self._call("tell", id=job_id)
        return job

    async def _may_have_changed(self, watch: Watch, deadline: float) -> bool:
        seconds = deadline - time.monotonic()
        if seconds <= 0 or self.changes.closing:
            return False
        await watch.wait(seconds)
        return True

    async def cancel(self, job_id: str, owner: str, kind: str = "fit") -> None:
        await self._call("cancel", id=job_id, owner=owner, kind=kind)

    async def delete(self, job_id: str, owner: str, kind: str = "fit") -> bool:
        return bool(await self._call("delete", id=job_id, owner=owner, kind=kind))

    async def disown(self, job: Job) -> None:
        await self._call("disown", id=job.id, owner=job.owner, kind=job.kind)

    async def spec(self, job_id: str) -> bytes | None:
        return cast(bytes | None, await self._redis.hget(key("input", job_id), "spec"))

    async def renew(self, dataset_id: str) -> None:
        await self._call("renew", id=dataset_id)

    async def batch_results(self, batch_id: str) -> AsyncIterator[bytes]:
        """Runs of results, in order, as JSON objects with commas between them."""
        name = key("results", batch_id)
        firsts = sorted(await self._redis.hkeys(name), key=int)
        for at in range(0, max(len(firsts), 1), RESULTS_AT_ONCE):
            runs: Any = firsts and await self._redis.hmget(name, firsts[at : at + RESULTS_AT_ONCE])
            if not runs or None in runs:
                raise Evicted
            yield b",".join(runs)

    async def fits(self, owner: str, before: str | None, limit: int) -> tuple[list[Job], str | None]:
        """A page of fits, newest first, and the cursor of the next page."""
        newest = f"({before}" if before else "+inf"
        listed: Any = await self._redis.zrevrangebyscore(key("fits", owner), newest, 0, 0, limit + 1, withscores=True)
        records = await asyncio.gather(*(self._records.read(fit_id.decode()) for fit_id, _ in listed[:limit]))
        jobs = [job for stored in records if is_readable(stored) and (job := read_job(stored))]
        return jobs, str(int(listed[limit - 1][1])) if len(listed) > limit else None

    async def events(self, fit_id: str, after: str) -> list[Event]:
        entries: Any = await self._redis.xrange(key("events", fit_id), f"({after}")
        return [
            Event(event_id.decode(), entry[b"status"].decode(), entry[b"phase"].decode(), float(entry[b"fraction"]))
            for event_id, entry in entries
        ]

    async def open_export(self, blob: Blob) -> bool:
        return bool(await self._call("open_export", blob=blob))

    async def chunks(self, blob: Blob) -> AsyncIterator[bytes]:
        for index in range(blob.chunks):
            chunk = await self._redis.get(blob.chunk_key(index))
            if chunk is None:
                raise Evicted
            await self._call("use_blob", blob=blob, done=index + 1 == blob.chunks)
            yield cast(bytes, chunk)

    async def census(self) -> Census:
        return read_census(await self._call("census"))
