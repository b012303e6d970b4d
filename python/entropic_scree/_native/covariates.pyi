"""Adjusting encoded columns for covariates.

A `design` has orthogonal columns that each have a mean square of 1.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from entropic_scree._native import Codes

def compute_effect_matrix(
    codes: Codes, design: NDArray[np.float64], thread_count: int
) -> NDArray[np.float64]:
    """The between-state sums of squares and products of `design`, summed over the columns."""

def remove_design_effects(
    codes: Codes,
    is_ordered: NDArray[np.bool_],
    design: NDArray[np.float64],
    seed: int,
    thread_count: int,
    report: Callable[[float], None] | None,
) -> Codes:
    """Columns with the same state counts, independent of `design`, which includes a constant."""

def rank_within_levels(
    codes: Codes,
    order: NDArray[np.intp],
    is_first: NDArray[np.bool_],
    seed: int,
    thread_count: int,
    report: Callable[[float], None] | None,
) -> Codes:
    """Sequential ranks as states, without the rows that `is_first` marks.

    `order` lists the rows level by level, each level starting with its marked row.
    """
