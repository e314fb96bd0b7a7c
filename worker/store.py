"""Redis as workers use it, with calls that block."""

from collections.abc import Iterator
from typing import Any, cast

import redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from worker.record import Blob, Buffer, Job, key, read_job
from worker.scripts import INCOMING, SOURCE, command


class Evicted(Exception):
    """A blob is no longer in the cache."""


class Store:
    def __init__(self, url: str, *, patient: bool) -> None:
        """A patient store waits out any absence of Redis; another raises `RedisError`."""
        retry = Retry(ConstantBackoff(0.1), -1) if patient else Retry(ConstantBackoff(0), 1)
        self.redis = redis.Redis.from_url(url, retry=retry, socket_timeout=30 if patient else 2)
        self._script = self.redis.register_script(SOURCE)

    def call(self, name: str, /, **arguments: Any) -> Any:
        return self._script(args=command(name, **arguments))

    def call_with(self, payload: Buffer, name: str, /, **arguments: Any) -> Any:
        transaction = self.redis.pipeline()
        transaction.set(INCOMING, payload)
        self._script(args=command(name, **arguments), client=transaction)
        return transaction.execute()[-1]

    def job(self, job_id: str) -> Job | None:
        return read_job(cast(dict[bytes, bytes], self.redis.hgetall(key("job", job_id))))

    def input(self, job_id: str, part: str) -> bytes | None:
        return cast(bytes | None, self.redis.hget(key("input", job_id), part))

    def chunks(self, blob: Blob) -> Iterator[bytes]:
        for index in range(blob.chunks):
            chunk = self.call("use_blob", blob=blob) and self.redis.get(blob.chunk_key(index))
            if not chunk:
                raise Evicted
            yield cast(bytes, chunk)
        self.call("use_blob", blob=blob, done=True)
