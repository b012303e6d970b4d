import pickle
import subprocess
import sys

import numpy as np
import pytest

from entropic_scree._native import Codes, encode_columns


def create_codes(state_counts, *columns):
    data = np.concatenate([column.view(np.uint8) for column in columns])
    return Codes(len(columns[0]), state_counts, [column.nbytes for column in columns], data)


def test_pickle_puts_uint8_and_uint32_codes_in_one_buffer():
    narrow, wide = (np.arange(600) % 4).astype(np.uint8), np.arange(600, dtype="<u4") % 300
    buffers = []
    header = pickle.dumps(create_codes([3, 300], narrow, wide), 5, buffer_callback=buffers.append)
    copy = pickle.loads(header, buffers=buffers)
    assert len(header) < 600
    assert (copy.count_states().tolist(), copy.count_missing().tolist()) == ([3, 300], [150, 0])
    np.testing.assert_array_equal([copy.get_column(0), copy.get_column(1)], [narrow, wide])


@pytest.mark.parametrize(
    ("state_counts", "byte_counts"),
    [([2], [4]), ([2, 2], [4, 5]), ([2, 2], [4]), ([2, 3], [4, 4]), ([2, 0], [4, 4])],
)
def test_inconsistent_layout_raises(state_counts, byte_counts):
    with pytest.raises(ValueError, match="damaged"):
        Codes(4, state_counts, byte_counts, np.arange(8, dtype=np.uint8) % 2)


def encode_values(values, bins, *, isolate_ties=True):
    codes, _, fingerprints = encode_columns(
        [(values, None, False)],
        n_rows=len(values),
        bins=bins,
        fingerprints=True,
        thread_count=1,
        isolate_ties=isolate_ties,
    )
    return codes, fingerprints


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.uint64])
def test_take_accepts_index_arrays(dtype):
    codes = encode_values(np.arange(12).reshape(4, 3) % 5, 9)[0]
    taken = codes.take(np.array([2, 0], dtype)).take_rows(np.array([3, 0, 3], dtype), 1)
    assert [taken.get_column(index).tolist() for index in (0, 1)] == [[0, 1, 0], [1, 0, 1]]
    with pytest.raises(IndexError, match="range"):
        codes.take_rows(np.array([4], dtype), 1)


@pytest.mark.parametrize("tied_fraction", [0.15, 0.5, 0.9])
@pytest.mark.parametrize("tied_values", [[-9], [9], [0.3], [-1, 1]])
def test_heavy_ties_get_their_own_states(tied_fraction, tied_values):
    rng = np.random.default_rng(0)
    is_tied = rng.random(3001) < tied_fraction
    values = np.where(is_tied, rng.choice(tied_values, 3001), rng.normal(size=3001))
    states = encode_values(values, 20)[0].get_column(0).astype(int)
    for value in tied_values:
        np.testing.assert_array_equal(states == states[values == value][0], values == value)
    assert states.max() < 20
    assert (np.diff(states[np.argsort(values)]) >= 0).all()
    assert np.bincount(states[~is_tied]).max() < 1.5 * 3001 / 20
    negated = encode_values(-values, 20)[0].get_column(0)
    # Only a value at the exact centre of a run between ties can fall on either side.
    assert np.count_nonzero(negated != states.max() - states) <= len(tied_values) + 1


def test_tie_rule_keeps_at_most_bins_states():
    values = np.concatenate([np.repeat([1.0, 3.0, 5.0], 30), np.linspace(0.1, 5.9, 12)])
    assert encode_values(values, 4)[0].count_states().tolist() == [4]


def test_tie_rule_keeps_published_cuts_without_heavy_ties():
    values = np.random.default_rng(0).normal(size=1000).round(2)
    actual, expected = (encode_values(values, 10, isolate_ties=b)[0] for b in (True, False))
    np.testing.assert_array_equal(actual.get_column(0), expected.get_column(0))


def test_fingerprint_depends_on_values_but_not_on_dtype_or_neighbours():
    values = np.arange(100) % 7 + 3
    beside_floats = np.column_stack([values, values + 0.5, values + 1])
    fingerprints = encode_values(beside_floats, 5)[1]
    np.testing.assert_array_equal(encode_values(values.astype(np.uint8), 5)[1][0], fingerprints[0])
    assert len(np.unique(fingerprints, axis=0)) == 3


ADDRESS_LIMIT_PROGRAM = """
import resource, numpy as np, psutil
from entropic_scree import _native
table = np.random.default_rng(0).normal(size=(400_000, 4))
blocks = [(table, None, False), (table[:, 0], None, True)]
for megabytes in (0, 5, 12, 20, 28, 36, 48, 64, 4000):
    limit = psutil.Process().memory_info().vms + megabytes * 2**20
    resource.setrlimit(resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))
    try:
        codes = _native.encode_columns(
            blocks, n_rows=len(table), bins=70, fingerprints=True, thread_count=2
        )[0]
        _native.count_pairs(codes, instruction_set="portable", thread_count=2)
        print("completed")
    except MemoryError:
        print("MemoryError")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_AS is enforced only on Linux")
def test_address_space_limit_raises_memory_error():
    outcomes = subprocess.check_output([sys.executable, "-c", ADDRESS_LIMIT_PROGRAM], text=True)
    assert outcomes.split()[::8] == ["MemoryError", "completed"]
