"""The `bayesd` command. Each subcommand imports only what it runs, so that it starts quickly."""

import atexit
import gc
from collections.abc import Callable
from inspect import signature
from typing import Any, get_type_hints

import typer

from app.cli import options, service

cli = typer.Typer(
    help="Bayesian posterior computation: fit a model here, or run the web service.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Help and usage errors quote `theta[1]` and users' arguments.
)


def _command(kind: type) -> Callable[..., None]:
    """A command whose options are the fields of a dataclass, so that commands can share them."""

    def run(**given: Any) -> None:
        # The libraries load many lasting objects, and searching those for garbage would take a quarter of a small fit.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        from app.cli import commands

        raise typer.Exit(commands.run(kind(**given)))

    run.__doc__, run.__annotations__ = kind.__doc__, get_type_hints(kind, include_extras=True)
    run.__signature__ = signature(kind)  # type: ignore[attr-defined]
    return run


for _name, _kind in {"fit": options.FitOptions, "check": options.CheckOptions}.items():
    cli.command(_name, no_args_is_help=True)(_command(_kind))
cli.add_typer(service.commands)


def main() -> None:
    cli(prog_name="bayesd")
