import pickle

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from entropic_scree._preprocessing.collinearity import sample
from entropic_scree._tables import open_table
from preparing import FILL, PAIRWISE, encode_data, make_noise, preprocess_data, summarize_result


@pytest.fixture
def frame():
    a, b, c = make_noise(3000, 3)
    incomplete = pd.array(np.where(np.arange(3000) < 2000, (9 * c).round(), np.nan), dtype="Int64")
    return pd.DataFrame(
        {
            "a.b": a,
            "b": b,
            "total": a + b,
            "almost": a - b + (np.arange(3000) == 2990),
            "incomplete": incomplete,
            "twice": 2 * incomplete,
            "word": pd.Categorical(np.where(c > a, "up", "down")),
            "year": pd.Categorical(2020 + np.arange(3000) // 300),
        },
        index=pd.Index(np.arange(3000)[::-1] * 7, name="key"),
    )


@pytest.mark.parametrize("policies", [FILL, PAIRWISE])
def test_file_read_in_batches_matches_frame(frame, policies, tmp_path, monkeypatch):
    frame = frame.drop(columns="year")
    frame.to_parquet(tmp_path / "table.parquet", row_group_size=700)
    expected = preprocess_data(frame, **policies)
    assert expected.info.exclusions.collinear[0] == "total"
    assert "almost" in expected.labels
    monkeypatch.setattr(sample, "_CHUNK_CELLS", 2000)
    table = open_table(str(tmp_path / "table.parquet"))
    table.batch_cells = 1
    assert summarize_result(preprocess_data(table, **policies)) == summarize_result(expected)


def test_directory_includes_partition_columns(frame, tmp_path):
    frame.to_parquet(tmp_path, partition_cols=["year"])
    (tmp_path / "_SUCCESS").touch()
    assert summarize_result(preprocess_data(tmp_path, **FILL)) == summarize_result(
        preprocess_data(frame, **FILL)
    )
    assert encode_data(open_table(tmp_path).select(np.array([7]))) == encode_data(frame[["year"]])


def test_pickled_selection_contains_no_cells(frame, tmp_path):
    frame.to_parquet(tmp_path / "table.parquet")
    serialized = pickle.dumps(open_table(tmp_path / "table.parquet").select(np.array([1, 2])))
    assert len(serialized) < 8 * len(frame) / 2
    assert (
        pickle.loads(serialized).read(np.array([0]))[0].values[:, 0].tolist() == frame["b"].tolist()
    )


def test_path_expands_home_directory(frame, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    frame.to_parquet(tmp_path / "table.parquet")
    assert open_table("~/table.parquet").n_rows == len(frame)


def test_invalid_paths_raise(tmp_path):
    with pytest.raises(FileNotFoundError, match="does not exist"):
        open_table(tmp_path / "absent")
    with pytest.raises(ValueError, match="0 row"):
        open_table(tmp_path)
    (tmp_path / "table.csv").write_text("a,b\n1,2\n3,4\n")
    with pytest.raises(ValueError, match=r"not a Parquet file.*read_csv"):
        open_table(tmp_path / "table.csv")


def test_files_may_differ_in_types_and_columns(tmp_path):
    pd.DataFrame({"x": [3, 1], "y": None}).to_parquet(tmp_path / "1.parquet")
    pd.DataFrame({"z": [7], "y": ["a"], "x": [1.5]}).to_parquet(tmp_path / "2.parquet")
    assert encode_data(tmp_path, num_bins=3, **PAIRWISE) == [[2, 0, 1], *[[None, None, 0]] * 2]


def test_int96_timestamps_after_2262_do_not_overflow(tmp_path):
    table = pa.table({"x": np.array(["9999-12-31", "2000-01-01", "2300-01-01"], "M8[us]")})
    path = tmp_path / "table.parquet"
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert encode_data(path, num_bins=3) == [[2, 0, 1]]


def test_index_stored_in_only_some_files_is_ignored(tmp_path):
    pd.DataFrame({"x": [1, 2]}).to_parquet(tmp_path / "1.parquet")
    pd.DataFrame({"x": [3, 4, 5]}, index=[7, 9, 4]).to_parquet(tmp_path / "2.parquet")
    assert list(open_table(tmp_path).labels) == ["x"]


def test_text_types_may_differ_between_files(tmp_path):
    types = [
        pa.string(),
        pa.large_string(),
        pa.string_view(),
        pa.dictionary(pa.int8(), pa.string()),
    ]
    for index, text_type in enumerate(types):
        column = pa.array(["b", "a"], text_type)
        pq.write_table(pa.table({"x": column}), tmp_path / f"{index}.parquet")
    assert encode_data(tmp_path) == [[1, 0] * 4]


def write_with_duckdb(frame, path, key):
    duckdb.from_df(frame).write_parquet(str(path), partition_by=[key])


@pytest.mark.parametrize(
    "write",
    [
        lambda frame, path, key: pl.from_pandas(frame).write_parquet(path, partition_by=key),
        lambda frame, path, key: frame.to_parquet(path, partition_cols=[key]),
        write_with_duckdb,
    ],
    ids=["polars", "pandas", "duckdb"],
)
@pytest.mark.parametrize(
    "keys", [[3, 20, 3, 20], ["a/b", "c d", None, "c d"], [True, False, False, True]]
)
def test_partitioned_directory_matches_frame(write, keys, tmp_path):
    frame = pd.DataFrame({"row": [0, 1, 2, 3], "key": keys})
    write(frame, tmp_path / "table", "key")
    rows, states = encode_data(tmp_path / "table", num_bins=4)
    assert [states[rows.index(row)] for row in range(4)] == encode_data(frame)[1]


def test_directories_at_or_above_the_path_add_no_column(tmp_path):
    (directory := tmp_path / "run=7").mkdir()
    pd.DataFrame({"x": [1, 2]}).to_parquet(directory / "table.parquet")
    assert list(open_table(directory / "table.parquet").labels) == ["x"]
    assert list(open_table(directory).labels) == ["x"]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_ordered_categories_keep_their_order(library, tmp_path):
    levels, path = ["low", "medium", "high"], tmp_path / "table.parquet"
    frame = pd.DataFrame({"x": pd.Categorical(["high", "low", "medium", "low"], levels, True)})
    if library == "pandas":
        frame.to_parquet(path, row_group_size=2)
    else:
        pl.from_pandas(frame).cast(pl.Enum(levels)).write_parquet(path, row_group_size=2)
    assert encode_data(path) == [[2, 0, 1, 0]]


def test_blank_rows_of_a_file_are_dropped(frame, tmp_path, monkeypatch):
    frame = frame.drop(columns="year").reset_index(drop=True).reindex(range(-900, 3100))
    frame.to_parquet(tmp_path / "table.parquet", row_group_size=700)
    monkeypatch.setattr(sample, "_CHUNK_CELLS", 2000)
    actual = preprocess_data(tmp_path / "table.parquet")
    assert actual.info.exclusions.collinear == ("total",)
    assert summarize_result(actual) == summarize_result(preprocess_data(frame))
