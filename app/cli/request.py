"""Files and options -> one fit request, which is the same wherever it then runs."""

import contextlib
import io
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, ValidationError

from app.cli.faults import Listing, Located
from app.cli.options import CheckOptions
from bayesd.errors import InputError, Place
from bayesd.requests import SYSTEMS
from bayesd.schemas.tables import TableInfo, TableOptions
from bayesd.schemas.validation import validation_problem
from bayesd.settings import Settings
from worker.problems import ProblemError
from worker.specs import ModelSpec

Record = TypeVar("Record", bound=BaseModel)

STDIN = "-"
DATA_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")


@dataclass(frozen=True)
class DataFile:
    name: str
    content: bytes
    options: TableOptions


@dataclass(frozen=True)
class Request:
    spec: ModelSpec
    data: dict[str, Any]  # They add to the file's columns.
    file: DataFile | None
    program_file: str | None
    set_names: frozenset[str]
    notes: list[str]  # On reading the file, once that is done.

    def take_note(self, table: TableInfo) -> None:
        """Keep what was decided in reading the file. The example data of a request must not hide its columns."""
        assert self.file is not None
        hidden = [column.name for column in table.columns if column.name in self.data]
        for name in hidden:
            if name not in self.set_names:
                message = f"Both the request's `data` and {self.file.name} hold `{name}`. Remove one of them."
                raise InputError(message, field=f"data.{name}")
        self.notes.extend([*table.notes, *(f"--set replaced the column `{name}`." for name in hidden)])

    def listing(self, field: str | None) -> Listing | None:
        """The text in which a fault's line and column are counted."""
        model = self.spec.model.model_dump()
        found: Any = {"model": model}
        with contextlib.suppress(LookupError, TypeError, ValueError):
            for step in (field or "").replace("[", ".").replace("]", "").split(".", 2):
                found = found[int(step) if isinstance(found, list) else step]
        if field and isinstance(found, str) and field != "model.code":
            return Listing(field.removeprefix("model."), found)
        if model["kind"] == "program":
            return Listing(self.program_file or "code", model["code"])
        return Listing("formula", model["formula"]) if model["kind"] == "formula" and not model["formulas"] else None


def read_request(options: CheckOptions) -> Request:
    model_file, data_file = _files(options)
    fields, program_file = _written(options, model_file)
    if isinstance(fields.get("model"), dict):
        fields["model"] = _with_options(fields["model"], options)
    if isinstance(settings := fields.get("settings", {}), dict):
        fields["settings"] = _settings(settings, options)
    written = fields.pop("data", {})
    spec = validated(ModelSpec, fields)
    if spec.dataset and (data_file or not options.url):
        raise InputError("A request that names a `dataset` needs --url, and no data file.", field="dataset")
    extra = _json_pairs("--set", options.set_)
    data = _data(written, extra, keep_order=spec.model.kind in SYSTEMS)
    file = _data_file(data_file, options)
    # The library and the service would each derive another seed, and so give different draws.
    settings = spec.settings.seeded(spec.model.model_dump(), spec.dataset, data, file and file.content)
    return Request(spec.model_copy(update={"settings": settings}), data, file, program_file, frozenset(extra), notes=[])


def validated(kind: type[Record], fields: dict[str, Any]) -> Record:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise ProblemError(validation_problem(error.errors(include_input=False))) from None


def _files(options: CheckOptions) -> tuple[str | None, str | None]:
    files: list[str | None] = [*(options.files or [])]
    if options.formula and options.template:
        raise InputError("Give either --formula or --template.")
    if options.formula or options.template:
        files.insert(0, None)
    elif not files or str(files[0]).lower().endswith(DATA_SUFFIXES):
        raise InputError("The model comes first: give its file before the data's, or --formula, or --template.")
    if len(files) > 2:
        raise InputError(f"There is one model and at most one data file, so {files[2]} is one file too many.")
    if files == [STDIN, STDIN]:
        raise InputError("Standard input can hold the model or the data, but not both.")
    return files[0], files[1] if len(files) > 1 else None


def _title(name: str) -> str:
    return "stdin" if name == STDIN else name


def _read(name: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if name == STDIN else Path(name).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None


def _written(options: CheckOptions, name: str | None) -> tuple[dict[str, Any], str | None]:
    """The fields of the request as it was written, and the name of the file if that is a bare program."""
    if options.formula:
        return {"model": {"kind": "formula", "formula": options.formula[0], "formulas": options.formula[1:]}}, None
    if name is None:
        return {"model": {"kind": "template", "name": options.template}}, None
    try:
        text = io.TextIOWrapper(io.BytesIO(_read(name)), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{_title(name)} is not UTF-8 text, on line {line}. Save it as UTF-8.") from None
    if not text.strip():
        raise InputError(f"{_title(name)} is empty.")
    if not (text.lstrip().startswith("{") or name.lower().endswith(".json")):
        return {"model": {"kind": "program", "code": text}}, _title(name)
    try:
        fields = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        fault = InputError(f"The JSON is broken: {error.msg}.", Place(error.lineno, error.colno))
        raise Located(fault, Listing(_title(name), text)) from None
    if not isinstance(fields, dict) or not fields.keys() & {"model", "kind"}:
        raise InputError(f"{_title(name)} is neither a request, with a `model`, nor a model, with a `kind`.")
    return fields if "model" in fields else {"model": fields}, None


def _with_options(model: dict[str, Any], options: CheckOptions) -> dict[str, Any]:
    levels = {
        name: _json_or_text(text) if text.startswith("[") else [level.strip() for level in text.split(",")]
        for name, text in _pairs("--levels", options.levels).items()
    }
    own = {"family": options.family, "link": options.link, "nonlinear": options.nonlinear, "levels": levels}
    for name, value in own.items():
        if value and model.get("kind") != "formula":
            raise InputError(f"--{name} applies only to a formula.")
    if model.get("kind") == "program" and (options.option_ or options.prior):
        raise InputError("A program takes no --option or --prior. Write priors in it, and give it numbers with --set.")
    chosen = {name: _json_or_text(text) for name, text in _pairs("--option", options.option_).items()}
    if priors := {name: _json_or_text(text) for name, text in _pairs("--prior", options.prior).items()}:
        chosen = _merged(chosen, {"priors": priors})
    model = _merged(model, {name: value for name, value in own.items() if value})
    return _merged(model, {"options": chosen} if model.get("kind") == "template" else chosen)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        name: _merged(base[name], value) if isinstance(value, dict) and isinstance(base.get(name), dict) else value
        for name, value in changes.items()
    }


def _settings(written: dict[str, Any], options: CheckOptions) -> dict[str, Any]:
    given = {name: getattr(options, name, None) for name in Settings.model_fields}
    given |= {"init": _json_pairs("--init", given["init"]) or None, "prior_only": options.prior_only or None}
    return _merged(written, {name: value for name, value in given.items() if value is not None})


def _data(written: Any, extra: dict[str, Any], keep_order: bool) -> dict[str, Any]:
    if written == {} and not extra:
        return {}
    from bayesd.frames import Plain

    data = Plain(written).values | Plain(extra).values
    return data if keep_order else dict(sorted(data.items()))  # As the service does, which gives the same draws.


def _data_file(name: str | None, options: CheckOptions) -> DataFile | None:
    given = {
        field: value for field in TableOptions.model_fields if (value := getattr(options, field)) not in (None, [])
    }
    if name is not None:
        return DataFile(_title(name), _read(name), validated(TableOptions, given))
    for field in given:
        raise InputError(f"--{field.replace('_', '-')} says how to read a data file, and none was given.")
    return None


def _pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts or ():
        name, equals, value = map(str.strip, text.partition("="))
        if not (name and equals):
            raise InputError(f"{option} takes NAME=VALUE, not `{text}`.")
        if name in pairs:
            raise InputError(f"{option} names `{name}` twice.")
        pairs[name] = value
    return pairs


def _json_pairs(option: str, texts: list[str] | None) -> dict[str, Any]:
    values = {}
    for name, text in _pairs(option, texts).items():
        try:
            values[name] = orjson.loads(text)
        except orjson.JSONDecodeError:
            hint = "Write a number as 0.5, a list as [1,2] and text as '\"north\"'."
            raise InputError(f"{option} {name}: `{text}` is not JSON. {hint}") from None
    return values


def _json_or_text(text: str) -> Any:
    with contextlib.suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    return text
