"""A node: one Celery worker, and the watch that its supervisor keeps over it.

The lease is renewed from here, a separate process, so it does not lapse while a job holds the GIL.
"""

import contextlib
import os
import secrets
import socket
import time

import msgspec
import structlog
from redis import RedisError

from worker.broker import Broker
from worker.config import Config
from worker.processes import Child, python_module
from worker.store import Store
from worker.sweeper import require_suitable_redis, sweep
from worker.threads import ONE_THREAD
from worker.warden import Activity, Warden, retry_policy

SWEEP_SECONDS = 0.3

log = structlog.get_logger()


def host_of(node: str) -> str:
    return node.rpartition("-")[0]


class Node(Child):
    def __init__(self, config: Config) -> None:
        inherited = {name: value for name, value in os.environ.items() if not name.upper().endswith(("_KEY", "_KEYS"))}
        overrides = {"BAYESD_REDIS_URL": config.redis_address, "BAYESD_WORKERS": str(config.workers)}
        super().__init__("worker", [], inherited | ONE_THREAD | overrides)
        self.config = config
        self.store = Store(config.redis_address, patient=False)
        self.broker = Broker(config.redis_address)
        self._warden: Warden | None = None
        self._activities: list[Activity] = []
        self._warm = self._announced = self._checked_redis = False
        self._swept_at = self._complained_at = time.monotonic()

    @property
    def ready(self) -> bool:
        return self._announced

    def start(self) -> None:
        node = f"{socket.gethostname()}-{secrets.token_hex(4)}"  # Each start is a new node, which inherits no runs.
        self.command = python_module("worker.boot", node)
        super().start()
        assert self.process is not None
        self._warden = Warden(node, self.process.pid, self.store, self.config)

    def tend(self) -> int | None:
        status = super().tend()
        if self._warden:
            try:
                self._watch(self._warden)
            except RedisError as error:
                self._watch_without_redis(self._warden, error)
        return status

    def _watch(self, warden: Warden) -> None:
        if not self._checked_redis:
            require_suitable_redis(self.store)
            self._checked_redis = True
        slots = self.config.workers if self._warm and not self.stopping else 0
        promoted, listed = self.store.call(
            "beat", node=warden.node, slots=slots, lease_seconds=self.config.lease_seconds
        )
        self._announced = slots > 0
        self._activities = [msgspec.json.decode(entry, type=Activity) for entry in listed]
        self._warm |= len(listed) >= self.config.workers + 2  # The slots, the extra process and Celery's consumer.
        warden.inspect(self._activities)
        for job in promoted:
            self.broker.send(job.decode(), warden.node)
        if time.monotonic() - self._swept_at > SWEEP_SECONDS:
            self._swept_at = time.monotonic()
            sweep(self.store, self.broker, self.config)

    def _watch_without_redis(self, warden: Warden, error: RedisError) -> None:
        if time.monotonic() - self._complained_at > 5:
            self._complained_at = time.monotonic()
            log.warning("cannot use Redis", reason=str(error))
        warden.cap_memory(self._activities)

    def kill(self) -> None:
        super().kill()
        if self._warden:
            # A drain is nobody's fault. If Redis is away, the lease lapses and a sweep does the same.
            with contextlib.suppress(RedisError):
                retry = None if self.stopping else retry_policy(self.config)
                self.store.call("retire", node=self._warden.node, retry=retry)
        self._warden, self._activities = None, []
        self._warm = self._announced = False
