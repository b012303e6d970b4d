"""From encoded columns to the matrices of all their pairs."""

from entropic_scree._pairwise.backend import (
    COUNTING_STAGE,
    ComputeBackend,
    TileSpan,
    TileTask,
    scale_progress,
)
from entropic_scree._pairwise.factory import open_backend
from entropic_scree._pairwise.local_backend import LocalBackend
from entropic_scree._pairwise.matrices import (
    MatrixKind,
    compute_pair_matrices,
    estimate_working_bytes,
    get_bytes_per_pair,
    get_instruction_set,
)
from entropic_scree._pairwise.tiles import SymmetricLinearOperator

__all__ = [
    "COUNTING_STAGE",
    "ComputeBackend",
    "LocalBackend",
    "MatrixKind",
    "SymmetricLinearOperator",
    "TileSpan",
    "TileTask",
    "compute_pair_matrices",
    "estimate_working_bytes",
    "get_bytes_per_pair",
    "get_instruction_set",
    "open_backend",
    "scale_progress",
]
