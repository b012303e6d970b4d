"""The stages of an analysis: table, codes, factor count and, on first use, spectrum and ranks."""

import weakref
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from entropic_scree import _native
from entropic_scree._covariates import adjust_for_covariates
from entropic_scree._linalg import BlockLanczos
from entropic_scree._native import Codes
from entropic_scree._options import Options
from entropic_scree._pairwise import (
    ComputeBackend,
    MatrixKind,
    SymmetricLinearOperator,
    estimate_working_bytes,
    open_backend,
)
from entropic_scree._preprocessing import LARGE_TABLE_CELLS, preprocess_table
from entropic_scree._rank import Calibration, calibrate, select_ranks
from entropic_scree._rank.published import detect_boundaries, require_positive_axis
from entropic_scree._result import Fit, SpectralAnalysis
from entropic_scree._result.diagnostics import warn_about_degenerate_axes
from entropic_scree._runtime import (
    ExecutionContext,
    Lazy,
    check_memory,
    limit_blas_threads,
    load_scipy_blas,
)
from entropic_scree._spectrum import FullSpectrum, LeadingSpectrum, estimate_spectrum_bytes
from entropic_scree._tables import Table

if TYPE_CHECKING:
    from distributed import Client

# spectrum="leading" computes at least this many axes, and this many more than the factor count.
_MIN_LEADING_AXES, _EXTRA_LEADING_AXES = 20, 5
# The relative residual of the eigenpairs that decide k_roots. An eigenvalue's error is far less.
_RANK_TOLERANCE = 1e-2
# The memory estimate allows for this many Lanczos vectors, and float32 scores of this many rows.
_ESTIMATED_BASIS_DIMENSION, _ESTIMATED_SCORED_ROWS = 1024, 10_000
# BLAS threads busy-wait after a product. Up to this many rows × columns², that costs the kernel's
# threads more time than it saves.
_MAX_SERIAL_BLAS_OPERATIONS = 2**35


def fit_scree(
    table: Table, options: Options, client: Client | None, covariates: Table | None = None
) -> Fit:
    return _run_stages(table, options, client, covariates, needs_k_roots=False)[0]


def fit_scree_with_k_roots(
    table: Table, options: Options, client: Client | None, covariates: Table | None
) -> tuple[Fit, int]:
    """Also return the automatic `k_roots`, from the same pass over the pairs."""
    fit, k_roots = _run_stages(table, options, client, covariates, needs_k_roots=True)
    return fit, k_roots or fit.automatic_ranks[0]


def _run_stages(
    table: Table,
    options: Options,
    client: Client | None,
    covariates: Table | None,
    needs_k_roots: bool,
) -> tuple[Fit, int | None]:
    shape = (table.n_rows, len(table.labels))
    # The cluster may be closed before the axes are read, and one machine may not fit them.
    needs_axes = options.spectrum == "leading" and client is not None
    kinds: list[MatrixKind] = ["similarity" if options.rank_rule == "published" else "excess"]
    if "excess" in kinds and (needs_axes or needs_k_roots):
        kinds.append("compact_similarity")
    is_small = "excess" in kinds and shape[0] * shape[1] ** 2 <= _MAX_SERIAL_BLAS_OPERATIONS
    with (
        open_backend(shape, options, client) as backend,
        limit_blas_threads(1 if is_small else backend.context.thread_count),
    ):
        context = backend.context
        load_scipy_blas()
        if shape[0] * shape[1] > LARGE_TABLE_CELLS:
            _check_matrix_memory(*shape, kinds, backend)
        other_labels = () if covariates is None else covariates.labels
        preprocessed = preprocess_table(
            table, options, context, backend.map_tasks, other_labels=other_labels
        )
        covariate_info = None
        if covariates is not None:
            preprocessed, covariate_info = adjust_for_covariates(
                preprocessed, covariates, options, context
            )
        codes = preprocessed.codes
        _check_matrix_memory(codes.n_rows, len(codes), kinds, backend)

        calibration = k_roots = None
        if options.rank_rule == "published":
            analysis, sparse_pairs = _analyze_full_spectrum(codes, None, options, backend)
            spectral_analysis = Lazy.from_value(analysis)
        else:
            matrices, sparse_pairs = backend.compute_tiled_matrices(codes, kinds)
            seed = options.random_state
            calibration = calibrate(
                matrices.pop("excess"),
                partial(_compute_operator, backend, "excess"),
                preprocessed,
                seed,
                context,
            )
            if needs_axes:
                similarity = matrices["compact_similarity"]
                spectral_analysis = Lazy.from_value(
                    _analyze_leading_spectrum(similarity, codes, calibration, options, context)
                )
            else:
                spectral_analysis = _defer_spectral_analysis(codes, calibration, options, client)
                if needs_k_roots:
                    k_roots = _select_k_roots(matrices["compact_similarity"], calibration, seed)
    fit = Fit(
        options=options,
        labels=preprocessed.labels,
        codes=codes,
        calibration=calibration,
        spectral_analysis=spectral_analysis,
        preparation_info=replace(preprocessed.info, sparse_pairs=sparse_pairs),
        bin_distributions=preprocessed.bin_distributions,
        processed_data=preprocessed.processed_data,
        processed_data_status=preprocessed.processed_data_status,
        missingness_indicators=preprocessed.missingness_indicators,
        covariate_info=covariate_info,
    )
    return fit, k_roots


def estimate_k_roots(codes: Codes, calibration: Calibration, options: Options) -> int:
    """Return the automatic `k_roots` from only the few leading eigenvalues that decide it."""
    with open_backend((codes.n_rows, len(codes)), options, None) as backend:
        similarity = _compute_operator(backend, "compact_similarity", codes)
        return _select_k_roots(similarity, calibration, options.random_state)


def _select_k_roots(
    similarity: SymmetricLinearOperator, calibration: Calibration, seed: int
) -> int:
    if calibration.n_factors == 0:
        return 1
    values, _ = BlockLanczos(similarity.centred(), seed=seed).compute_leading_pairs(
        min(calibration.n_factors + 2, similarity.size), tolerance=_RANK_TOLERANCE
    )
    return select_ranks(calibration, values, None)[0]


def _defer_spectral_analysis(
    codes: Codes, calibration: Calibration, options: Options, client: Client | None
) -> Lazy[SpectralAnalysis]:
    # A result must not keep a client, and its local cluster, alive.
    client_reference = None if client is None else weakref.ref(client)
    shape = (codes.n_rows, len(codes))

    def analyze_spectrum() -> SpectralAnalysis:
        client: Any = None if client_reference is None else client_reference()
        # The matrix has the same bits wherever it is counted.
        if client is not None and not (client.status == "running" and client.nthreads()):
            client = None
        with open_backend(shape, options, client) as backend:
            if options.spectrum == "full":
                _check_matrix_memory(*shape, ["similarity"], backend)
                return _analyze_full_spectrum(codes, calibration, options, backend)[0]
            similarity = _compute_operator(backend, "compact_similarity", codes)
            return _analyze_leading_spectrum(
                similarity, codes, calibration, options, backend.context
            )

    return Lazy(analyze_spectrum)


def _compute_operator(
    backend: ComputeBackend, kind: MatrixKind, codes: Codes
) -> SymmetricLinearOperator:
    _check_matrix_memory(codes.n_rows, len(codes), [kind], backend)
    return backend.compute_tiled_matrices(codes, [kind]).matrices[kind]


def _analyze_full_spectrum(
    codes: Codes, calibration: Calibration | None, options: Options, backend: ComputeBackend
) -> tuple[SpectralAnalysis, int]:
    """Return the analysis, and the number of pairs with too few common rows."""
    matrices, sparse_pairs = backend.compute_dense_matrices(codes, ["similarity"])
    _native.centre_matrix(matrices["similarity"], backend.context.thread_count)
    spectrum = FullSpectrum.compute(matrices["similarity"], options, backend.context)
    values = spectrum.eigenvalues
    boundaries = detect_boundaries(values, options.triple_tap_window, options.fwer_alpha)
    if calibration:
        ranks = select_ranks(calibration, values, boundaries.k_triple_tap)
    else:
        ranks = (boundaries.k_log_gap, max(boundaries.k_log_gap, boundaries.k_triple_tap))
    analysis = SpectralAnalysis(spectrum, boundaries, ranks)
    warn_about_degenerate_axes(analysis, ranks[0])
    return analysis, sparse_pairs


def _analyze_leading_spectrum(
    similarity: SymmetricLinearOperator,
    codes: Codes,
    calibration: Calibration,
    options: Options,
    context: ExecutionContext,
) -> SpectralAnalysis:
    axis_count = max(_MIN_LEADING_AXES, calibration.n_factors + _EXTRA_LEADING_AXES)
    spectrum = LeadingSpectrum.compute(
        similarity, min(axis_count, len(codes)), codes, options, context
    )
    require_positive_axis(spectrum.eigenvalues, len(codes))
    ranks = select_ranks(calibration, spectrum.eigenvalues, None)
    analysis = SpectralAnalysis(spectrum, None, ranks)
    warn_about_degenerate_axes(analysis, ranks[0])
    return analysis


def _check_matrix_memory(
    row_count: int, column_count: int, kinds: list[MatrixKind], backend: ComputeBackend
) -> None:
    """Check the memory for the dense similarity matrix, or for the other `kinds` in tiles."""
    if "similarity" in kinds:
        task, matrix_bytes = "The full spectrum", estimate_spectrum_bytes(column_count)
        remedy = 'Use spectrum="leading", which needs far less, or pass fewer columns.'
    else:
        task = "The factor count" if "excess" in kinds else "The leading spectrum"
        basis_bytes = 8 * column_count * min(column_count, _ESTIMATED_BASIS_DIMENSION)
        matrix_bytes = backend.estimate_tiled_bytes(column_count, kinds) + basis_bytes
        remedy = "Distribute the matrix over a Dask cluster with client=, or pass fewer columns."
    working_bytes = estimate_working_bytes(row_count, column_count)
    if "excess" in kinds:
        scored_cells = min(row_count, _ESTIMATED_SCORED_ROWS) * column_count
        working_bytes = max(working_bytes, 4 * scored_cells)
    if working_bytes > matrix_bytes:
        remedy = "Analyse a sample of the rows, or fewer columns."
    task += f" of {row_count:,} rows × {column_count:,} columns"
    check_memory(matrix_bytes + working_bytes, task, remedy)
