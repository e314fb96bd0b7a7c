"""JSON, Parquet and xlsx, and the stored form of a table."""

import io
import json
import subprocess
import sys
import zipfile
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bayesd import limits
from bayesd.errors import InputError, LimitError
from bayesd.schemas.tables import TableOptions
from bayesd.tables import Table, read_table, sizes

COLUMNS = {"g": ["007", None, "é"], "y": [1.234, None, -2.0], "n": [1, 2, 3], "ok": [True, False, None]}
EXPECTED = {"g": ["007", None, "é"], "y": [1.234, np.nan, -2], "n": [1, 2, 3], "ok": [1, 0, np.nan]}
ROWS = [list(row) for row in zip(*COLUMNS.values(), strict=True)]
RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in ROWS]


def as_json(document):
    return json.dumps(document).encode()


def as_parquet(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options)
    return file.getvalue()


def as_xlsx(edit=None, **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if edit:
        edit(book.worksheets[0])
    book.save(file)
    return file.getvalue()


def assert_read(content, expected, **options):
    table = Table.from_bytes(read_table(content, TableOptions(**options)).to_bytes())
    np.testing.assert_equal({name: values.tolist() for name, values in table.columns.items()}, expected)
    return table.describe()


FILES = {
    "rows": as_json(RECORDS),
    "columns": as_json(COLUMNS),
    "wrapped": as_json({"count": 3, "results": RECORDS}),
    "split": as_json({"columns": list(COLUMNS), "data": ROWS}),
    "keyed": as_json({name: dict(enumerate(values)) for name, values in COLUMNS.items()}),
    "lines": b"\xef\xbb\xbf" + b"\r\n\r\n".join(map(as_json, RECORDS)),
    "parquet": as_parquet(COLUMNS),
    "row groups": as_parquet(COLUMNS, row_group_size=1),
    "delta": as_parquet(COLUMNS, use_dictionary=False, column_encoding={"g": "DELTA_BYTE_ARRAY"}),
    "xlsx": as_xlsx(data=[list(COLUMNS), *ROWS]),
    "titled": as_xlsx(about=[["Read me"]], data=[["Trial"], [], *([None, *row] for row in [COLUMNS, [], *ROWS])]),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_table(name):
    info = assert_read(FILES[name], EXPECTED)
    assert (info.rows, [column.type for column in info.columns]) == (3, ["text", "number", "number", "boolean"])


@pytest.mark.parametrize("name", ["rows", "parquet", "xlsx"])
def test_true_numbers_do_not_depend_on_the_decimal_mark(name):
    assert_read(FILES[name], EXPECTED, decimal=",")


def test_json_holds_scalars_and_arrays():
    data = {"J": 2, "X": [[1, 2, 3], [4, 5, 6.5]], "y": [1, 2], "none": []}
    info = assert_read(as_json(data), data)
    assert (info.rows, [column.shape for column in info.columns]) == (2, [[], [2, 3], [2], [0]])


@pytest.mark.parametrize("write", [as_json, as_parquet])
def test_declared_text_and_long_ids_are_kept(write):
    content = write({"a": ["1", "2"], "b": ["NA", "x"], "id": [2**53 + 1, 1]})
    assert_read(content, {"a": ["1", "2"], "b": ["NA", "x"], "id": ["9007199254740993", "1"]})


def test_parquet_types():
    columns = {"d": [date(2024, 1, 31)], "m": [Decimal("1.500")], "f": pa.array(["a"]).dictionary_encode(), "n": [None]}
    assert_read(as_parquet(columns), {"d": ["2024-01-31"], "m": [1.5], "f": ["a"], "n": [np.nan]})


def test_workbook_cells_are_read_as_shown():
    def pad(sheet):
        sheet["A2"].number_format = "000"

    content = as_xlsx(pad, data=[["id", "d", "x", "n"], [7, date(2024, 1, 31), "0,5", "1.500"]])
    assert_read(content, {"id": ["007"], "d": ["2024-01-31"], "x": [0.5], "n": [1500]})


@pytest.mark.parametrize("write", [lambda y: as_json({"y": y}), lambda y: as_xlsx(data=[["y"], *zip(y)])])
def test_true_numbers_do_not_settle_a_typed_comma(write):
    content = write([1.234, "1,500"])
    with pytest.raises(InputError, match="'1,500' as text"):
        read_table(content)
    assert_read(content, {"y": [1.234, 1.5]}, decimal=",")
    assert "stored as text" in assert_read(content, {"y": [1.234, 1500]}, decimal=".").notes[0]
    with pytest.raises(InputError, match="decimal=,"):
        read_table(write([1.234, "1,5"]))


def test_true_numbers_do_not_settle_another_column():
    with pytest.raises(InputError, match=r"1500 or 1\.5"):
        read_table(as_xlsx(data=[["x", "y"], [0.5, "1,500"]]))
    assert_read(as_xlsx(data=[["x", "y"], [0.5, "1,500"], ["1,204.5", 2]]), {"x": [0.5, 1204.5], "y": [1500, 2]})


def test_a_merged_cell_is_the_value_of_each_of_its_rows():
    def merge(sheet):
        for cells in ("A1:C1", "A3:A4", "C4:C5"):
            sheet.merge_cells(cells)

    rows = [["Trial"], ["g", "y", "dose"], ["a", 1, 2], [None, 2, 0.5], ["b", 3], [None, 4], [], ["Source: us"]]
    expected = {"g": ["a", "a", "b", None], "y": [1, 2, 3, 4], "dose": [2, 0.5, 0.5, np.nan]}
    assert "merged" in " ".join(assert_read(as_xlsx(merge, data=rows), expected).notes)


def test_one_of_several_sheets_must_be_chosen():
    content = as_xlsx(one=[["y"], [1]], two=[["y"], [2]])
    with pytest.raises(InputError, match="'one', 'two'"):
        read_table(content)
    assert_read(content, {"y": [2]}, sheet="two")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"y": 1}\n{"y": 2,}', "line 2"),
        (b'{"y": 1}\n\n{"y": 2}\n{"y": "x"}', "line 4.*'x'"),
        (b'```\n{"y": 1}\n```', "JSON is broken on line 1"),
        (b'{"y": [1], "y": [2]}', "twice"),
        (b'[{"y": {"a": 1}}]', "holds an object"),
        (b'{"y": [[1], [1, 2]]}', "ragged"),
        (b"[[1, 2]]", "must be an object"),
        (b'{"y": ["\\ud800"]}', "half of a character"),
        (b"[" * 100_000, "nested too deeply"),
        (as_parquet({"y": [[1]]}), "`y` holds"),
        (FILES["parquet"][:-9], "damaged"),
        (FILES["xlsx"][:-99], "damaged"),
        (as_xlsx(data=[["y"], [1], ["#DIV/0!"]]), "row 3.*DIV"),
        (as_xlsx(data=[["y"], [1], ["=A2*2"]]), "A3 holds a formula"),
        (b"\xd0\xcf\x11\xe0", "xls"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_names_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        read_table(content)


def test_no_damage_to_a_parquet_footer_crashes():
    content, refused = as_parquet({"g": ["a", None]}, store_schema=False), 0
    for position in range(len(content)):
        for byte in (0, 2):
            try:
                read_table(content[:position] + bytes([byte]) + content[position + 1 :], TableOptions(format="parquet"))
            except InputError:
                refused += 1
    assert refused > 100


def test_parquet_is_measured_before_it_is_unpacked(monkeypatch):
    label = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 100_000])
    with pytest.raises(LimitError, match="unpacks"):
        read_table(as_parquet({"g": label}, store_schema=False, write_statistics=False))
    monkeypatch.setattr(limits, "ELEMENTS", 1000)
    monkeypatch.delattr("bayesd.tables.parquet._read_column")
    with pytest.raises(LimitError, match="cells"):
        read_table(as_parquet({"y": np.zeros(1001)}))


def test_a_workbook_is_measured_before_it_is_unpacked(monkeypatch):
    monkeypatch.setattr(sizes, "WORKBOOK_BYTES", 100_000)
    file = io.BytesIO(FILES["xlsx"])
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(100_000))
    with pytest.raises(LimitError, match="unpacks"):
        read_table(file.getvalue())


def test_a_far_cell_does_not_fill_memory():
    with pytest.raises(LimitError, match="cells"):
        read_table(as_xlsx(lambda sheet: sheet.cell(5000, 16_000, 1), data=[["y"], *[[1]] * 1000]))


def test_a_table_stored_by_the_first_version_still_opens():
    table = Table.from_bytes((Path(__file__).parent / "version-1.arrows").read_bytes())
    np.testing.assert_equal({name: values.tolist() for name, values in table.columns.items()}, EXPECTED)
    assert [column.missing for column in table.describe().columns] == [1, 1, 0, 1]


def test_a_damaged_or_later_stored_table_is_refused(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr("bayesd.tables.table.VERSION", b"999")
        stored = read_table(FILES["rows"]).to_bytes()
    with pytest.raises(InputError, match="this version cannot read"):
        Table.from_bytes(stored)
    with pytest.raises(InputError, match="damaged"):
        Table.from_bytes(stored[:-50])


def test_the_readers_load_only_when_used():
    code = "import sys, bayesd.schemas.tables, bayesd.tables; sys.exit(bool({'numpy', 'pyarrow'} & sys.modules.keys()))"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])
