"""The pair matrices of encoded columns, from the Rust kernel."""

import os
from collections.abc import Collection
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from entropic_scree import _native
from entropic_scree._native import Codes
from entropic_scree._runtime import ProgressCallback
from entropic_scree._validation import validate_choice

MatrixKind = Literal["information", "similarity", "compact_similarity", "excess"]

DTYPES: dict[MatrixKind, type[np.floating[Any]]] = {
    "information": np.float64,  # I(X; Y) in nats
    "similarity": np.float64,  # M = I / H(X, Y)
    "compact_similarity": np.float32,
    "excess": np.float16,  # I above its expected value, on the scale of a correlation
}

ISA_VARIABLE = "ENTROPIC_SCREE_INSTRUCTION_SET"


class PairMatrices(NamedTuple):
    matrices: dict[MatrixKind, NDArray[Any]]
    sparse_pairs: int
    """The number of pairs with too few common rows."""


def get_instruction_set() -> str:
    available = _native.list_instruction_sets()
    return validate_choice(ISA_VARIABLE, os.environ.get(ISA_VARIABLE) or available[0], available)


def compute_pair_matrices(
    left: Codes,
    right: Codes | None,
    kinds: Collection[MatrixKind],
    thread_count: int,
    report: ProgressCallback | None = None,
    *,
    sparse_value: float = 0.0,
) -> PairMatrices:
    """Compute each kind of matrix for `left` against `right`, or against itself, in one pass.

    A pair with too few common rows gets `sparse_value`, except in `"excess"`, whose expected
    value already allows for sparse tables.
    """
    shape = (len(left), len(left if right is None else right))
    matrices = {kind: np.empty(shape, DTYPES[kind]) for kind in kinds}
    outputs: dict[str, Any] = {str(kind): matrix for kind, matrix in matrices.items()}
    sparse_pairs = _native.count_pairs(
        left,
        right,
        **outputs,
        sparse_value=sparse_value,
        instruction_set=get_instruction_set(),
        thread_count=thread_count,
        report=report,
    )
    return PairMatrices(matrices, sparse_pairs)


def get_bytes_per_pair(kinds: Collection[MatrixKind]) -> int:
    return sum(np.dtype(DTYPES[kind]).itemsize for kind in kinds)


def estimate_working_bytes(row_count: int, column_count: int) -> int:
    """The kernel's own memory: row lists for a band of the columns, and a table of n ln n."""
    cell_count = row_count * column_count
    return 2 * max(min(cell_count, 2**26), cell_count // 5) + 8 * row_count
