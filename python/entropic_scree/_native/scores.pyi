from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from entropic_scree._native import Codes

def write_normal_scores(
    codes: Codes, missing_score: float, output: NDArray[np.float32], thread_count: int
) -> None:
    """Write each column's unit-variance normal scores to one row of `output`."""

def convert_similarity_to_excess(
    block: NDArray[np.float64],
    left_counts: Sequence[NDArray[np.uint32]],
    right_counts: Sequence[NDArray[np.uint32]],
    row_count: int,
    thread_count: int,
) -> None:
    """Replace each I / H(X, Y) by the pair's entry in the excess matrix, in place."""
