"""The Dimensional Inflation Index: PCA's Kaiser count, compared with the scree's rank."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._linalg.lapack import count_eigenvalues_above
from entropic_scree._options import Options
from entropic_scree._pipeline import estimate_k_roots
from entropic_scree._preprocessing import encode_analyzed_table, read_clean_columns
from entropic_scree._runtime import (
    ProgressCallback,
    check_memory,
    create_execution_context,
    map_in_threads,
)
from entropic_scree._scree_result import ScreeResult
from entropic_scree._tables import ColumnBlock, Indices, Mask, Table, open_table

# Uncorrelated columns have eigenvalues of exactly 1, which rounding error must not raise.
_ROUNDING_TOLERANCE = 1e-9
# Rows per matrix product: enough for BLAS's peak rate.
_STRIP_HEIGHT = 512
# Standardising makes several passes over this many cells, which stay in the cache.
_CELLS_PER_CHUNK = 2**18


@dataclass(frozen=True)
class DimensionalInflation:
    """The result of `dimensional_inflation`.

    Attributes
    ----------
    kaiser_count : int
        The number of eigenvalues above 1 in the correlation matrix of the numeric columns.
    k_roots : int
        The result's number of primary axes.
    index : int
        The Dimensional Inflation Index: `kaiser_count` minus `k_roots`.
    n_numeric : int
        The number of columns in the correlation matrix.
    """

    kaiser_count: int
    k_roots: int
    index: int
    n_numeric: int


def dimensional_inflation(data: Any, result: ScreeResult) -> DimensionalInflation:
    """Compare `result.k_roots` with PCA's Kaiser count on the analysed table.

    PCA uses each numeric column that varies, except covariates and those declared `categorical`.
    If values are missing, each correlation comes from the rows where both columns are observed.

    Parameters
    ----------
    data : table
        The table that was passed to `scree`.
    result : ScreeResult
        The result of that call.

    Returns
    -------
    DimensionalInflation
        The two counts and their difference.

    Examples
    --------
    >>> import entropic_scree as es
    >>> table = es.datasets.make_roots(500, 40, 3)
    >>> es.dimensional_inflation(table, es.scree(table)).index > 0
    True
    """
    if not isinstance(result, ScreeResult):
        raise TypeError(f"result must come from scree(), but it is a {type(result).__name__}.")
    table, fit = open_table(data), result._fit
    covariates = fit.covariate_info.names if fit.covariate_info else ()
    excluded = [*(fit.options.categorical or ()), *covariates]
    columns = np.flatnonzero(~table.labels.isin(excluded))
    with create_execution_context(fit.options.num_cores, fit.options.progress) as context:
        table = table.select_rows(encode_analyzed_table(table, fit, context).rows)
        check_memory(
            8 * (table.n_rows * len(columns) + min(table.n_rows, len(columns)) ** 2),
            f"PCA of {len(columns):,} columns",
            "Analyse fewer rows or columns.",
        )
        with context.track_stage("Computing correlations") as report_progress:
            scores, has_missing = _read_standard_scores(table, columns, fit.options)
            if has_missing:
                matrix = _compute_pairwise_correlations(scores, report_progress)
            else:
                # Both Gram matrices have the same positive eigenvalues, so use the smaller one.
                rows = scores if len(scores) <= table.n_rows else scores.T
                matrix = _compute_lower_gram(rows, report_progress)
            kaiser_count = count_eigenvalues_above(matrix, 1 + _ROUNDING_TOLERANCE)
    if fit.has_spectrum or fit.codes is None or fit.calibration is None:
        k_roots = result.k_roots
    else:
        k_roots = estimate_k_roots(fit.codes, fit.calibration, fit.options)
    return DimensionalInflation(kaiser_count, k_roots, kaiser_count - k_roots, len(scores))


def _read_standard_scores(
    table: Table, columns: Indices, options: Options
) -> tuple[FloatArray, bool]:
    """Return a unit row for each numeric column that varies, and whether any value is NaN."""
    scores = np.empty((len(columns), table.n_rows))
    chunk_width = max(1, _CELLS_PER_CHUNK // table.n_rows)

    def iter_blocks() -> Iterator[tuple[ColumnBlock, FloatArray]]:
        end = 0
        for start in range(0, len(columns), chunk_width):
            for block in read_clean_columns(table, columns[start : start + chunk_width], options):
                if not block.is_categorical:
                    end += block.width
                    yield block, scores[end - block.width : end]

    results = map_in_threads(lambda task: _standardize_block(*task), iter_blocks())
    varies = np.concatenate([np.empty(0, bool), *(varies for varies, _ in results)])
    if (score_count := np.count_nonzero(varies)) < 2:
        raise ValueError(
            "PCA needs two numeric columns that vary. Text, boolean and categorical columns do "
            "not count: convert those that have an order to numbers."
        )
    # The last rows that vary replace the constant ones, since their order does not matter.
    sources = score_count + np.flatnonzero(varies[score_count:])
    for index, source in zip(np.flatnonzero(~varies[:score_count]), sources, strict=True):
        scores[index] = scores[source]
    return scores[:score_count], any(has_missing for _, has_missing in results)


def _standardize_block(block: ColumnBlock, rows: FloatArray) -> tuple[Mask, bool]:
    """Write each column as a centred unit row. Return which vary, and whether those have NaN."""
    rows[:] = block.to_floats().T
    minima, maxima = rows.min(axis=1), rows.max(axis=1)
    is_incomplete = np.isnan(minima)
    if has_missing := is_incomplete.any():
        minima, maxima = np.fmin.reduce(rows, axis=1), np.fmax.reduce(rows, axis=1)
    varies = minima < maxima
    rows[~varies] = 0
    # Squares of values between -1 and 1 neither overflow nor all underflow.
    rows /= np.where(varies, np.maximum(maxima, -minima), 1)[:, None]
    rows -= (np.nanmean if has_missing else np.mean)(rows, axis=1, keepdims=True)
    observed = np.nan_to_num(rows) if has_missing else rows
    rows *= np.where(varies, np.vecdot(observed, observed), 1)[:, None] ** -0.5
    return varies, bool((is_incomplete & varies).any())


def _compute_lower_gram(rows: FloatArray, report_progress: ProgressCallback) -> FloatArray:
    """Return a matrix whose lower triangle is that of `rows @ rows.T`.

    Strips can be interrupted, and avoid one large dsyrk, which has crashed (numpy #19685).
    """
    gram = np.zeros((len(rows), len(rows)))
    for start in range(0, len(rows), _STRIP_HEIGHT):
        end = start + _STRIP_HEIGHT
        strip = rows[start:end]
        np.matmul(strip, rows[:start].T, out=gram[start:end, :start])
        np.matmul(strip, strip.T, out=gram[start:end, start:end])
        report_progress((end / len(rows)) ** 2)
    return gram


def _compute_pairwise_correlations(
    scores: FloatArray, report_progress: ProgressCallback
) -> FloatArray:
    """Return a matrix whose lower triangle holds the correlations over pairwise complete rows."""
    check_memory(
        56 * len(scores) ** 2 + 3 * scores.nbytes,
        f"The pairwise correlations of {len(scores):,} columns",
        "Fill in the missing values, or analyse fewer columns.",
    )
    filled, observed = np.nan_to_num(scores), 1.0 - np.isnan(scores)
    row_counts = _compute_lower_gram(observed, lambda fraction: report_progress(fraction / 6))
    row_counts = np.maximum(np.maximum(row_counts, row_counts.T), 1)
    products = _compute_lower_gram(filled, lambda fraction: report_progress((1 + fraction) / 6))
    sums, squares = filled @ observed.T, filled**2 @ observed.T
    spreads = squares - sums**2 / row_counts
    # A column that is constant on the common rows has a correlation of 0.
    spreads[spreads <= _ROUNDING_TOLERANCE * squares] = np.inf
    return np.ascontiguousarray(
        (products - sums * sums.T / row_counts) / np.sqrt(spreads * spreads.T)
    )
