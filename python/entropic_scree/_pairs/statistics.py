"""Matrices of the statistics that the plain kernel does not write."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._native import Codes
from entropic_scree._native import pairs as native
from entropic_scree._pairwise import ComputeBackend, TileSpan, get_instruction_set
from entropic_scree._runtime import ProgressCallback

type Statistic = Literal[
    "information",  # I(X; Y | Z) in nats; NaN for a pair with too few common rows
    "similarity",  # the same over H(X, Y | Z)
    "total_information",  # I(X; Y | Z) times the number of common rows
    "directed_association",  # with which the row's column determines the other; not symmetric
]

# Each of up to seven sums over strata takes 64 MB for a tile with this many columns on each side.
MAX_TILE_EDGE = 2048
TILE_WORKING_BYTES = 7 * 16 * MAX_TILE_EDGE**2


def run_native_task(
    function_name: str,
    strata: Codes | None,
    left: Codes,
    right: Codes | None,
    *,
    report: ProgressCallback,
    **arguments: Any,
) -> Any:
    """Call a function of `_native.pairs`, which is given by name so that the task pickles."""
    return getattr(native, function_name)(
        left,
        right,
        strata,
        instruction_set=get_instruction_set(),
        # The completed fraction restarts in each stratum.
        report=report if strata is None else lambda fraction: report(0),
        **arguments,
    )


def map_statistic_tiles(
    backend: ComputeBackend,
    statistic: Statistic,
    left: Codes,
    right: Codes | None,
    report: ProgressCallback,
    *,
    bias_correction: bool,
    strata: Codes | None = None,
    min_association: float = 0.0,
) -> Iterator[tuple[TileSpan, FloatArray]]:
    """Yield the tiles of `left` against `right`, or of one triangle of `left`, in any order.

    A directed association below `min_association` may be reported as 0.
    """
    task = partial(
        run_native_task,
        "compute_statistic",
        strata,
        statistic=statistic,
        bias_correction=bias_correction,
        min_association=min_association,
    )
    # Tiles of a narrow matrix are longer, so that they have as many cells.
    narrow_side = min(len(left), len(right or left), MAX_TILE_EDGE)
    return backend.map_tiles(
        lambda span: task, left, right, MAX_TILE_EDGE**2 // narrow_side, report
    )


def compute_statistic_matrix(
    backend: ComputeBackend,
    statistic: Statistic,
    left: Codes,
    right: Codes | None,
    report: ProgressCallback,
    **arguments: Any,
) -> FloatArray:
    """Join the tiles of `map_statistic_tiles`. Without `right`, `statistic` must be symmetric."""
    matrix = np.empty((len(left), len(right or left)))
    for span, cells in map_statistic_tiles(backend, statistic, left, right, report, **arguments):
        matrix[span.slices] = cells
        if right is None and not span.is_diagonal:
            matrix.T[span.slices] = cells
    return matrix
