"""JSON and JSON Lines: row objects, or an object of columns, scalars and arrays."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa

from bayesd.errors import InputError, LimitError
from bayesd.language.data import flatten
from bayesd.schemas.tables import TableOptions
from bayesd.tables import sizes
from bayesd.tables.cells import Cells, quoted, spell, strings
from bayesd.tables.numbers import is_number

NOT_SPACE = re.compile(r"\S")


def read_json(text: str, options: TableOptions) -> Cells:
    starts, documents = [], []
    for start, document in _documents(text):
        starts.append(start)
        documents.append(document)
    if not documents:
        raise InputError("The file is empty.")

    def line(row: int) -> str:
        return "line " + str(text.count("\n", 0, starts[row]) + 1)

    lines = len(documents) > 1 or options.format == "jsonl"
    cells = Cells([], [], line if lines else lambda row: f"row {row + 1}")
    try:
        for name, values in _by_name(documents if lines else documents[0], cells).items():
            name.encode()  # An escape such as \ud800 is valid JSON, but not text.
            _add(cells, name, values, options)
    except UnicodeEncodeError as error:
        raise InputError(f"The JSON has half of a character, in {quoted(error.object)}.") from None
    return cells


def _documents(text: str) -> Iterator[tuple[int, Any]]:
    decoder, end = json.JSONDecoder(object_pairs_hook=_object), 0
    while found := NOT_SPACE.search(text, end):
        try:
            document, end = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            raise InputError(
                f"The JSON is broken on line {error.lineno}, column {error.colno}, at"
                f" {quoted(text[error.pos : error.pos + 20])}: {error.msg}. If the file is CSV, set `format=csv`."
            ) from None
        except (RecursionError, ValueError):
            raise LimitError("The JSON is nested too deeply, or has a number with thousands of digits.") from None
        yield found.start(), document


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise InputError(f"A JSON object has the name {quoted(name)} twice. Rename or remove one.")
    return members


def _by_name(document: Any, cells: Cells) -> dict[str, Any]:
    if isinstance(document, list):
        return _from_rows(document, cells.where)
    if not isinstance(document, dict):
        raise InputError("The JSON must be a list of row objects, or an object of columns.")
    tables = [name for name, value in document.items() if isinstance(value, list) and value and type(value[0]) is dict]
    if len(tables) == 1:
        others = ", ".join(quoted(name) for name in document if name != tables[0])
        cells.notes.append(f"The rows are those under {quoted(tables[0])}." + (others and f" Skipped: {others}."))
        return _from_rows(document[tables[0]], cells.where)
    if {"columns", "data"} <= document.keys() <= {"columns", "data", "index"}:  # pandas, with orient="split".
        names, rows = document["columns"], document["data"]
        if isinstance(names, list) and isinstance(rows, list):
            for k, row in enumerate(rows):
                if not isinstance(row, list) or len(row) != len(names):
                    raise InputError(f"Row {k + 1} of `data` must have one value for each of `columns`.")
            index = {"": document["index"]} if "index" in document else {}
            return index | _object([(str(name), [row[k] for row in rows]) for k, name in enumerate(names)])
    if document and all(isinstance(value, dict) for value in document.values()):
        return _from_keyed(document, cells.where)
    return document


def _from_keyed(document: dict[str, dict[str, Any]], where: Callable[[int], str]) -> dict[str, Any]:
    """Objects in an object, as pandas writes them. The side whose keys are numbers is the rows."""
    inner = list(dict.fromkeys(chain.from_iterable(document.values())))
    if all(map(str.isdigit, document)) == all(map(str.isdigit, inner)):
        raise InputError("The JSON has objects in an object, which may be rows or columns. Send a list of row objects.")
    if all(map(str.isdigit, document)):
        return {"": list(document)} | _from_rows(list(document.values()), where)
    sizes.check_cells(len(inner), len(document))
    return {name: [column.get(key) for key in inner] for name, column in document.items()}


def _from_rows(rows: list[Any], where: Callable[[int], str]) -> dict[str, Any]:
    for k, row in enumerate(rows):
        if not isinstance(row, dict):
            raise InputError(f'Each row must be an object such as {{"y": 1}}, but {where(k)} is {quoted(row)}.')
    names = dict.fromkeys(chain.from_iterable(rows))
    sizes.check_cells(len(rows), len(names))
    return {name: [row.get(name) for row in rows] for name in names}


def _add(cells: Cells, name: str, value: Any, options: TableOptions) -> None:
    if isinstance(value, str):
        cells.notes.append(f"`{name}` is a single piece of text, not data, and was skipped.")
        return
    leaves, shape, kinds = flatten(name, value)
    kinds.discard(type(None))
    if dict in kinds:
        odd = next(leaf for leaf in leaves if isinstance(leaf, dict))
        raise InputError(f"`{name}` holds an object, {quoted(odd)}. Give each of its members a column of its own.")
    position = len(cells.names)
    cells.names.append(name)
    cells.shapes[position] = list(shape)
    if kinds == {str}:
        cells.labels.add(position)
    elif str in kinds and any(isinstance(leaf, str) and is_number(leaf) for leaf in leaves):
        cells.worded.add(position)
    if float in kinds:
        cells.fractions.add(position)
    if kinds == {float}:
        cells.columns.append(pa.chunked_array([pa.array(leaves, pa.float64())]))
    else:
        cells.columns.append(strings([spell(leaf, options.decimal) for leaf in leaves]))
