"""What every front end makes: a program, the data that it reads, and the way to bring it new data."""

from dataclasses import dataclass, field
from typing import Any

from bayesd.errors import InputError
from bayesd.language.data import Data, columns
from bayesd.schemas.questions import PredictionRequest, Question


@dataclass(frozen=True)
class Scenario:
    """A prediction or a query in the terms of the program."""

    data: dict[str, Any]  # The names of the program's data that change, with their new values.
    vars: list[str] = field(default_factory=list)  # What a prediction reports. None at all means the default.
    expressions: dict[str, str] = field(default_factory=dict)  # Further results, by name, in the model language.
    only_new: bool = False  # Of a variable that has grown, leave out the fitted elements, as a forecast does.
    titles: dict[str, str] = field(default_factory=dict)  # The user's names for variables, in `vars` and in rows.
    notes: list[str] = field(default_factory=list)


@dataclass
class Source:
    """A program as the user wrote it. Templates and formulas extend this."""

    code: str
    data: Data
    notes: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)  # Results that are not random.

    @property
    def shown(self) -> list[str]:
        """The variables that results hold by default, in order. None at all means the layout's own choice."""
        return []

    def new_data(self, data: Data | None, horizon: int | None = None) -> dict[str, Any]:
        """The names of the program's data that change for a prediction, with their new values."""
        if horizon is not None:
            message = "A program forecasts through its data: send a larger `T` in `data` in place of `horizon`."
            raise InputError(message, field="horizon")
        return columns(data or {})

    def scenario(self, question: Question) -> Scenario:
        """A front end overrides this to read `options`, or to put its own names for results into the program's."""
        question.refuse_options("horizon")
        names = question.vars if isinstance(question, PredictionRequest) else []
        return Scenario(self.new_data(question.data, question.horizon), names, only_new=question.horizon is not None)
