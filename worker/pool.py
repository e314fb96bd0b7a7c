"""The Celery worker of one node."""

import os
import secrets
import time
from typing import Any

import structlog
from celery import bootsteps, signals

import bayesd
from bayesd import plots, requests
from worker.broker import TASK, Broker, queue_for
from worker.config import Config
from worker.handlers import attempt
from worker.logs import configure_logging
from worker.record import Claim
from worker.run import Run, Stores
from worker.store import Store

log = structlog.get_logger()


def load() -> None:
    """All that a job may need, before the processes fork."""
    bayesd.warm_up()
    requests.precompile()
    plots.precompile()


class ReplaceDeadProcesses(bootsteps.StartStopStep):  # type: ignore[misc]
    """Celery can miss the moment that a pool process dies, and would then look again only after five seconds."""

    def register_with_event_loop(self, worker: Any, hub: Any) -> None:
        hub.call_repeatedly(0.1, worker.pool.maintain_pool)


class Pool:
    def __init__(self, node: str, config: Config) -> None:
        self.node, self.config = node, config
        self.stores = Stores(Store(config.redis_address, patient=True), Store(config.redis_address, patient=False))
        self.broker = Broker(
            config.redis_address,
            task_queues=[queue_for(node), queue_for()],
            task_default_queue=queue_for().name,
            worker_concurrency=config.workers + 1,  # One more than there are long slots, for short work.
            worker_disable_prefetch=True,  # A busy node must not hold a job that an idle one could run.
            worker_prefetch_multiplier=1,
            worker_max_memory_per_child=config.recycle_memory // 1024,
            worker_proc_alive_timeout=120,
            worker_lost_wait=0.2,
            worker_enable_remote_control=False,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
        )

    def serve(self) -> int:
        def run_job(job_id: str) -> None:
            self.run_job(job_id)

        celery = self.broker.celery
        celery.task(name=TASK)(run_job)
        celery.steps["worker"].add(ReplaceDeadProcesses)
        signals.setup_logging.connect(lambda **_: None, weak=False)  # A receiver stops Celery from setting up its own.
        signals.worker_process_init.connect(self.on_process_start, weak=False)
        signals.worker_ready.connect(self.on_ready, weak=False)
        worker = celery.Worker(
            hostname=self.node, quiet=True, without_gossip=True, without_mingle=True, without_heartbeat=True
        )
        worker.start()
        return int(worker.exitcode or 0)

    def on_process_start(self, **_: Any) -> None:
        configure_logging(self.config.log_level)
        bayesd.warm_up()  # A spawned process inherits nothing; a forked one takes its page faults now.
        self.stores.patient.call("enlist", node=self.node, pid=os.getpid())

    def on_ready(self, **_: Any) -> None:
        self.stores.patient.call("enlist", node=self.node, pid=os.getpid())

    def run_job(self, job_id: str) -> None:
        store, claim = self.stores.patient, Claim(job_id, secrets.token_hex(16), self.node, os.getpid())
        if (job := store.claim(claim)) is None:
            return
        started = time.monotonic()
        structlog.contextvars.clear_contextvars()
        fit_id = job.id if job.kind == "fit" else job.parent or None
        structlog.contextvars.bind_contextvars(
            job_id=job_id, pid=claim.pid, kind=job.kind, fit_id=fit_id, request_id=job.request_id
        )
        log.info("run started", lane=job.lane)
        outcome = attempt(Run(claim, job, self.stores, self.config))
        for promoted in store.call("finish", run=claim, **outcome._asdict()):
            self.broker.send(promoted.decode(), self.node)
        ending = "succeeded" if outcome.result else "failed" if outcome.error else "stopped"
        log.info("run ended", outcome=ending, seconds=round(time.monotonic() - started, 4))
