"""The commands that run the service."""

import functools
import os
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from app.config import ApiConfig

commands = typer.Typer()

Host = Annotated[str | None, typer.Option(help="Any but loopback needs BAYESD_API_KEYS.", show_default="127.0.0.1")]
Port = Annotated[int | None, typer.Option(help="0 takes any free port.", show_default="8000")]
Workers = Annotated[int | None, typer.Option(help="How many long jobs may run at once.", show_default="one a core")]
DataDir = Annotated[Path | None, typer.Option(help="Where fits are kept.", show_default="the user's data folder")]


def command(function: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(function)
    def run(**options: Any) -> None:
        from worker.config import StartupError

        try:
            function(**options)
        except StartupError as error:
            sys.exit(f"bayesd: {error}")

    return commands.command(epilog="Further settings are BAYESD_* environment variables.")(run)


def load_config(**options: Any) -> "ApiConfig":
    from pydantic import ValidationError

    from app.config import ApiConfig
    from worker.config import StartupError
    from worker.logs import configure_logging

    try:
        config = ApiConfig(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:  # Its own text would quote the values, which may be secrets.
        faults = (f"BAYESD_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        raise StartupError("; ".join(faults)) from None
    configure_logging(config.log_level)
    return config


def listen(config: "ApiConfig") -> socket.socket:
    from worker.config import StartupError

    config.require_keys_off_loopback()
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        return socket.create_server((config.host, config.port), family=family, backlog=2048)
    except OSError as error:
        raise StartupError(f"Cannot listen on {config.host} port {config.port}: {error.strerror}.") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@command
def serve(host: Host = None, port: Port = None, workers: Workers = None, data_dir: DataDir = None) -> None:
    """Run everything: the API, workers and, unless BAYESD_REDIS_URL names one, a private Redis."""
    from pydantic import SecretStr

    from worker.node import Node
    from worker.processes import Child, Supervisor, python_module
    from worker.redis_server import private_redis

    config = load_config(host=host, port=port, workers=workers, data_dir=data_dir)
    with ExitStack() as stack:
        # Held here, the port keeps its callers waiting while the API restarts.
        listener = stack.enter_context(listen(config))
        storage = []
        if config.redis_url is None:
            server, address = stack.enter_context(private_redis(config))
            storage.append(server)
            config = config.model_copy(update={"redis_url": SecretStr(address)})
        command = python_module("app", "api", "--descriptor", str(listener.fileno()))
        environment = os.environ | {"BAYESD_REDIS_URL": config.redis_address}
        services = [Node(config), Child("api", command, environment, pass_fds=[listener.fileno()])]
        Supervisor(services, storage, config.drain_seconds).run(url=url_of(listener))


@command
def api(
    host: Host = None, port: Port = None, descriptor: Annotated[int | None, typer.Option(hidden=True)] = None
) -> None:
    """Run one API process against BAYESD_REDIS_URL."""
    from app.server import run_server

    if descriptor is None:
        config = load_config(host=host, port=port)
        listener = listen(config)
    else:
        listener = socket.socket(fileno=descriptor)
        config = load_config(host=listener.getsockname()[0])
        config.require_keys_off_loopback()
    run_server(config, listener, url_of(listener))


@command
def worker(workers: Workers = None) -> None:
    """Run workers against BAYESD_REDIS_URL."""
    from worker.node import Node
    from worker.processes import Supervisor

    config = load_config(workers=workers)
    Supervisor([Node(config)], [], config.drain_seconds).run()


@command
def ready() -> None:
    """Exit with 0 if a worker on this machine is warm and takes work: a container's health check."""
    from redis import RedisError

    from worker.census import read_census
    from worker.config import StartupError
    from worker.node import host_of
    from worker.store import Store

    try:
        census = read_census(Store(load_config().redis_address, patient=False).call("census"))
    except RedisError as error:
        raise StartupError(f"Cannot use Redis: {error}") from None
    if socket.gethostname() not in map(host_of, census.slots):
        raise StartupError("No worker on this machine is ready.")


@command
def openapi() -> None:
    """Print the OpenAPI document."""
    import orjson

    from app.config import ApiConfig
    from app.main import create_app

    document = create_app(ApiConfig()).openapi()
    typer.echo(orjson.dumps(document, option=orjson.OPT_INDENT_2))
