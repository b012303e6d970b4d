"""Linear relations: their tolerance, fitting one on the sample, and verifying it on every row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._preprocessing.collinearity.sample import ColumnScales, FloatColumns, RowSample
from entropic_scree._tables import Indices, Mask

RELATIVE_TOLERANCE = 1e-7
# Rounding accounts for at most this fraction of a column's spread in a typical row. Without a
# limit, any column whose values are a few ulps apart would be collinear with the intercept.
_MAX_ROUNDING_FRACTION = 0.01
# Refitting a relation with more terms costs as much as the whole search, so it is a last resort.
_MAX_REFITTED_TERMS = 200
# Relative to a pivot, and to the median coefficient, the size of a coefficient that is not noise.
_SIGNIFICANT_OVER_PIVOT, _SIGNIFICANT_OVER_MEDIAN = 1e3, 100
# A refitted coefficient is significant if it is this many standard errors from 0.
_MIN_STANDARD_ERRORS = 6
# Above this fraction of non-zero coefficients, a dense product is faster than a sparse one.
_MAX_SPARSE_DENSITY = 0.05


@dataclass(frozen=True)
class Relation:
    """Terms whose weighted sum is 0. The first is the intercept, and the last has weight 1."""

    terms: Indices
    coefficients: FloatArray

    @property
    def column(self) -> int:
        return int(self.terms[-1]) - 1

    def select_terms(self, mask: Mask) -> Relation:
        """Keep the terms in `mask`, and always the first and the last."""
        mask = np.concatenate([[True], mask[1:-1], [True]])
        return Relation(self.terms[mask], self.coefficients[mask])

    def compute_tolerance(self, scales: ColumnScales, spread: float) -> FloatArray:
        """Return the allowed residual, as multipliers of the terms' magnitudes."""
        columns, magnitudes = self.terms[1:] - 1, np.abs(self.coefficients[1:])
        multipliers = np.append(
            magnitudes @ scales.absolute_errors[columns],
            magnitudes * scales.relative_errors[columns],
        )
        multipliers *= min(1.0, _MAX_ROUNDING_FRACTION * spread / multipliers.sum())
        multipliers[0] += RELATIVE_TOLERANCE * spread
        return multipliers

    def find_sources(self, sample: RowSample, spread: float) -> Indices:
        """Return the earlier columns that can contribute more than a typical row's tolerance."""
        terms = self.terms[1:-1]
        effects = np.abs(self.coefficients[1:-1]) * sample.max_magnitudes[terms]
        return np.compress(effects > self.compute_tolerance(sample.scales, spread).sum(), terms - 1)


def fit_relation(
    sample: RowSample,
    estimate: Relation,
    pivot: float,
    spread: float,
    *,
    is_exact: bool,
    allow_large_refit: bool,
) -> Relation | None:
    """Return the simplest version of `estimate` that holds on the sample, if any does.

    Coefficients that are only noise must be removed, because they would multiply the outliers of
    other rows. `is_exact` means that least squares cannot improve the significant ones.
    """
    magnitudes = np.abs(estimate.coefficients)
    if not spread or not np.isfinite(magnitudes.sum()):
        return None
    # In a relation of few terms, the median coefficient is noise.
    nonzero = magnitudes[magnitudes > 0]
    median = np.partition(nonzero, len(nonzero) // 2)[len(nonzero) // 2]
    threshold = min(_SIGNIFICANT_OVER_MEDIAN * median, _SIGNIFICANT_OVER_PIVOT * max(pivot, 1e-15))

    def generate_candidates() -> Iterator[Relation]:
        pruned = estimate.select_terms(magnitudes > threshold)
        if is_exact:
            yield pruned
        if len(pruned.terms) <= _MAX_REFITTED_TERMS:
            yield from _refit_relation(pruned, sample, spread)
        full = estimate.select_terms(estimate.coefficients != 0)
        yield full
        if len(pruned.terms) < len(full.terms) <= _MAX_REFITTED_TERMS:
            yield from _refit_relation(full, sample, spread)
        if allow_large_refit and len(pruned.terms) > _MAX_REFITTED_TERMS:
            yield from _refit_relation(full, sample, spread)

    candidates = generate_candidates()
    return next((fitted for fitted in candidates if _holds_on_sample(fitted, sample, spread)), None)


def _holds_on_sample(relation: Relation, sample: RowSample, spread: float) -> bool:
    terms, tolerance = relation.terms, relation.compute_tolerance(sample.scales, spread)
    if 4 * len(terms) < terms[-1]:
        residuals = sample.terms[:, terms] @ relation.coefficients
    else:  # Faster than gathering most of the columns.
        residuals = sample.terms[:, : terms[-1] + 1] @ np.bincount(terms, relation.coefficients)
    residuals = np.abs(residuals)
    if not residuals.max() <= tolerance.sum():  # No term exceeds 1, and NaN fails.
        return False
    (rows,) = np.nonzero(residuals > tolerance[0] * sample.row_weights)
    return bool((residuals[rows] <= np.abs(sample.terms[rows[:, None], terms]) @ tolerance).all())


def _refit_relation(relation: Relation, sample: RowSample, spread: float) -> Iterator[Relation]:
    """Yield least-squares fits: without the insignificant terms, and then with all of them."""
    refitted, standard_errors = _solve_least_squares(relation, sample, spread)
    is_significant = np.abs(refitted.coefficients) > _MIN_STANDARD_ERRORS * standard_errors
    if not is_significant[1:].all():
        yield _solve_least_squares(refitted.select_terms(is_significant), sample, spread)[0]
    yield refitted


def _solve_least_squares(
    relation: Relation, sample: RowSample, spread: float
) -> tuple[Relation, FloatArray]:
    """Refit with each row in units of its own tolerance. Also return the standard errors."""
    from scipy.linalg import lapack

    values = sample.terms[:, relation.terms]
    values /= (np.abs(values) @ relation.compute_tolerance(sample.scales, spread))[:, None]
    values[:, -1] = values @ relation.coefficients
    # The last column of R holds the residual's projections, and then its least-squares norm.
    upper = np.linalg.qr(values, "r")
    inverse = lapack.dtrtri(upper[:-1, :-1])[0]
    coefficients = relation.coefficients - np.append(inverse @ upper[:-1, -1], 0)
    deviation = abs(upper[-1, -1]) / np.sqrt(len(values) - len(inverse))
    standard_errors = np.append(deviation * np.linalg.norm(inverse, axis=1), 0)
    return Relation(relation.terms, coefficients), standard_errors


def find_violating_rows(
    relations: Sequence[Relation],
    columns: FloatColumns,
    scales: ColumnScales,
    spreads: FloatArray,
    max_extra_rows: int,
) -> tuple[Indices, Indices]:
    """Verify relations on every row.

    Returns the columns whose relations fail, and the worst row of each together with up to
    `max_extra_rows` other violating rows.
    """
    import scipy.sparse

    all_terms = np.concatenate([relation.terms for relation in relations])
    terms, term_indices = np.unique(all_terms, return_inverse=True)
    used_columns = terms[1:] - 1

    def build_matrix(rows: list[FloatArray]) -> Any:
        starts = np.cumsum([0, *map(len, rows)])
        matrix = scipy.sparse.csr_array((np.concatenate(rows), term_indices, starts))
        is_dense = matrix.nnz > _MAX_SPARSE_DENSITY * len(rows) * len(terms)
        return matrix.toarray() if is_dense else matrix

    coefficients = build_matrix([relation.coefficients for relation in relations])
    tolerances = build_matrix(
        [relation.compute_tolerance(scales, spreads[relation.column]) for relation in relations]
    )
    worst_ratios, worst_rows = np.ones(len(relations)), np.full(len(relations), -1)
    extra_rows = np.empty(0, np.intp)
    rng = np.random.default_rng(0)
    start = 0
    for chunk in columns.scan(used_columns):
        scales.standardize_in_place(chunk[:, 1:], used_columns)
        values = chunk.T
        ratios = np.abs(coefficients @ values)
        ratios /= tolerances @ np.abs(values, out=values)
        max_ratios = ratios.max(axis=1)
        if (max_ratios > 1).any():
            is_worse = max_ratios > worst_ratios
            worst_ratios[is_worse] = max_ratios[is_worse]
            worst_rows[is_worse] = start + ratios[is_worse].argmax(axis=1)
            violating_rows = start + np.flatnonzero((ratios > 1).any(axis=0))
            extra_rows = rng.permutation(np.append(extra_rows, violating_rows))[:max_extra_rows]
        start += len(chunk)
    has_failed = worst_rows >= 0
    failed_columns = np.array([relation.column for relation in relations])[has_failed]
    return failed_columns, np.union1d(worst_rows[has_failed], extra_rows)
