"""What the service is sent for the data that Python users hold: the same values, or a refusal."""

import json
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from bayesd.client.bodies import model_body
from bayesd.errors import InputError

FORMULA = {"kind": "formula", "formula": "y ~ f"}
Colour = Enum("Colour", {"RED": "red"}, type=str)


def sent(data, model="", **fields):
    return json.loads(model_body(model, data, **fields))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.float32(0.1), 0.10000000149011612),
        (np.array([0.1, np.nan], np.float32), [0.10000000149011612, None]),
        (np.array([1.5, 2], ">f8"), [1.5, 2]),
        (np.array([1, 256], ">i4"), [1, 256]),
        (np.arange(6).reshape(2, 3).T, [[0, 3], [1, 4], [2, 5]]),
        (np.zeros((2, 0)), [[], []]),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), [1, None, 3]),
        (np.ma.masked_invalid([1.0, np.inf]), [1, None]),
        (np.array([True, False]), [True, False]),
        (np.array(["007", "NA"]), ["007", "NA"]),
        (np.array(["2024-01-31", "NaT", "2024-02-01T09:30"], "M8[ns]"), ["2024-01-31", None, "2024-02-01T09:30"]),
        ([date(2024, 1, 31), datetime(2024, 1, 31)], ["2024-01-31", "2024-01-31"]),
        (datetime(2024, 1, 31, 9, 30, tzinfo=timezone(timedelta(hours=2))), "2024-01-31T07:30Z"),
        ([Decimal("0.1"), Decimal("NaN"), float("nan"), None], [0.1, None, None, None]),
        ((range(2), np.array([2, 3])), [[0, 1], [2, 3]]),
        (2**70, 2**70),
        (Colour.RED, "red"),
        (pd.Series([1, None], dtype="Int64"), [1, None]),
        (pd.Series([True, None], dtype="boolean"), [True, None]),
        (pd.Series(["NA", None, np.nan]), ["NA", None, None]),
        (pd.Series(["a", pd.NA, pd.NaT], dtype=object), ["a", None, None]),
        (pd.Series(pd.to_datetime(["2024-01-31 09:30", None], utc=True)), ["2024-01-31T09:30Z", None]),
        (pd.period_range("2024Q1", periods=2, freq="Q"), ["2024Q1", "2024Q2"]),
        (pd.cut([1, 15, 99], [0, 10, 20]), ["(0, 10]", "(10, 20]", None]),
        (pd.DataFrame({"a": [1, 2], "b": [0.5, np.nan]}), [[1, 0.5], [2, None]]),
        (pa.chunked_array([[1, None], [3]]), [1, None, 3]),
        (pa.array([1, None]), [1, None]),
    ],
)
def test_a_value_is_sent_as_it_is(value, expected):
    assert sent({"v": value})["data"] == {"v": expected}


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.array([1, -np.inf]), "infinity"),
        ([[1.0], [float("inf")]], "infinity"),
        (np.array([2**53 + 1]), "more digits"),
        (pd.Series([2**53 + 1, None], dtype="Int64"), "more digits"),
        (pa.array([2**53 + 1, None]), "more digits"),
        (10**400, "more digits"),
        (np.array([1], "m8[ns]"), "duration"),
        (pd.Series([timedelta(1)]), "duration"),
        (np.array([1j]), "complex"),
        ({1, 2}, "set"),
        ([b"a"], "bytes"),
    ],
)
def test_a_value_that_would_change_is_refused(value, cause):
    with pytest.raises(InputError, match=cause) as refused:
        sent({"v": value})
    assert refused.value.field == "data.v"


def test_every_kind_of_table_gives_the_same_columns_in_their_order():
    columns = {"z": [1.5, None], "g": ["b", "a"], "day": ["2024-01-31", "2024-02-01"]}
    frame = pd.DataFrame(columns | {"day": pd.to_datetime(columns["day"])}, index=[7, 3])
    rows = [{"z": 1.5, "g": "b", "day": date(2024, 1, 31)}, {"g": "a", "day": date(2024, 2, 1)}]
    arrow = pa.Table.from_pandas(frame, preserve_index=False)
    for table in (frame, frame.set_index("z"), frame.convert_dtypes(), frame.to_records(index=False), arrow, rows):
        assert list(sent(table)["data"].items()) == list(columns.items())


def test_columns_of_one_name_and_data_without_names_are_refused():
    with pytest.raises(InputError, match="2 columns called `a`"):
        sent(pd.DataFrame([[1, 2]], columns=["a", "a"]))
    with pytest.raises(InputError, match="values by name"):
        sent(np.zeros((2, 2)))


def test_a_formula_takes_categories_as_levels():
    frame = pd.DataFrame(
        {
            "dose": pd.Categorical(["low", "high"], ["low", "high"]),
            "site": pd.Categorical([20, 3]),
            "grade": pd.Categorical(["a", "b"], ordered=True),
            "answer": pd.Categorical(["yes", "no"]),  # As a response, it must still be asked for its order.
        }
    )
    levels = {"dose": ["low", "high"], "site": [3, 20], "grade": ["a", "b"]}
    assert sent(frame, FORMULA)["model"]["levels"] == levels
    assert sent(frame, FORMULA | {"levels": {"site": [20, 3]}})["model"]["levels"] == levels | {"site": [20, 3]}
    assert sent(pa.table(frame[["site", "grade"]]), FORMULA)["model"]["levels"] == {
        "site": [3, 20],
        "grade": ["a", "b"],
    }
    assert sent(frame, "y ~ normal(0, 1)")["model"] == {"kind": "program", "code": "y ~ normal(0, 1)"}


def test_nan_in_a_setting_is_not_taken_for_the_default():
    assert sent(None, settings={"init": {"b": np.array([1.0, 2])}})["settings"] == {"init": {"b": [1, 2]}}
    with pytest.raises(InputError, match="`settings`"):
        sent(None, settings={"target_accept": np.nan})
