"""Coordinates of supplementary columns, by Gower's formula for adding a point."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from entropic_scree._arrays import FloatArray
from entropic_scree._covariates import adjust_codes, fit_covariate_basis
from entropic_scree._embedding.axes import AxisChoice, Scaling, is_equal_scaling, select_axes
from entropic_scree._native import Codes
from entropic_scree._options import Binning, Options
from entropic_scree._pairwise import compute_pair_matrices
from entropic_scree._preprocessing import (
    EncodedTable,
    compare_similarities,
    compute_partition_keys,
    encode_analyzed_table,
    encode_tables,
    find_identifiers,
)
from entropic_scree._result import Fit
from entropic_scree._runtime import ExecutionContext, create_execution_context
from entropic_scree._tables import Mask, Table, find_column_names, open_table, resolve_columns
from entropic_scree._validation import format_labels, validate_column_names

# The number of similarities that are held at once.
_BLOCK_CELLS = 2**22


def place_columns(
    fit: Fit,
    data: Any,
    new_columns: Any,
    axes: AxisChoice,
    scaling: Scaling,
    covariates: Any,
    **overrides: Any,
) -> pd.DataFrame:
    """`overrides` are the options for the new columns; None keeps the analysis's value."""
    exponent = 1.0 if is_equal_scaling(scaling) else 0.5
    selected = select_axes(fit, axes, require_positive=True)
    table = open_table(data)
    covariate_table = _resolve_covariates(fit, table, covariates)
    with create_execution_context(fit.options.num_cores) as context:
        # The similarities of an adjusted analysis can be compared only after adjustment.
        get_similarities = fit.compute_similarities if covariate_table is None else None
        analyzed = encode_analyzed_table(table, fit, context, get_similarities=get_similarities)
        labels, codes, is_ordered = _encode_new(
            table, new_columns, analyzed, fit, overrides, context
        )
        fitted = analyzed.codes
        if covariate_table is not None:
            covariate_table = covariate_table.select_rows(analyzed.rows)
            fitted, codes = _adjust(fit, analyzed, codes, is_ordered, covariate_table, context)
        points = _project_columns(codes, fitted, fit.diagonal, selected.vectors, context)
    return pd.DataFrame(points / selected.eigenvalues**exponent, labels, selected.labels)


def _resolve_covariates(fit: Fit, table: Table, covariates: Any) -> Table | None:
    if fit.covariate_info is None:
        if covariates is not None:
            raise ValueError("covariates was given, but the analysis had none. Omit it.")
        return None
    if covariates is None:
        covariates = list(fit.covariate_info.names)
        annotations = pd.DataFrame() if table.annotations is None else table.annotations
        if not {*table.labels, *annotations.columns}.issuperset(covariates):
            raise ValueError(
                f"The analysis had the covariates {format_labels(covariates)}, which data lacks. "
                "Pass the same covariates= as to scree."
            )
    return resolve_columns(table, covariates, "covariates")[1]


def _encode_new(
    table: Table,
    new_columns: Any,
    analyzed: EncodedTable,
    fit: Fit,
    overrides: dict[str, Any],
    context: ExecutionContext,
) -> tuple[pd.Index[Any], Codes, Mask]:
    """Return the labels, codes and `is_ordered` of the new columns. Analysed ones keep theirs."""
    index_of = {label: index for index, label in enumerate(fit.labels.tolist())}
    names = find_column_names(table, new_columns, "new_columns", index_of)
    codes, is_ordered = analyzed.codes, analyzed.is_ordered
    if names is not None:
        new_columns = [name for name in names if name not in index_of]
    if names is None or new_columns:
        new_table = resolve_columns(table, new_columns, "new_columns", "New")[1]
        options = _create_options(fit, new_table, overrides)
        encoded = _encode_table(new_table.select_rows(analyzed.rows), options, context)
        if names is None:
            return encoded.labels.copy(), encoded.codes, encoded.is_ordered
        index_of |= {label: index for index, label in enumerate(encoded.labels, len(codes))}
        codes = Codes.concatenate([codes, encoded.codes])
        is_ordered = np.r_[is_ordered, encoded.is_ordered]
    indices = [index_of[name] for name in names]
    labels = pd.Index(names, tupleize_cols=isinstance(table.labels, pd.MultiIndex))
    return labels, codes.take(indices), is_ordered[indices]


def _create_options(fit: Fit, new_table: Table, overrides: dict[str, Any]) -> Options:
    inherited, info = fit.options.restrict_to_columns(new_table.labels), fit.preparation_info
    declared = validate_column_names("categorical", overrides["categorical"])
    changes = {name: value for name, value in overrides.items() if value is not None}
    changes["categorical"] = [*declared, *(inherited.categorical or ())]
    return replace(
        inherited, num_bins=info.num_bins, binning=cast(Binning, info.binning), **changes
    )


def _encode_table(table: Table, options: Options, context: ExecutionContext) -> EncodedTable:
    (encoded,) = encode_tables(
        {"new_columns": table}, options, context, drop_blank_rows=False
    ).values()
    if len(blank_labels := table.labels.delete(encoded.columns)):
        raise ValueError(f"Every value is missing in {format_labels(blank_labels)} of new_columns.")
    is_identifier = find_identifiers(encoded.codes, options.compute_bin_count(table.n_rows))
    if is_identifier.any():
        raise ValueError(
            f"Most values occur only once in {format_labels(encoded.labels[is_identifier])}, which "
            "inflates its similarity with every column. Merge its categories."
        )
    return encoded


def _adjust(
    fit: Fit,
    analyzed: EncodedTable,
    new_codes: Codes,
    is_ordered: Mask,
    covariates: Table,
    context: ExecutionContext,
) -> tuple[Codes, Codes]:
    """Return the analysed and the new codes, adjusted as in the analysis."""
    assert fit.covariate_info is not None
    codes, _ = adjust_codes(
        Codes.concatenate([analyzed.codes, new_codes]),
        np.r_[analyzed.is_ordered, is_ordered],
        covariates,
        fit_covariate_basis(covariates, fit.options, fit.covariate_info.identifiers),
        fit.options,
        context,
        analyzed_count=fit.column_count,
    )
    fitted = codes.take(range(fit.column_count))
    if compare_similarities(fitted, fit.compute_similarities, context).any():
        raise ValueError(
            "data or covariates differs from what was analysed. Pass the same table and covariates."
        )
    return fitted, codes.take(range(fit.column_count, len(codes)))


def _project_columns(
    new: Codes, fitted: Codes, diagonal: FloatArray, vectors: FloatArray, context: ExecutionContext
) -> FloatArray:
    """Return the new columns' rows of the centred similarity matrix, times `vectors`."""
    index_of = {key: index for index, key in enumerate(compute_partition_keys(fitted, context))}
    step, products = max(1, _BLOCK_CELLS // len(fitted)), []
    for start in range(0, len(new), step):
        block = new.take(range(start, min(start + step, len(new))))
        pairs = compute_pair_matrices(block, fitted, ["similarity"], context.thread_count)
        rows = pairs.matrices["similarity"]
        # A column's similarity with itself is 1, even if it has too few rows to count a pair.
        for row, key in zip(rows, compute_partition_keys(block, context), strict=True):
            if key in index_of:
                row[index_of[key]] = 1.0
        # Up to a constant, a fitted column's mean similarity is minus half its diagonal entry.
        rows += diagonal / 2
        products.append((rows - rows.mean(axis=1, keepdims=True)) @ vectors)
    return np.concatenate(products)
