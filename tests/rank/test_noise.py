import numpy as np
import pytest

from entropic_scree._native import Codes
from entropic_scree._pairwise import compute_pair_matrices
from entropic_scree._rank import noise


def encode_states(columns):
    """A negative value is missing."""
    codes = np.array([np.where(c < 0, c.max() + 1, c) for c in columns], "<u4")
    states, lengths = [c.max() + 1 for c in columns], [row.nbytes for row in codes]
    return Codes(len(columns[0]), states, lengths, codes.view(np.uint8).ravel())


def test_shuffle_preserves_missing_cells():
    column = np.tile([0, 1, 2, -1], 50)
    shuffled = encode_states([column]).shuffle_columns([1], 1).get_column(0)
    np.testing.assert_array_equal(shuffled == 3, column < 0)
    np.testing.assert_array_equal(np.bincount(shuffled), [50] * 4)
    assert (shuffled == column).mean() < 0.4


def test_a_row_sample_loses_its_empty_states():
    sample = encode_states(
        [np.array([0, 1, 2, 3, -1, 3]), np.array([0, -1, 1, -1, -1, -1])]
    ).take_rows([1, 3, 4, 5], 1)
    assert [sample.get_column(i).tolist() for i in (0, 1)] == [[0, 1, 2, 1], [0, 0, 0, 0]]
    assert [counts.tolist() for counts in sample.get_state_counts()] == [[1, 2], []]
    assert sample.count_missing().tolist() == [1, 4]
    with pytest.raises(IndexError):
        sample.take_rows([4], 1)


@pytest.mark.parametrize(
    ("states", "observed", "rows_shuffled"),
    [([2], 1, 10_000), ([2, 5, 40], 1, 10_000), ([20], 0.3, 18_000), ([2, 150], 1, 60_000)],
)
def test_the_edges_cover_the_noise_of_a_tall_table(states, observed, rows_shuffled):
    rng = np.random.default_rng(0)
    values = rng.integers(np.resize(states, 60)[:, None], size=(60, 60_000))
    codes = encode_states(np.where(rng.random(values.shape) < observed, values, -1))
    level = noise.measure_noise(codes, 0, 1)
    assert level.measured.n_rows == pytest.approx(rows_shuffled, rel=0.1)
    matrices = compute_pair_matrices(codes, None, ["excess", "similarity"], 1).matrices
    assert 0.65 < np.linalg.eigvalsh(matrices["excess"].astype(float))[-1] / level.edge < 1
    # The mean bias and the column types raise the first few.
    assert np.linalg.eigvalsh(matrices["similarity"])[-4] < level.map_edge < 1.05
