"""The full spectrum: every eigenvalue at once, and eigenvectors on request."""

import threading
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from entropic_scree._arrays import FloatArray, freeze_array
from entropic_scree._linalg import BlockLanczos, orient_vectors
from entropic_scree._linalg.band import BandReduction
from entropic_scree._linalg.lapack import compute_dense_eigenvectors, estimate_dense_solver_bytes
from entropic_scree._options import Options
from entropic_scree._runtime import (
    ExecutionContext,
    ProgressCallback,
    check_memory,
    create_execution_context,
)
from entropic_scree._spectrum.sums import compute_exact_sums
from entropic_scree._tables import Indices

# Up to this size, one call of eigh takes no longer than a band reduction and a few vectors.
_MAX_EIGH_SIZE = 512
_MAX_VECTOR_ERROR = 1e-11
# Eigenvalues closer than this fraction of the norm count as repeated.
_MIN_RELATIVE_GAP = 1e-10
# For more than this fraction of the vectors, solving for all of them is faster.
_MAX_SUBSET_FRACTION = 1 / 8
# Lanczos beats a dense solver while its basis is under this fraction of the size. In a noise bulk,
# each eigenvector needs about this many basis vectors.
_MAX_BASIS_FRACTION = 1 / 4
_BASIS_PER_VECTOR = 16
# After a dense solver's reduction, this many more vectors are cheap, and can save another one.
_EXTRA_VECTOR_COUNT = 64


def estimate_spectrum_bytes(size: int) -> int:
    """Return the memory for a spectrum and its leading vectors, including the matrix."""
    return 8 * size * (size + (4 * size if size <= _MAX_EIGH_SIZE else 1024))


class FullSpectrum:
    """The spectrum of an exactly symmetric, C-order matrix, which it takes ownership of.

    All arrays are read-only. A vector never changes once it has been computed, even where a
    repeated eigenvalue would allow another choice.

    The band reduction that gave the eigenvalues also gives vectors cheaply, but occupies the
    matrix's upper triangle. It is discarded when the whole matrix is requested. After that, as in
    a loaded result, vectors come from Lanczos or LAPACK.
    """

    is_complete = True

    def __init__(
        self, matrix: FloatArray, eigenvalues: FloatArray, vectors: FloatArray, options: Options
    ) -> None:
        """`vectors` holds the leading eigenvectors that are already known."""
        # Pickle's out-of-band buffers may lie at any address, and native code needs them aligned.
        self._matrix = freeze_array(np.require(matrix, requirements=["C_CONTIGUOUS", "ALIGNED"]))
        self._vectors = freeze_array(vectors)
        self._reduction: BandReduction | None = None
        self._has_reflectors = False
        self._options = options
        self._lock = threading.RLock()
        self.eigenvalues = freeze_array(eigenvalues)
        self.diagonal = freeze_array(matrix.diagonal().copy())
        self.sums = compute_exact_sums(eigenvalues)

    @classmethod
    def compute(cls, matrix: FloatArray, options: Options, context: ExecutionContext) -> Self:
        if len(matrix) <= _MAX_EIGH_SIZE:
            values, vectors = np.linalg.eigh(matrix)
            vectors = orient_vectors(np.asfortranarray(vectors[:, ::-1]))
            return cls(matrix, values[::-1].copy(), vectors, options)
        with context.track_stage("Reducing the matrix") as report_progress:
            reduction = BandReduction.compute(matrix, report_progress)
        with context.track_stage("Computing eigenvalues"):
            values = reduction.compute_eigenvalues()
        # The reduction keeps the writable array, and the spectrum a read-only view.
        spectrum = cls(matrix.view(), values, np.empty((len(matrix), 0)), options)
        spectrum._reduction, spectrum._has_reflectors = reduction, True
        return spectrum

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.compute_matrix(), self.eigenvalues, self._vectors, self._options)

    def check_axis_count(self, count: int) -> None:
        if not 0 <= count <= len(self._matrix):
            raise ValueError(f"count must be between 0 and {len(self._matrix)}, not {count}.")

    def compute_leading_vectors(self, count: int) -> FloatArray:
        self.check_axis_count(count)
        if count > self._vectors.shape[1]:
            with (
                self._lock,
                create_execution_context(
                    self._options.num_cores, self._options.progress
                ) as context,
                context.track_stage("Computing eigenvectors") as report_progress,
            ):
                self._extend_vectors(count, report_progress)
        return self._vectors[:, :count]

    def compute_matrix(self) -> FloatArray:
        with self._lock:
            if self._reduction:
                # If this is interrupted, the reflectors are unusable but the restore must repeat.
                self._has_reflectors = False
                self._reduction.restore_matrix()
                self._reduction = None
        return self._matrix

    def compute_similarities(self, rows: Indices, columns: Indices) -> FloatArray:
        if self._reduction:  # only the lower triangle is valid
            block = self._matrix[np.maximum.outer(rows, columns), np.minimum.outer(rows, columns)]
        else:
            block = self._matrix[np.ix_(rows, columns)]
        # Centring preserves distances, and the diagonal was 1.
        block += 1 - (self.diagonal[rows, None] + self.diagonal[columns]) / 2
        return np.asarray(np.clip(block, 0, 1))

    def export_fields(self) -> dict[str, Any]:
        from scipy.spatial.distance import squareform

        check_memory(self._matrix.nbytes / 2, "Saving this result", "Free some memory first.")
        return {
            "eigenvalues": self.eigenvalues,
            "eigenvectors": self._vectors,
            "diagonal": self.diagonal,
            "pairs": squareform(self.compute_matrix(), "tovector", checks=False),
        }

    def _extend_vectors(self, count: int, report_progress: ProgressCallback) -> None:
        size, known_count = self._vectors.shape
        if count <= known_count:  # another thread computed them while this one waited
            return
        new_vectors = self._solve_with_reduction(count - known_count, report_progress)
        if new_vectors is None:
            new_vectors = self._solve_with_lanczos(count - known_count)
        if new_vectors is None:
            new_vectors = self._solve_with_lapack(count - known_count)
        vectors = np.empty((size, known_count + new_vectors.shape[1]), order="F")
        vectors[:, :known_count], vectors[:, known_count:] = self._vectors, new_vectors
        self._vectors = freeze_array(vectors)

    def _solve_with_reduction(
        self, count: int, report_progress: ProgressCallback
    ) -> FloatArray | None:
        """Return the next vectors, or None if the reduction is gone or does not suit them."""
        size, known_count = self._vectors.shape
        max_count = min(_MAX_SUBSET_FRACTION * size, self._count_simple_eigenvalues())
        if not (self._reduction and self._has_reflectors) or count > max_count:
            return None
        self._check_vector_memory(32 * size * count, count)
        values = self.eigenvalues[known_count:][:count]
        vectors = self._reduction.compute_eigenvectors(values, report_progress)
        # Vectors of close eigenvalues are orthogonal only to rounding error over their gap.
        vectors -= self._vectors @ (self._vectors.T @ vectors)
        return orient_vectors(np.linalg.qr(vectors).Q)

    def _solve_with_lanczos(self, count: int) -> FloatArray | None:
        """Return the next vectors, or None if Lanczos would be slow or misses an eigenvalue."""
        size, known_count = self._vectors.shape
        max_dimension = _MAX_BASIS_FRACTION * size
        if known_count + _BASIS_PER_VECTOR * count > max_dimension:
            return None
        expected = self.eigenvalues[known_count:][:count]
        gaps = self._compute_gaps()[known_count:][:count]
        # A vector's error is at most its residual over its gap.
        tolerance = (
            _MAX_VECTOR_ERROR * gaps / np.maximum(np.abs(expected), np.maximum(gaps, 1e-300))
        )

        lanczos = BlockLanczos(_DenseOperator(self.compute_matrix()), excluded=self._vectors)
        while not lanczos.has_converged(count, tolerance=tolerance):
            if lanczos.dimension > max_dimension:
                return None
            lanczos.advance()
        values, vectors = lanczos.compute_leading_pairs(count, tolerance=tolerance)
        return vectors if np.abs(values - expected).max() <= 1e-12 * self._norm else None

    def _solve_with_lapack(self, count: int) -> FloatArray:
        """Return at least the next `count` vectors, from a copy with the known ones deflated.

        Deflation keeps them orthogonal to the known vectors, even within a repeated eigenvalue.
        """
        size, known_count = self._vectors.shape
        # LAPACK's subset solver is slow for many vectors, and loses some among equal eigenvalues.
        simple_count = self._count_simple_eigenvalues()
        if count > min(_MAX_SUBSET_FRACTION * size, simple_count):
            solved_count = size
        else:
            solved_count = min(count + _EXTRA_VECTOR_COUNT, simple_count)
        solver_bytes = estimate_dense_solver_bytes(size, solved_count)
        self._check_vector_memory(self._matrix.nbytes + solver_bytes, count)
        shifts = self.eigenvalues[:known_count] - self.eigenvalues[-1] + self._norm
        deflated = (self._vectors * -shifts) @ self._vectors.T
        deflated += self.compute_matrix()
        vectors = compute_dense_eigenvectors(deflated, solved_count)
        return orient_vectors(vectors[:, : size - known_count])

    def _check_vector_memory(self, solver_bytes: int, count: int) -> None:
        size, known_count = self._vectors.shape
        check_memory(
            solver_bytes + self._vectors.nbytes,
            f"Computing {known_count + count:,} eigenvectors of {size:,} measurements",
            "Request fewer axes.",
        )

    def _count_simple_eigenvalues(self) -> int:
        """Return how many eigenvalues without a vector come before the first repeated one."""
        gaps = self._compute_gaps()[self._vectors.shape[1] :]
        return int(np.cumprod(gaps >= _MIN_RELATIVE_GAP * self._norm).sum())

    def _compute_gaps(self) -> FloatArray:
        """Return each eigenvalue's distance from its nearest neighbour."""
        steps = -np.diff(self.eigenvalues, prepend=np.inf, append=-np.inf)
        return np.minimum(steps[:-1], steps[1:])

    @property
    def _norm(self) -> float:
        return float(np.abs(self.eigenvalues).max()) or 1.0


@dataclass(frozen=True)
class _DenseOperator:
    matrix: FloatArray

    @property
    def size(self) -> int:
        return len(self.matrix)

    def __matmul__(self, block: FloatArray) -> FloatArray:
        # For a thin block, BLAS is about 1.4 times as fast with the matrix on the right.
        return np.asarray(block.T @ self.matrix).T
