"""The search for collinear columns, by Gaussian elimination from left to right."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._native import Codes
from entropic_scree._options import Options
from entropic_scree._preprocessing.collinearity.relations import (
    RELATIVE_TOLERANCE,
    Relation,
    find_violating_rows,
    fit_relation,
)
from entropic_scree._preprocessing.collinearity.sample import (
    FloatColumns,
    RowSample,
    check_sample_memory,
    choose_initial_rows,
)
from entropic_scree._runtime import ExecutionContext, ProgressCallback, load_scipy_blas
from entropic_scree._tables import Indices, Table

# Until a column's spread is measured on every row, it is taken as this multiple of the sample's.
_SPREAD_MARGIN = 4
# Elimination magnifies a residual by a few times the square root of the number of columns.
_PIVOT_MARGIN = 50
# From this many terms on, a first factorisation in float32 saves time.
_MIN_FLOAT32_TERMS = 512
# Its error in a pivot, relative to the column's norm and the square root of the term count.
_FLOAT32_PIVOT_ERROR = 16 * 2.0**-23
# The random vectors that estimate how a column's coefficients magnify the errors of the others.
_PROBE_COUNT = 8
# Relative to a column's norm, a pivot this small comes from the arithmetic alone.
_EXACT_PIVOT = 1e-11
# Relations of many terms are refitted only until this many small pivots have yielded none.
_MAX_FAILURES_FOR_LARGE_REFIT = 2
# The columns and rows that predict the memory needed for a large table.
_PREVIEW_COLUMNS, _PREVIEW_ROWS = 64, 100


class _EliminationResult(NamedTuple):
    relations: list[Relation]
    excluded_terms: list[int]
    """The terms that add no direction to the earlier ones, with or without a relation."""
    is_complete: bool
    """False if a term was undecided, because an excluded term had taken its pivot row."""


def check_expected_memory(table: Table, options: Options) -> None:
    """Raise MemoryError before encoding, if a preview of the table shows the check cannot fit."""
    column_count = len(table.labels)
    preview = np.arange(0, column_count, column_count // _PREVIEW_COLUMNS + 1)
    is_filled = options.numeric_missing == "median_indicator"
    tested_count = sum(
        block.width if is_filled else int((~block.compute_missing_mask().any(axis=0)).sum())
        for block in next(table.scan(preview, _PREVIEW_ROWS))
        if not block.is_categorical
    )
    declared_count = len(list(options.categorical or ()))
    expected_count = max(0, column_count * tested_count // len(preview) - declared_count)
    if table.n_rows > expected_count:
        check_sample_memory(expected_count, expected_count)


def find_collinear_columns(
    table: Table,
    indices: Indices,
    codes: Codes,
    fill_values: Mapping[int, float],
    context: ExecutionContext,
) -> dict[int, tuple[int, ...]]:
    """Return each collinear column among `indices`, with the columns that it depends on."""
    is_varying = codes.count_states()[indices] > 1
    sources_of: dict[int, tuple[int, ...]] = dict.fromkeys(indices[~is_varying].tolist(), ())
    indices = indices[is_varying]
    if len(indices) > 1:
        load_scipy_blas()
        medians = np.array([fill_values.get(index, np.nan) for index in indices.tolist()])
        columns = FloatColumns(table, indices, medians, context.thread_count)
        rows = choose_initial_rows(codes.take(indices.tolist()))
        with context.track_stage("Checking collinearity") as progress, np.errstate(all="ignore"):
            for column, sources in _find_verified_relations(columns, rows, progress).items():
                sources_of[int(indices[column])] = tuple(indices[sources].tolist())
    return sources_of


def _find_verified_relations(
    columns: FloatColumns, rows: Indices, progress: ProgressCallback
) -> dict[int, Indices]:
    sample = RowSample.read(columns, rows)
    scales = sample.scales
    spreads = _SPREAD_MARGIN * scales.spreads
    measured = np.empty(0, np.intp)
    while relations := _propose_relations(sample, spreads, progress):
        unmeasured = np.setdiff1d([relation.column for relation in relations], measured)
        spreads[unmeasured] = scales.rescale_spreads(
            columns.compute_spreads(unmeasured), unmeasured
        )
        measured = np.union1d(measured, unmeasured)
        failed, violating_rows = find_violating_rows(relations, columns, scales, spreads, len(rows))
        if not np.isin(violating_rows, rows).all():
            rows = np.union1d(rows, violating_rows)
            sample = RowSample.read(columns, rows, scales)
        elif not np.isin(failed, unmeasured).any():
            return {
                relation.column: relation.find_sources(sample, spreads[relation.column])
                for relation in relations
                if relation.column not in failed
            }
    return {}


def _propose_relations(
    sample: RowSample, spreads: FloatArray, progress: ProgressCallback
) -> list[Relation]:
    """Return the relations that hold on the sample, each in terms of earlier retained columns."""
    terms, relations = np.arange(sample.terms.shape[1]), []
    while True:
        result = _eliminate_terms(sample, terms, spreads, progress)
        relations += result.relations
        if result.is_complete:
            return relations
        terms = np.setdiff1d(terms, result.excluded_terms)


def _eliminate_terms(
    sample: RowSample, terms: Indices, spreads: FloatArray, progress: ProgressCallback
) -> _EliminationResult:
    """Factorise `terms`, and test those whose pivot is small enough to be an allowed error."""
    from scipy.linalg import lapack

    matrix = sample.terms if len(terms) == sample.terms.shape[1] else sample.terms[:, terms]
    norms = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
    errors = _bound_errors(sample, terms, norms, spreads)
    probes = np.random.default_rng(0).standard_normal((len(terms), _PROBE_COUNT))
    if len(terms) >= _MIN_FLOAT32_TERMS and _is_full_rank_in_float32(matrix, norms, probes, errors):
        return _EliminationResult([], [], is_complete=True)
    upper = lapack.dgetrf(matrix)[0]
    start, ratios = _find_first_small_pivot(upper, probes, errors)

    # The first `rank` columns of `upper` are overwritten with the factor of the retained terms.
    is_retained, rank = np.arange(len(terms)) < start, start
    relations, excluded_terms, is_complete, failure_count = [], [], True, 0
    for index in range(start, len(terms)):
        pivot, above = float(upper[index, index]), upper[:index, index]
        projections = above[is_retained[:index]]
        pivot_errors = errors[index] * probes[index] - projections @ ratios[:rank]
        if not abs(pivot) > max(errors[index], np.abs(pivot_errors).max()):
            progress(index / len(terms))
            term, is_exact = int(terms[index]), bool(abs(pivot) <= _EXACT_PIVOT * norms[index])
            estimate = Relation(
                np.append(terms[is_retained], term),
                np.append(-lapack.dtrtrs(upper[:, :rank], projections[:, None])[0], 1),
            )
            relation = fit_relation(
                sample,
                estimate,
                abs(pivot),
                spreads[term - 1],
                is_exact=is_exact,
                allow_large_refit=failure_count < _MAX_FAILURES_FOR_LARGE_REFIT,
            )
            failure_count += relation is None
            # An excluded term's pivot row is arbitrary, and may hold this term's whole residual.
            lost_residual = np.abs(above[~is_retained[:index]]).max(initial=0)
            if relation:
                relations.append(relation)
            elif lost_residual > _PIVOT_MARGIN * abs(pivot):
                is_complete = False
                continue
            if relation or is_exact:
                excluded_terms.append(term)
                continue
        upper[:rank, rank], upper[rank, rank] = projections, pivot
        ratios[rank], is_retained[index] = pivot_errors / pivot, True
        rank += 1
    return _EliminationResult(relations, excluded_terms, is_complete)


def _is_full_rank_in_float32(
    matrix: FloatArray, norms: FloatArray, probes: FloatArray, errors: FloatArray
) -> bool:
    """Most tables are so far from collinear that float32, at twice the speed, shows it."""
    from scipy.linalg import lapack

    upper = lapack.sgetrf(matrix.astype(np.float32, order="F"), overwrite_a=True)[0]
    float32_errors = errors + _FLOAT32_PIVOT_ERROR * np.sqrt(len(norms)) * norms
    return _find_first_small_pivot(upper, probes, float32_errors)[0] == len(norms)


def _bound_errors(
    sample: RowSample, terms: Indices, norms: FloatArray, spreads: FloatArray
) -> FloatArray:
    """Bound each term's pivot, if it were a copy of an earlier term to within its tolerance."""
    scales, columns = sample.scales, terms[1:] - 1
    tolerances = RELATIVE_TOLERANCE * np.maximum(1, spreads[columns] / _SPREAD_MARGIN)
    errors = (tolerances + scales.absolute_errors[columns]) * norms[0]
    errors += scales.relative_errors[columns] * norms[1:]
    return np.append(0, errors * _PIVOT_MARGIN * np.sqrt(len(terms) / len(sample.terms)))


def _find_first_small_pivot(
    upper: NDArray[Any], probes: FloatArray, errors: FloatArray
) -> tuple[int, FloatArray]:
    """Return the first term that may be dependent, and each earlier term's error over its pivot.

    Column j of the inverse of `upper` holds term j's best relation divided by its pivot, so random
    probes measure the errors of all those relations without forming the inverse.
    """
    from scipy.linalg import get_lapack_funcs

    count = int(np.append(np.abs(upper.diagonal()) > errors, False).argmin())
    (solve_triangular,) = get_lapack_funcs(["trtrs"], [upper])
    ratios = np.zeros_like(probes)
    if count:
        scaled_probes = probes[:count] * errors[:count, None]
        ratios[:count] = solve_triangular(upper[:, :count], scaled_probes, trans=1)[0]
    return int(np.append(np.abs(ratios[:count]).max(axis=1) < 1, False).argmin()), ratios
