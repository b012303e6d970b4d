"""The kernel against the plain reference, on each instruction set that this CPU has."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reference
from entropic_scree import _native
from entropic_scree._pairwise import LocalBackend, compute_pair_matrices, local_backend
from entropic_scree._pairwise.matrices import DTYPES, ISA_VARIABLE
from entropic_scree._pairwise.tiles import list_triangle_tiles
from entropic_scree._runtime import ExecutionContext

seeds = st.integers(0, 2**32)
missing_fractions = st.sampled_from([0, 0, 0.05, 0.6])


def create_table(seed, row_count, state_counts, missing_fraction=0):
    """Dependent, unevenly filled columns with at most these numbers of states."""
    rng = np.random.default_rng(seed)
    shape = (row_count, len(state_counts))
    draws = np.where(rng.random(shape) < 0.4, rng.random((row_count, 1)), rng.random(shape))
    table = np.floor(draws ** rng.choice([1, 1, 6], len(state_counts)) * state_counts)
    table[rng.random(shape) < missing_fraction * rng.integers(0, 2, len(state_counts))] = np.nan
    return table


def encode_table(table):
    blocks = [(table, None, True)]
    return _native.encode_columns(
        blocks, n_rows=len(table), bins=2, fingerprints=False, thread_count=1
    )[0]


def count_with(instruction_set, left, right=None, thread_count=2):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(ISA_VARIABLE, instruction_set)
        return compute_pair_matrices(left, right, DTYPES, thread_count)


def assert_matches_reference(table, checked_columns=slice(None)):
    codes = encode_table(table)
    columns = [
        [None if np.isnan(v) else v for v in column] for column in table.T[checked_columns].tolist()
    ]
    information, similarity, sparse_pairs = reference.compute_matrices(columns)
    baseline = count_with("portable", codes, thread_count=1)
    for kind, expected in {"information": information, "similarity": similarity}.items():
        actual = baseline.matrices[kind][checked_columns][:, checked_columns]
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12)
    assert (
        count_with("portable", encode_table(table[:, checked_columns])).sparse_pairs == sparse_pairs
    )
    assert 0 <= baseline.matrices["similarity"].min() <= baseline.matrices["similarity"].max() <= 1

    split = len(codes) // 3
    left, right = codes.take(range(split)), codes.take(range(split, len(codes)))
    for thread_count, name in enumerate(_native.list_instruction_sets(), 2):
        dense, across = (
            count_with(name, codes, None, thread_count),
            count_with(name, right, left, thread_count),
        )
        for kind, matrix in baseline.matrices.items():
            np.testing.assert_array_equal(dense.matrices[kind], matrix.T)
            np.testing.assert_array_equal(
                count_with(name, left, right).matrices[kind], matrix[:split, split:]
            )
        np.testing.assert_array_equal(
            across.matrices["similarity"], baseline.matrices["similarity"][split:, :split]
        )


@given(
    seeds,
    st.sampled_from([2, 3, 15, 16, 17, 63, 64, 65, 255, 256, 257, 511, 513]),
    st.lists(st.sampled_from([1, 2, 3, 5, 9, 22, 60, 300]), min_size=2, max_size=8),
    missing_fractions,
)
def test_kernel_matches_reference_at_word_boundaries(
    seed, row_count, state_counts, missing_fraction
):
    assert_matches_reference(create_table(seed, row_count, state_counts, missing_fraction))


@settings(max_examples=15)
@given(seeds, st.sampled_from([2, 3, 5, 18, 33]), st.integers(-1, 2), missing_fractions)
def test_kernel_matches_reference_at_panel_boundaries(
    seed, state_counts, excess_width, missing_fraction
):
    width = 512 // (state_counts - 1) + excess_width
    table = create_table(seed, 150, [state_counts] * width, missing_fraction)
    assert_matches_reference(table, [0, 1, width // 2, width - 3, width - 2, width - 1])


@settings(max_examples=10)
@given(
    seeds,
    st.sampled_from([4096, 4097, 8193, 16384, 16385, 65280, 65281, 65535, 65536]),
    st.lists(st.sampled_from([2, 4, 40, 146, 255, 256, 257]), min_size=3, max_size=4),
    missing_fractions,
)
def test_kernel_matches_reference_at_block_boundaries(
    seed, row_count, state_counts, missing_fraction
):
    assert_matches_reference(create_table(seed, row_count, state_counts, missing_fraction))


def test_kernel_handles_32_bit_counts_and_codes():
    assert_matches_reference(create_table(1, 150_000, [2, 2, 70_000], missing_fraction=0.02))


def test_unknown_instruction_set_raises():
    with pytest.raises(ValueError, match=f"{ISA_VARIABLE} must be one of.*'portable'"):
        count_with("mmx", encode_table(np.eye(3)))


@pytest.mark.parametrize("vector_count", [1, 8, 11])
def test_tile_product_matches_dense_product(monkeypatch, vector_count):
    monkeypatch.setattr(local_backend, "TILE_EDGE", 300)
    codes = encode_table(create_table(2, 80, [2, 5, 7] * 233, missing_fraction=0.6))
    block = np.random.default_rng(0).normal(size=(len(codes), vector_count))
    dense = compute_pair_matrices(codes, None, ["compact_similarity"], 1)
    matrix = dense.matrices["compact_similarity"].astype(float)
    serial, parallel = (
        LocalBackend(ExecutionContext(thread_count)).compute_tiled_matrices(
            codes, ["compact_similarity"]
        )
        for thread_count in (1, 3)
    )
    products = serial.matrices["compact_similarity"]

    assert serial.sparse_pairs == dense.sparse_pairs > 0
    np.testing.assert_allclose(products @ block, matrix @ block, atol=1e-12)
    np.testing.assert_array_equal(products @ block, parallel.matrices["compact_similarity"] @ block)
    centring = np.eye(len(codes)) - 1 / len(codes)
    expected = centring @ matrix @ centring
    np.testing.assert_allclose(products.centred() @ block, expected @ block, atol=1e-12)
    _native.centre_matrix(matrix, 2)
    np.testing.assert_allclose(matrix, expected, atol=1e-14)
    np.testing.assert_array_equal(matrix, matrix.T)


@pytest.mark.parametrize(("dtype", "tolerance"), [("f2", 1e-4), ("f4", 1e-11)])
@pytest.mark.parametrize("vector_count", [1, 16, 37])
def test_tile_product_handles_each_dtype(dtype, tolerance, vector_count):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(1003, 1003))
    matrix = (matrix + matrix.T).astype(dtype) / 4
    block = rng.normal(size=(vector_count, 1003)).T
    parts = list_triangle_tiles([range(490), range(490, 1003)])
    tiles = [(r.start, c.start, np.ascontiguousarray(matrix[np.ix_(r, c)])) for r, c in parts]
    product = _native.multiply_tiles(tiles, block, 1)
    np.testing.assert_allclose(product, matrix.astype(float) @ block, rtol=0, atol=tolerance)
    np.testing.assert_array_equal(_native.multiply_tiles(tiles, block, 3), product)


@pytest.mark.parametrize("target_count", [1, 5])
def test_few_columns_against_many_match_the_square_matrix(target_count):
    codes = encode_table(create_table(3, 300, [2, 9, 3, 30] * 100, missing_fraction=0.05))
    square = compute_pair_matrices(codes, None, DTYPES, 2).matrices
    targets, others = codes.take(range(target_count)), codes.take(range(target_count, len(codes)))
    for kind, actual in compute_pair_matrices(targets, others, DTYPES, 2).matrices.items():
        np.testing.assert_array_equal(actual, square[kind][:target_count, target_count:])


def test_sparse_pair_gets_sparse_value_but_keeps_its_excess():
    table = np.tile(np.arange(100.0) % 4, (3, 1)).T
    table[:40, 0] = table[60:, 1] = table[40:, 2] = np.nan
    matrices, sparse_pairs = compute_pair_matrices(
        encode_table(table), None, DTYPES, 1, sparse_value=np.nan
    )
    assert sparse_pairs == 2
    for kind in ("information", "similarity", "compact_similarity"):
        assert np.argwhere(np.isnan(np.triu(matrices[kind]))).tolist() == [[0, 1], [0, 2]]
    assert matrices["excess"][0, 1] > 0.5
    assert matrices["excess"][0, 2] == 0


@pytest.mark.parametrize("row_count", [2, 3, 7, 21])
def test_excess_of_constant_columns_is_zero(row_count):
    table = np.column_stack([np.zeros((row_count, 2)), np.arange(row_count) % 2])
    excess = compute_pair_matrices(encode_table(table), None, ["excess"], 1).matrices["excess"]
    np.testing.assert_allclose(excess, 0, atol=0.02)
