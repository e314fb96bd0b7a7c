"""Limits enforced from outside a pool process, so that they hold in native code too."""

import contextlib
import time
from typing import NamedTuple

import msgspec
import psutil
import structlog

from worker import problems
from worker.config import Config
from worker.record import Claim
from worker.store import Store

STALE_SECONDS = 0.5  # How long a run has to notice by itself that it should stop.
TIME_FACTOR = 1.5  # Summarising comes after `max_seconds`, and grows with it.

log = structlog.get_logger()


class Activity(msgspec.Struct, frozen=True):
    """What Redis knows of one process. An idle one has no run, and a stale run has no lane."""

    pid: int
    run: Claim | None = None
    lane: str | None = None
    elapsed: float = 0
    seconds: float = 0


class Sighting(NamedTuple):
    cpu_at_first: float
    last_current: float


def retry_policy(config: Config) -> dict[str, int | str]:
    return {"attempts": config.max_attempts, "error": problems.worker_lost(config.max_attempts).model_dump_json()}


class Warden:
    def __init__(self, node: str, pool_pid: int, store: Store, config: Config) -> None:
        self.node, self.pool_pid, self.store, self.config = node, pool_pid, store, config
        self._sightings: dict[Claim, Sighting] = {}

    def inspect(self, activities: list[Activity]) -> None:
        runs = {activity.run for activity in activities}
        self._sightings = {run: seen for run, seen in self._sightings.items() if run in runs}
        for activity in activities:
            try:
                process = self._process(activity.pid)
                if activity.run:
                    self._judge(process, activity.run, activity)
            except psutil.Error:
                if activity.run and activity.lane:
                    log.warning("run lost with its process", job_id=activity.run.id, pid=activity.pid)
                self.store.call("bury", node=self.node, pid=activity.pid, retry=retry_policy(self.config))

    def cap_memory(self, activities: list[Activity]) -> None:
        """The one limit that cannot wait for Redis to return. The job is then treated as having lost its process."""
        for activity in activities:
            with contextlib.suppress(psutil.Error):
                if activity.run and self._is_bloated(process := self._process(activity.pid)):
                    self._kill(process, activity.run, problems.Code.OUT_OF_MEMORY)

    def _process(self, pid: int) -> psutil.Process:
        process = psutil.Process(pid)
        # The number may have passed to a stranger, who must never be killed.
        if self.pool_pid not in (pid, process.ppid()) or process.status() == psutil.STATUS_ZOMBIE:
            raise psutil.NoSuchProcess(pid)
        return process

    def _is_bloated(self, process: psutil.Process) -> bool:
        return process.memory_info().rss > self.config.job_memory

    def _judge(self, process: psutil.Process, run: Claim, activity: Activity) -> None:
        now, cpu = time.monotonic(), sum(process.cpu_times()[:2])
        seen = self._sightings.setdefault(run, Sighting(cpu, now))
        if activity.lane is None:
            if now - seen.last_current > STALE_SECONDS:
                self._kill(process, run, "stale")
            return
        self._sightings[run] = seen._replace(last_current=now)
        if problem := self._breach(process, activity):
            self._kill(process, run, problem.code)
            self.store.call("fail", run=run, error=problem.model_dump_json())
        elif activity.lane == "short" and cpu - seen.cpu_at_first > self.config.short_seconds:
            self.store.call("extend", run=run)

    def _breach(self, process: psutil.Process, activity: Activity) -> problems.Problem | None:
        if self._is_bloated(process):
            return problems.out_of_memory(f"the {self.config.job_memory.human_readable()} allowed (BAYESD_JOB_MEMORY)")
        if activity.elapsed > TIME_FACTOR * activity.seconds + self.config.grace_seconds:
            return problems.problem(
                problems.Code.OUT_OF_TIME,
                f"The job was stopped after {activity.elapsed:.0f} s, well past its limit of {activity.seconds:g} s. "
                "Raise `max_seconds`, or make the model smaller.",
            )
        return None

    def _kill(self, process: psutil.Process, run: Claim, reason: str) -> None:
        log.warning("killing a run", job_id=run.id, pid=run.pid, reason=reason)
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
