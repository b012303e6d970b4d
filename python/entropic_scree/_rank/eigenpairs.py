"""The eigenpairs of a symmetric operator down to a noise edge."""

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._linalg import BlockLanczos, SymmetricOperator, orient_vectors

MAX_FACTORS = 512
_MAX_DENSE_SIZE = 320
_TOLERANCE = 0.03
_BLOCK_WIDTH = 16


class LeadingEigenpairs:
    """Keeps its work, so that a call with a higher `max_count` continues the previous one."""

    def __init__(self, operator: SymmetricOperator, seed: int) -> None:
        self._size = operator.size
        self._lanczos: BlockLanczos | None = None
        if operator.size <= _MAX_DENSE_SIZE:
            values, vectors = np.linalg.eigh(operator @ np.eye(operator.size))
            self._values, self._vectors = values[::-1], vectors[:, ::-1]
        else:
            self._lanczos = BlockLanczos(operator, seed=seed, width=_BLOCK_WIDTH)

    def compute_above(
        self, edge: float, spare_count: int, max_count: int
    ) -> tuple[FloatArray, FloatArray]:
        """The pairs above `edge` and `spare_count` more, but at most `max_count` in all."""

        def count_required(values: FloatArray) -> int:
            return min(int((values > edge).sum()) + spare_count, max_count, self._size)

        if (lanczos := self._lanczos) is None:
            count = count_required(self._values)
            return self._values[:count].copy(), orient_vectors(self._vectors[:, :count].copy())
        while True:
            count = count_required(lanczos.values)
            sizes, residuals = np.abs(lanczos.values[:count]), lanczos.residuals[:count]
            # The spare pairs lie in the noise, where convergence is slow and of no use.
            allowed = np.where(sizes > edge, _TOLERANCE * sizes, 4 * _TOLERANCE * edge)
            if len(sizes) == count and (residuals <= allowed).all():
                # At a loose tolerance, close eigenvalues would look repeated and force a restart.
                reached = 1.01 * residuals / np.maximum(sizes, np.finfo(np.float32).tiny)
                return lanczos.compute_leading_pairs(count, tolerance=reached)
            lanczos.advance()
