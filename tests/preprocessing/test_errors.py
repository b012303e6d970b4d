import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from entropic_scree._tables import open_table
from preparing import FILL, PAIRWISE, REJECT, encode_data, make_noise, preprocess_data

AMOUNTS = np.abs(make_noise(60, 1)[0]) * 4000


def test_one_error_lists_every_invalid_column_and_remedy():
    table = open_table(
        {
            "a": [1, None, 3],
            "fine": [1, 2, 3],
            "b": [np.nan, 2, np.nan],
            "word": ["x", None, "y"],
            "up": [1, np.inf, 2],
            "down": [1, -np.inf, 2],
            "void": [np.nan] * 3,
        }
    )
    table.batch_cells = 1
    with pytest.raises(ValueError, match="Infinite values in columns 'up', 'down'") as error:
        preprocess_data(table, **REJECT)
    _, numeric, categorical = str(error.value).splitlines()
    assert "void" not in str(error.value)
    assert "'a' (1 of 3), 'b' (2 of 3)" in numeric
    assert 'numeric_missing="pairwise"' in numeric
    assert 'numeric_missing="median_indicator"' in numeric
    assert "'word' (1 of 3)" in categorical
    assert 'categorical_missing="category"' in categorical


def test_long_column_list_is_truncated():
    with pytest.raises(ValueError, match=r"'V40' and 960 more\."):
        preprocess_data(np.full((3, 1000), np.inf))


@pytest.mark.parametrize("policies", [FILL, PAIRWISE])
@pytest.mark.parametrize("column", [[1, np.inf, None], ["1", "-inf", "2"]])
def test_infinite_values_raise_under_every_policy(policies, column):
    with pytest.raises(ValueError, match="column 'x'"):
        encode_data({"x": column, "y": [1, 2, 3]}, **policies)


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_unsupported_types_are_listed_together(container):
    table = container({"lists": [[1], [2]], "x": [1, 2], "records": [{"a": 1}, {"a": 2}]})
    with pytest.raises(TypeError, match=r"columns 'lists' \(.*\), 'records' \("):
        preprocess_data(table)


@pytest.mark.parametrize(
    "column",
    [
        np.array([1j, 2]),
        [1j, 2],
        [pd.Timestamp("2020-01-01"), pd.Timestamp("2020-01-01", tz="UTC")],
        [pd.Timestamp("2020-01-01", tz="UTC"), pd.Timestamp("2020-01-01")],
    ],
)
def test_values_without_an_order_are_unsupported(column):
    with pytest.raises(TypeError, match="column 'x'"):
        preprocess_data({"x": column, "y": [1, 2]})


@pytest.mark.parametrize(
    "format_number",
    [
        lambda x: f"{x:06.0f}",
        lambda x: f"{x:.2f}".replace(".", ","),
        lambda x: f"{x:.0f}%",
        lambda x: f"${x:,.2f}",
        lambda x: f"({x:,.2f})",
        lambda x: f"{x:,.2f} €".replace(",", "\u202f").replace(".", ","),
        lambda x: f"CHF {x:,.2f}".replace(",", "'"),
        lambda x: f"{x:.1f} kg",
        lambda x: f"SEK {x:,.2f}",
        lambda x: f"${x:.2f}M",
        lambda x: f"<{x:.0f}" if x < 2000 else f"{x:.0f}",
        lambda x: f"'{x:.2f}",
        lambda x: f'="{x:.2f}"',
        lambda x: f"–{x:.0f}°",
        lambda x: "see note" if x == AMOUNTS[7] else x,
    ],
)
def test_formatted_numbers_raise_unless_declared_categorical(format_number):
    table = pd.DataFrame(
        {"price": [format_number(x) for x in AMOUNTS], "x": AMOUNTS, "y": np.arange(60) % 7}
    )
    with pytest.raises(ValueError, match=r"as text in column 'price' \(such as .*categorical="):
        preprocess_data(table)
    assert preprocess_data(table, categorical=["price"]).info.exclusions.identifiers == ("price",)


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_error_quotes_the_unparsable_cell_of_a_csv_file(read):
    lines = [f'"{x:,.2f}",{"#DIV/0!" if row == 30 else x}' for row, x in enumerate(AMOUNTS)]
    with pytest.raises(ValueError, match=r"(?s)'cost' \(such as '\d+,.*'ratio' \('#DIV/0!'"):
        preprocess_data(read(io.BytesIO("\r\n".join(["cost,ratio", *lines]).encode())))


@pytest.mark.parametrize(
    "date_format",
    ["%Y/%m/%d", "%d.%m.%Y", "%m/%d/%y %I:%M %p", "%d-%b-%y", "%B %d, %Y", "%H:%M"],
)
def test_non_iso_dates_raise_unless_declared_categorical(date_format):
    table = {"when": list(pd.date_range("2024", periods=20, freq="25h").strftime(date_format)) * 3}
    with pytest.raises(ValueError, match=r"Dates .* column 'when' \(such as .*to_datetime"):
        encode_data(table)
    assert len(set(*encode_data(table, categorical=["when"]))) == 20


@pytest.mark.parametrize(
    "values",
    [
        ["01", "02", "03"],
        [f"A{number}" for number in range(10)],
        [f"{age}-{age + 9}" for age in range(0, 100, 10)],
        [f"2024-{month:02}" for month in range(1, 13)],
        [f"1.2.{patch}" for patch in range(10, 20)],
        [f"E11.{digit}" for digit in range(10)],
        [f"SKU {number}" for number in range(10)],
        [f"{row}B" for row in range(10)],
        [f"10.0.0.{host}" for host in range(100, 110)],
    ],
)
def test_other_text_with_digits_is_categorical(values):
    assert encode_data({"x": values * 6}) == [list(range(len(values))) * 6]
