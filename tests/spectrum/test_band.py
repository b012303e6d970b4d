import numpy as np
import pytest

from entropic_scree._linalg.band import BANDWIDTH, BandReduction

SIZES = (1, 2, BANDWIDTH, BANDWIDTH + 1, BANDWIDTH + 2, 2 * BANDWIDTH, 2 * BANDWIDTH + 1, 301)


def ignore_progress(fraction):
    pass


@pytest.mark.parametrize("size", SIZES)
def test_eigenpairs_match_eigh_and_the_matrix_is_restored(make_matrix, size):
    matrix = make_matrix(size)
    reduction = BandReduction.compute(matrix.copy(), ignore_progress)
    values = reduction.compute_eigenvalues()
    vectors = reduction.compute_eigenvectors(values[:4], ignore_progress)

    np.testing.assert_allclose(values, np.linalg.eigvalsh(matrix)[::-1], rtol=0, atol=1e-11)
    np.testing.assert_allclose(matrix @ vectors, vectors * values[:4], rtol=0, atol=1e-11)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=0), 1)
    np.testing.assert_array_equal(np.tril(reduction.matrix), np.tril(matrix))
    reduction.restore_matrix()
    np.testing.assert_array_equal(reduction.matrix, matrix)


def test_progress_is_reported_after_each_panel(matrices):
    fractions = []
    BandReduction.compute(matrices["spiked"](5 * BANDWIDTH), fractions.append)
    assert len(fractions) == 4
    assert fractions == sorted(fractions)
    assert 0.99 < fractions[-1] <= 1
