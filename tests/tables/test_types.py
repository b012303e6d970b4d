"""Each column here holds a high value, a missing value, a low value and a middle one."""

import datetime as dt
import zoneinfo
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from preparing import FILL, PAIRWISE, encode_data, preprocess_data

BERLIN = zoneinfo.ZoneInfo("Europe/Berlin")


def make_column(low, middle, high):
    return [high, None, low, middle]


def make_progression(start, step):
    return make_column(start, start + step, start + 2 * step)


NUMERIC = {
    "integers": make_progression(-1, 1),
    "above 2^53": make_progression(2**62, 1),
    "below -2^53": make_progression(-(2**62), 1),
    "floats": make_progression(-0.0, 5e-324),
    "decimals": make_progression(Decimal("1.10"), Decimal("0.01")),
    "long decimals": make_progression(Decimal("1.00000000000000000000"), Decimal("1e-20")),
    "dates": make_column(dt.date(1, 1, 1), dt.date(2024, 2, 29), dt.date(9999, 12, 31)),
    "times": make_progression(dt.datetime(2300, 1, 1), dt.timedelta(microseconds=1)),
    "zoned": make_progression(dt.datetime(2024, 3, 30, 12, tzinfo=BERLIN), dt.timedelta(days=1)),
    "durations": make_progression(dt.timedelta(-1), dt.timedelta(seconds=1)),
    "clock times": make_column(dt.time(0), dt.time(9, 0, 0, 1), dt.time(23, 59)),
}
TEXT = {"text": make_column("!", "Z", "a"), "bytes": make_column(b"a", b"b", b"\xff")}
CONTAINERS = {
    "list": lambda values, **others: {"x": values, **others},
    "pandas": lambda values, **others: pd.DataFrame({"x": pd.array(values), **others}),
    "arrow-backed": lambda values, **others: pa.table({"x": values, **others}).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "polars": lambda values, **others: pl.DataFrame({"x": values, **others}),
    "arrow": lambda values, **others: pa.table({"x": values, **others}),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("kind", NUMERIC)
def test_numbers_are_ordered_and_binned(kind, container):
    table = CONTAINERS[container](NUMERIC[kind])
    assert encode_data(table, num_bins=3, numeric_missing="pairwise") == [[2, None, 0, 1]]
    assert encode_data(table, num_bins=3, **FILL) == [[2, 1, 0, 1]]
    assert encode_data(table, num_bins=2, **PAIRWISE) == [[1, None, 0, 0]]
    assert encode_data(table, categorical=["x"], **FILL) == [[2, 3, 0, 1]]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("kind", TEXT)
def test_text_is_ordered_by_value(kind, container):
    table = CONTAINERS[container](TEXT[kind])
    assert encode_data(table, categorical_missing="pairwise") == [[2, None, 0, 1]]


@pytest.mark.parametrize("container", CONTAINERS)
def test_booleans_are_categorical(container):
    table = CONTAINERS[container]([True, None, False, True])
    assert encode_data(table, categorical_missing="category") == [[1, 2, 0, 1]]


@pytest.mark.parametrize(
    "values",
    [
        make_progression(2**64 - 3, 1),
        make_progression(10**30, 1),
        make_column(0.5, 2**60, 2**60 + 1),
        make_column(np.int64(1), Decimal(2), 2.5),
        pd.array(make_progression(2**64 - 3, 1), dtype="UInt64"),
        pd.arrays.SparseArray(np.array(make_progression(2**60, 1), object)),
        pd.array(make_progression(pd.Timestamp("2024-01-01"), pd.Timedelta(1, "ns"))),
        make_progression(pd.Timestamp("2024-01-01"), pd.Timedelta(1, "ns")),
        pd.array(make_progression(pd.Period("2024-01"), 1)),
        make_column(
            pd.Timestamp(0, tz=BERLIN), pd.Timestamp(1, tz="UTC"), pd.Timestamp(2, tz=BERLIN)
        ),
        np.array(make_column("2020", "2021", "2022"), ">M8[Y]"),
        1 + np.finfo(np.longdouble).eps * np.array([2, np.nan, 0, 1], np.longdouble),
        pl.Series(make_progression(2**100, 1), dtype=pl.Int128),
        pa.array(np.array([3, np.nan, 1, 2], np.float16)),
    ],
)
def test_uncommon_numeric_types_are_ordered(values):
    assert encode_data({"x": values}, num_bins=3, numeric_missing="pairwise") == [[2, None, 0, 1]]


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical(make_column(1, 20, 300), [300, 7, 20, 1]),
        pd.cut(np.array([2.5, np.nan, 0.5, 1.5]), [0, 1, 2, 3, 4]),
        pa.array(make_column(1, 20, 300)).dictionary_encode(),
        pa.array(make_column("a", "b", "c")).dictionary_encode(null_encoding="encode"),
        pa.array(make_column("a", "b", "c"), pa.string_view()),
        np.array(make_column("a", "b", "c"), np.dtypes.StringDType(na_object=None)),
        make_column(1, "a", "b"),
    ],
)
def test_uncommon_categorical_types_are_sorted(values):
    assert encode_data({"x": values}, categorical_missing="pairwise") == [[2, None, 0, 1]]


@pytest.mark.parametrize("pair", [[1, 2.5], ["a", "b"], [dt.date(2020, 1, 1), dt.date(2021, 1, 1)]])
def test_all_missing_value_objects_are_missing(pair):
    missing_objects = [None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s"), Decimal("NaN")]
    assert encode_data({"x": pair + missing_objects}, **PAIRWISE) == [[0, 1] + [None] * 6]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("kind", ["above 2^53", "long decimals", "times", "zoned", "durations"])
def test_processed_values_are_exact(kind, container):
    high, _, low, middle = NUMERIC[kind]
    table = CONTAINERS[container](NUMERIC[kind], y=[0, 1, 1, 0])
    processed = preprocess_data(table, **FILL, return_processed_data=True).processed_data
    assert processed["x"].tolist() == [high, middle, low, middle]
