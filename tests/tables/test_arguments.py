"""Arguments that name columns or hold values, and AnnData."""

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from entropic_scree._tables import open_table, resolve_columns
from preparing import preprocess_data, summarize_result

FRAME = pd.DataFrame({"a": [1, 2, 3], "b": [4, 5, 6], "c": [7, 8, 9]}, index=list("xyz"))
TARGET = pd.Series([10, 20, 30], index=list("xyz"), name="t")


def resolve_to_dict(data, value):
    remaining, columns = resolve_columns(open_table(data), value, "target")
    frame = columns.to_frame(np.arange(len(columns.labels)))
    return list(remaining.labels), frame.to_dict("list")


@pytest.mark.parametrize("data", [FRAME, pl.from_pandas(FRAME), pa.table(FRAME)])
def test_named_columns_are_removed_from_data(data):
    assert resolve_to_dict(data, "b") == (["a", "c"], {"b": [4, 5, 6]})
    remaining, columns = resolve_to_dict(data, ["c", "a"])
    assert (remaining, list(columns.items())) == (["b"], [("c", [7, 8, 9]), ("a", [1, 2, 3])])


@pytest.mark.parametrize(
    ("value", "label"),
    [
        ([10, 20, 30], "target_1"),
        (TARGET.to_numpy(), "target_1"),
        (TARGET.to_numpy()[:, None], "target_1"),
        (pa.array(TARGET), "target_1"),
        (pl.from_pandas(TARGET), "t"),
        (TARGET.reset_index(drop=True), "t"),
        (TARGET[::-1], "t"),
        (TARGET[::-1].to_frame(), "t"),
        ({"t": TARGET[::-1]}, "t"),
        (TARGET.reindex(list("wzxy")), "t"),
        (pl.DataFrame({"t": [10, 20, 30]}), "t"),
    ],
)
def test_values_are_matched_to_rows(value, label):
    assert resolve_to_dict(FRAME, value) == (["a", "b", "c"], {label: [10, 20, 30]})


def test_rows_are_matched_by_position_if_data_has_no_row_labels():
    shuffled = pd.Series([10, 20, 30], index=[2, 0, 1], name="t")
    assert resolve_to_dict(FRAME.to_numpy(), shuffled)[1] == {"t": [10, 20, 30]}


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("d", "no column 'd'. Pass target as names from 'a', 'b', 'c'"),
        ([], "target is empty"),
        (np.zeros(4), "target has 4 rows, but data has 3"),
        (TARGET[:2], "target has 2 rows"),
        (TARGET.set_axis(list("xyw")), "target has other row labels"),
        (pd.concat([TARGET, TARGET], axis=1), "names of target must be unique"),
    ],
)
def test_invalid_argument_error_names_the_argument(value, message):
    with pytest.raises(ValueError, match=message):
        resolve_to_dict(FRAME, value)


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_matrix, scipy.sparse.csc_array])
def test_anndata_matches_frame(convert):
    counts = np.random.default_rng(0).poisson(2, (60, 4))
    frame = pd.DataFrame(counts, [f"cell{row}" for row in range(60)], list("abcd")).assign(e=1)
    obs = pd.DataFrame({"batch": list("uv") * 30, "a": 0}, frame.index)
    data = anndata.AnnData(convert(frame.to_numpy()), obs, pd.DataFrame(index=frame.columns))
    for actual, expected in [(data, frame), (data[10:, 1:], frame.iloc[10:, 1:])]:
        result = preprocess_data(actual, return_processed_data=True)
        assert summarize_result(result) == summarize_result(preprocess_data(expected))
        pd.testing.assert_frame_equal(
            result.processed_data, expected.drop(columns="e"), check_index_type=False
        )
    assert resolve_to_dict(data, ["batch", "c"]) == (
        list("abde"),
        {"batch": obs["batch"].tolist(), "c": frame["c"].tolist()},
    )
    assert resolve_to_dict(data, frame["b"][::-1])[1] == {"b": frame["b"].tolist()}
    with pytest.raises(ValueError, match=r"'a', which is in both data\.var_names and data\.obs"):
        resolve_to_dict(data, "a")
