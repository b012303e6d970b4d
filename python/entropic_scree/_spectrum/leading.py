"""The leading eigenpairs, which `spectrum="leading"` computes in place of the full spectrum."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from entropic_scree import _native
from entropic_scree._arrays import FloatArray
from entropic_scree._linalg import BlockLanczos
from entropic_scree._native import Codes
from entropic_scree._options import Options
from entropic_scree._pairwise import SymmetricLinearOperator, compute_pair_matrices
from entropic_scree._runtime import ExecutionContext, check_memory, create_execution_context
from entropic_scree._spectrum.sums import SpectralSums, estimate_spectral_sums
from entropic_scree._tables import Indices

_RESIDUAL_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class LeadingSpectrum:
    """Leading eigenpairs and estimated sums. The matrix is recomputed from `codes` on request."""

    eigenvalues: FloatArray
    vectors: FloatArray
    sums: SpectralSums
    diagonal: FloatArray
    codes: Codes
    options: Options

    is_complete = False

    @classmethod
    def compute(
        cls,
        similarity: SymmetricLinearOperator,
        axis_count: int,
        codes: Codes,
        options: Options,
        context: ExecutionContext,
    ) -> Self:
        """Compute `axis_count` eigenpairs from the similarity matrix before centring."""
        centred, seed = similarity.centred(), options.random_state
        with context.track_stage("Computing leading axes"):
            values, vectors = BlockLanczos(centred, seed=seed).compute_leading_pairs(
                axis_count, tolerance=_RESIDUAL_TOLERANCE
            )
        with context.track_stage("Estimating volumes"):
            means = (similarity @ np.full((len(codes), 1), 1 / len(codes)))[:, 0]
            diagonal = 1 - 2 * means + means.mean()
            sums = estimate_spectral_sums(centred, diagonal.sum(), values, vectors, seed)
        return cls(values, vectors, sums, diagonal, codes, options)

    def check_axis_count(self, count: int) -> None:
        if count > len(self.eigenvalues):
            raise ValueError(
                f'spectrum="leading" computed {len(self.eigenvalues)} axes, but {count} were '
                'requested. Request fewer, or use spectrum="full".'
            )

    def compute_leading_vectors(self, count: int) -> FloatArray:
        self.check_axis_count(count)
        return self.vectors[:, :count]

    def compute_matrix(self) -> FloatArray:
        check_memory(
            8 * len(self.codes) ** 2,
            f"The similarity matrix of {len(self.codes):,} measurements",
            "Use neighbours(), or mutual_information() on fewer columns.",
        )
        with (
            create_execution_context(self.options.num_cores, self.options.progress) as context,
            context.track_stage("Counting pairs") as report_progress,
        ):
            matrix = compute_pair_matrices(
                self.codes, None, ["similarity"], context.thread_count, report_progress
            ).matrices["similarity"]
            _native.centre_matrix(matrix, context.thread_count)
        return matrix

    def compute_similarities(self, rows: Indices, columns: Indices) -> FloatArray:
        return count_similarities(self.codes, rows, columns, self.options.num_cores)

    def export_fields(self) -> dict[str, Any]:
        code_bytes, codes = self.codes.__getnewargs__()[2:]
        return {
            "eigenvalues": self.eigenvalues,
            "eigenvectors": self.vectors,
            "diagonal": self.diagonal,
            "sums": self.sums,
            "code_bytes": code_bytes,
            "codes": codes,
        }


def count_similarities(
    codes: Codes, rows: Indices, columns: Indices, num_cores: int | None
) -> FloatArray:
    """Compute a block of the similarity matrix before centring, from the state codes."""
    left = codes.take(rows.tolist())
    right = None if np.array_equal(rows, columns) else codes.take(columns.tolist())
    with create_execution_context(num_cores) as context:
        pairs = compute_pair_matrices(left, right, ["similarity"], context.thread_count)
    block: FloatArray = pairs.matrices["similarity"]
    block[rows[:, None] == columns] = 1.0
    return block
