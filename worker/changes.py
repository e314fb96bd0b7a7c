"""One Redis subscription for each API process, which wakes the requests that wait on a job."""

import asyncio
import contextlib
from collections.abc import Iterable, Iterator

from redis import RedisError
from redis.asyncio import Redis

from worker.scripts import CHANGES, PROGRESS

RECONNECT_SECONDS = 0.1
RECHECK_SECONDS = 5  # A connection can die unnoticed, so a waiter never trusts silence for longer.


class Watch:
    def __init__(self) -> None:
        self.changed = asyncio.Event()

    async def wait(self, seconds: float = RECHECK_SECONDS) -> None:
        """Return when the job may have changed since the last call, or after `seconds`."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(seconds, RECHECK_SECONDS)):
                await self.changed.wait()
        self.changed.clear()


class Changes:
    def __init__(self, redis: Redis) -> None:
        self.closing = False
        self._redis = redis
        self._watches: dict[str, set[Watch]] = {}

    @contextlib.contextmanager
    def watch(self, job_id: str, progress: bool = False) -> Iterator[Watch]:
        """Watch for a job's end, or its `progress` too. Begin before reading the job, so that nothing is missed."""
        watch, topics = Watch(), [job_id, job_id + PROGRESS] if progress else [job_id]
        for topic in topics:
            self._watches.setdefault(topic, set()).add(watch)
        try:
            yield watch
        finally:
            for topic in topics:
                self._watches[topic].remove(watch)
                if not self._watches[topic]:
                    del self._watches[topic]

    def close(self) -> None:
        """Tell every waiter to answer with what it has."""
        self.closing = True
        self._wake(self._watches)

    async def listen(self) -> None:
        while True:
            with contextlib.suppress(RedisError, OSError):
                async with self._redis.pubsub() as subscription:
                    await subscription.subscribe(CHANGES)
                    while True:
                        if message := await subscription.get_message(timeout=RECHECK_SECONDS):
                            # Anything may have changed before a subscription began.
                            self._wake([message["data"].decode()] if message["type"] == "message" else self._watches)
            await asyncio.sleep(RECONNECT_SECONDS)

    def _wake(self, topics: Iterable[str]) -> None:
        for topic in topics:
            for watch in self._watches.get(topic, ()):
                watch.changed.set()
