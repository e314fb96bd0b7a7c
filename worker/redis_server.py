"""The private Redis of `bayesd serve`: finding a server program, and running it on a data folder."""

import asyncio
import contextlib
import fcntl
import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import redis
import structlog

from worker.config import Config, StartupError
from worker.processes import Child

PROGRAMS = ("redis-server", "valkey-server")
CONDA_PACKAGE = "valkey-server >=8,<10"
SYNC_SECONDS = 0.5

log = structlog.get_logger()


def is_recent(program: str) -> bool:
    banner = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
    version = re.search(r"v=(\d+)", banner)
    return version is not None and int(version[1]) >= 7


async def fetch_valkey(prefix: Path) -> None:
    import rattler  # Slow to import, and needed once.

    records = await rattler.solve(["conda-forge"], [CONDA_PACKAGE], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, cache_dir=prefix.with_name("conda"), show_progress=False)


def find_server(cache_dir: Path) -> str:
    """A server on PATH, or else conda-forge's build of Valkey, fetched once."""
    for name in PROGRAMS:
        if (program := shutil.which(name)) and is_recent(program):
            return program
    prefix = cache_dir.absolute() / "valkey"
    prefix.mkdir(parents=True, exist_ok=True)
    with (prefix / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            log.info("no Redis 7 or Valkey on PATH; fetching Valkey from conda-forge", folder=str(prefix))
            try:
                asyncio.run(fetch_valkey(prefix))
            except Exception as error:  # Rattler's errors share no base class.
                raise StartupError(
                    f"Could not fetch Valkey from conda-forge ({error}). "
                    "Install redis-server 7 or later, or set BAYESD_REDIS_URL."
                ) from error
            (prefix / "complete").touch()
    return str(prefix / "bin" / "valkey-server")


def server_command(program: str, folder: Path, socket: Path, memory: int) -> list[str]:
    options = {
        "port": 0,
        "unixsocket": socket,
        "unixsocketperm": 700,
        "dir": folder,
        "save": "",
        "appendonly": "yes",
        # Each write then reaches the kernel before its reply, and `synced` takes it to the disk. `everysec` answers
        # for writes that it holds back during a slow fsync, and `always` waits for the disk five times in a fit.
        "appendfsync": "no",
        "rdbcompression": "no",  # Draws do not compress.
        "maxmemory": memory,
        "maxmemory-policy": "noeviction",
        "loglevel": "warning",
    }
    return [program, *(word for name, value in options.items() for word in (f"--{name}", str(value)))]


def sync_log(folder: Path) -> None:
    """Redis itself syncs the other files of its log, and their folder, when it makes them."""
    for path in folder.glob("appendonlydir/*.incr.aof"):
        try:
            with path.open("rb") as file:
                os.fsync(file.fileno())
        except FileNotFoundError:
            continue  # A rewrite of the log has just replaced it.
        except OSError as error:
            log.error("cannot write Redis's log to disk", reason=error.strerror)


@contextlib.contextmanager
def synced(folder: Path) -> Iterator[None]:
    """Keep Redis's log on the disk, so that a power cut loses only its last moment."""
    stopped = threading.Event()

    def keep_syncing() -> None:
        while not stopped.wait(SYNC_SECONDS):
            sync_log(folder)

    threading.Thread(target=keep_syncing, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
        sync_log(folder)


def clear_leftovers(link: Path) -> None:
    """Stop a server that an earlier start left on this folder, and remove its socket."""
    if not link.is_symlink():
        return
    socket = link.readlink()
    with contextlib.suppress(redis.RedisError), redis.Redis.from_url(f"unix://{socket}") as orphan:
        orphan.shutdown(nosave=True)  # Returns once the server has flushed its log and closed the connection.
    with contextlib.suppress(OSError):
        socket.unlink(missing_ok=True)
        socket.parent.rmdir()
    link.unlink()


def lock_folder(descriptor: int, folder: Path) -> None:
    for _ in range(10):  # A predecessor that was just killed may not have let go yet.
        with contextlib.suppress(BlockingIOError):
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.1)
    raise StartupError(f"Another `bayesd serve` is using {folder}. Stop it, or choose another --data-dir.")


@contextlib.contextmanager
def private_redis(config: Config) -> Iterator[tuple[Child, str]]:
    """A server, not yet started, that only this user can reach, and its address."""
    folder = config.data_dir.absolute() / "redis"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "lock").open("w")
    except OSError as error:
        raise StartupError(f"Cannot keep data in {folder}: {error.strerror}.") from None
    with lock, synced(folder):
        lock_folder(lock.fileno(), config.data_dir)
        program, link = find_server(config.cache_dir), folder / "socket"
        clear_leftovers(link)
        # A socket's path holds about 100 bytes, which a data folder's may exceed.
        socket = Path(tempfile.mkdtemp(prefix="bayesd-")) / "redis"
        link.symlink_to(socket)
        try:
            command = server_command(program, folder, socket, int(config.redis_memory))
            yield Child("redis", command, os.environ), f"unix://{socket}"
        finally:
            clear_leftovers(link)
