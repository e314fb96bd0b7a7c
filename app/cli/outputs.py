"""The files that a fit is asked to write. Their names are checked before it starts."""

import os
from pathlib import Path
from typing import Literal, NamedTuple

from app.cli.options import FitOptions
from bayesd.errors import InputError
from bayesd.exports import SUFFIXES

PICTURES: dict[str, Literal["svg", "png"]] = {".svg": "svg", ".png": "png"}


class Output(NamedTuple):
    path: Path
    plot: str | None = None  # Its kind. None for draws.

    @property
    def picture_format(self) -> Literal["svg", "png"]:
        return PICTURES[self.path.suffix.lower()]


def outputs_of(options: FitOptions) -> list[Output]:
    outputs = [Output(Path(name)) for name in options.save_draws or ()]
    for text in options.plot or ():
        kind, equals, name = text.partition("=")
        outputs.append(
            Output(Path(name), kind) if equals and kind.isidentifier() else Output(Path(text), Path(text).stem)
        )
    taken = [os.path.realpath(name) for name in options.files or ()]
    for path, plot in outputs:
        what, suffixes = ("a file of draws", SUFFIXES) if plot is None else ("a plot", PICTURES)
        if path.suffix.lower() not in suffixes:
            raise InputError(f"The name of {what} ends in one of {', '.join(suffixes)}, and {path} does not.")
        if os.path.realpath(path) in taken:
            raise InputError(f"Writing {path} would overwrite another file that this command reads or writes.")
        if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)) or path.is_dir():
            raise InputError(f"Cannot write {path}: it needs a folder that exists and may be written to.")
        taken.append(os.path.realpath(path))
    return outputs
