"""The kinds of model that a request may hold, and the one way from any of them to a program.

The HTTP layer imports this module, so NumPy loads only when a model is lowered.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from bayesd import templates
from bayesd.formula.spec import Formula

if TYPE_CHECKING:
    from bayesd.language.data import Data
    from bayesd.sources import Source


class Program(BaseModel):
    """A model written in the model language."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["program"]
    code: str = Field(examples=["r ~ binomial(n, p); p ~ beta(1, 1)"])


class Template(BaseModel):
    """A ready-made model."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    kind: Literal["template"]
    name: str = Field(examples=["proportion"])
    options: dict[str, JsonValue] = Field(default={}, description="`GET /v1/templates` lists those of each template.")


AnyModel = Annotated[Program | Formula | Template, Field(discriminator="kind")]
KINDS = ("program", "formula", "template")


def lower(model: AnyModel, data: "Data") -> "Source":
    """What `fit`, `check` and `restore` take in place of a program."""
    from bayesd.formula import lowering
    from bayesd.sources import Source

    match model:
        case Program():
            return Source(model.code, data)
        case Formula():
            return lowering.lower(model, data)
        case Template():
            return templates.lower(model.name, model.options, data)


def check_without_data(model: AnyModel) -> None:
    """Raise the faults that no data could mend."""
    from bayesd.formula import parsing
    from bayesd.language.parser import parse

    match model:
        case Program():
            parse(model.code)
        case Formula():
            parsing.parse(model.formula)
        case Template():
            templates.read_options(model.name, model.options)


def overlay(base: Mapping[str, Any], changes: "Data") -> dict[str, Any]:
    """Data by name, with those in `changes` added, or put in place of those of the same name."""
    from bayesd.language.data import columns

    return {**base, **columns(changes)}


def precompile() -> None:
    """Load the front ends and their grammars, so that the first request does not wait for them."""
    data = {"y": [1.0, 3.0, 2.0], "x": [0.0, 1.0, 3.0]}
    lower(Formula(formula="y ~ x"), data)
    lower(Template(kind="template", name="normal_mean"), data)
