import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from entropic_scree import _native
from entropic_scree._preprocessing import pipeline
from entropic_scree._preprocessing.collinearity import sample
from entropic_scree._runtime import memory
from preparing import FILL, PAIRWISE, make_noise, preprocess_data


@pytest.fixture(autouse=True)
def _use_small_chunks(monkeypatch):
    monkeypatch.setattr(sample, "_CHUNK_CELLS", 2**14)


def find_relations(columns, **options):
    data = columns if isinstance(columns, dict) else dict(enumerate(columns))
    exclusions = preprocess_data(data, missing_values=[], **options).info.exclusions
    sources_of = {r.column: r.sources for r in exclusions.redundancies if r.reason == "collinear"}
    return {column: sources_of.get(column, ()) for column in exclusions.collinear}


def test_later_column_is_dropped_and_sources_are_recorded():
    a, b, c, d = make_noise(3000, 4)
    table = {"total": a + b, "a": a, "c": c, "b": b, "f": 1.8 * c + 32, "d": d, "e": 2 * b - d}
    assert find_relations(table) == {"b": ("total", "a"), "f": ("c",), "e": ("total", "a", "d")}
    assert find_relations(table, check_collinearity=False) == {}


@pytest.mark.parametrize("scale", [1e-300, 1e-9, 1e300])
@pytest.mark.parametrize("scaled", [[0], [3], [0, 1, 2, 3]])
def test_collinearity_is_scale_invariant(scale, scaled):
    a, b, c = make_noise(1000, 3)
    columns = np.array([a, b, c, a - b])
    columns[scaled] *= scale
    assert find_relations(columns) == {3: (0, 1)}


@pytest.mark.parametrize("shifted", [[0], [2], [3], [0, 1, 2, 3]])
def test_collinearity_is_offset_invariant(shifted):
    a, b, c = make_noise(1000, 3)
    columns = np.array([a, b, c, a - b])
    columns[shifted] += 1.7e9
    assert find_relations(columns) == {3: (0, 1)}


def test_values_a_few_ulps_apart_are_not_collinear():
    assert find_relations(1.7e9 + 1e-6 * make_noise(500, 4)) == {}
    assert find_relations((1e6 + 0.2 * make_noise(500, 4)).astype(np.float32)) == {}


@pytest.mark.parametrize("sentinel", [1e9, 1e37, -1e90])
@pytest.mark.parametrize("rows", [[7], slice(0, None, 40)])
def test_shared_outlier_rows_do_not_affect_relations(sentinel, rows):
    columns = make_noise(2000, 6)
    columns[:, rows] = sentinel
    assert find_relations(columns) == {}
    assert find_relations([*columns, columns[1] + columns[4]]) == {6: (1, 4)}


def test_a_sentinel_row_does_not_widen_the_tolerance_of_a_rare_binary():
    columns = np.array([*make_noise(300, 2), np.arange(300) == 5, np.arange(300) == 9])
    columns[:, 100] = 999_999_999
    assert find_relations(columns) == {}


def test_values_from_both_ends_of_the_float_range_raise_no_warning():
    extremes = [0, 5e-324, 1e-200, 1, 1.7e308, -1.7e308]
    for seed in range(10):
        a, b = np.random.default_rng(seed).choice(extremes, (2, 400))
        assert not {0, 1, 2} & find_relations([a, b, *make_noise(400, 1), 0.3 * a + 0.6 * b]).keys()


def test_one_violating_row_rejects_relation_despite_outlier():
    a, b, c = make_noise(20_000, 3)
    almost = a + b
    almost[12_345] += 1e-5
    assert find_relations([a, b, c, almost, 3 * almost]) == {4: (3,)}
    c[12_345], almost[12_345] = 1e9, 7
    assert find_relations([a, b, almost, 3 * almost, c]) == {3: (2,)}


@pytest.mark.parametrize(("error", "expected"), [(2e-8, {3: (0,)}), (3e-7, {}), (1e-4, {})])
def test_the_tolerance_is_relative_to_the_spread(error, expected):
    a, b, c = 50 * make_noise(5000, 3)
    jitter = np.random.default_rng(1).uniform(-error, error, len(a))
    assert find_relations([a, b, c, a + 50 * jitter]) == expected


def test_rare_binaries_are_retained_and_last_dummy_is_dropped():
    rng = np.random.default_rng(0)
    level = np.concatenate([np.arange(40), rng.integers(3, size=10_000)])
    dummies = rng.permutation(level) == np.arange(40)[:, None]
    assert find_relations(dummies[:-1].astype(int)) == {}
    assert find_relations(dummies.astype(int)) == {39: tuple(range(39))}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float32_rounding_is_tolerated_in_any_dtype(dtype):
    parts = (np.exp(2 * make_noise(4000, 70)) + 20).astype(np.float32)
    columns = np.array([*parts, parts[3] + parts[60], parts.sum(axis=0)]).astype(dtype)
    assert find_relations(columns) == {70: (3, 60), 71: tuple(range(70))}


def test_integers_get_no_float32_tolerance():
    a, b = np.random.default_rng(0).integers(10**7, 15 * 10**6, (2, 1000))
    assert find_relations([a, b, a - b, a - b + (np.arange(1000) == 500)]) == {2: (0, 1)}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(3))
def test_many_relations_among_near_copies_and_rare_columns(seed, dtype):
    rng = np.random.default_rng(seed)
    columns, independent, expected = [], [], {}
    for index in range(200):
        kind = rng.integers(6) if index > 5 else 0
        if kind == 1:
            parts = np.sort(rng.choice(independent, 3, replace=False))
            expected[index] = tuple(parts.tolist())
            column = rng.uniform(0.5, 2, 3) @ [columns[part] for part in parts] + 5
        elif kind == 2:
            column = columns[rng.choice(independent)] + 1e-3 * rng.standard_normal(1500)
        elif kind == 3:
            column = 1.0 * np.isin(np.arange(1500), [index, rng.integers(200, 1500)])
        else:
            column = rng.standard_t(3, 1500)
            independent.append(index)
        columns.append(column)
    assert find_relations(np.array(columns, dtype)) == expected


def test_a_low_rank_table_keeps_its_first_columns():
    columns = make_noise(10, 150) @ make_noise(400, 10, seed=1)
    assert find_relations(columns) == dict.fromkeys(range(10, 150), tuple(range(10)))


def test_the_check_needs_more_rows_than_numeric_columns():
    columns = make_noise(12, 11)
    assert find_relations([*columns[:10], columns[0] + columns[1]]) == {10: (0, 1)}
    assert find_relations([*columns, columns[0] + columns[1]]) == {}
    assert find_relations(columns) == {}


def test_repeated_rows_create_no_relation():
    assert find_relations(np.tile(make_noise(320, 300), 6)) == {}


def test_filled_columns_are_checked_and_incomplete_columns_are_not():
    a, b, c = make_noise(500, 3)
    a[::9] = np.nan
    table = {"a": a, "b": b, "twice": 2 * a, "sum": a + b, "c": c, "diff": b - c}
    assert find_relations(table, **FILL) == {"twice": ("a",), "diff": ("b", "c")}
    assert find_relations(table, **PAIRWISE) == {"diff": ("b", "c")}


def test_times_are_numbers_and_declared_codes_are_not():
    days, length = np.random.default_rng(0).integers(1, 900, (2, 300))
    start = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, unit="D")
    table = {"start": start, "days": length, "end": start + pd.to_timedelta(length, unit="D")}
    assert find_relations(table) == {"end": ("start", "days")}
    assert find_relations(table, categorical=["days"]) == {}


def test_unpurged_constants_and_copies_are_collinear():
    a, b = make_noise(100, 2)
    assert find_relations([a, np.ones(100), b, a], purge_constants=False) == {1: (), 3: (0,)}


@pytest.mark.parametrize("large_table_cells", [0, 2**30])
def test_insufficient_memory_raises_before_encoding_a_large_table(large_table_cells, monkeypatch):
    table = scipy.sparse.eye_array(1300, 1200)
    monkeypatch.setattr(memory, "get_available_bytes", lambda: 40e6)
    assert len(preprocess_data(table, check_collinearity=False, low_entropy_thresh=0).codes) == 1200
    monkeypatch.setattr(pipeline, "LARGE_TABLE_CELLS", large_table_cells)
    if not large_table_cells:
        monkeypatch.delattr(_native, "encode_columns")
    with pytest.raises(MemoryError, match=r"1,200 numeric .* 0.05 GB.* 0.04 GB.*collinearity=F"):
        preprocess_data(table)


def test_the_spread_is_the_median_non_zero_distance_from_the_median():
    values = np.array([[0, 0, 0, 0, 5, 9], [1, 2, 4, 8, 16, 1e9], [3] * 6]).T
    assert _native.compute_centres_and_spreads(values, 1).tolist() == [[0, 5], [6, 4], [3, 0]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_relations_are_found_in_a_table_wide_enough_for_float32_factorization(dtype):
    columns = (make_noise(700, 520) + 3).astype(dtype)
    assert find_relations(columns) == {}
    assert find_relations([*columns, columns[2] - columns[511]]) == {520: (2, 511)}
    total = columns.sum(axis=0, dtype=np.float64).astype(dtype)
    assert find_relations([*columns, total]) == {520: tuple(range(520))}


def test_rare_binaries_after_a_dependent_column_are_retained():
    dummies = 1.0 * (np.arange(60) == np.arange(20)[:, None])
    columns = [
        dummies[0],
        dummies[1],
        dummies[0] + dummies[1],
        *dummies[2:],
        dummies[2] - dummies[3],
    ]
    assert find_relations(columns) == {2: (0, 1), 21: (3, 4)}


def test_cleaned_values_are_checked():
    a, b = make_noise(200, 2)
    table = {"a": list(map(str, a)), "b": b, "total": a + b}
    assert find_relations(table) == {"total": ("a", "b")}
