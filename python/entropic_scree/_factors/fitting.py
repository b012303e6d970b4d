"""Fitting a `FactorModel` to an analysed table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from entropic_scree._arrays import FloatArray
from entropic_scree._covariates import fit_covariate_basis
from entropic_scree._factors.adjustment import RESIDUAL_STATE_COUNT, Design, fit_column_adjustment
from entropic_scree._factors.coded import CodedTable, take_evenly
from entropic_scree._factors.columns import ColumnRoles, assign_roles, describe_columns
from entropic_scree._factors.encoding import extend_to_gaps, fit_encoder
from entropic_scree._factors.estimation import Problem, estimate_model
from entropic_scree._factors.model import FactorModel
from entropic_scree._factors.parameters import ModelParameters
from entropic_scree._factors.responses import count_responses
from entropic_scree._factors.scoring import Scorer
from entropic_scree._factors.transformer import (
    CovariateModel,
    RowTransformer,
    compute_posterior_means,
    open_covariates,
)
from entropic_scree._options import Options
from entropic_scree._preprocessing import PreparationInfo, encode_analyzed_table
from entropic_scree._result import Fit
from entropic_scree._runtime import ExecutionContext, create_execution_context
from entropic_scree._tables import Indices, Table, open_table

_MAX_FIT_ROWS = 100_000
"""Loadings are estimated on a sample of this many rows, with standard errors of 0.003."""
_MIN_SAMPLE_ROWS, _MAX_SAMPLE_CELLS, _MAX_START_ROWS = 1024, 2**20, 2048
"""The size of the sample for response counts, and of its part for starting values."""
_MAX_TIED_SHARE = 0.15
_MAX_VERIFIED_CELLS = 2**18
_MIN_VERIFIED_COLUMNS = 8


@dataclass(frozen=True)
class _VerifiedColumns:
    """The `AnalysisRecord` of some of a fit's columns."""

    labels: pd.Index[Any]
    options: Options
    preparation_info: PreparationInfo
    bin_distributions: pd.Series[Any]


def fit_factor_model(fit: Fit, data: Any, n_factors: int | None, covariates: Any) -> FactorModel:
    """See `ScreeResult.fit_factors`."""
    table, info = open_table(data), fit.covariate_info
    with create_execution_context(fit.options.num_cores) as context:
        rows = _verify_table(fit, table, context)
        roles = assign_roles(fit, table, n_factors)
        covariate_table = open_covariates(table, covariates, () if info is None else info.names)
        return _fit_model(fit, table, rows, roles, covariate_table, context.thread_count)


def _verify_table(fit: Fit, table: Table, context: ExecutionContext) -> Indices:
    """Raise unless `table` was analysed, and return the analysed rows.

    Of a large table only a sample of the columns is compared: the model takes nothing from the
    analysis but its groups, and comparing every column would double the time of the fit.
    """
    count = max(_MIN_VERIFIED_COLUMNS, _MAX_VERIFIED_CELLS // table.n_rows)
    available = set(table.labels.tolist())
    absent = np.flatnonzero([label not in available for label in fit.labels.tolist()])
    columns = np.union1d(take_evenly(np.arange(fit.column_count), count), absent)
    record = _VerifiedColumns(
        fit.labels[columns], fit.options, fit.preparation_info, fit.bin_distributions.iloc[columns]
    )

    def get_similarities(left: Indices, right: Indices) -> FloatArray:
        return fit.compute_similarities(columns[left], columns[right])

    getter = get_similarities if fit.covariate_info is None else None
    rows = encode_analyzed_table(table, record, context, get_similarities=getter).rows
    return np.arange(table.n_rows) if rows is None else rows


def _fit_model(
    fit: Fit,
    table: Table,
    analyzed_rows: Indices,
    roles: ColumnRoles,
    covariates: Table | None,
    thread_count: int,
) -> FactorModel:
    options, parents = fit.options, roles.indicator_parents
    encoder, codes = fit_encoder(table, roles.retained, parents, options, thread_count)
    dropped, dropped_codes = fit_encoder(table, roles.dropped, parents[:0], options, thread_count)
    active_count = len(codes)
    codes = np.concatenate([codes, dropped_codes]) if len(dropped_codes) else codes
    is_ordered = np.concatenate([encoder.is_ordered, parents >= 0, dropped.is_ordered])
    bin_counts = np.append(encoder.bin_counts, dropped.bin_counts)
    state_count = max(encoder.state_count, dropped.state_count)

    # Rows are sampled by their contents, so that no result depends on their order.
    coded = CodedTable(codes, int(codes.max()) + 1, thread_count)
    shuffled = coded.order_rows()
    shuffled = shuffled[np.isin(shuffled, analyzed_rows, kind="table")]
    shuffled = take_evenly(shuffled, _MAX_FIT_ROWS)
    rows = np.sort(shuffled)
    sample = take_evenly(shuffled, max(_MIN_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // len(codes)))
    unadjusted = coded.take_rows(sample)
    coded = coded if len(rows) == table.n_rows else coded.take_rows(rows)
    ordinal_values, orthonormal_design = coded.compute_normal_scores(), np.zeros((0, len(rows)))
    is_confounded = (coded.proportions.max(axis=1) > _MAX_TIED_SHARE) & (covariates is not None)
    if covariates is not None and fit.covariate_info is not None:
        basis = fit_covariate_basis(covariates, options, fit.covariate_info.identifiers)
        design = Design.read(basis, covariates, options)
        state_values = extend_to_gaps(ordinal_values, bin_counts, state_count)[is_ordered]
        adjustment = fit_column_adjustment(codes, np.flatnonzero(is_ordered), state_values, design)
        adjustment.adjust(codes, design)
        bin_counts, state_count = 0 * bin_counts, max(state_count, RESIDUAL_STATE_COUNT)
        coded = CodedTable(codes, state_count, thread_count).take_rows(rows)
        ordinal_values = coded.standardize(np.arange(state_count, dtype=np.float64))
        orthonormal_design = design.orthonormalize(rows)

    problem = Problem(
        table=coded,
        sample_rows=rows.searchsorted(take_evenly(sample, _MAX_START_ROWS)),
        ordinal_values=ordinal_values,
        is_ordered=is_ordered,
        is_confounded=is_confounded,
        groups=roles.groups,
        active_count=active_count,
        originals=roles.originals,
        design=orthonormal_design,
    )
    estimate = estimate_model(problem)
    scorer = _extend_scorer(estimate.scorer, bin_counts[:active_count], state_count)
    scores = np.empty((len(scorer.correlations), table.n_rows))
    variances = compute_posterior_means(scorer, codes[:active_count], thread_count, scores)
    # A blank row's posterior variance is the prior's, which is 1.
    reliability = ((table.n_rows - variances) / codes.any(axis=0).sum()).clip(0, 1)
    covariate_model = None
    if covariates is not None:
        coefficients = design.fit_coefficients(scores, np.ones_like(scores))
        scores = design.compute_residuals(scores, np.ones_like(scores), coefficients)
        covariate_model = CovariateModel(basis, adjustment.truncate(active_count), coefficients)
    means, scales = scores.mean(axis=1), scores.std(axis=1)
    scales[scales < 1e-9] = 1
    scores -= means[:, None]
    scores /= scales[:, None]

    transformer = RowTransformer(
        encoder, scorer, covariate_model, means, scales, options.missing_values, options.num_cores
    )
    inputs = np.delete(np.arange(len(codes)), np.s_[len(roles.retained) : active_count])
    responses = count_responses(
        (encoder, dropped),
        unadjusted.take_columns(inputs),
        estimate.closest_factors[inputs],
        scores[:, sample],
    )
    loadings, membership = describe_columns(roles, estimate, is_ordered)
    parameters = ModelParameters(loadings, membership, reliability, responses, transformer)
    index, labels = table.row_labels.copy(), loadings.columns.copy()
    return FactorModel(parameters, pd.DataFrame(scores.T, index, labels, copy=False))


def _extend_scorer(scorer: Scorer, bin_counts: Indices, state_count: int) -> Scorer:
    """Add the states of values that lie between two bins."""
    grids = (
        replace(grid, ratios=extend_to_gaps(grid.ratios, bin_counts[grid.columns], state_count))
        for grid in scorer.grids
    )
    state_values = extend_to_gaps(scorer.state_values, bin_counts, state_count)
    return replace(scorer, state_values=state_values, grids=tuple(grids))
