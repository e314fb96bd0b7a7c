"""Redis as workers use it, with calls that block."""

import contextlib
import io
import time
from collections.abc import Callable, Iterator
from typing import Any, cast

import redis
from redis.backoff import ConstantBackoff
from redis.exceptions import NoScriptError, ReadOnlyError
from redis.retry import Retry

from worker.record import Blob, Buffer, Claim, Job, key, read_job
from worker.scripts import INCOMING, SOURCE, command
from worker.staging import PIECE_BYTES, Staged

PAUSE_SECONDS = 0.1
# How Redis refuses writes for a while: its disk is full, a script is slow, or its replicas are away.
PASSING_REFUSALS = ("MISCONF ", "BUSY ", "NOREPLICAS ")


class Evicted(Exception):
    """A blob is no longer in the cache."""


def will_pass(error: redis.ResponseError) -> bool:
    reason = str(error).rpartition("caused error: ")[2]  # In a transaction, redis-py first quotes the command.
    return isinstance(error, ReadOnlyError) or any(refusal in reason for refusal in PASSING_REFUSALS)


class Store:
    def __init__(self, url: str, *, patient: bool) -> None:
        """A patient store waits until Redis is back and takes writes; another raises `RedisError`."""
        retry = Retry(ConstantBackoff(PAUSE_SECONDS), -1) if patient else Retry(ConstantBackoff(0), 1)
        self.redis = redis.Redis.from_url(url, retry=retry, socket_timeout=30 if patient else 2)
        self._script, self._patient = self.redis.register_script(SOURCE), patient

    def call(self, name: str, /, **arguments: Any) -> Any:
        return self._once_accepted(lambda: self._script(args=command(name, **arguments)))

    def call_with(self, payload: Buffer, name: str, /, **arguments: Any) -> Any:
        def transact() -> Any:
            transaction = self.redis.pipeline()
            transaction.set(INCOMING, payload)
            transaction.evalsha(self._script.sha, 0, *command(name, **arguments))
            transaction.delete(INCOMING)
            return transaction.execute()[1]

        return self._once_accepted(transact)

    def call_with_large(self, payload: Buffer, name: str, /, **arguments: Any) -> Any:
        """The command gets the key that holds the payload as `staged`."""
        staged = Staged(payload)

        def send() -> Any:
            for transaction in staged.transactions(self.redis):
                staged.check(transaction.execute())
            return self._script(args=command(name, staged=staged.key, **arguments))

        try:
            return self._once_accepted(send)
        finally:
            with contextlib.suppress(redis.RedisError):
                self.redis.unlink(staged.key)

    def large(self, name: str) -> bytes | None:
        """A string that never changes, a piece at a time. None if it is gone."""
        first = self.redis.pipeline()
        first.strlen(name)
        first.getrange(name, 0, PIECE_BYTES - 1)
        size, piece = first.execute()
        whole = io.BytesIO()
        while whole.write(piece) and whole.tell() < size:
            piece = self.redis.getrange(name, whole.tell(), whole.tell() + PIECE_BYTES - 1)
        return whole.getvalue() if whole.tell() == size > 0 else None

    def _once_accepted(self, send: Callable[[], Any]) -> Any:
        while True:
            try:
                return send()
            except NoScriptError:
                self.redis.script_load(SOURCE)
            except redis.ResponseError as error:
                if not (self._patient and will_pass(error)):
                    raise
                self.redis.connection_pool.disconnect()  # After a failover, the address leads to another server.
                time.sleep(PAUSE_SECONDS)

    def claim(self, run: Claim) -> Job | None:
        """The job, if this run is to do it."""
        flat = self.call("claim", run=run) or []
        return read_job(dict(zip(flat[::2], flat[1::2], strict=True)))

    def job(self, job_id: str) -> Job | None:
        return read_job(cast(dict[bytes, bytes], self.redis.hgetall(key("job", job_id))))

    def chunks(self, blob: Blob) -> Iterator[bytes]:
        for index in range(blob.chunks):
            chunk = self.call("use_blob", blob=blob) and self.redis.get(blob.chunk_key(index))
            if not chunk:
                raise Evicted
            yield cast(bytes, chunk)
        self.call("use_blob", blob=blob, done=True)
