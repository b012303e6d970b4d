"""Untidy variants of a table give the clean table's result."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import entropic_scree as es
from entropic_scree._options import Options
from entropic_scree._preprocessing import ColumnChange, infer_column_type, read_clean_columns
from entropic_scree._tables import open_table
from preparing import FILL, REJECT, encode_data, make_noise, preprocess_data

ANSWERS = np.array(["Never", "Very rarely", "Sometimes", "Très souvent"], object)
CONTAINERS = [dict, pd.DataFrame, pl.DataFrame, pa.table]


def make_clean_table(rng, n_rows=120):
    factors = rng.normal(size=(2, n_rows))
    columns = {}
    for index in range(3):
        a, b, c = factors[[0, 1, index % 2]] + 0.6 * rng.normal(size=(3, n_rows))
        columns[f"amount{index}"] = (50 + 10 * a).round(2)
        columns[f"rating{index}"] = np.digitize(b, [-1, 0, 1]) + 1.0
        columns[f"answer{index}"] = ANSWERS[np.digitize(c, [-1, 0, 1])]
    columns["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta((90 * a).round(), "D")
    table = pd.DataFrame(columns)
    return table.mask(rng.random(table.shape) < 0.04)


def vary_labels(table, rng):
    variants = [str, str.lower, str.upper, " {} ".format, lambda text: text.replace(" ", "\xa0")]
    answers = table.filter(like="answer")
    return table.assign(**answers.map(lambda text: rng.choice(variants)(text), na_action="ignore"))


def replace_missing_with_codes(table, rng):
    return table.fillna({"rating0": -99, "amount1": 9999, "answer2": "refused"})


def add_blank_rows(table, rng):
    rows = np.sort(rng.choice(3 * len(table), len(table), replace=False))
    return table.set_axis(rows).reindex(range(3 * len(table)))


def add_blank_columns(table, rng):
    return table.assign(notes=" ", spare=np.nan)


def add_rounded_constant(table, rng):
    parts = rng.random((len(table), 3))
    shares = (parts / parts.sum(axis=1, keepdims=True)).sum(axis=1)
    return table.assign(share=np.where(table["amount0"].isna(), np.nan, shares))


VARIANTS = [
    vary_labels,
    replace_missing_with_codes,
    add_blank_rows,
    add_blank_columns,
    add_rounded_constant,
]
READERS = [
    pd.read_csv,
    pl.read_csv,
    lambda file: pd.read_csv(file, dtype=str, keep_default_na=False),
    lambda file: pl.read_csv(file, infer_schema=False).to_arrow(),
]


@pytest.mark.parametrize("seed", range(24))
def test_random_variants_give_the_clean_result(seed):
    rng = np.random.default_rng(seed)
    table = clean = make_clean_table(rng)
    for apply_variant in VARIANTS:
        if rng.random() < 0.6:
            table = apply_variant(table, rng)
    text = table.to_csv(index=seed % 3 == 0, na_rep=rng.choice(["", " "]))
    data = READERS[seed % 4](io.BytesIO(text.encode()))
    options = FILL if seed % 5 == 0 else {}
    actual = es.scree(data, missing_values=[-99, 9999, "refused"], **options)
    expected = es.scree(clean, **options)
    assert list(actual.retained_features) == list(expected.retained_features)
    assert actual.n_factors == expected.n_factors
    np.testing.assert_allclose(actual.raw_eigenvalues, expected.raw_eigenvalues, atol=1e-10)


@pytest.mark.parametrize("container", CONTAINERS)
def test_each_change_is_recorded(container):
    table = {
        "word": ["Yes", "yes ", "", "No", "Yes", "?", " "],
        "number": ["1", " 2.5", None, "1e1", "-9", "1", ""],
        "empty": [" "] * 7,
        "date": [
            "2024-01-02",
            "2024-01-01 09:30",
            "",
            "2023-12-31T23:59:59.5",
            "",
            "2024-01-02",
            "",
        ],
        "score": [1, 2, None, -9, -9, 1, -9],
    }
    result = preprocess_data(container(table), missing_values=[-9, "?"], return_processed_data=True)
    info = result.info
    assert (info.input_rows, info.analyzed_rows, info.blank_rows) == (7, 5, ((2, 3), (6, 7)))
    assert result.rows.tolist() == list(result.processed_data.index) == [0, 1, 3, 4, 5]
    assert info.exclusions.blank == ("empty",)
    assert info.changes == (
        ColumnChange("word", "code_to_missing", 1),
        ColumnChange("word", "merged_labels", 1),
        ColumnChange("number", "code_to_missing", 1),
        ColumnChange("number", "parsed_numbers", 4),
        ColumnChange("empty", "blank_to_missing", 5),
        ColumnChange("date", "blank_to_missing", 1),
        ColumnChange("date", "parsed_dates", 4),
        ColumnChange("score", "code_to_missing", 2),
    )
    assert result.processed_data["word"].tolist()[:4] == ["Yes", "Yes", "No", "Yes"]
    assert result.processed_data["number"].tolist()[:3] == [1, 2.5, 10]


def test_blank_rows_and_columns_are_not_missing_value_errors():
    table = pd.DataFrame(make_noise(30, 3).T).reindex(range(40)).assign(empty=None)
    assert preprocess_data(table, **REJECT).info.analyzed_rows == 30
    pd.testing.assert_frame_equal(
        es.mutual_information(table), es.mutual_information(table.iloc[:30, :3])
    )


@pytest.mark.parametrize(
    ("column", "options", "state_count"),
    [
        (["a", "A", " a", "b"], {}, 2),
        (["é", "e\u0301", "É\0", "b"], {}, 2),
        (["AA", "Aa", "aa", "Aa "], {}, 3),
        ([1, "1", "a", True], {}, 2),
        (["a", "A", " a", "b"], {"categorical": ["x"]}, 4),
        (pd.Categorical(["a", "A", " ", "b"]), {}, 3),
    ],
)
def test_label_variants_merge_unless_declared_or_single_level(column, options, state_count):
    assert len(set(*encode_data({"x": column}, **options)) - {None}) == state_count


@pytest.mark.parametrize(
    "texts",
    [
        ["10", "-2", "+3.5"],
        [str(2**62 + 2), str(2**62), str(2**62 + 1)],
        [str(10**30 + 2), str(10**30), str(10**30 + 1)],
        ["9999-12-31", "0001-01-01", "2024-02-29 12:00"],
        ["2024-01-01T09:00Z", "2024-01-01T10:00+03:00", "2024-01-01T11:00+03:00"],
    ],
)
def test_parsed_text_is_ordered_by_value(texts):
    assert encode_data({"x": texts}, num_bins=3) == [[2, 0, 1]]


def test_published_rule_keeps_few_numeric_strings_categorical():
    table = {"x": ["1", "2", "10", None] * 10, "y": make_noise(40, 1)[0]}
    assert preprocess_data(table, **FILL).info.numeric_fills
    assert preprocess_data(table, **FILL, rank_rule="published").info.categorical_fills


def test_missing_values_mapping_applies_by_column_and_input_is_unmodified():
    array = np.array([[9, 9, -9.9], [1, 1, 1], [2, 2, 2]], np.float32)
    original = array.copy()
    states = encode_data(array, num_bins=3, missing_values={"V2": 9, "V3": [-9.9]})
    assert states == [[2, 0, 1], [None, 0, 1], [None, 0, 1]]
    np.testing.assert_array_equal(array, original)


def read_new_row(row):
    fitted = open_table({"x": [1.5, 2], "code": ["1", "b"], "date": ["2020-01-01", "2021-01-01"]})
    options, columns = Options(missing_values=[-9]), np.arange(3)
    types = list(map(infer_column_type, read_clean_columns(fitted, columns, options)))
    table = open_table(
        dict(zip(fitted.labels, ([value] for value in row), strict=True)), min_rows=1
    )
    return [
        block.to_floats().item() for block in read_clean_columns(table, columns, options, types)
    ]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (["2.5", "B ", "1970-01-02"], [2.5, 1, 86400]),
        ([7, 1, np.datetime64(5, "s").item()], [7, 0, 5]),
        ([-9, "unseen", None], [np.nan] * 3),
        ([" ", None, ""], [np.nan] * 3),
    ],
)
def test_fitted_types_decide_how_a_new_row_is_read(row, expected):
    np.testing.assert_array_equal(read_new_row(row), expected)


def test_new_value_of_another_type_raises():
    with pytest.raises(ValueError, match=r"'x' \(expected a number, not 'many'\), 'date' \("):
        read_new_row(["many", "b", 3])
