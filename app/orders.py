"""Requests turned into orders for jobs, each named by its content."""

import re
from functools import cache
from typing import Any, TypeVar

import msgspec
import orjson
from pydantic import BaseModel, ValidationError

import bayesd
from app.schemas import BatchRequest, FitRequest
from bayesd.formula.spec import Formula
from bayesd.requests import SYSTEMS, AnyModel, Program, Template
from bayesd.schemas.validation import validation_problem
from worker.config import MIB
from worker.problems import Code, Fault, ProblemError, refusal
from worker.record import Buffer, Order, content_hash
from worker.specs import QUESTIONS, BatchSpec, DatasetSpec, ModelSpec, Spec

SMALL_BYTES = 256 * 1024  # Up to this size, JSON is parsed whole and on the event loop.
SPEC_BYTES = 4 * MIB
TITLE_LENGTH = 80

Parsed = TypeVar("Parsed", bound=BaseModel)
Body = bytes | bytearray


@cache
def envelope_of(kind: type[BaseModel]) -> type[msgspec.Struct]:
    """A request with each part left as text: data are skimmed for syntax, but no object is made for them."""
    fields = [(name, msgspec.Raw, msgspec.Raw()) for name in kind.model_fields]
    return msgspec.defstruct("Envelope", fields, forbid_unknown_fields=True)


def invalid(message: str, field: str | None = None, code: Code = Code.INVALID_INPUT) -> ProblemError:
    return refusal(code, message, Fault(message=message, field=field))


def syntax_fault(body: bytes | bytearray, error: Exception) -> ProblemError:
    position = re.search(r"\(byte (\d+)\)", str(error))
    at = int(position[1]) if position else len(body)
    hint = " Write a missing value as null." if re.match(rb"-?(NaN|Infinity)", body[at : at + 9]) else ""
    return invalid(f"The body is not valid JSON: {error}.{hint}")


def split(body: Body, kind: type[BaseModel]) -> dict[str, msgspec.Raw]:
    try:
        envelope: Any = msgspec.json.decode(body, type=envelope_of(kind))
    except msgspec.ValidationError as error:
        fields = ", ".join(f"`{name}`" for name in kind.model_fields)
        unknown = re.search(r"unknown field `(.{0,100})`", str(error))
        if unknown:
            raise invalid(f"`{unknown[1]}` is not a known field. A request has {fields}.", unknown[1]) from None
        raise invalid(f"The body must be a JSON object with only the fields {fields}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise syntax_fault(body, error) from None
    except RecursionError:
        raise invalid("The body's nesting is too deep.", code=Code.LIMIT_EXCEEDED) from None
    return {name: part for name, part in msgspec.structs.asdict(envelope).items() if part}


def canonical_data(text: Buffer, field: str = "data", keep_order: bool = False) -> Buffer:
    """Small data are the same whatever their spacing and key order. Large data count as sent, to spare parsing them."""
    if text[:1] not in (b"{", b"["):
        raise invalid("`data` must be an object of scalars and arrays, or a list of rows.", "data")
    if len(text) > SMALL_BYTES:
        return text
    try:
        return orjson.dumps(orjson.loads(text), option=0 if keep_order else orjson.OPT_SORT_KEYS)
    except orjson.JSONDecodeError as error:
        raise invalid(f"The data are not valid JSON: {error}.", field) from None
    except orjson.JSONEncodeError:
        raise invalid("The data's nesting is too deep.", field, Code.LIMIT_EXCEEDED) from None


def canonical_spec(spec: Spec) -> str:
    return orjson.dumps(spec.model_dump(), option=orjson.OPT_SORT_KEYS).decode()


def validated(kind: type[Parsed], parts: dict[str, msgspec.Raw]) -> Parsed:
    if sum(map(len, parts.values())) > SPEC_BYTES:
        message = f"Apart from its data, the request is longer than the limit of {SPEC_BYTES:,} bytes."
        raise invalid(message, max(parts, key=lambda name: len(parts[name])), Code.LIMIT_EXCEEDED)
    try:
        return kind.model_validate_json(msgspec.json.encode(parts))
    except ValidationError as error:
        raise ProblemError(validation_problem(error.errors(include_input=False))) from None


def canonical_variations(text: Buffer, keep_order: bool) -> Buffer:
    if bytes(text[:1]) != b"[":
        raise invalid("`variations` must be a list, with the data that change for each item.", "variations")
    return canonical_data(text, "variations", keep_order)


def title_of(model: AnyModel) -> str:
    match model:
        case Program(code=text) | Formula(formula=text) | Template(name=text):
            line = "; ".join(" ".join(line.split()) for line in text.splitlines() if line.strip()[:1] not in "#")
            return line if len(line) <= TITLE_LENGTH else line[: TITLE_LENGTH - 1] + "…"
    return model.kind.replace("_", " ")


def model_order(body: Body, owner: str, spec_type: type[ModelSpec]) -> Order:
    parts = split(body, BatchRequest if spec_type is BatchSpec else FitRequest)
    sent_data, sent_variations = memoryview(parts.pop("data", b"{}")), memoryview(parts.pop("variations", b""))
    spec = validated(spec_type, parts)
    keep_order = spec.model.kind in SYSTEMS  # They may read columns by position, as those of a structural VAR's `A`.
    data = canonical_data(sent_data, keep_order=keep_order)
    variations = canonical_variations(sent_variations, keep_order) if spec_type is BatchSpec else b""
    items = [variations, *spec.expressions] if isinstance(spec, BatchSpec) else []  # The order of rows counts too.
    try:
        content = content_hash(canonical_spec(spec), data, *items)
    except orjson.JSONEncodeError as error:
        field = "settings.init" if spec.settings.init else "model"
        raise invalid(f"`{field}` cannot be used: {error}.", field) from None
    if spec.settings.seed is None:  # From the content alone, so that every owner gets the same draws.
        spec = spec.model_copy(update={"settings": spec.settings.model_copy(update={"seed": int(content[:13], 16)})})
    job_id = content_hash(spec.kind, owner, bayesd.ENGINE_VERSION, content)
    seconds, uses = spec.settings.max_seconds, spec.dataset or ""
    order = Order(job_id, spec.kind, owner, spec.model_dump_json(), seconds, data, uses=uses, variations=variations)
    return order._replace(model_kind=spec.model.kind, title=title_of(spec.model))


def dataset_order(file: Body, owner: str, options: DatasetSpec, seconds: float) -> Order:
    spec, data = options.model_dump_json(exclude={"wait"}), memoryview(file)
    job_id = content_hash(options.kind, owner, bayesd.ENGINE_VERSION, spec, data)
    return Order(job_id, options.kind, owner, spec, seconds, data)


def analysis_order(fit_id: str, owner: str, query: Spec, seconds: float) -> Order:
    spec = query.model_dump_json(exclude={"wait"})
    return Order(content_hash(query.kind, owner, fit_id, spec), query.kind, owner, spec, seconds, parent=fit_id)


def question_order(body: Body, fit_id: str, owner: str, question: type[BaseModel], seconds: float) -> Order:
    parts, kind = split(body or b"{}", question), QUESTIONS[question]
    text = memoryview(parts.pop("data", b"null"))
    data = b"" if bytes(text[:4]) == b"null" else canonical_data(text)
    spec = validated(question, parts).model_dump_json()
    return Order(content_hash(kind, owner, fit_id, spec, data), kind, owner, spec, seconds, data, parent=fit_id)
