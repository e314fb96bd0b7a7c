"""A `bayesd serve` with empty storage, for the length of a benchmark."""

import contextlib
import http.client
import json
import shutil
import socket
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
START_S = 300  # The first start compiles the sampler, and may fetch Redis.
WAIT_S = 60


class RequestError(Exception):
    pass


class Server:
    def __init__(self, port: int) -> None:
        self.port = port

    def send(self, path: str, body: bytes | None = None) -> tuple[int, bytes]:
        with contextlib.closing(http.client.HTTPConnection(HOST, self.port, timeout=2 * WAIT_S)) as connection:
            connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, response.read()

    def result(self, path: str, body: bytes | None = None) -> Any:
        return json.loads(self.content(path, body))

    def content(self, path: str, body: bytes | None = None) -> bytes:
        """The answer, asking again for as long as the job is running."""
        status, content = int(HTTPStatus.ACCEPTED), b""
        while status == HTTPStatus.ACCEPTED:
            status, content = self.send(f"{path}{'&' if '?' in path else '?'}wait={WAIT_S}", body)
        if status != HTTPStatus.OK:
            raise RequestError(f"HTTP {status}: {content[:300].decode(errors='replace')}")
        return content

    def ready(self) -> bool:
        try:
            return self.send("/readyz")[0] == HTTPStatus.OK
        except OSError:
            return False


@contextlib.contextmanager
def serve(workers: int) -> Iterator[Server]:
    program = shutil.which("bayesd", path=sysconfig.get_path("scripts"))
    if program is None:
        raise SystemExit("This interpreter has no `bayesd` command. Install the project first: pip install -e '.[dev]'")
    with socket.create_server((HOST, 0)) as unused:
        server = Server(unused.getsockname()[1])
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        command = [program, "serve", f"--port={server.port}", f"--workers={workers}", f"--data-dir={folder}/data"]
        with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
            try:
                deadline = time.monotonic() + START_S
                while not server.ready():
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise SystemExit(f"`bayesd serve` did not become ready:\n{log.read_text()[-2000:]}")
                    time.sleep(0.1)
                yield server
            finally:
                process.terminate()
