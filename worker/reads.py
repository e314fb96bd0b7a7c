"""Reads of job records, gathered so that requests that arrive together share one round trip to Redis."""

import asyncio

from redis.asyncio import Redis

from worker.record import key

Stored = dict[bytes, bytes]


class RecordReader:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._wanted: set[str] = set()
        self._batch: asyncio.Task[dict[str, Stored]] | None = None

    async def read(self, job_id: str) -> Stored:
        """A read only joins a batch that has not been sent, so it never sees an older state than its own would."""
        self._wanted.add(job_id)
        self._batch = self._batch or asyncio.create_task(self._fetch())
        return (await asyncio.shield(self._batch))[job_id]

    async def _fetch(self) -> dict[str, Stored]:
        job_ids, self._wanted, self._batch = list(self._wanted), set(), None
        reads = self._redis.pipeline(transaction=False)
        for job_id in job_ids:
            reads.hgetall(key("job", job_id))
        return dict(zip(job_ids, await reads.execute(), strict=True))
