import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import entropic_scree as es
from entropic_scree._options import Options
from entropic_scree._preprocessing import encode_analyzed_table, encode_tables, preprocess_table
from entropic_scree._runtime import ExecutionContext
from entropic_scree._tables import open_table
from preparing import (
    FILL,
    PAIRWISE,
    encode_data,
    list_states,
    make_noise,
    preprocess_data,
    summarize_result,
)
from reference import compute_states


@pytest.mark.parametrize("n_rows", [2, 9, 64, 333])
@pytest.mark.parametrize("bins", [2, 7, 300])
def test_published_binning_of_floats_matches_reference(n_rows, bins):
    x = make_noise(n_rows, 1)[0]
    shapes = [x, np.exp(9 * x), -np.exp(9 * x), x * (x > 1), np.minimum(x, -1.4), x.round(1)]
    shapes += [1e-310 * x, 4e307 * x, np.exp(4 * x).round(), x * (abs(x) > 1.5), np.maximum(x, 2)]
    expected = [compute_states(column.tolist(), bins) for column in shapes]
    assert encode_data(np.column_stack(shapes), num_bins=bins, binning="published") == expected


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_published_binning_of_integers_matches_reference(dtype, order):
    rng = np.random.default_rng(0)
    table = rng.integers(0, rng.integers(1, 128, 150), (131, 150))
    table[130, [3, 77, 149]] = [255, -1, 256]
    table = table.astype(dtype, order=order)
    assert encode_data(table, num_bins=9, binning="published") == [
        compute_states(column, 9) for column in table.T.tolist()
    ]


@pytest.mark.parametrize("bins", [3, 50])
def test_mostly_zero_column_preserves_missing_values(bins):
    x = make_noise(400, 1)[0]
    column = np.where(abs(x) > 1.7, x, 0)
    column[[0, 77, 399]] = np.nan
    expected = iter(compute_states(column[~np.isnan(column)].tolist(), bins))
    assert encode_data(column[:, None], num_bins=bins, binning="published", **PAIRWISE) == [
        [None if np.isnan(value) else next(expected) for value in column]
    ]


def test_column_mostly_at_its_maximum_is_retained():
    a, b = make_noise(1000, 2)
    capped = np.minimum(a, np.quantile(a, 0.08))
    assert list(preprocess_data({"capped": capped, "b": b}).labels) == ["capped", "b"]
    assert list(preprocess_data({"floored": -capped, "b": b}).labels) == ["floored", "b"]


def test_encoding_without_screening_keeps_identifiers_and_constants():
    table = {"id": list("abcd"), "constant": [1] * 4, "incomplete": [1, None, 5, 1]}
    assert encode_data(table, **FILL) == [[0, 1, 2, 3], [0] * 4, [0, 0, 1, 0]]
    assert encode_data(table, **PAIRWISE)[2] == [0, None, 1, 0]


def test_declared_categorical_codes_get_one_state_each():
    table = np.column_stack([np.arange(60) % 20] * 3)
    assert [max(column) + 1 for column in encode_data(table, categorical=["V2"])] == [4, 20, 4]
    with pytest.raises(ValueError, match=r"does not have: 'v2'.*'V1', 'V2', 'V3'"):
        encode_data(table, categorical=["v2"])


@pytest.fixture
def survey():
    a, b, c, d = make_noise(120, 4)
    table = pd.DataFrame({"a": a, "b": b, "total": a + b, "c": c, "copy": a, "d": d.round()})
    table["word"] = np.where(c * d > 0, "up", None)
    table.loc[::7, ["c", "d"]] = np.nan
    return table


def test_batches_and_results_are_picklable(survey):
    widths = []

    def map_through_pickle(function, subtables):
        for subtable in subtables:
            function, subtable = pickle.loads(pickle.dumps((function, subtable)))
            widths.append(len(subtable.labels))
            yield pickle.loads(pickle.dumps(function(subtable)))

    table = open_table(survey)
    table.batch_cells, table.is_file_backed = 1, True
    options = {**FILL, "categorical": ["d"]}
    result = preprocess_table(table, Options(**options), ExecutionContext(1), map_through_pickle)
    assert widths == [2, 2, 2, 1]
    assert summarize_result(result) == summarize_result(preprocess_data(survey, **options))


@pytest.mark.parametrize("transform", [np.abs, lambda x: -np.abs(x), lambda x: x])
def test_heavily_tied_value_has_its_own_state(transform):
    x, selector = make_noise(300, 2)
    column = np.where(selector < 1, 0, transform(x))
    states = np.array(encode_data({"x": column})[0])
    assert set(states[column == 0]).isdisjoint(states[column != 0])
    assert (np.diff(states[column.argsort()]) >= 0).all()


LEVELS = ["low", "medium", "unused", "high"]
RATINGS = pd.Series(["high", "low", None, "medium"] * 5, dtype=pd.CategoricalDtype(LEVELS, True))


@pytest.mark.parametrize(
    "column",
    [RATINGS, pl.Series(RATINGS.astype(str)).cast(pl.Enum(LEVELS)), pa.array(RATINGS)],
    ids=["pandas", "polars", "arrow"],
)
def test_ordered_categories_follow_their_declared_order(column):
    table = {"rating": column, "flag": list("ababb") * 4, "word": list("abcca") * 4}
    table["x"] = make_noise(20, 1)[0]
    result = preprocess_data(table)
    assert list_states(result.codes)[0][:4] == [2, 0, None, 1]
    assert result.is_ordered.tolist() == [True, True, False, True]
    assert not preprocess_data(table, categorical=["rating"]).is_ordered[0]
    assert not preprocess_data(table, **FILL).is_ordered[0]


def test_tables_encoded_together_share_rows_and_bin_count():
    x, y = make_noise(64, 2)
    x[20:], y[27:] = np.nan, np.nan
    tables = {"data": open_table({"empty": [None] * 64, "x": x}), "other": open_table({"y": y})}
    encoded = encode_tables(tables, Options(categorical=["empty"]), ExecutionContext(1))
    assert encoded["data"].rows.tolist() == encoded["other"].rows.tolist() == list(range(27))
    assert [table.codes.count_states().tolist() for table in encoded.values()] == [[3], [3]]
    assert (list(encoded["data"].labels), encoded["data"].columns.tolist()) == (["x"], [1])
    tables["other"] = open_table({"y": [" "] * 64})
    with pytest.raises(ValueError, match=r"Every value of other is missing.*'y'"):
        encode_tables(tables, Options(), ExecutionContext(1))


def reencode_table(data, result):
    fit = result._fit
    return encode_analyzed_table(
        open_table(data), fit, ExecutionContext(), get_similarities=fit.compute_similarities
    )


def test_analyzed_table_is_recognized_and_reencoded(survey):
    survey = survey.replace({"word": {"up": "Up "}}).reindex(range(-2, 130))
    expected, result = preprocess_data(survey, **FILL), es.scree(survey, **FILL)
    rearranged = survey.drop(columns="copy").assign(extra=np.inf).iloc[:, ::-1]
    actual = reencode_table(rearranged, result)
    assert actual.labels[-1] == "c__missing"
    assert list_states(actual.codes) == list_states(expected.codes)
    assert actual.rows.tolist() == expected.rows.tolist() == list(range(2, 122))
    assert actual.is_ordered.tolist() == expected.is_ordered.tolist()


@pytest.mark.parametrize(
    ("modify", "message"),
    [
        (lambda table: table.drop(columns="b"), r"lacks .*'b'"),
        (lambda table: table[1:], "119 rows, but 120"),
        (lambda table: table.fillna({"c": 0}), "differ in 'c'"),
        (lambda table: table.assign(b=table["b"].round()), "differ in 'b'"),
        (lambda table: table.assign(b=np.roll(table["b"], 1)), "differ in 'b'"),
    ],
)
def test_modified_table_is_rejected(survey, modify, message):
    with pytest.raises(ValueError, match=message):
        reencode_table(modify(survey), es.scree(survey, **FILL))


def test_version_1_analysis_is_reencoded_with_published_cuts_and_no_cleaning():
    x, y = make_noise(200, 2)
    table = {"x": np.where(np.abs(x) < 1, 0, x), "y": y, "word": ["a", "A", "", "b"] * 50}
    result = preprocess_data({**table, "word": list("cbad") * 50}, binning="published")
    fit = SimpleNamespace(
        labels=result.labels,
        options=Options(missing_values=[]),
        preparation_info=result.info,
        bin_distributions=result.bin_distributions,
    )
    actual = encode_analyzed_table(open_table(table), fit, ExecutionContext())
    assert list_states(actual.codes) == list_states(result.codes)
