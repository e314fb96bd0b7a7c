"""The kinds of model that a request may hold, and the one way from any of them to something to fit.

The HTTP layer imports this module, so NumPy loads only when a model is lowered.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from bayesd import templates
from bayesd.formula.spec import Formula
from bayesd.schemas.averaging import ModelAveraging
from bayesd.schemas.dcc import DccGarch
from bayesd.schemas.ethnobotany import Ethnobotany
from bayesd.schemas.svar import StructuralVar

if TYPE_CHECKING:
    from bayesd.language.data import Data
    from bayesd.sources import Source
    from bayesd.systems.system import System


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


AnyModel = Annotated[
    Program | Formula | Template | ModelAveraging | StructuralVar | DccGarch | Ethnobotany, Field(discriminator="kind")
]
SYSTEMS = {"model_averaging": "averaging", "structural_var": "svar", "dcc_garch": "dcc", "ethnobotany": "ethnobotany"}
KINDS = ("program", "formula", "template", *SYSTEMS)


def lower(model: AnyModel, data: "Data") -> "Source | System":
    """What `fit`, `check` and `restore` take in place of a program."""
    from bayesd.sources import Source

    match model:
        case Program():
            return Source(model.code, data)
        case Formula():
            from bayesd.formula import lowering

            return lowering.lower(model, data)
        case Template():
            return templates.lower(model.name, model.options, data)
    system: System = import_module(f"bayesd.systems.{SYSTEMS[model.kind]}").build(model, data)
    return system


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
    """Load the front ends, their grammars and the systems' kernels, so that no request waits for them."""
    data = {"y": [1.0, 3.0, 2.0], "x": [0.0, 1.0, 3.0]}
    lower(Formula(formula="y ~ x"), data)
    lower(Template(kind="template", name="normal_mean"), data)
    for package in SYSTEMS.values():
        if compile_kernels := getattr(import_module(f"bayesd.systems.{package}"), "precompile", None):
            compile_kernels()
