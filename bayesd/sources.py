"""What every front end makes: a program, the data that it reads, and the way to bring it new data."""

from dataclasses import dataclass, field
from typing import Any

from bayesd.errors import InputError
from bayesd.language.data import Data, columns


@dataclass
class Source:
    """A program as the user wrote it. Templates and formulas extend this."""

    code: str
    data: Data
    notes: list[str] = field(default_factory=list)

    def new_data(self, data: Data | None, horizon: int | None = None) -> dict[str, Any]:
        """The names of the program's data that change for a prediction, with their new values."""
        if horizon is not None:
            message = "A program forecasts through its data: send a larger `T` in `data` in place of `horizon`."
            raise InputError(message, field="horizon")
        return columns(data or {})
