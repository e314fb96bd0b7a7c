"""Arguments -> the JSON of a request, with no value changed on the way."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

import orjson
from pydantic import BaseModel

from bayesd.errors import InputError

Model = str | Mapping[str, Any] | BaseModel  # A program, or a request's `model`.


def model_body(model: Model, data: Any, variations: Iterable[Any] | None = None, **fields: Any) -> bytes:
    if isinstance(model, str):
        model = {"kind": "program", "code": model}
    elif isinstance(model, BaseModel):
        model = model.model_dump(mode="json")
    if data is not None or variations is not None:
        from bayesd.frames import Plain

        shared, items = Plain({} if data is None else data), [Plain(item) for item in variations or ()]
        for item in items:
            for name, levels in item.levels.items():
                if shared.levels.setdefault(name, levels) != levels:
                    raise InputError(f"`{name}` needs the same categories in every variation.", field="variations")
        model = shared.declare_levels(model)
        fields["data"] = _data_json(shared.values)
        if variations is not None:
            fields["variations"] = orjson.Fragment(orjson.dumps([_data_json(item.values) for item in items]))
    return body(model=model, **fields)


def question_body(data: Any, **fields: Any) -> bytes:
    if data is not None:
        from bayesd.frames import Plain

        fields["data"] = _data_json(Plain(data).values)
    return body(**fields)


def body(**fields: Any) -> bytes:
    """An object of those fields that are not None."""
    return orjson.dumps({name: _field_json(name, value) for name, value in fields.items() if value is not None})


def _field_json(name: str, value: Any) -> orjson.Fragment:
    """NaN is refused here, since outside the data a null would ask for the default."""
    if isinstance(value, orjson.Fragment):
        return value
    try:
        return orjson.Fragment(json.dumps(value, allow_nan=False, default=_builtin))
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` cannot be sent as JSON: {error}.", field=name) from None


def _builtin(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it holds a value of type {type(value).__name__}")


def _data_json(values: Mapping[str, Any]) -> orjson.Fragment:
    """NaN is written as null, and both mean missing."""
    for name, value in values.items():
        if _holds_infinity(value):
            message = f"`{name}` holds an infinity, which JSON cannot carry. Upload it in a CSV or Parquet file."
            raise InputError(message, field=f"data.{name}")
    try:
        return orjson.Fragment(orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY))
    except orjson.JSONEncodeError as error:
        raise InputError(f"The data cannot be sent as JSON: {error}.", field="data") from None


def _holds_infinity(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_holds_infinity, value))
    if hasattr(value, "dtype"):
        return bool((abs(value) == math.inf).any())
    return value in (math.inf, -math.inf)
