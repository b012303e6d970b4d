"""The same data gives the same result in every container."""

import duckdb
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from entropic_scree._tables import column_block
from entropic_scree._tables import table as table_module
from preparing import FILL, PAIRWISE, encode_data, make_noise, preprocess_data, summarize_result


def make_mixed_frame(n_rows):
    a, b, c, d = make_noise(n_rows, 4)
    return pd.DataFrame(
        {
            "a": a,
            "count": (3 * b).astype(int),
            "total": a + (3 * b).astype(int),
            "word": np.where(c > 1, None, np.where(c > 0, "zebra", "Ähre")),
            "flag": d > 0,
            "incomplete": np.where(a > 1, np.nan, d.round(1)),
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta((1e5 * c).round(), unit="s"),
            "copy": a,
            "one": 1,
        }
    )


def split_into_chunks(frame):
    halves = [pa.table(part) for part in (frame[:20], frame[20:])]
    words = [half["word"].dictionary_encode() for half in halves]
    return pa.concat_tables(
        map(lambda half, word: half.set_column(3, "word", word), halves, words, strict=False)
    )


FRAMES = {
    "objects": lambda frame: frame.astype(object),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "sparse": lambda frame: frame.astype({"incomplete": "Sparse[float]", "count": "Sparse[int]"}),
    "categorical": lambda f: f.astype({"word": pd.CategoricalDtype(["Ähre", "unused", "zebra"])}),
    "polars": pl.from_pandas,
    "polars with NaN": lambda frame: pl.from_pandas(frame, nan_to_null=False),
    "polars categorical": lambda frame: pl.from_pandas(frame).cast({"word": pl.Categorical}),
    "polars enum": lambda f: pl.from_pandas(f).cast({"word": pl.Enum(["zebra", "x", "Ähre"])}),
    "arrow": pa.table,
    "arrow from polars": lambda frame: pa.table(pl.from_pandas(frame)),
    "arrow from polars categorical": lambda f: pa.table(FRAMES["polars categorical"](f)),
    "arrow chunks": split_into_chunks,
    "record batch": pa.RecordBatch.from_pandas,
    "arrow stream": lambda frame: pa.table(frame).to_reader(max_chunksize=70),
    "narwhals": lambda frame: nw.from_native(pl.from_pandas(frame)),
    "duckdb": lambda frame: duckdb.from_df(frame),
    "lists": lambda frame: frame.to_dict("list"),
    "series": lambda frame: dict(frame.items()),
    "polars series": lambda frame: pl.from_pandas(frame).to_dict(),
    "arrow arrays": lambda frame: {label: pa.array(column) for label, column in frame.items()},
    "records": lambda frame: frame.to_records(index=False),
}


@pytest.mark.parametrize(("n_rows", "policies"), [(300, PAIRWISE), (4100, FILL)])
@pytest.mark.parametrize("container", FRAMES)
def test_frame_containers_give_equal_results(container, n_rows, policies):
    frame = make_mixed_frame(n_rows)
    expected = preprocess_data(frame, **policies)
    assert expected.info.exclusions.collinear == ("total",)
    assert summarize_result(
        preprocess_data(FRAMES[container](frame), **policies)
    ) == summarize_result(expected)


@pytest.mark.parametrize("container", ["polars", "arrow chunks", "lists"])
def test_processed_data_is_the_same_from_any_container(container):
    options = {**FILL, "return_processed_data": True}
    pd.testing.assert_frame_equal(
        preprocess_data(FRAMES[container](make_mixed_frame(50)), **options).processed_data,
        preprocess_data(make_mixed_frame(50), **options).processed_data,
        check_dtype=False,
    )


def make_read_only(array):
    return np.frombuffer(array.tobytes()).reshape(array.shape)


def make_unaligned(array):
    return np.frombuffer(b"." + array.tobytes(), offset=1).reshape(array.shape)


MATRICES = {
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(np.repeat(array, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda array: array[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": make_read_only,
    "unaligned": make_unaligned,
    "unmasked": np.ma.array,
    "matrix": lambda array: array.view(np.matrix),
    **{t: lambda array, t=t: array.astype(t) for t in [">f8", ">i4", "f2", "f4", "g", "i1", "O"]},
    "csr": scipy.sparse.csr_array,
    "csc": scipy.sparse.csc_matrix,
    "coo": lambda array: scipy.sparse.coo_array(array.astype(int)),
}


@pytest.mark.parametrize("container", MATRICES)
def test_matrix_containers_give_equal_results(container):
    array = (make_noise(400, 6).T * 4).round().clip(-2, None) + 2
    array[:, 1] = 0
    array[:, 4] = array[:, 0] - array[:, 3]
    expected = preprocess_data(array)
    assert list(expected.labels) == ["V1", "V3", "V4", "V6"]
    assert summarize_result(preprocess_data(MATRICES[container](array))) == summarize_result(
        expected
    )


@pytest.mark.parametrize("dtype", [int, float, bool, "U1", "S1", "T", object, "M8[D]", "m8[s]"])
def test_masked_cells_are_missing(dtype):
    values = np.array([[1, 0], [0, 1], [1, 1]]).astype(dtype)
    masked = np.ma.array(values, mask=[[0, 0], [0, 0], [1, 0]])
    assert encode_data(masked, **PAIRWISE) == [[1, 0, None], [0, 1, 1]]


def test_masked_values_are_ignored():
    assert encode_data(np.ma.masked_invalid([[np.inf], [1], [2]]), **PAIRWISE) == [[None, 0, 1]]


def test_sparse_duplicate_entries_are_summed_without_modifying_input():
    matrix = scipy.sparse.csc_array(([1, 1, 2, 0], [2, 2, 0, 1], [0, 4]), shape=(4, 1))
    assert encode_data(matrix) == [[1, 0, 1, 0]]
    assert matrix.indices.tolist() == [2, 2, 0, 1]


@pytest.mark.parametrize(
    "labels",
    [
        [3, 1, 2],
        ["größe", "年齢", "^a.*$"],
        [("x", 1), "y", 2.5],
        [None, "", "b"],
        pd.MultiIndex.from_tuples([("x", 1), ("x", 2), ("y", 1)]),
        pd.to_datetime(["2020-01-01", "2021-01-01", "2020-06-01"]),
        pd.CategoricalIndex(["c", "a", "b"]),
    ],
)
def test_labels_of_any_type_are_preserved(labels):
    frame = pd.DataFrame(make_noise(40, 3).T.round(), columns=labels)
    pd.testing.assert_index_equal(preprocess_data(frame).labels, frame.columns)
    frame.iloc[:9, 1] = np.nan
    labels = frame.columns.tolist()
    result = preprocess_data(frame, **FILL, categorical=labels[2:], return_processed_data=True)
    assert list(result.labels) == list(result.processed_data) == [*labels, f"{labels[1]}__missing"]


def test_polars_names_are_not_patterns():
    a, b, c = make_noise(300, 3)
    table = pl.DataFrame({"*": a, "one": np.ones(300), "^.*$": b, "": c, "sum": a + b})
    assert list(preprocess_data(table).labels) == ["*", "^.*$", ""]


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (None, TypeError, "NoneType, not a table"),
        ([[1, 2], [3, 4]], TypeError, "list, not a table"),
        (pd.Series([1, 2]), TypeError, "Series, not a table"),
        (pl.LazyFrame({"a": [1, 2]}), TypeError, "Collect it"),
        (np.zeros(5), ValueError, "1 dimension"),
        (np.zeros((1, 5)), ValueError, "at least two rows"),
        (np.zeros((5, 0)), ValueError, "0 column"),
        ({}, ValueError, "0 column"),
        ({"a": [1, 2], "b": [1]}, ValueError, "'b' has 1 rows"),
        ({"a": [1, 2], "b": 7}, TypeError, "Column 'b'"),
        ({"a": pd.Series([1, 2]), "b": pd.Series([1, 2], [1, 0])}, ValueError, "different index"),
        (pd.DataFrame(np.eye(3), columns=list("aba")), ValueError, "repeat: 'a'"),
        (pa.table([[1, 2], [3, 4]], names=["a", "a"]), ValueError, "repeat: 'a'"),
    ],
)
def test_invalid_tables_raise(data, error, message):
    with pytest.raises(error, match=message):
        preprocess_data(data)


def test_arrow_stored_index_is_ignored():
    frame = pd.DataFrame(make_noise(50, 3).T, columns=list("abc"), index=np.arange(50) ** 2)
    assert summarize_result(preprocess_data(pa.table(frame))) == summarize_result(
        preprocess_data(frame)
    )


@pytest.mark.parametrize("cached_cells", [0, 10**6])
@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
def test_adjacent_columns_of_one_type_match_single_column_reads(
    container, cached_cells, monkeypatch
):
    monkeypatch.setattr(table_module, "_MAX_CACHED_CELLS", cached_cells)
    rng = np.random.default_rng(0)
    columns = [
        *make_noise(80, 9),
        *make_noise(80, 9, 1).astype("f4"),
        *rng.integers(2**62, size=(9, 80)),
    ]
    columns += [np.ones(80), columns[2] - columns[7], *rng.integers(9, size=(9, 80), dtype="u1")]
    table = {f"c{index}": column for index, column in enumerate(columns)}
    expected = summarize_result(preprocess_data(table))
    assert expected[2].exclusions.collinear == ("c28",)
    assert summarize_result(preprocess_data(container(table))) == expected


@pytest.mark.parametrize("container", [pl.DataFrame, pa.table])
def test_nulls_in_adjacent_columns_stay_missing(container):
    table = {f"x{index}": [0.5, None if index == 3 else 1.5, 2.5] for index in range(9)}
    table |= {f"n{index}": [2**60, None if index == 9 else 5, 2**60 + 1] for index in range(19)}
    assert encode_data(container(table), num_bins=3, **PAIRWISE) == encode_data(
        table, num_bins=3, **PAIRWISE
    )


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_levels_above_sort_limit_are_ordered_by_first_occurrence(container, monkeypatch):
    monkeypatch.setattr(column_block, "_MAX_SORTED_LEVELS", 2)
    table = container({"word": ["c", None, "a", "c", "b", "a"]})
    assert encode_data(table, **PAIRWISE) == [[0, None, 1, 0, 2, 1]]
