"""The signed evidence: the correlation matrix of the columns' scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._native import Codes
from entropic_scree._rank.scores import Scores, compute_normal_scores
from entropic_scree._rank.solution import MIN_OWN_COLUMNS

# Wider matrices are kept as products of the scores, unless their entries need editing: where
# values are missing or skewed, or the rows are so many that one pair could pass the noise edge.
_MAX_ALWAYS_DENSE, _MAX_DENSE, _DENSE_ROWS_PER_COLUMN = 1024, 4096, 4
_MAX_SAMPLED_COLUMNS = 256
# A pair is fully weighted with this share of its expected common rows, or with this many rows.
_FULL_WEIGHT_SHARE, _FULL_WEIGHT_ROWS = 0.5, 500
_MIN_COMMON_ROWS = 4
_MAX_PAIR_RATIO, _MIN_COPY_CORRELATION = 1.5, 0.8
_CURVATURE_PER_SKEWNESS, _MAX_CURVED_PRODUCT = 2 / 3, 0.8


@dataclass(frozen=True, eq=False)
class CorrelationMatrix:
    """A symmetric operator with a unit diagonal."""

    scores: Scores
    row_count: float
    """The number of complete rows that would give the entries their variance."""
    entries: FloatArray | None = None
    """If None, the off-diagonal entries are the products of `scores`."""
    unknown: FloatArray | None = None
    """The share of each of `entries` that was not observed, and that a model should supply."""

    @property
    def size(self) -> int:
        return len(self.scores)

    def __matmul__(self, block: FloatArray) -> FloatArray:
        if self.entries is not None:
            return np.asarray(self.entries @ block)
        product = self.scores @ (block.T.astype(np.float32) @ self.scores).T
        return np.asarray(product + self._diagonal_correction * block)

    @cached_property
    def _diagonal_correction(self) -> FloatArray:
        return np.asarray(
            1.0 - np.einsum("ij,ij->i", self.scores, self.scores)[:, None], np.float64
        )

    def take(self, columns: NDArray[np.intp]) -> CorrelationMatrix:
        entries, unknown = (
            None if matrix is None else matrix[np.ix_(columns, columns)]
            for matrix in (self.entries, self.unknown)
        )
        return CorrelationMatrix(self.scores[columns], self.row_count, entries, unknown)

    def compute_residual_sample(self, loadings: FloatArray) -> FloatArray:
        """What `loadings` leave of the off-diagonal entries, on evenly spaced columns."""
        columns = slice(None, None, -(-self.size // _MAX_SAMPLED_COLUMNS))
        model = loadings[columns] @ loadings[columns].T
        if self.unknown is not None:
            model *= 1 - self.unknown[columns, columns]
        if self.entries is None:
            residuals = self.scores[columns] @ self.scores[columns].T - model
        else:
            residuals = self.entries[columns, columns] - model
        np.fill_diagonal(residuals, 0)
        return np.asarray(residuals)


def build_correlation_matrix(
    scores: Scores, codes: Codes | None, thread_count: int
) -> CorrelationMatrix:
    """Take over `scores`, which are those of `codes`, or else complete and continuous."""
    is_observed = None
    if codes is not None and codes.count_missing().any():
        is_observed = ~np.isnan(compute_normal_scores(codes, thread_count, missing_score=np.nan))
    size, row_count = scores.shape
    observed_counts = np.full(size, row_count) if is_observed is None else is_observed.sum(axis=1)
    column_weights = np.sqrt(np.minimum(observed_counts / max(np.median(observed_counts), 1), 1))
    skewness = np.einsum("ij,ij,ij->i", scores, scores, scores) / np.maximum(observed_counts, 1)
    needs_entries = (
        is_observed is not None
        or row_count >= _DENSE_ROWS_PER_COLUMN * size
        or np.abs(skewness).mean() > 1
    )
    if size > (_MAX_DENSE if needs_entries else _MAX_ALWAYS_DENSE):
        _limit_row_leverage(scores)
        observed_shares = np.maximum(observed_counts, 1) / row_count
        scales = column_weights / np.sqrt(
            observed_shares * np.maximum(np.einsum("ij,ij->i", scores, scores), 1e-6)
        )
        scores *= scales[:, None].astype(np.float32)
        return CorrelationMatrix(
            scores, row_count / np.mean(column_weights**2 / observed_shares) ** 2
        )

    _limit_row_leverage(scores)
    weights = np.ones((size, size))
    effective_row_count = float(row_count)
    if is_observed is None:
        correlations = (scores @ scores.T).astype(np.float64)
        deviations = np.sqrt(np.maximum(correlations.diagonal(), 1e-6))
        correlations /= np.outer(deviations, deviations)
    else:
        correlations, common_counts = _correlate_pairwise(scores, is_observed)
        expected_counts = np.outer(observed_counts, observed_counts) / row_count
        full_counts = np.clip(
            _FULL_WEIGHT_SHARE * expected_counts, _MIN_COMMON_ROWS, _FULL_WEIGHT_ROWS
        )
        weights = np.minimum(common_counts / full_counts, 1) * (common_counts >= _MIN_COMMON_ROWS)
        weights *= np.outer(column_weights, column_weights)
        variances = weights**2 / np.maximum(common_counts - 1, 1)
        effective_row_count = (size - 1) * size / max(variances.sum() - variances.trace(), 1e-12)
    _linearise(correlations, skewness)
    correlations *= weights
    _discount_isolated_pairs(correlations, weights)
    np.fill_diagonal(weights, 1)
    np.fill_diagonal(correlations, 1)
    unknown = 1 - weights if weights.mean(axis=1).min() < 0.98 else None
    return CorrelationMatrix(scores, effective_row_count, correlations, unknown)


def _limit_row_leverage(scores: Scores) -> None:
    """Shorten any row of the table that is extreme enough to raise an eigenvalue alone."""
    size, row_count = scores.shape
    if row_count < 20 * size:
        squares = np.einsum("ij,ij->j", scores, scores)
        limit = np.median(squares) * max(1.1, 0.8 * (1 + np.sqrt(row_count / size)))
        if limit > 0:
            scores *= np.sqrt(limit / np.maximum(squares, limit), dtype=np.float32)


def _correlate_pairwise(
    scores: Scores, is_observed: NDArray[np.bool_]
) -> tuple[FloatArray, FloatArray]:
    """Pearson's correlation on each pair's common rows, and the number of those rows."""
    mask = is_observed.astype(np.float32)
    counts = (mask @ mask.T).astype(np.float64)
    sums = (scores @ mask.T).astype(np.float64)
    means = sums / np.maximum(counts, 1)
    squares = np.square(scores) @ mask.T - sums * means
    # A column that is constant on the common rows correlates with nothing.
    squares[squares <= 1e-4 * counts] = np.inf
    return (scores @ scores.T - sums * means.T) / np.sqrt(squares * squares.T), counts


def _linearise(correlations: FloatArray, skewness: FloatArray) -> None:
    """Make each correlation about proportional to that of two underlying normal variables.

    Between skewed columns it is convex in that, which would split a factor in two.
    """
    curvatures = _CURVATURE_PER_SKEWNESS * np.outer(skewness, skewness) + 1e-9
    products = np.maximum(curvatures * correlations, -_MAX_CURVED_PRODUCT)
    np.divide(np.log1p(products), curvatures, out=correlations)


def _discount_isolated_pairs(correlations: FloatArray, weights: FloatArray) -> None:
    """Limit a pair's correlation to a multiple of the best that either has with a third column.

    An isolated pair of near-copies repeats its chance correlations too, so it counts as one column.
    """
    if len(correlations) <= MIN_OWN_COLUMNS:
        return
    np.fill_diagonal(correlations, 0)
    sizes = np.abs(correlations)
    second_largest = np.partition(sizes, -2, axis=1)[:, -2]
    limits = _MAX_PAIR_RATIO * np.maximum.outer(second_largest, second_largest)
    np.clip(correlations, -limits, limits, out=correlations)
    if (is_copy := sizes > np.maximum(limits, _MIN_COPY_CORRELATION)).any():
        scales = np.where(is_copy.any(axis=1), np.sqrt(0.5), 1)
        discounts = np.outer(scales, scales) * ~is_copy
        correlations *= discounts
        weights *= discounts
