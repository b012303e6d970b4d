"""Ambiguous tables raise an error that names the cause, and similar clean tables do not."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from preparing import encode_data, make_noise, preprocess_data

NORMAL = pd.DataFrame(make_noise(200, 6).T, columns=list("abcdef"))
LIKERT = NORMAL.round().clip(-2, 2).astype(int) + 3
ANSWERS = LIKERT.map(["never", "rarely", "sometimes", "often", "always", "daily"].__getitem__)
QUESTIONNAIRES = sorted((Path(__file__).parents[3] / "shared/data/questionnaires").glob("*.csv.gz"))
READERS = [pd.read_csv, lambda file: pl.read_csv(file, infer_schema_length=None)]


def round_trip_csv(table, read, **options):
    return read(io.BytesIO(table.to_csv(index=False, **options).encode()))


def insert_code(table, code, columns=slice(1, 3)):
    table = table.astype(object)
    table.iloc[150:153, columns] = code
    return table


@pytest.mark.parametrize(
    ("table", "code"),
    [
        (LIKERT, -9),
        (LIKERT - 3, -9),
        (LIKERT, 99),
        (LIKERT, 98),
        (NORMAL, -99),
        (NORMAL, -999.9),
        (100 * NORMAL, 9999),
        (1000 * NORMAL.abs(), -99),
        (LIKERT.astype(str), "-99"),
        (LIKERT.astype(str), "."),
        (ANSWERS, "NA"),
        (ANSWERS, "-99"),
    ],
)
def test_undeclared_missing_code_raises_until_declared(table, code):
    coded = insert_code(table, code)
    with pytest.raises(ValueError, match=rf"'b' \('?{code}.*'c' \(.*missing_values"):
        encode_data(coded)
    expected = encode_data(insert_code(table, None))
    assert encode_data(coded, missing_values=[code]) == expected
    assert encode_data(coded, missing_values={"b": [code], "c": code}) == expected
    if not isinstance(code, str):
        assert None not in encode_data(coded, missing_values=[])[1]


def test_columns_absent_from_a_mapping_are_still_checked():
    with pytest.raises(ValueError, match=r"columns 'c' \(-99 in 3 row\(s\)\), 'd'"):
        encode_data(insert_code(LIKERT, -99, slice(1, 4)), missing_values={"b": []})


@pytest.mark.parametrize(
    "table",
    [
        insert_code((45 + 12 * NORMAL).round(), 99),
        insert_code((5 * NORMAL).round().clip(-8, None), -9),
        insert_code(LIKERT, -99, slice(1)),
        np.sign(NORMAL),
        99 * (NORMAL > 0),
        insert_code(LIKERT.map(["AF", "AS", "EU", "OC", "SA", "AN"].__getitem__), "NA"),
        np.exp(1.5 * make_noise(60, 6000).T).round(),
        NORMAL - NORMAL.mean(),
        NORMAL.abs().cumsum(),
        pd.DataFrame({"a": 2.0 ** np.arange(30), "b": np.arange(30) ** 2}),
        ANSWERS.sort_values("a"),
    ],
)
def test_similar_clean_table_is_accepted(table):
    assert len(encode_data(table)) == table.shape[1]


@pytest.mark.parametrize("path", QUESTIONNAIRES, ids=lambda path: path.name)
def test_real_questionnaire_is_accepted_unchanged(path):
    info = preprocess_data(pd.read_csv(path, nrows=2000)).info
    assert info.changes == info.exclusions.identifiers == ()


@pytest.mark.parametrize("table", [LIKERT, NORMAL, LIKERT.mask(NORMAL > 1), 1 * (NORMAL > 0)])
@pytest.mark.parametrize(
    "add_total",
    [
        lambda table, total: pd.concat([table, total]),
        lambda table, total: pd.concat([total, table]),
        lambda table, total: pd.concat([table[:70], total, table[70:]]),
        lambda table, total: pd.concat([table, total.round(2).iloc[:, :4]]),
        lambda table, total: pd.concat([table, table.agg(["mean"]), total, table.agg(["std"])]),
        lambda table, total: pd.concat([table, total]).reindex([*table.index, "", "sum", *"uvwxy"]),
    ],
)
def test_totals_row_raises(table, add_total):
    with pytest.raises(ValueError, match=r"row labelled 'sum' of data looks like a totals row"):
        preprocess_data(add_total(table, table.agg(["sum"])))


def test_short_signed_integer_tables_are_accepted():
    rng = np.random.default_rng(0)
    for _ in range(300):
        steps = rng.normal(size=(rng.integers(10, 40), rng.integers(2, 7)))
        for table in (steps.round(), steps.cumsum(axis=0).round(), steps.cumsum(axis=1).round()):
            assert len(encode_data(table)) == table.shape[1]


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("table", [LIKERT, NORMAL, ANSWERS])
@pytest.mark.parametrize("row_count", [1, 2])
def test_extra_header_row_raises(read, table, row_count):
    header = pd.DataFrame({name: [f"Wording of {name}", "units"][:row_count] for name in table})
    with pytest.raises(ValueError, match=r"row labelled 0 .* header.*'Wording of a'.*skiprows"):
        preprocess_data(round_trip_csv(pd.concat([header, table]), read))


@pytest.mark.parametrize("table", [LIKERT, ANSWERS])
@pytest.mark.parametrize("file_count", [2, 6])
def test_header_repeated_by_concatenated_files_raises(table, file_count):
    with pytest.raises(ValueError, match=r"row labelled 200 .* header"):
        preprocess_data(pd.read_csv(io.StringIO(table.to_csv(index=False) * file_count)))


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("separator", [";", "\t", "|", " "])
def test_wrong_separator_raises(read, separator):
    with pytest.raises(ValueError, match=r"one column.*sep="):
        encode_data(round_trip_csv(LIKERT, read, sep=separator))


@pytest.mark.parametrize("name", ["weight, kg", "age in years", "a|b"])
def test_single_column_may_have_punctuation_in_its_name(name):
    assert encode_data({name: [2, 1]}) == [[1, 0]]


@pytest.mark.parametrize(
    ("texts", "unparsable"),
    [
        (list(map(str, range(1000, 1300))), "−250"),
        (list(map(str, range(1000, 1300))), "01150"),
        (list(pd.date_range("2023", periods=300).astype(str)), "2023-02-30"),
        (list(pd.date_range("2023", periods=300).astype(str)), "31.01.2023"),
    ],
)
def test_error_quotes_the_unparsable_cell(texts, unparsable):
    with pytest.raises(ValueError, match=f"such as '{unparsable}'"):
        encode_data({"x": [*texts, unparsable]})
