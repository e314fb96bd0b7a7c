"""Child processes that are restarted when they die, stopped in order, and never outlive their parent."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from types import FrameType

import structlog

from worker.config import StartupError

TICK_SECONDS = 0.1
RESTART_SECONDS = 1  # The least time between two starts of one child.
STOP_SECONDS = 8  # For a child to save its state.

# Kills a process group once its standard input closes, which the kernel does even when the parent gets SIGKILL.
TETHER = 'read line; kill -s KILL -- "-$0"'

log = structlog.get_logger()


def python_module(name: str, *arguments: str) -> list[str]:
    """-P keeps the current folder, with any app.py or worker.py of the user's, off the import path."""
    return [sys.executable, "-P", "-m", name, *arguments]


class Child:
    """A command in a process group of its own, so that Ctrl-C reaches only the supervisor."""

    def __init__(
        self, name: str, command: Sequence[str], environment: Mapping[str, str], pass_fds: Sequence[int] = ()
    ) -> None:
        self.name, self.command, self.environment, self.pass_fds = name, command, environment, pass_fds
        self.process: subprocess.Popen[bytes] | None = None
        self.stopping = False
        self._tether: subprocess.Popen[bytes] | None = None
        self._started_at = -float("inf")

    @property
    def ready(self) -> bool:
        return self.process is not None

    def start(self) -> None:
        self.process = subprocess.Popen(
            self.command, env=self.environment, stdin=subprocess.DEVNULL, pass_fds=self.pass_fds, start_new_session=True
        )
        self._tether = subprocess.Popen(
            ["/bin/sh", "-c", TETHER, str(self.process.pid)],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._started_at = time.monotonic()
        log.info("process started", name=self.name, pid=self.process.pid)

    def tend(self) -> int | None:
        """Keep the child running. Returns its exit status if it has just ended."""
        if self.process is None:
            if not self.stopping and time.monotonic() - self._started_at >= RESTART_SECONDS:
                self.start()
            return None
        status = self.process.poll()
        if status is not None:
            if not self.stopping:
                log.warning("process died", name=self.name, pid=self.process.pid, status=status)
            self.kill()
        return status

    def ask_to_stop(self) -> None:
        self.stopping = True
        if self.process:
            self.process.terminate()

    def kill(self) -> None:
        """End the child and all that it started."""
        if self.process and self._tether:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self._tether.kill()
            self._tether.communicate()
            self.process.wait()
        self.process = self._tether = None


class Supervisor:
    """Keeps children running until SIGTERM, SIGINT or SIGHUP; a second signal cuts the drain short."""

    def __init__(self, services: Sequence[Child], storage: Sequence[Child], drain_seconds: float) -> None:
        self.services, self.storage, self.drain_seconds = services, storage, drain_seconds
        self._signals = 0

    def run(self, **ready_details: str) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, self._on_signal)
        try:
            self._keep_running(ready_details)
            log.info("draining", seconds=self.drain_seconds)
        finally:
            self._stop(self.services, self.drain_seconds if self._signals else 0)
            self._stop(self.storage, STOP_SECONDS)
        log.info("stopped")

    def _on_signal(self, _number: int, _frame: FrameType | None) -> None:
        self._signals += 1

    def _keep_running(self, ready_details: Mapping[str, str]) -> None:
        children, was_ready = [*self.storage, *self.services], False
        while not self._signals:
            for child in children:
                if (status := child.tend()) and status > 0 and not was_ready:
                    raise StartupError(f"The {child.name} process exited with status {status}; its log is above.")
            if not was_ready and all(child.ready for child in children):
                was_ready = True
                log.info("ready", **ready_details)
            time.sleep(TICK_SECONDS)

    def _stop(self, children: Sequence[Child], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for child in children:
            child.ask_to_stop()
        while any(child.process for child in children) and time.monotonic() < deadline and self._signals < 2:
            time.sleep(TICK_SECONDS / 2)
            for child in (*self.storage, *self.services):
                child.tend()
        for child in children:
            child.kill()
