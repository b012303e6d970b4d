"""The loops of the factor model.

`codes` is a C-contiguous (columns, rows) array in which 0 means missing, and Y is the matrix
`state_values[column, codes[column, row]]`. Each of `blocks` is an aligned (rows, columns) array
with any strides; all other arrays have contiguous rows.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

type _Floats = NDArray[np.float64]
type _Bytes = NDArray[np.uint8]

MAX_EDGES: int
GRID_SIZE: int

def fit_bins(
    blocks: Sequence[_Floats],
    bounds: Sequence[float],
    edges: _Floats,
    codes: _Bytes,
    thread_count: int,
) -> None:
    """Fill `edges` (columns, 2, MAX_EDGES) with the values on both sides of each bin boundary.

    A value's bin depends on how many `bounds` are below |2u - 1|, for its midrank fraction u.
    It fills `codes` as `assign_bins` does.
    """

def assign_bins(
    blocks: Sequence[_Floats], edges: _Floats, codes: _Bytes, thread_count: int
) -> None:
    """Fill `codes`: i + 1 in bin i of B, and B + i + 1 between bins i and i + 1."""

def multiply_codes(
    codes: _Bytes, state_values: _Floats, weights: _Floats, output: _Floats, thread_count: int
) -> None:
    """Add `weights.T @ Y` to `output`."""

def multiply_codes_transposed(
    codes: _Bytes, state_values: _Floats, vectors: _Floats, output: _Floats, thread_count: int
) -> None:
    """Add `Y @ vectors.T` to `output`."""

def sum_by_state(
    codes: _Bytes,
    row_values: _Floats,
    sources: NDArray[np.uintp],
    output: _Floats,
    thread_count: int,
) -> None:
    """Add `row_values[sources[column], row]` to `output[column, codes[column, row]]`."""

def compute_grid_posteriors(
    codes: _Bytes,
    ratios: _Floats,
    prior: Sequence[float],
    output: _Floats,
    log_likelihoods: _Floats,
    thread_count: int,
) -> None:
    """Fill `output` (rows, GRID_SIZE) from likelihood `ratios` (columns, states, GRID_SIZE)."""

def solve_gaussian_posteriors(
    codes: _Bytes,
    discriminations: _Floats,
    precision: _Floats,
    means: _Floats,
    variances: _Floats,
    thread_count: int,
) -> None:
    """Turn each row's evidence and extra precisions into its means and variances, in place.

    Both are (factors, rows). A missing cell takes its column's information out of `precision`.
    """
