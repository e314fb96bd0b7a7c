"""Periodic repair, which any node may do: lapsed leases, lost messages, retention and a filling Redis."""

from typing import cast

import structlog

from worker.broker import Broker, job_of, queue_for
from worker.config import Config, StartupError
from worker.store import Store
from worker.warden import retry_policy

PATIENCE_SECONDS = 0.5  # Before the message of an unclaimed job is looked for.
FULLEST = 0.85  # The share of Redis's memory past which cached draws make way for durable records.

log = structlog.get_logger()


def require_suitable_redis(store: Store) -> None:
    info = store.redis.info()
    if int(str(info["redis_version"]).split(".")[0]) < 7:
        raise StartupError(f"bayesd needs Redis 7 or later, or Valkey; this server is {info['redis_version']}.")
    if info.get("maxmemory") and info["maxmemory_policy"].startswith("allkeys"):
        raise StartupError(
            f"Redis has maxmemory-policy {info['maxmemory_policy']}, which would drop accepted jobs. Use noeviction."
        )
    if not info.get("aof_enabled", True):  # Not refused, since a hosted Redis may keep its data in another way.
        log.warning("Redis has `appendonly no`, so a restart of it can lose fits. Set `appendonly yes`.")


def sweep(store: Store, broker: Broker, config: Config) -> None:
    unclaimed = store.call(
        "sweep",
        lease_seconds=config.lease_seconds,
        retention_seconds=config.retention_seconds,
        patience=PATIENCE_SECONDS,
        retry=retry_policy(config),
    )
    if unclaimed is None:
        return
    memory = store.redis.info("memory")
    if memory.get("maxmemory") and (excess := memory["used_memory"] - FULLEST * memory["maxmemory"]) > 0:
        store.call("free_cache", bytes=excess)
    resend_lost(store, broker, {job.decode(): node.decode() for job, node in unclaimed})


def resend_lost(store: Store, broker: Broker, nodes_by_job: dict[str, str]) -> None:
    queued = {
        job_of(message)
        for node in set(nodes_by_job.values())
        for message in cast(list[bytes], store.redis.lrange(queue_for(node).name, 0, -1))
    }
    for job, node in nodes_by_job.items():
        if job not in queued:
            log.info("sending a job again", job_id=job)
            broker.send(job, node)
