"""Requests turned into orders for jobs, each named by its content."""

import re
from typing import Any

import msgspec
import orjson
from pydantic import ValidationError

import bayesd
from app.errors import validation_problem
from app.schemas import FitRequest
from worker.config import MIB
from worker.problems import Code, Fault, ProblemError, refusal
from worker.record import Buffer, Order, content_hash
from worker.specs import ModelSpec, Spec

SMALL_BYTES = 256 * 1024  # Up to this size, JSON is parsed whole and on the event loop.
SPEC_BYTES = 4 * MIB

# The request with each part left as text: data are skimmed for syntax, but no object is made for them.
Envelope = msgspec.defstruct(
    "Envelope",
    [(name, msgspec.Raw, msgspec.Raw()) for name in FitRequest.model_fields],
    forbid_unknown_fields=True,
)


def invalid(message: str, field: str | None = None, code: Code = Code.INVALID_INPUT) -> ProblemError:
    return refusal(code, message, Fault(message=message, field=field))


def syntax_fault(body: bytes | bytearray, error: Exception) -> ProblemError:
    position = re.search(r"\(byte (\d+)\)", str(error))
    at = int(position[1]) if position else len(body)
    hint = " Write a missing value as null." if re.match(rb"-?(NaN|Infinity)", body[at : at + 9]) else ""
    return invalid(f"The body is not valid JSON: {error}.{hint}")


def split(body: bytes | bytearray) -> dict[str, msgspec.Raw]:
    try:
        envelope: Any = msgspec.json.decode(body, type=Envelope)
    except msgspec.ValidationError as error:
        fields = ", ".join(f"`{name}`" for name in FitRequest.model_fields)
        unknown = re.search(r"unknown field `(.{0,100})`", str(error))
        if unknown:
            raise invalid(f"`{unknown[1]}` is not a known field. A request has {fields}.", unknown[1]) from None
        raise invalid(f"The body must be a JSON object with only the fields {fields}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise syntax_fault(body, error) from None
    except RecursionError:
        raise invalid("The body's nesting is too deep.", code=Code.LIMIT_EXCEEDED) from None
    return {name: part for name, part in msgspec.structs.asdict(envelope).items() if part}


def canonical_data(text: Buffer) -> Buffer:
    """Small data are the same whatever their spacing and key order. Large data count as sent, to spare parsing them."""
    if text[:1] not in (b"{", b"["):
        raise invalid("`data` must be an object of scalars and arrays, or a list of rows.", "data")
    if len(text) > SMALL_BYTES:
        return text
    try:
        return orjson.dumps(orjson.loads(text), option=orjson.OPT_SORT_KEYS)
    except orjson.JSONDecodeError as error:
        raise invalid(f"The data are not valid JSON: {error}.", "data") from None
    except orjson.JSONEncodeError:
        raise invalid("The data's nesting is too deep.", "data", Code.LIMIT_EXCEEDED) from None


def canonical_spec(spec: Spec) -> str:
    return orjson.dumps(spec.model_dump(), option=orjson.OPT_SORT_KEYS).decode()


def model_order(body: bytes | bytearray, owner: str, spec_type: type[ModelSpec]) -> Order:
    parts = split(body)
    data = canonical_data(memoryview(parts.pop("data", b"{}")))
    if sum(map(len, parts.values())) > SPEC_BYTES:
        message = f"The model and settings are longer than the limit of {SPEC_BYTES:,} bytes."
        raise invalid(message, "model", Code.LIMIT_EXCEEDED)
    try:
        spec = spec_type.model_validate_json(msgspec.json.encode(parts))
        content = content_hash(canonical_spec(spec), data)
    except ValidationError as error:
        raise ProblemError(validation_problem(error.errors(include_input=False))) from None
    except orjson.JSONEncodeError as error:
        raise invalid(f"`settings.init` cannot be used: {error}.", "settings.init") from None
    if spec.settings.seed is None:  # From the content alone, so that every owner gets the same draws.
        spec = spec.model_copy(update={"settings": spec.settings.model_copy(update={"seed": int(content[:13], 16)})})
    job_id = content_hash(spec.kind, owner, str(bayesd.ENGINE_VERSION), content)
    return Order(job_id, spec.kind, owner, spec.model_dump_json(), spec.settings.max_seconds, data)


def analysis_order(fit_id: str, owner: str, query: Spec, seconds: float) -> Order:
    spec = query.model_dump_json(exclude={"wait"})
    return Order(content_hash(query.kind, owner, fit_id, spec), query.kind, owner, spec, seconds, parent=fit_id)
