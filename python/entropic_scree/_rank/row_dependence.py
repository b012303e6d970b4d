"""The null model's rows: exact repeats, and serial dependence in each column's own variation."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._native import Codes
from entropic_scree._rank.scores import Scores, compute_normal_scores
from entropic_scree._runtime import ExecutionContext

# Repeats are not chance if nearly all pairs of rows that agree on three quarters of the columns
# agree on the rest, and independent columns would give under a tenth as many.
_MIN_FULL_AGREEMENT, _MAX_CHANCE_SHARE = 0.8, 0.1
# A probe hashes this multiple of the columns that would tell the rows apart if independent.
_PROBE_COLUMN_FACTOR = 4
# Weaker dependence is left to the residual scatter of the correlations.
_MAX_RESIDUAL_AUTOCORRELATION = 0.25
_MAX_TESTED_CELLS, _MIN_TESTED_ROWS, _MAX_TESTED_COLUMNS = 2**21, 1000, 128
_MAX_REMOVED_COMPONENTS = 12
_MIN_BAND_WIDTH, _BAND_GROWTH = 4, 1.4
_BLOCK_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class RowDependence:
    """How the rows differ from independent draws."""

    rows: NDArray[np.intp] | None
    """The first occurrence of each row, or None if chance explains the repeats."""
    spectra: FloatArray | None
    """None for exchangeable rows. Otherwise `spectra[i] @ spectra[j]` is the factor by which
    serial dependence inflates the variance of a pair's correlation (Bartlett's formula)."""


def estimate_row_dependence(codes: Codes, context: ExecutionContext) -> RowDependence:
    rows = find_distinct_rows(codes, context.thread_count)
    if rows is not None:
        codes = codes.take_rows(rows, context.thread_count)
    if not is_serially_dependent(codes, context.thread_count):
        return RowDependence(rows, None)
    spectra = [
        whiten_scores(compute_normal_scores(codes.take(block), context.thread_count))
        for block in _split_columns(len(codes), codes.n_rows)
    ]
    return RowDependence(rows, np.concatenate(spectra))


def find_distinct_rows(codes: Codes, thread_count: int) -> NDArray[np.intp] | None:
    """The first occurrence of each row, or None if no row repeats or chance explains it."""
    columns = np.random.default_rng(0).permutation(len(codes))
    log_chances = np.log(codes.compute_match_probabilities())[columns].cumsum()
    log_chance_pairs = math.log(codes.n_rows**2 / 2) + log_chances

    def count_matches(column_count: int) -> int:
        return _count_equal_pairs(codes.take(columns[:column_count]).hash_rows(thread_count))

    # A few columns tell the rows of most tables apart.
    probe_column_count = _PROBE_COLUMN_FACTOR * (1 + int(np.count_nonzero(log_chance_pairs > 0)))
    if probe_column_count < len(codes) and not count_matches(probe_column_count):
        return None
    hashes = codes.hash_rows(thread_count)
    pair_count = _count_equal_pairs(hashes)
    if (
        pair_count == 0
        or log_chance_pairs[-1] > math.log(_MAX_CHANCE_SHARE * pair_count)
        or pair_count < _MIN_FULL_AGREEMENT * count_matches(3 * len(codes) // 4)
    ):
        return None
    return np.flatnonzero(~pd.Index(hashes).duplicated())


def is_serially_dependent(codes: Codes, thread_count: int) -> bool:
    """Whether the columns are autocorrelated in what their leading components leave.

    Rows that are merely sorted by a factor are autocorrelated only in its component.
    """
    row_count = min(codes.n_rows, max(_MIN_TESTED_ROWS, _MAX_TESTED_CELLS // len(codes)))
    if row_count < codes.n_rows:
        start = (codes.n_rows - row_count) // 2
        codes = codes.take_rows(np.arange(start, start + row_count), thread_count)
    autocorrelations = np.abs(
        np.concatenate(
            [
                _compute_autocorrelations(compute_normal_scores(codes.take(block), thread_count))
                for block in _split_columns(len(codes), row_count)
            ]
        )
    )
    threshold = (math.sqrt(2 * math.log(len(codes))) + 1.5) / math.sqrt(row_count)
    columns = np.flatnonzero(autocorrelations > max(threshold, _MAX_RESIDUAL_AUTOCORRELATION))
    if len(columns) < 2:
        return False
    columns = columns[:: math.ceil(len(columns) / _MAX_TESTED_COLUMNS)]
    scores = compute_normal_scores(codes.take(columns), thread_count).astype(np.float64)
    scores = scores[~_find_sort_keys(scores)]
    if len(scores) < 2:
        return False
    removed_count = min(max(1, len(scores) // 3), _MAX_REMOVED_COMPONENTS)
    components = np.linalg.eigh(scores @ scores.T)[1][:, -removed_count:]
    residuals = scores - components @ (components.T @ scores)
    typical = np.median(np.abs(_compute_autocorrelations(residuals)))
    return bool(typical > _MAX_RESIDUAL_AUTOCORRELATION)


def whiten_scores(scores: Scores) -> FloatArray:
    """Filter each row, in place, to unit power in every band of its cosine transform.

    Returns the rows' former spectra, as in `RowDependence.spectra`.
    """
    from scipy.fft import dct, idct

    edges = _compute_band_edges(scores.shape[1])
    widths = np.diff(edges)
    powers = np.empty((len(scores), len(widths)))
    for block in _split_columns(*scores.shape):
        coefficients = dct(scores[block], norm="ortho")
        power = np.add.reduceat(coefficients**2, edges[:-1], axis=1) / widths
        coefficients[:, 0] = 0
        coefficients[:, 1:] /= np.sqrt(np.maximum(power, 1e-12)).repeat(widths, axis=1)
        scores[block] = idct(coefficients, norm="ortho")
        powers[block] = power / np.maximum(power @ widths / widths.sum(), 1e-12)[:, None]
    return np.asarray(powers * np.sqrt(widths / widths.sum()))


def _find_sort_keys(scores: FloatArray) -> NDArray[np.bool_]:
    """The columns by which the rows are sorted: each is monotone within earlier keys' ties."""
    steps = np.diff(scores)
    is_key, is_tied = np.zeros(len(scores), bool), np.ones(steps.shape[1], bool)
    while True:
        is_next_key = ((steps > 0) & is_tied).any(axis=1) != ((steps < 0) & is_tied).any(axis=1)
        if not is_next_key.any():
            return is_key
        is_key |= is_next_key
        is_tied &= (steps[is_next_key] == 0).all(axis=0)


def _compute_band_edges(row_count: int) -> NDArray[np.intp]:
    """Geometric bands of the cosine coefficients, without the mean."""
    edges = [1]
    while (edge := max(edges[-1] + _MIN_BAND_WIDTH, int(edges[-1] * _BAND_GROWTH))) < row_count:
        edges.append(edge)
    return np.array([*edges[: max(1, len(edges) - 1)], row_count])


def _compute_autocorrelations(scores: NDArray[np.floating]) -> FloatArray:
    lagged = np.einsum("ij,ij->i", scores[:, 1:], scores[:, :-1])
    return np.asarray(lagged / np.maximum(np.einsum("ij,ij->i", scores, scores), 1e-6))


def _count_equal_pairs(hashes: NDArray[np.uint64]) -> int:
    counts = np.unique(hashes, return_counts=True)[1]
    return int(counts @ (counts - 1)) // 2


def _split_columns(column_count: int, row_count: int) -> list[NDArray[np.intp]]:
    width = max(1, _BLOCK_CELLS // row_count)
    return np.split(np.arange(column_count), range(width, column_count, width))
