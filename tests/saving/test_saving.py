import dataclasses
import datetime as dt
import enum
import io
import json
import pickle
import zipfile
from decimal import Decimal
from fractions import Fraction
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import entropic_scree as es
from block_tables import MIXED, make_block_table
from entropic_scree._serialization import archive as archive_module
from entropic_scree._serialization.archive import FORMAT_VERSION

TABLE, _ = make_block_table([4, 3], noise=1, rows=300)
ATTRIBUTES = [
    name
    for name in dir(es.ScreeResult)
    if not name.startswith("_") and not callable(getattr(es.ScreeResult, name, None))
]
EXACT = {"check_exact": True, "check_index_type": True}


def assert_same(actual, expected):
    assert isinstance(actual, type(expected))
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(actual, expected, check_column_type=True, **EXACT)
    elif isinstance(expected, pd.Series):
        pd.testing.assert_series_equal(actual, expected, **EXACT)
    elif isinstance(expected, pd.Index):
        pd.testing.assert_index_equal(actual, expected, exact=True)
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(actual, expected, strict=True)
        assert not actual.flags.writeable
    elif dataclasses.is_dataclass(expected):
        assert_same(vars(actual), vars(expected))
    elif isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for key, value in expected.items():
            assert_same(actual[key], value)
    else:
        assert actual == expected


@pytest.fixture
def path(tmp_path):
    return tmp_path / "result.scree"


@pytest.fixture
def saved_path(path):
    es.scree(TABLE).save(path)
    return path


def assert_round_trip(result, path):
    result.save(path)
    loaded = es.load(path)
    for name in ATTRIBUTES:
        assert_same(getattr(loaded, name), getattr(result, name))
    return loaded


def rewrite_archive(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, data)


@pytest.mark.parametrize(
    "options",
    [
        {"numeric_missing": "median_indicator", "categorical_missing": "category"},
        {"rank_rule": "published", "bipolar_top_n": 0.2, "categorical": ["b1_2"]},
        {"spectrum": "leading", "num_bins": 300, "num_cores": 1},
        {"spectrum": "leading", "numeric_missing": "median_indicator"},
        {"covariates": "b1_1", "missing_values": {"b1_0": [-99]}},
        {"extract_eigenvectors": False, "extract_bipolar_modules": False},
    ],
)
def test_loaded_result_behaves_like_the_original(path, options):
    table, _ = make_block_table([8, 8, 6], kinds=MIXED, noise=4, rows=900)
    table = table.assign(copy=table["b1_0"], constant=1)
    table.loc[::9, ["b2_0", "b2_3"]] = None
    policies = {"numeric_missing": "pairwise", "categorical_missing": "pairwise"}
    original = es.scree(table, return_processed_data=True, **policies | options)
    loaded = assert_round_trip(original, path)

    for operation in (
        lambda result: result.groups(3),
        lambda result: result.representatives(2, n=5),
        lambda result: result.neighbours("b1_0"),
        lambda result: result.place(table, ["copy", "b2_0"]),
        lambda result: result.update(5, 7).measurement_map().points,
        lambda result: str(result.summary()),
    ):
        assert_same(operation(loaded), operation(original))
    assert_round_trip(loaded.update(4, 6, n_factors=2, bipolar_top_n=2), path)


def test_further_axes_are_computed_after_loading(path):
    original = es.scree(make_block_table([300, 200, 40], rows=200)[0])
    original.save(path)

    assert path.stat().st_size < 0.55 * original.similarity_matrix.to_numpy().nbytes
    assert_same(es.load(path).measurement_map(6).points, original.measurement_map(6).points)


INDEXES = {
    "range": pd.RangeIndex(16, 0, -2, name="n"),
    "integers": pd.Index([5, 3, 2**62, -1, 0, 9, 8, 7]),
    "floats": pd.Index(np.float32([0.1, 1, 2, 3, 4, 5, 6, np.inf])),
    "text": pd.Index(["âge", "年齢", "😀", "a\nb", "a\0", "", "1", '"'], name=("x", 1)),
    "tuples": pd.Index([("a", (i, None)) for i in range(8)], tupleize_cols=False),
    "multi": pd.MultiIndex.from_product([["a", "b"], range(4)], names=["scale", None]),
    "days": pd.date_range("2020-03-26", periods=8, tz="Europe/Berlin"),
    "offset": pd.date_range("2020-01-01T00:00:00.000000001+05:30", periods=8),
    "durations": pd.timedelta_range("1h", periods=8),
    "periods": pd.period_range("2020Q1", periods=8, freq="Q"),
    "intervals": pd.interval_range(0, 8),
    "categories": pd.CategoricalIndex(list("hgfedcba"), ordered=True),
    "mixed": pd.Index([1, "1", 1.5, b"1", (1,), frozenset([1]), 2**70, 1j], dtype=object),
    "objects": pd.Index(
        [
            *(dt.date(2020, 1, 2), dt.datetime(2020, 1, 2, 3), dt.time(1), dt.timedelta(1)),
            *(Decimal("1.10"), Fraction(1, 3), UUID(int=1), np.int8(4)),
        ],
        dtype=object,
    ),
}


@pytest.mark.parametrize("labels", INDEXES.values(), ids=INDEXES)
def test_every_label_type_round_trips(path, labels):
    table = TABLE.set_axis(labels, axis=1)
    original = es.scree(table)
    loaded = assert_round_trip(original, path)
    assert list(map(repr, loaded.retained_features)) == list(map(repr, labels))
    assert_same(loaded.place(table, labels[:2]), original.place(table, labels[:2]))

    table = table.set_axis(labels.take(np.arange(len(table)) % 8))
    table.iloc[::7, 0] = np.nan
    options = {"numeric_missing": "median_indicator", "return_processed_data": True}
    assert_round_trip(es.scree(table, **options), path)


@pytest.mark.parametrize("policy", ["fill", "pairwise"])
def test_processed_data_keeps_its_types(path, policy):
    rng = np.random.default_rng(0)
    day = pd.Timestamp("2020-01-01")
    makers = [
        *(lambda x, t=t: x.astype(t) for t in ("uint8", "float32", "Int16", "Float32", object)),
        *(lambda x, t=t: (x > 1).astype(t) for t in (bool, "boolean", "bool[pyarrow]")),
        *(lambda x, t=t: x.map("abcd".__getitem__).astype(t) for t in (str, "string", object)),
        lambda x: x.astype(pd.CategoricalDtype([3, 2, 1, 0], ordered=True)),
        lambda x: x.astype(pd.SparseDtype(float, 0)),
        lambda x: x.map(Decimal),
        lambda x: x.map(Decimal).astype(pd.ArrowDtype(pa.decimal128(5, 2))),
        lambda x: pd.cut(x, 3),
        lambda x: pd.to_timedelta(x, "D"),
        lambda x: day + pd.to_timedelta(x, "D"),
        lambda x: (day + pd.to_timedelta(x, "D")).dt.tz_localize("America/New_York"),
        lambda x: (day + pd.to_timedelta(x, "D")).dt.to_period("D"),
        lambda x: (day + pd.to_timedelta(x, "D")).dt.date,
    ]
    columns = [make(pd.Series(rng.integers(4, size=200))) for make in makers * 2]
    columns[len(makers) :] = [column.shift() for column in columns[len(makers) :]]
    table = pd.DataFrame(dict(enumerate(columns))).assign(constant=0)
    fills = {"numeric_missing": "median_indicator", "categorical_missing": "category"}
    policies = fills if policy == "fill" else dict.fromkeys(fills, "pairwise")

    loaded = assert_round_trip(es.scree(table, return_processed_data=True, **policies), path)
    assert loaded.processed_data.dtypes.iloc[: len(makers)].equals(table.dtypes.iloc[: len(makers)])


def _to_arrow(values, arrow_type):
    return pd.arrays.ArrowExtensionArray(pa.array(values).cast(arrow_type))


UNUSED_VALUE_HOLDERS = {
    "category": pd.Categorical,
    "arrow_string": lambda values: _to_arrow(values, pa.string()),
    "arrow_dictionary": lambda values: _to_arrow(values, pa.dictionary(pa.int8(), pa.string())),
    "arrow_view": lambda values: _to_arrow(values, pa.string_view()),
    "multi_index": lambda values: pd.MultiIndex.from_arrays([values, range(len(values))]),
    "category_level": lambda values: pd.MultiIndex.from_arrays([pd.Categorical(values)] * 2),
}


@pytest.mark.parametrize("kind", UNUSED_VALUE_HOLDERS)
def test_file_holds_no_value_of_filtered_rows(path, kind):
    values = ["WITHDRAWN participant"] * 10 + ["northern district", "southern district"] * 145
    holder = UNUSED_VALUE_HOLDERS[kind](values)
    table = TABLE.assign(constant=1)
    if kind in ("category", "arrow_string", "arrow_dictionary"):
        table["site"] = holder
    result = es.scree(table.set_axis(pd.Index(holder)).iloc[10:], return_processed_data=True)
    result.save(path)

    with zipfile.ZipFile(path) as archive:
        assert not any(b"WITHDRAWN" in archive.read(name) for name in archive.namelist())
    loaded = es.load(path).processed_data
    assert list(loaded.index) == list(result.processed_data.index)
    assert loaded.to_numpy().tolist() == result.processed_data.to_numpy().tolist()


def test_unsupported_label_is_named(saved_path):
    labels = list(enum.Enum("Item", "a b c d e f g h"))
    with pytest.raises(TypeError, match=r"Item\.a.*cannot be saved"):
        es.scree(TABLE.set_axis(labels, axis=1)).save(saved_path)


@pytest.mark.parametrize("failure", [OSError("disk full"), KeyboardInterrupt()])
def test_failed_write_keeps_the_previous_file(saved_path, monkeypatch, failure):
    before, result = saved_path.read_bytes(), es.scree(TABLE.iloc[:, :5])

    def raise_failure(*_, **__):
        raise failure

    monkeypatch.setattr(np, "save", raise_failure)
    with pytest.raises(type(failure)):
        result.save(saved_path)
    assert saved_path.read_bytes() == before
    assert list(saved_path.parent.iterdir()) == [saved_path]


def test_invalid_paths_raise(saved_path):
    result = es.load(saved_path)
    with pytest.raises(FileNotFoundError, match="no directory"):
        result.save(saved_path.parent / "absent" / "result")
    with pytest.raises(IsADirectoryError):
        result.save(saved_path.parent)
    with pytest.raises(FileNotFoundError):
        es.load(saved_path.with_name("absent"))
    with pytest.raises(TypeError, match="path must be"):
        es.load(3)


def test_foreign_files_raise(path):
    np.savez(arrays := io.BytesIO(), x=[1])
    with zipfile.ZipFile(other := io.BytesIO(), "w") as archive:
        archive.writestr("manifest.json", '{"version": 3}')
    for data in b"", b"a,b\n1,2\n", pickle.dumps([1]), arrays.getvalue(), other.getvalue():
        path.write_bytes(data)
        with pytest.raises(ValueError, match="not a saved entropic-scree result"):
            es.load(path)


def test_truncated_files_raise(saved_path):
    data = saved_path.read_bytes()
    for length in [*range(50, len(data), 199), len(data) - 1]:
        saved_path.write_bytes(data[:length])
        with pytest.raises(ValueError, match="truncated"):
            es.load(saved_path)


def test_corrupted_byte_raises_or_has_no_effect(saved_path):
    data, expected, rejected_count = saved_path.read_bytes(), es.load(saved_path), 0
    offsets = range(0, len(data), 23)
    for offset in offsets:
        saved_path.write_bytes(data[:offset] + bytes([data[offset] ^ 0x5A]) + data[offset + 1 :])
        try:
            loaded = es.load(saved_path)
        except ValueError:
            rejected_count += 1
        else:
            assert_same(loaded.similarity_matrix, expected.similarity_matrix)
    assert rejected_count > len(offsets) / 2


def test_newer_format_version_raises(saved_path):
    rewrite_archive(saved_path, lambda manifest, _: manifest.update(version=FORMAT_VERSION + 1))
    with pytest.raises(ValueError, match=rf"newer.*version {FORMAT_VERSION + 1}.*Upgrade"):
        es.load(saved_path)


def _store_object_array(_, members):
    np.save(file := io.BytesIO(), np.array([{}]), allow_pickle=True)
    members["0.npy"] = file.getvalue()


def _declare_huge_array(_, members):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    members["0.npy"] = file.getvalue()


def _set_field(name, value):
    return lambda manifest, _: manifest["result"]["fields"].update({name: value})


def test_manifest_past_the_expansion_limit_is_not_decompressed(saved_path, monkeypatch):
    monkeypatch.setattr(archive_module, "_MAX_COMPRESSED_MANIFEST_BYTES", 1000)
    es.load(saved_path).save(saved_path)  # its manifest is now stored uncompressed
    assert es.load(saved_path).n_factors == 2
    with zipfile.ZipFile(saved_path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", " " * 10**6)
    with pytest.raises(ValueError, match="declare 1,000,000 bytes; the limit"):
        es.load(saved_path)


@pytest.mark.parametrize(
    "change",
    [
        _store_object_array,
        _declare_huge_array,
        _set_field("labels", {"range_index": [0, 10**9, 1, None]}),
        _set_field("labels", {"range_index": [0, 10**12, 1, None]}),
        _set_field("pairs", {"array": 0}),
        lambda _, members: members.pop("1.npy"),
        lambda manifest, _: manifest.pop("version"),
        _set_field("k_roots", 99),
        _set_field("labels", {"builtins.list": []}),
    ],
)
def test_invalid_contents_raise(saved_path, change):
    rewrite_archive(saved_path, change)
    with pytest.raises(ValueError, match="damaged"):
        es.load(saved_path)
