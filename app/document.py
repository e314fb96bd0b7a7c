"""The parts of the OpenAPI document that FastAPI cannot infer from the routes."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from app.access import OPEN_PATHS
from app.errors import MEDIA_TYPE
from app.examples import Examples, request_examples
from app.schemas import BatchRequest, FitRequest
from bayesd.schemas.resources import Pending
from worker.problems import Problem
from worker.specs import QUESTIONS, ComparisonRequest

Responses = dict[int | str, dict[str, Any]]

REFERENCE = "#/components/schemas/{model}"
RETRY_AFTER = {"Retry-After": {"description": "Seconds before asking again.", "schema": {"type": "integer"}}}
LOCATION = {"Location": {"description": "The path at which to ask for it.", "schema": {"type": "string"}}}
DESCRIPTIONS = {
    400: "The body cannot be read.",
    401: "The key is missing or wrong.",
    403: "The Host or Origin is not allowed.",
    404: "The caller has no such fit, batch or dataset.",
    409: "The fit is in no state to give this.",
    413: "The body is past a size limit.",
    415: "The Content-Encoding is not supported.",
    422: "The model, data, settings or parameters are at fault.",
    429: "The caller has too many unfinished jobs.",
    500: "The service failed.",
    503: "The service cannot do this just now.",
}
TAGS = {
    "fits": "Post a model and data, and follow the fit.",
    "analyses": "Questions put to a fit: draws, plots, predictions, evidence and comparisons.",
    "datasets": "Tables that are uploaded once and named in fit requests.",
    "batches": "One model over many data sets.",
    "models": "Ready-made models, and checks that sample nothing.",
    "operations": "Health and metrics.",
}
IDS = {
    "fit_id": "The `id` of a fit, or the `fit` of an item in a batch.",
    "batch_id": "The `id` of a batch.",
    "dataset_id": "The `id` of a dataset.",
}
SECURITY_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "api_key": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
}

BODIES: tuple[type[BaseModel], ...] = (FitRequest, BatchRequest, ComparisonRequest, *QUESTIONS)
FILE = {"type": "string", "format": "binary"}
FORM = {"type": "object", "properties": {"file": FILE}, "required": ["file"]}
FILE_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": FILE}, "multipart/form-data": {"schema": FORM}},
    }
}


def json_body(kind: type[BaseModel]) -> dict[str, Any]:
    """Routes read their bodies themselves, because Pydantic would visit every number in the data."""
    schema = {"$ref": REFERENCE.format(model=kind.__name__)}
    required = any(field.is_required() for field in kind.model_fields.values())
    return {"requestBody": {"required": required, "content": {"application/json": {"schema": schema}}}}


FIT_REQUEST_BODY = json_body(FitRequest)


def problems(*statuses: int) -> Responses:
    content = {MEDIA_TYPE: {"schema": {"$ref": REFERENCE.format(model=Problem.__name__)}}}
    return {
        status: {"description": DESCRIPTIONS[status], "content": content}
        | ({"headers": RETRY_AFTER} if status in (429, 503) else {})
        for status in statuses
    }


def not_yet(model: type[Pending] = Pending) -> Responses:
    headers = RETRY_AFTER | (LOCATION if "id" in model.model_fields else {})
    return {202: {"model": model, "description": "Still under way after `wait`.", "headers": headers}}


ANY_CALL = problems(401, 403, 409, 422, 500, 503)
POSTING = problems(400, 413, 415, 429)


def _drop_object_defaults(schema: dict[str, Any]) -> None:
    """Client generators choke on them, and the object's own fields give the same defaults."""
    for field in schema.get("properties", {}).values():
        if isinstance(field.get("default"), dict) and field["default"]:
            del field["default"]


def _complete_operation(path: str, operation: dict[str, Any], examples: Examples | None) -> None:
    if path not in OPEN_PATHS:  # The empty choice: on loopback, keys are optional.
        operation["security"] = [{}, *({name: []} for name in SECURITY_SCHEMES)]
    for parameter in operation.get("parameters", ()):
        if parameter["name"] in IDS:
            parameter["description"] = IDS[parameter["name"]]
    if examples:
        next(iter(operation["requestBody"]["content"].values()))["examples"] = examples


def complete_document(app: FastAPI) -> None:
    infer = app.openapi

    def document() -> dict[str, Any]:
        whole = infer()  # FastAPI keeps and returns the same object, so each step here is safe to repeat.
        _, extra = models_json_schema([(body, "validation") for body in BODIES], ref_template=REFERENCE)
        whole["components"]["schemas"].update(extra["$defs"])
        whole["components"]["securitySchemes"] = SECURITY_SCHEMES
        whole["tags"] = [{"name": name, "description": text} for name, text in TAGS.items()]
        for schema in whole["components"]["schemas"].values():
            _drop_object_defaults(schema)
        examples = request_examples()
        for path, operations in whole["paths"].items():
            for operation in operations.values():
                _complete_operation(path, operation, examples.get(operation["operationId"]))
        return whole

    app.openapi = document  # type: ignore[method-assign]
