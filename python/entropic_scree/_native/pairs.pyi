"""Pair statistics and pair search.

Each call counts `left` against `right`, or within `left`, separately for each state of the one
column in `strata`. Column indices refer to the concatenation of `left` and `right`.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from entropic_scree._native import Codes

MIN_SCORE: float
"""The lower edge of the first histogram bin."""
BINS_PER_SCORE: float

def compute_statistic(
    left: Codes,
    right: Codes | None,
    strata: Codes | None,
    *,
    statistic: str,
    bias_correction: bool,
    min_association: float,
    instruction_set: str,
    thread_count: int,
    report: Callable[[float], None] | None = None,
) -> NDArray[np.float64]:
    """Return the matrix of one of the statistics that `_pairs.statistics.Statistic` lists."""

def search_pairs(
    left: Codes,
    right: Codes | None,
    strata: Codes | None,
    *,
    persistence: NDArray[np.float64] | None,
    min_association: float,
    min_score: float,
    top_k: int | None,
    max_record_count: int,
    instruction_set: str,
    thread_count: int,
    report: Callable[[float], None] | None = None,
) -> tuple[NDArray[np.float64], NDArray[np.uint64]]:
    """Return the records that pass the filters, and the histogram of every pair's normal score.

    A record is a row: both column indices, information, excess information, association, common
    rows and normal score. More than `max_record_count` records raise MemoryError.
    `persistence` is as in `_pairs.dependent_rows.RowModel`.
    """

def sort_pairs(
    records: NDArray[np.float64], top_k: int | None, thread_count: int
) -> NDArray[np.float64]:
    """Sort records, strongest first, and keep those among either column's `top_k` strongest."""
