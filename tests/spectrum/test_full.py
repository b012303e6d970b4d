import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from entropic_scree._linalg import BlockLanczos, lapack, orient_vectors
from entropic_scree._linalg.band import BandReduction
from entropic_scree._options import Options
from entropic_scree._runtime import ExecutionContext
from entropic_scree._spectrum import FullSpectrum, full

SIZE = 600


def compute_spectrum(matrix, *, keep_reduction=True):
    spectrum = FullSpectrum.compute(matrix.copy(), Options(), ExecutionContext())
    if not keep_reduction:
        spectrum.compute_matrix()
    return spectrum


@pytest.mark.parametrize(
    ("size", "keep_reduction"), [(2, True), (40, True), (SIZE, True), (SIZE, False)]
)
def test_computed_vectors_never_change(make_matrix, assert_eigenpairs, size, keep_reduction):
    matrix = make_matrix(size)
    spectrum = compute_spectrum(matrix, keep_reduction=keep_reduction)
    counts = (0, 2, 5, 12, 50)
    snapshots = [spectrum.compute_leading_vectors(min(count, size)).copy() for count in counts]
    vectors = spectrum.compute_leading_vectors(size)

    assert_eigenpairs(matrix, spectrum.eigenvalues, vectors)
    for snapshot in snapshots:
        np.testing.assert_array_equal(snapshot, vectors[:, : snapshot.shape[1]])
    assert np.shares_memory(vectors, spectrum.compute_leading_vectors(size))
    np.testing.assert_array_equal(spectrum.compute_matrix(), matrix)
    arrays = vectors, spectrum.compute_matrix(), spectrum.eigenvalues
    assert not any(array.flags.writeable for array in arrays)


@pytest.mark.parametrize("keep_reduction", [True, False])
def test_iterative_solvers_match_eigh_in_the_bulk(matrices, monkeypatch, keep_reduction):
    monkeypatch.delattr(full, "compute_dense_eigenvectors")
    monkeypatch.setattr(full, "_MAX_BASIS_FRACTION", 0 if keep_reduction else 1)
    matrix = matrices["spiked"](SIZE)
    expected = orient_vectors(np.linalg.eigh(matrix)[1][:, :-9:-1])
    spectrum = compute_spectrum(matrix, keep_reduction=keep_reduction)
    for count in (3, 8):
        actual = spectrum.compute_leading_vectors(count)
        np.testing.assert_allclose(actual, expected[:, :count], rtol=0, atol=1e-10)


def test_nearly_repeated_eigenvalues_get_orthogonal_vectors(assert_eigenpairs, monkeypatch):
    monkeypatch.delattr(full, "compute_dense_eigenvectors")
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(SIZE, SIZE))).Q
    matrix = basis * np.r_[9 + 2e-9 * np.arange(8), np.linspace(0, 1, SIZE - 8)] @ basis.T
    spectrum = compute_spectrum(matrix := (matrix + matrix.T) / 2)
    spectrum.compute_leading_vectors(3)
    assert_eigenpairs(matrix, spectrum.eigenvalues, spectrum.compute_leading_vectors(8))


def test_similarities_do_not_depend_on_the_reduction(matrices):
    spectrum = compute_spectrum(matrices["spiked"](SIZE))
    rows, columns = np.array([599, 3, 250]), np.arange(SIZE)
    before = spectrum.compute_similarities(rows, columns)
    spectrum.compute_matrix()
    np.testing.assert_array_equal(spectrum.compute_similarities(rows, columns), before)


def test_interrupted_restore_is_repeated(matrices, assert_eigenpairs, monkeypatch):
    def restore_and_interrupt(reduction):
        reduction.matrix[0] = reduction.matrix[:, 0]
        raise KeyboardInterrupt

    spectrum = compute_spectrum(matrix := matrices["spiked"](SIZE))
    with monkeypatch.context() as patch:
        patch.setattr(BandReduction, "restore_matrix", restore_and_interrupt)
        with pytest.raises(KeyboardInterrupt):
            spectrum.compute_matrix()
    assert_eigenpairs(matrix, spectrum.eigenvalues, spectrum.compute_leading_vectors(3))
    np.testing.assert_array_equal(spectrum.compute_matrix(), matrix)


def test_missed_copy_of_an_eigenvalue_is_detected(assert_eigenpairs, monkeypatch):
    monkeypatch.setattr(BlockLanczos, "_may_hide_copies", lambda *_: False)
    matrix = np.diag(np.r_[[90.0] * 12, 80, 70, 60, 50, np.linspace(0.9, 1.1, SIZE - 16)])
    spectrum = compute_spectrum(matrix)
    assert_eigenpairs(matrix, spectrum.eigenvalues, spectrum.compute_leading_vectors(12))


def test_workspace_overflow_is_avoided(make_matrix, assert_eigenpairs, monkeypatch):
    assert lapack._compute_dsyevd_workspace_length(32_767, 32_767) is None
    monkeypatch.setattr(lapack, "_compute_dsyevd_workspace_length", lambda *_: None)
    matrix = make_matrix(150)
    vectors = orient_vectors(lapack.compute_dense_eigenvectors(matrix.copy(), 150))
    assert_eigenpairs(matrix, np.linalg.eigvalsh(matrix)[::-1], vectors)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_copy_needs_no_new_reduction(matrices, monkeypatch, clone):
    spectrum = compute_spectrum(matrices["equal_groups"](SIZE))
    spectrum.compute_leading_vectors(3)
    monkeypatch.delattr(BandReduction, "compute")
    copied = clone(spectrum)
    assert not copied.compute_matrix().flags.writeable
    np.testing.assert_array_equal(
        copied.compute_leading_vectors(6), spectrum.compute_leading_vectors(6)
    )


def test_misaligned_pickle_buffers_are_realigned(matrices):
    spectrum, buffers = compute_spectrum(matrices["spiked"](SIZE)), []
    pickled = pickle.dumps(spectrum, 5, buffer_callback=buffers.append)
    misaligned = [memoryview(b"-" + buffer.raw())[1:] for buffer in buffers]
    assert pickle.loads(pickled, buffers=misaligned).compute_matrix().flags.aligned


def test_one_dense_solve_serves_later_requests(matrices, assert_eigenpairs, monkeypatch):
    spectrum = compute_spectrum(matrix := matrices["spiked"](SIZE), keep_reduction=False)
    spectrum.compute_leading_vectors(20)
    monkeypatch.delattr(full, "compute_dense_eigenvectors")
    monkeypatch.delattr(full, "BlockLanczos")
    assert_eigenpairs(matrix, spectrum.eigenvalues, spectrum.compute_leading_vectors(60))


def test_threads_get_the_same_vectors(matrices):
    spectrum = compute_spectrum(matrices["equal_groups"](SIZE))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(spectrum.compute_leading_vectors, (4, 2, 7, 4)))
    for vectors in results:
        np.testing.assert_array_equal(vectors, spectrum.compute_leading_vectors(vectors.shape[1]))
