"""A CSV file gives the clean table however it was saved, or a message that names the cause."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from bayesd import limits
from bayesd.errors import InputError, LimitError
from bayesd.schemas.tables import TableOptions
from bayesd.tables import read_table

CLEAN = "site,dose,n\nZürich,0.5,1200\nOslo,,7\nLima,-2.25,0\n"
EXPECTED = {"site": ["Zürich", "Oslo", "Lima"], "dose": [0.5, np.nan, -2.25], "n": [1200, 7, 0]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(text, /, **options):
    return read_table(text.encode(options.get("encoding", "utf-8")), TableOptions(**options))


def assert_columns(table, expected):
    np.testing.assert_equal({name: values.tolist() for name, values in table.columns.items()}, expected)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n").replace("n,\n", "n\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "\n,,\n \n"),
        CLEAN.replace(",,", ",NA,"),
        CLEAN.replace(",,", ",.,"),
        CLEAN.replace("1200", '"1,200"'),
        CLEAN.replace("1200", ' "1200"'),
        CLEAN.replace("-", "−").replace("ü", "u\u0308"),
        "Trial of 2024\n\n" + CLEAN,
        "Trial of 2024,,\n,,\n" + CLEAN,
        "# saved by a, b\n" + CLEAN,
        EUROPEAN,
        "sep=;\r\n" + EUROPEAN,
        "Doses, by site\n" + EUROPEAN,
        EUROPEAN.replace("1200", "1.200"),
        EUROPEAN.replace("1200", "1.200").replace(";", "\t"),
        EUROPEAN.replace("1200", "1\u202f200"),
    ],
)
def test_ways_of_saving_give_the_same_table(text):
    assert_columns(read(text), EXPECTED)


@pytest.mark.parametrize(
    ("text", "expected", "note"),
    [
        ('"","y"\n"1",5\n"2",3\n', {"row_name": [1, 2], "y": [5, 3]}, "no name"),
        ('"x","y"\n"1",0,5\n"2",0,3\n', {"row_name": [1, 2], "x": [0, 0], "y": [5, 3]}, "no name"),
        ("y\n1,5\n2\n3,25\n", {"y": [1.5, 2, 3.25]}, "comma"),
        ("y\n1\n\n2\n", {"y": [1, 2]}, "Empty lines"),
        ("a,b\n1,2\n,\n3,4\n", {"a": [1, 3], "b": [2, 4]}, "Empty rows"),
        ("Title\na,b\n1,2\n", {"a": [1], "b": [2]}, "'Title'"),
        ("id\n12\n007\n", {"id": ["12", "007"]}, "line 3"),
        ("id\n9007199254740993\n1\n", {"id": ["9007199254740993", "1"]}, "lose digits"),
        ("country\nZA\nNA\n", {"country": ["ZA", "NA"]}, "missing=NA"),
        ("sex\nmale\nNA\n", {"sex": ["male", None]}, "text=sex"),
        ("sex\nmale\nMale\n", {"sex": ["male", "Male"]}, "different labels"),
        ("plot\nA\nB\n3\n", {"plot": ["A", "B", "3"]}, "line 4"),
        ("part\n1.1\n1.10\n", {"part": [1.1, 1.1]}, "'1.1' and '1.10'"),
        ("code\n2.5\n01.5\n", {"code": [2.5, 1.5]}, "line 3"),
        ("well\n1E1\n2E3\n", {"well": [10, 2000]}, "text=well"),
        ("country,y\nNA,1\n", {"country": [np.nan], "y": [1]}, "text=country"),
        ("\u200bg\nA\nA\u200b\n", {"g": ["A", "A\u200b"]}, "different labels"),
        ("g,y\na,2\nb,4\n,\nSource: us,\nIn kg,\n", {"g": ["a", "b"], "y": [2, 4]}, "'Source: us'"),
        ("y\n1\n1e999\n", {"y": [1, np.inf]}, "infinite"),
    ],
)
def test_decisions_are_noted(text, expected, note):
    table = read(text)
    assert_columns(table, expected)
    assert note in " ".join(table.describe().notes)


@pytest.mark.parametrize(
    ("text", "words", "options", "expected"),
    [
        ("a;b\n1.234;1\n", ["line 2", "1.234 or 1234", "decimal"], {"decimal": ","}, {"a": [1234], "b": [1]}),
        ('a,b\n"1,234",1\n', ["line 2", "'1,234'"], {"decimal": "."}, {"a": [1234], "b": [1]}),
        ("y\n1\n\n2\n?\n", ["line 5", "'?'", "missing=?"], {"missing": ["?"]}, {"y": [1, 2, np.nan]}),
        ("y\n1\n-\n", ["line 3", "missing=-"], {"missing": ["-"]}, {"y": [1, np.nan]}),
        ("y\n1\n2b\n", ["line 3", "'2b'", "text=y"], {"text": ["y"]}, {"y": ["1", "2b"]}),
        ("y\n5%\n7%\n", ["line 2", "'5%'", "text=y"], {"text": ["y"]}, {"y": ["5%", "7%"]}),
        ("a,1\nb,2\n", ["line 1", "header_row=0"], {"header_row": 0}, {"V1": ["a", "b"], "V2": [1, 2]}),
        ("g,2020\nb,2\n", ["header_row=1"], {"header_row": 1}, {"g": ["b"], "2020": [2]}),
        ("Doses, 2024 trial\na,b\n1,2\n", ["line 2", "header_row"], {"header_row": 2}, {"a": [1], "b": [2]}),
        ("a,b\n1,2\nSource: us\n", ["Line 3", "last_row=2"], {"last_row": 2}, {"a": [1], "b": [2]}),
        ("g,y\na,1\nb,2\nTotal,3\n", ["line 4", "last_row"], {"last_row": 3}, {"g": ["a", "b"], "y": [1, 2]}),
        ("g,y\na,1\na,2\na,4\n,7\n", ["line 5", "last_row"], {"last_row": 4}, {"g": ["a"] * 3, "y": [1, 2, 4]}),
        ("x,y\n1,2\n1,2\n1,2\n3,6\n", ["line 5", "sums"], {"last_row": 5}, {"x": [1, 1, 1, 3], "y": [2, 2, 2, 6]}),
        ("a b\n1  2\n3 4\n", ["Line 2", "delimiter=space"], {"delimiter": "space"}, {"a": [1, 3], "b": [2, 4]}),
    ],
)
def test_an_ambiguous_file_is_refused_and_the_named_fix_works(text, words, options, expected):
    with pytest.raises(InputError) as refusal:
        read(text)
    assert [word for word in words if word not in refusal.value.message] == []
    assert_columns(read(text, **options), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ('"y"\n"1",5\n"2",3\n', "line 2.*header_row"),
        ('a,b\n1.234,"1,5"\n', "line 2.*1.234 or 1234"),
        ("a, a\n1,2\n", "both called 'a'"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "Line 4.*3 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3.*quotation mark"),
        ('a,b\n1,x\n2,"y\n3,z\n4,"w"\n', "line 3.*quotation mark"),
        ('a,b\n1,x\n2,"y', "line 3.*quotation mark"),
        ("a;b\n1,5;1\n2.5;1\n3,5;1\n", "line 3.*decimal mark"),
        ("a,b\n1,2\na,b\n3,4\n", "line 3.*repeats the header"),
        ("g,y\na,1\nb,2\nTotal (all),3\n", "line 4.*sums up"),
        ("g,y\na,1\na,2\na Total,3\nb,4\n", "line 4.*subtotals"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 1.*too few.*comma"),
        ("y\n–5\n–7\n1\n", "line 2.*not a plain number"),
        ("a,b\nkg,m\n1,2\n3,4\n", "line 2.*units"),
        ('a,b\n"two\nlines",1\nx,2\ny,#DIV/0!\n', "line 5.*DIV"),
    ],
)
def test_a_broken_file_names_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "g,y\na,1\nb,2\nc,3\nd,6\n",
        "g,y,z\na,0,0\nb,0,1\nc,1,0\nd,1,1\n",
        "g,y\na,1\nb,2\nc,3\nd,\n",
        "g,y\n\na,1\n\nb,2\n\nc,3\n\nd,\n",
        "x,y\n1,1\n2,2\n3,3\n\n4,\n",
        "g,y\na,1\nb,2\nProtein total,9\nTotal fat,5\n",
        "g,y\na,0.000\nb,-0.000\nc,1.5E+03\nd,0.25\n",
    ],
)
def test_ordinary_rows_are_not_taken_for_totals_footnotes_or_codes(text):
    info = read(text).describe()
    assert (info.rows, info.notes) == (4, [])


def test_types_and_missing_counts():
    table = read("y,ok,g\n1.234,TRUE,a\n-999.0,false,\n,,NA\n", missing=["-999"], text=["g"])
    assert_columns(table, {"y": [1.234, np.nan, np.nan], "ok": [1, 0, np.nan], "g": ["a", None, "NA"]})
    info = table.describe()
    assert (info.rows, info.notes) == (3, [])
    assert [(c.type, c.missing) for c in info.columns] == [("number", 2), ("boolean", 1), ("text", 1)]


def test_a_misspelt_text_column_is_refused():
    with pytest.raises(InputError, match="Did you mean `site`"):
        read(CLEAN, text=["stie"])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_an_encoding_is_stated_and_never_guessed(encoding):
    with pytest.raises(InputError, match="set `encoding`"):
        read_table(CLEAN.encode(encoding), TableOptions())
    assert_columns(read(CLEAN, encoding=encoding), EXPECTED)


@pytest.mark.parametrize("encoding", ["zlib", "punycode", "klingon"])
def test_only_character_sets_are_encodings(encoding):
    with pytest.raises(ValidationError):
        TableOptions(encoding=encoding)


def test_a_fault_far_below_the_first_rows_is_found():
    with pytest.raises(InputError, match=r"line 5002.*'oops'"):
        read("a,b\n" + "1,2.5\n" * 5000 + "1,oops\n")


@pytest.mark.parametrize("irregular", ["", " \n"])
def test_the_limit_on_cells(monkeypatch, irregular):
    monkeypatch.setattr(limits, "ELEMENTS", 1000)
    with pytest.raises(LimitError):
        read("a,b\n" + "1,2\n" * 600 + irregular)


@settings(deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.floats(allow_nan=False), st.text('ab,;\t|"\n é')), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_exactly(rows, delimiter, quoting):
    rows = [(number, f"x{label}x") for number, label in rows]
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([("y", "g"), *rows])
    table = read(file.getvalue(), decimal=".")
    assert list(zip(table.columns["y"], table.columns["g"], strict=True)) == rows
