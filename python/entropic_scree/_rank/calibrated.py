"""The calibrated rule: count the factors by signed correlation or by mutual information."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from entropic_scree._linalg import SymmetricOperator, orient_vectors
from entropic_scree._native import Codes
from entropic_scree._preprocessing import PreprocessedTable
from entropic_scree._rank.artefacts import Variables, remove_artefacts
from entropic_scree._rank.calibration import Calibration, Evidence
from entropic_scree._rank.correlation_matrix import build_correlation_matrix
from entropic_scree._rank.curves import merge_nonlinear_factors
from entropic_scree._rank.eigenpairs import MAX_FACTORS, LeadingEigenpairs
from entropic_scree._rank.information import find_information_factors
from entropic_scree._rank.monotone import find_monotone_factors
from entropic_scree._rank.noise import NoiseLevel, measure_noise
from entropic_scree._rank.nominal import ColumnScorer
from entropic_scree._rank.nonmonotone import InformationSample
from entropic_scree._rank.overlap import check_columns_overlap
from entropic_scree._rank.row_dependence import (
    find_distinct_rows,
    is_serially_dependent,
    whiten_scores,
)
from entropic_scree._rank.scores import sample_rows
from entropic_scree._rank.solution import FactorSolution
from entropic_scree._runtime import ExecutionContext, load_scipy_blas
from entropic_scree._tables import Indices

# More rows would only reveal correlations that are too small to matter.
_MAX_SCORED_CELLS, _MIN_SCORED_ROWS = 2**24, 10_000
_MAX_CURVE_ROWS = 2000
# The first axes settle the count if it has a wide gap and is well within them.
_FIRST_WINDOW, _MAX_SETTLED_COUNT, _MIN_SETTLING_GAP = 48, 32, 1.5
_MIN_NONMONOTONE_SHARE, _DECISIVE_NONMONOTONE_SHARE = 0.01, 0.05
_MAX_ALTERNATIVES = 3


def calibrate(
    excess: SymmetricOperator,
    compute_excess: Callable[[Codes], SymmetricOperator],
    preprocessed: PreprocessedTable,
    seed: int,
    context: ExecutionContext,
) -> Calibration:
    """Count the factors of these columns, whose excess-information matrix is `excess`."""
    check_columns_overlap(preprocessed.codes, preprocessed.labels)
    load_scipy_blas()
    thread_count = context.thread_count
    with context.track_stage("Counting factors"):
        variables = remove_artefacts(excess, preprocessed, thread_count)
        noise = measure_noise(variables.codes, seed, thread_count)
        rows = find_distinct_rows(variables.codes, thread_count)
        solution, evidence, effective_rows = _find_factors(
            variables, rows, noise, seed, thread_count
        )
        if len(variables.codes) < len(preprocessed.codes):  # The map shows every one-hot column.
            noise = measure_noise(preprocessed.codes, seed, thread_count)
    if rows is not None and evidence == "information":
        # Repeats raise axes of `excess`. It seldom decides, so only then is it counted again.
        distinct = replace(preprocessed, codes=preprocessed.codes.take_rows(rows, thread_count))
        calibration = calibrate(
            compute_excess(distinct.codes), compute_excess, distinct, seed, context
        )
        return replace(calibration, map_noise_edge=noise.map_edge)
    solution = solution.with_own_columns()
    loadings = solution.pattern[variables.indices]
    return Calibration(
        n_factors=solution.factor_count,
        alternative_factor_counts=solution.alternative_counts[:_MAX_ALTERNATIVES],
        eigenvalues=solution.eigenvalues,
        noise_edge=solution.noise_edge,
        gap_clarities=solution.gap_ratios,
        vectors=orient_vectors(np.linalg.svd(loadings, full_matrices=False).U),
        above_noise=solution.is_member[variables.indices],
        map_noise_edge=noise.map_edge,
        factor_count_range=solution.count_range,
        evidence=evidence,
        effective_rows=effective_rows,
        loadings=loadings,
    )


def _is_settled(solution: FactorSolution) -> bool:
    return bool(
        solution.count_range[1] <= _MAX_SETTLED_COUNT
        and solution.gap_ratios[solution.factor_count - 1] > _MIN_SETTLING_GAP
    )


def _find_factors(
    variables: Variables, rows: Indices | None, noise: NoiseLevel, seed: int, thread_count: int
) -> tuple[FactorSolution, Evidence, float]:
    """The solution, the kind of evidence that decided it, and the table's effective row count.

    `rows` are the distinct rows, or None if no row repeats.
    """
    codes = variables.codes
    eigenpairs = LeadingEigenpairs(variables.excess, seed)
    # Few axes show whether the information is monotone, but each nominal factor needs its own.
    window = _FIRST_WINDOW if variables.is_ordered.mean() > 0.5 else MAX_FACTORS
    by_information, axes = find_information_factors(eigenpairs, codes, noise, window, thread_count)

    distinct = codes if rows is None else codes.take_rows(rows, thread_count)
    max_rows = max(_MIN_SCORED_ROWS, _MAX_SCORED_CELLS // len(codes))
    sample = sample_rows(distinct, max_rows, seed, thread_count)
    is_serial = is_serially_dependent(sample, thread_count)
    scorer = ColumnScorer(sample, variables.is_ordered, by_information, thread_count)
    information = InformationSample(by_information, axes, scorer, is_serial, seed, thread_count)
    nonmonotone_share = information.compute_nonmonotone_share()

    curve_rows = np.arange(0, sample.n_rows, -(-sample.n_rows // _MAX_CURVE_ROWS))
    curve_codes = sample.take_rows(curve_rows, thread_count)
    effective_rows = float(distinct.n_rows)
    if nonmonotone_share < _DECISIVE_NONMONOTONE_SHARE:
        scores = scorer.compute_scores(np.arange(len(codes)))
        curve_scores = scores[:, curve_rows]
        if is_serial:
            spectrum = whiten_scores(scores).mean(axis=0)
            effective_rows /= max(1.0, float(spectrum @ spectrum))
        matrix = build_correlation_matrix(scores, None if is_serial else sample, thread_count)
        effective_rows *= min(matrix.row_count / sample.n_rows, 1)
        solution = find_monotone_factors(matrix, is_serial, seed)
        # Correlations err on non-monotone factors by splitting them.
        is_split = solution.factor_count > by_information.factor_count
        if not (is_split and nonmonotone_share > _MIN_NONMONOTONE_SHARE):
            if not is_serial:  # Any slow series is a curve in any other.
                solution = merge_nonlinear_factors(solution, curve_codes, curve_scores)
            extended = information.add_missed_factors(solution)
            if solution.factor_count or not extended.factor_count:
                return extended, "correlation", effective_rows
    if len(by_information.gap_ratios) == window < MAX_FACTORS and not _is_settled(by_information):
        by_information, _ = find_information_factors(
            eigenpairs, codes, noise, MAX_FACTORS, thread_count
        )
    return merge_nonlinear_factors(by_information, curve_codes, None), "information", effective_rows
