"""Uvicorn, set up to drain: on SIGTERM, long polls answer at once and event streams end."""

import gc
import socket

import structlog
import uvicorn

from app.config import ApiConfig
from app.main import create_app
from worker.client import JobClient

log = structlog.get_logger()


class DrainingServer(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, jobs: JobClient) -> None:
        super().__init__(config)
        self.jobs = jobs

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.jobs.changes.close()
        await super().shutdown(sockets)


def run_server(config: ApiConfig, listener: socket.socket, url: str) -> None:
    jobs = JobClient(config)
    options = uvicorn.Config(
        create_app(config, jobs),
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=max(1, round(config.drain_seconds)),
    )
    gc.freeze()  # A full collection would otherwise walk every imported module, for tens of milliseconds.
    log.info("listening", url=url)
    DrainingServer(options, jobs).run([listener])
