"""Pydantic's complaints about a request, in the user's terms."""

from collections.abc import Iterable, Mapping
from typing import Any

from bayesd.errors import suggestion
from bayesd.requests import KINDS
from bayesd.schemas.problems import Code, Fault, Problem, problem
from bayesd.settings import Settings

MOST_FAULTS = 20
LONGEST_NAME = 100


def validation_problem(errors: Iterable[Mapping[str, Any]]) -> Problem:
    faults = [validation_fault(error) for error, _ in zip(errors, range(MOST_FAULTS), strict=False)]
    return problem(Code.INVALID_INPUT, " ".join(fault.message for fault in faults), *faults)


def validation_fault(error: Mapping[str, Any]) -> Fault:
    path = [str(part)[:LONGEST_NAME] for part in error["loc"]]
    if path[:1] == ["model"]:
        del path[1:2]  # Pydantic puts the model's kind there.
    if error["type"] in ("union_tag_invalid", "union_tag_not_found"):
        return Fault(message=f"`model.kind` must be one of {', '.join(KINDS)}.", field="model.kind")
    field = ".".join(path[1:] if path[:1] in (["query"], ["header"]) else path)
    if error["type"] == "extra_forbidden":
        hint = suggestion(path[-1], Settings.model_fields) if path[0] == "settings" else ""
        return Fault(message=f"`{field}` is not a known field.{hint}", field=field)
    return Fault(message=f"`{field}`: {error['msg']}." if field else f"{error['msg']}.", field=field or None)
