"""Eigenpairs of a large symmetric matrix, by an in-place reduction to band form.

LAPACK's one-stage reduction spends half its operations on matrix-vector products. This one, the
first stage of Bischof, Lang and Sun's successive band reduction, uses only matrix products.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._linalg.lapack import (
    call_blas,
    call_factorization,
    call_lapack,
    get_integer_type,
)
from entropic_scree._runtime import ProgressCallback, load_scipy_blas, map_in_threads

# A wider band makes the matrix products more efficient, and the serial second stage slower.
BANDWIDTH = 48
# LAPACK's second stage is faster if the band's columns are an odd number of whole cache lines.
_BAND_STRIDE = BANDWIDTH + 8
# Each iteration multiplies a vector's error by its eigenvalue's error over its gap.
_INVERSE_ITERATION_COUNT = 3
# A square of this edge and its transpose fit in the L2 cache together.
_TRANSPOSE_EDGE = 128


@dataclass(frozen=True)
class BandReduction:
    """The factorisation A = Q B Qᵀ, where B is banded and Q is a product of block reflectors.

    The reflectors overwrite the part of `matrix` above its diagonal. The diagonal and the lower
    triangle keep their values. Fortran sees the C-order array transposed, so LAPACK calls name the
    overwritten triangle "L".
    """

    matrix: FloatArray
    band: FloatArray
    """`band[j, k]` is B[j + k, j]."""
    reflector_factors: list[FloatArray]
    """Each panel's triangular factor T, where its block reflector is I - V T Vᵀ."""

    @classmethod
    def compute(cls, matrix: FloatArray, report_progress: ProgressCallback) -> Self:
        """Reduce a symmetric, C-order matrix. It can be interrupted between BLAS calls."""
        size, diagonal = len(matrix), matrix.diagonal().copy()
        factors = []
        for start in range(0, size - BANDWIDTH, BANDWIDTH):
            factors.append(_reduce_panel(matrix, start))
            report_progress(1 - (1 - (start + BANDWIDTH) / size) ** 3)
        band = np.zeros((size, BANDWIDTH + 1))
        for offset in range(min(size, BANDWIDTH + 1)):
            band[: size - offset, offset] = matrix.diagonal(offset)
        np.fill_diagonal(matrix, diagonal)
        return cls(matrix, band, factors)

    def compute_eigenvalues(self) -> FloatArray:
        """Return every eigenvalue, in descending order."""
        size, band = len(self.band), np.pad(self.band, [(0, 0), (0, _BAND_STRIDE - BANDWIDTH - 1)])
        diagonal, off_diagonal, work = np.empty((3, size))

        def solve_band() -> None:
            outputs = (diagonal, off_diagonal, work, 1, work)
            call_lapack("dsbtrd", "N", "L", size, BANDWIDTH, band, _BAND_STRIDE, *outputs)
            call_lapack("dsterf", size, diagonal, off_diagonal)

        _run_interruptibly(solve_band)
        return diagonal[::-1].copy()

    def compute_eigenvectors(
        self, eigenvalues: FloatArray, report_progress: ProgressCallback
    ) -> FloatArray:
        """Return a unit column for each of these simple eigenvalues, by inverse iteration on B."""
        size = len(self.matrix)
        general_band = self._build_general_band()

        def iter_eigenvalues() -> Iterator[float]:
            for index, eigenvalue in enumerate(eigenvalues):
                report_progress(index / len(eigenvalues))
                yield eigenvalue

        load_scipy_blas()  # before its thread count is read and limited
        solve = partial(self._compute_band_eigenvector, general_band)
        vectors = np.reshape(map_in_threads(solve, iter_eigenvalues()), (-1, size))
        work = np.empty((len(vectors), BANDWIDTH))
        for index, factor in reversed(list(enumerate(self.reflector_factors))):
            start, end = index * BANDWIDTH, (index + 1) * BANDWIDTH
            shape = (size - end, len(vectors), len(factor), len(factor))
            reflector = (self.matrix[start:, end:], size, factor, len(factor))
            call_lapack("dgemqrt", "L", "N", *shape, *reflector, vectors[:, end:], size, work)
        return vectors.T

    def restore_matrix(self) -> None:
        """Overwrite the reflectors with the matrix's values. This ends the reduction's use."""
        for top in range(0, len(self.matrix), _TRANSPOSE_EDGE):
            rows = slice(top, top + _TRANSPOSE_EDGE)
            square = self.matrix[rows, rows]
            np.copyto(square, square.T, where=~np.tri(len(square), dtype=bool))
            for left in range(0, top, _TRANSPOSE_EDGE):
                columns = slice(left, left + _TRANSPOSE_EDGE)
                self.matrix[columns, rows] = self.matrix[rows, columns].T

    def _build_general_band(self) -> FloatArray:
        """Return B in LAPACK's general band storage, with extra rows for pivoting's fill-in."""
        size, diagonal_row = len(self.band), 2 * BANDWIDTH
        general_band = np.zeros((size, 3 * BANDWIDTH + 1))
        general_band[:, diagonal_row:] = self.band
        for offset in range(1, min(size, BANDWIDTH + 1)):
            general_band[offset:, diagonal_row - offset] = self.band[:-offset, offset]
        return general_band

    def _compute_band_eigenvector(self, general_band: FloatArray, eigenvalue: float) -> FloatArray:
        size, factors = len(self.band), general_band.copy()
        diagonal, pivots = factors[:, 2 * BANDWIDTH], np.empty(size, get_integer_type())
        diagonal -= eigenvalue
        widths = (BANDWIDTH, BANDWIDTH)
        call_factorization("dgbtrf", size, size, *widths, factors, factors.shape[1], pivots)
        # The shifted matrix is singular to rounding, so a pivot can be exactly 0.
        min_pivot = np.finfo(np.float64).eps * (np.abs(self.band[:, 0]).max() or 1.0)
        diagonal[np.abs(diagonal) < min_pivot] = min_pivot

        vector: FloatArray = np.random.default_rng(0).standard_normal(size)
        for _ in range(_INVERSE_ITERATION_COUNT):
            system = (factors, factors.shape[1], pivots, vector, size)
            call_lapack("dgbtrs", "N", size, *widths, 1, *system)
            vector /= np.linalg.norm(vector)
        return vector


def _reduce_panel(matrix: FloatArray, start: int) -> FloatArray:
    """Annihilate one panel outside the band, update the trailing matrix, and return the factor T.

    Each NumPy array here is the transpose of the Fortran matrix that it holds.
    """
    size, end = len(matrix), start + BANDWIDTH
    panel, trailing = matrix[start:end, end:], matrix[end:, end:]
    length = len(trailing)
    width = min(length, BANDWIDTH)
    factor, work = np.zeros((width, width)), np.empty((width, BANDWIDTH))
    call_lapack("dgeqrt", length, BANDWIDTH, width, panel, size, factor, width, work)
    v = panel[:width].copy()
    v[:, :width] = np.triu(v[:, :width], 1) + np.eye(width)

    # With X = A V T and W = X - V (Tᵀ Vᵀ X) / 2, the two-sided update is A - V Wᵀ - W Vᵀ.
    # NumPy's products would run on a second thread pool, which competes with SciPy's.
    vt, w, inner = v.copy(), np.empty_like(v), np.empty((width, width))
    tall, square = (length, width), (width, width)
    call_blas("dtrmm", "R", "U", "N", "N", *tall, 1.0, factor, width, vt, length)
    call_blas("dsymm", "L", "L", *tall, 1.0, trailing, size, vt, length, 0.0, w, length)
    call_blas("dgemm", "T", "N", *square, length, 1.0, vt, length, w, length, 0.0, inner, width)
    call_blas("dgemm", "N", "N", *tall, width, -0.5, v, length, inner, width, 1.0, w, length)
    call_blas("dsyr2k", "L", "N", *tall, -1.0, v, length, w, length, 1.0, trailing, size)
    return factor


def _run_interruptibly(function: Callable[[], None]) -> None:
    """Run a long native call on another thread, so that Ctrl-C reaches this one.

    After an interrupt, the call finishes in the background, so it must use only private buffers.
    """
    outcome: Future[None] = Future()

    def run_function() -> None:
        try:
            function()
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=run_function, daemon=True)
    thread.start()
    thread.join()
    outcome.result()
