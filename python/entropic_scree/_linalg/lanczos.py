"""Block Lanczos with full reorthogonalisation, for operators whose products are costly."""

from typing import Protocol

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._linalg.signs import orient_vectors
from entropic_scree._runtime import limit_blas_threads

# Lengths below this fraction of the operator's norm are rounding error.
_ROUNDING_TOLERANCE = 64 * np.finfo(np.float64).eps
# The vectors in one allocation of the basis.
_SEGMENT_LENGTH = 256
# Bounds the temporary array when Ritz vectors are accumulated.
_ROWS_PER_PRODUCT = 4096


class SymmetricOperator(Protocol):
    """A symmetric matrix, known only by its products with (size, b) blocks."""

    @property
    def size(self) -> int: ...

    def __matmul__(self, block: FloatArray, /) -> FloatArray: ...


class KrylovBasis:
    """An orthonormal basis that grows by a block with each product, and the projected operator.

    It stays orthogonal to the orthonormal columns of `excluded`. Vectors are kept as rows.
    Its own products are too thin to gain from BLAS threads, which would busy-wait while the
    operator's threads run, so it uses one.
    """

    def __init__(
        self,
        operator: SymmetricOperator,
        start: FloatArray,
        excluded: FloatArray,
        rng: np.random.Generator,
    ) -> None:
        self._operator = operator
        self._rng = rng
        self._excluded = excluded.T
        # The basis is stored in segments, because growing one array would briefly double it.
        self._segments: list[FloatArray] = []
        self._buffer = self._newest_block = np.empty((0, operator.size))
        self._diagonal_blocks: list[FloatArray] = []
        self._couplings: list[FloatArray] = []
        self._norm = 0.0
        self.dimension = 0
        self.start_coordinates = self._append_block(
            start, float(np.linalg.norm(start, axis=1).max())
        )

    @property
    def is_complete(self) -> bool:
        """Whether the basis spans the whole space, so that its Ritz pairs are exact."""
        return len(self._excluded) + self.dimension == self._operator.size

    def extend(self) -> None:
        """Multiply the newest block by the operator, and append the next block."""
        block = self._newest_block
        image = (self._operator @ np.array(block.T, order="C")).T
        self._norm = max(self._norm, float(np.linalg.norm(image, axis=1).max()))
        with limit_blas_threads(1):
            self._diagonal_blocks.append(block @ image.T)
        self.dimension += len(block)
        self._couplings.append(self._append_block(image, self._norm))

    @limit_blas_threads(1)
    def compute_ritz_pairs(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the descending Ritz values, their coordinates (columns) and residual norms."""
        projected = np.zeros((self.dimension + len(self._newest_block), self.dimension))
        start = 0
        for diagonal, coupling in zip(self._diagonal_blocks, self._couplings, strict=True):
            end = start + len(diagonal)
            projected[start:end, start:end] = (diagonal + diagonal.T) / 2
            projected[end : end + len(coupling), start:end] = coupling
            start = end
        values, coordinates = np.linalg.eigh(projected[: self.dimension], UPLO="L")
        residuals = np.linalg.norm(projected[self.dimension :] @ coordinates, axis=0)
        return values[::-1], coordinates[:, ::-1], residuals[::-1]

    @limit_blas_threads(1)
    def compute_vectors(self, coordinates: FloatArray) -> FloatArray:
        """Return the vectors that have these coordinates, as columns."""
        vectors, start = np.zeros((self._operator.size, coordinates.shape[1])), 0
        for segment in self._segments:
            part = coordinates[start : start + len(segment)]
            start += len(segment)
            for top in range(0, len(vectors), _ROWS_PER_PRODUCT):
                rows = slice(top, top + _ROWS_PER_PRODUCT)
                vectors[rows] += segment[: len(part), rows].T @ part
        return vectors

    @limit_blas_threads(1)
    def _append_block(self, directions: FloatArray, scale: float) -> FloatArray:
        """Append the part of `directions` outside the basis, and return its coordinates."""
        size = self._operator.size
        remainder = self._project_out(directions)
        spanning, lengths, _ = np.linalg.svd(remainder.T, full_matrices=False)
        block = spanning.T[: size - len(self._excluded) - self.dimension]
        # After a breakdown (an invariant subspace), continue in a random direction.
        is_exhausted = lengths[: len(block)] <= _ROUNDING_TOLERANCE * scale
        if is_exhausted.any():
            block[is_exhausted] = self._project_out(
                self._rng.standard_normal((is_exhausted.sum(), size))
            )
        # Scaling up a short remainder also scaled up its rounding error.
        block = np.linalg.qr(self._project_out(block).T).Q.T

        self._store_block(block)
        coordinates: FloatArray = block @ remainder.T
        return coordinates

    def _store_block(self, block: FloatArray) -> None:
        start = len(self._segments[-1]) if self._segments else 0
        if not self._segments or start + len(block) > len(self._buffer):
            size = self._operator.size
            self._buffer, start = np.empty((max(min(_SEGMENT_LENGTH, size), len(block)), size)), 0
            self._segments.append(self._buffer[:0])
        end = start + len(block)
        self._buffer[start:end] = block
        self._segments[-1], self._newest_block = self._buffer[:end], self._buffer[start:end]

    def _project_out(self, directions: FloatArray) -> FloatArray:
        for basis in filter(len, (self._excluded, *self._segments)):
            directions = directions - (directions @ basis.T) @ basis
        return directions


class BlockLanczos:
    """A solver for the largest eigenpairs. It keeps its basis, so a later request resumes it.

    Each product takes `width` vectors. `excluded` holds eigenvectors that are known already, as
    orthonormal columns: only the other pairs are computed.
    """

    def __init__(
        self,
        operator: SymmetricOperator,
        *,
        seed: int = 0,
        width: int = 8,
        excluded: FloatArray | None = None,
    ) -> None:
        self._operator = operator
        self._excluded = np.empty((operator.size, 0)) if excluded is None else excluded
        # The start block that gave the excluded vectors is orthogonal to their other copies.
        self._rng = np.random.default_rng([seed, self._excluded.shape[1]])
        self._restart(width)

    @property
    def dimension(self) -> int:
        """The number of vectors in the basis."""
        return self._basis.dimension

    def compute_leading_pairs(
        self, count: int, *, tolerance: float | FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the `count` largest eigenvalues, and their oriented vectors as columns.

        Each pair has |A v - λ v| ≤ tolerance · |λ|, or is exact to rounding. `tolerance` is one
        number or one for each pair. An eigenvalue's error is at most that residual, and about its
        square over the gap to the other eigenvalues.
        """
        while not self.has_converged(count, tolerance=tolerance):
            self.advance()
        return self.values[:count].copy(), orient_vectors(
            self._basis.compute_vectors(self._coordinates[:, :count])
        )

    def has_converged(self, count: int, *, tolerance: float | FloatArray) -> bool:
        """Return whether `compute_leading_pairs` needs no more products."""
        max_count = self._operator.size - self._excluded.shape[1]
        if not 0 <= count <= max_count:
            raise ValueError(f"count must be between 0 and {max_count}, not {count}.")
        if count == 0 or self._basis.is_complete:
            return True
        if len(self.values) < count:
            return False
        values = self.values[:count]
        max_residuals = np.maximum(
            tolerance * np.abs(values), _ROUNDING_TOLERANCE * np.abs(self.values).max()
        )
        if (self.residuals[:count] > max_residuals).any():
            return False
        if self._may_hide_copies(values, self.residuals[:count] + max_residuals):
            self._restart(2 * self._width)
            return False
        return True

    def advance(self) -> None:
        """Extend the basis, and update the Ritz `values` and their `residuals`."""
        # Solving the projected matrix is cubic, so a large basis grows by more than a block.
        target = self._basis.dimension * 1.1
        while self._basis.dimension <= target and not self._basis.is_complete:
            self._basis.extend()
        self.values, self._coordinates, self.residuals = self._basis.compute_ritz_pairs()

    def _restart(self, width: int) -> None:
        self._width = width
        start = self._rng.standard_normal((width, self._operator.size))
        self._basis = KrylovBasis(self._operator, start, self._excluded, self._rng)
        self.values, self._coordinates, self.residuals = self._basis.compute_ritz_pairs()

    def _may_hide_copies(self, values: FloatArray, errors: FloatArray) -> bool:
        """A block finds at most `width` copies of an eigenvalue, so that many may hide more.

        More copies matter only if they would displace a clearly smaller value.
        """
        run_starts = np.arange(max(0, len(values) - self._width))
        run_ends = run_starts + self._width - 1
        repeated = values[run_starts] - values[run_ends] <= errors[run_starts] + errors[run_ends]
        displacing = values[run_ends] - values[-1] > errors[run_ends] + errors[-1]
        return bool((repeated & displacing).any())
