"""Encoding the retained columns of an earlier analysis again, and verifying the table."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import Any, Protocol, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from entropic_scree._native import Codes
from entropic_scree._options import Binning, Options
from entropic_scree._pairwise import compute_pair_matrices
from entropic_scree._preprocessing.encoding import EncodedTable, encode_columns
from entropic_scree._preprocessing.errors import raise_column_errors
from entropic_scree._preprocessing.records import PreparationInfo
from entropic_scree._runtime import ExecutionContext
from entropic_scree._tables import Indices, Mask, Table
from entropic_scree._validation import format_labels

# The rows of the similarity matrix that are recomputed, and the difference allowed in them.
_PROBE_COUNT = 4
_SIMILARITY_TOLERANCE = 1e-9

type SimilarityGetter = Callable[[Indices, Indices], NDArray[np.float64]]


class AnalysisRecord(Protocol):
    """What a fit must hold for its table to be recognised."""

    @property
    def labels(self) -> pd.Index[Any]: ...
    @property
    def options(self) -> Options: ...
    @property
    def preparation_info(self) -> PreparationInfo: ...
    @property
    def bin_distributions(self) -> pd.Series[Any]: ...


def encode_analyzed_table(
    table: Table,
    fit: AnalysisRecord,
    context: ExecutionContext,
    *,
    get_similarities: SimilarityGetter | None = None,
) -> EncodedTable:
    """Encode the retained columns on the analysed rows. Raise unless `table` was analysed.

    Labels, the row count and state counts are compared. With `get_similarities(rows, columns)`,
    so are a few rows of the similarity matrix.
    """
    encoded = _encode_retained(table, fit, context)
    # Format version 1 sorted the states of an ordered category by value.
    is_changed = np.array(
        [
            counts.tolist() != expected.tolist() and sorted(counts) != sorted(expected)
            for counts, expected in zip(
                encoded.codes.get_state_counts(), fit.bin_distributions, strict=True
            )
        ]
    )
    if get_similarities is not None and not is_changed.any():
        is_changed = compare_similarities(encoded.codes, get_similarities, context)
    if is_changed.any():
        raise _make_mismatch_error(fit.labels[is_changed])
    return encoded


def _make_mismatch_error(labels: Iterable[Hashable]) -> ValueError:
    return ValueError(
        "data is not the table that was analysed: the values differ in "
        f"{format_labels(labels)}. Pass the same table."
    )


def _encode_retained(table: Table, fit: AnalysisRecord, context: ExecutionContext) -> EncodedTable:
    info, labels = fit.preparation_info, fit.labels.tolist()
    parent_of: dict[Hashable, Hashable] = {
        indicator.name: indicator.parents[0] for indicator in info.indicators
    }
    index_of = {label: index for index, label in enumerate(table.labels.tolist())}
    sources = [parent_of.get(label, label) for label in labels]
    if absent := [label for label in dict.fromkeys(sources) if label not in index_of]:
        raise ValueError(
            f"data lacks the analysed column(s) {format_labels(absent)}. Pass the same table."
        )
    if table.n_rows != info.input_rows:
        raise ValueError(
            f"data has {table.n_rows:,} rows, but {info.input_rows:,} were analysed. "
            "Pass the same table."
        )
    rows = None
    if info.blank_rows:
        blank_rows = np.concatenate([np.arange(start, stop) for start, stop in info.blank_rows])
        rows = np.delete(np.arange(table.n_rows), blank_rows)

    source_columns = np.array([index_of[label] for label in sources], np.intp)
    columns, order = np.unique(source_columns, return_inverse=True)
    subtable = table if len(columns) == len(table.labels) else table.select(columns)
    options = replace(fit.options, num_bins=info.num_bins, binning=cast(Binning, info.binning))
    # A file of format version 1 records no changes, because that version cleaned no cell.
    batch = encode_columns(
        subtable.select_rows(rows),
        options,
        context,
        map,
        "reencode",
        clean_cells=bool(info.changes),
    )
    raise_column_errors(batch.errors)

    is_indicator = np.array([label in parent_of for label in labels])
    is_ordered = batch.is_ordered[order] | is_indicator
    indicator_of = {parent: index for index, parent in enumerate(batch.indicator_parents)}
    for index in np.flatnonzero(is_indicator).tolist():
        if (parent := int(order[index])) not in indicator_of:
            raise _make_mismatch_error([sources[index]])
        order[index] = len(columns) + indicator_of[parent]
    codes = Codes.concatenate([batch.columns.codes, batch.indicators.codes]).take(order.tolist())
    return EncodedTable(
        codes, fit.labels, np.where(is_indicator, -1, source_columns), is_ordered, rows
    )


def compare_similarities(
    codes: Codes, get_similarities: SimilarityGetter, context: ExecutionContext
) -> Mask:
    """Find the changed columns by recomputing a few rows of the similarity matrix."""
    columns = np.arange(len(codes))
    probes = np.lexsort((-codes.compute_entropies(), codes.count_missing()))[:_PROBE_COUNT]
    actual = compute_pair_matrices(
        codes.take(probes.tolist()), codes, ["similarity"], context.thread_count
    ).matrices["similarity"]
    actual[np.arange(len(probes)), probes] = 1.0
    differs = np.abs(actual - get_similarities(probes, columns)) > _SIMILARITY_TOLERANCE
    # A changed probe differs from every column, so prefer the columns on which all probes agree.
    is_unanimous = differs.sum(axis=0) >= len(probes) - np.isin(columns, probes)
    is_changed: Mask = is_unanimous if is_unanimous.any() else differs.any(axis=0)
    return is_changed
