"""The steps of preprocessing, in order."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from entropic_scree._native import Codes
from entropic_scree._options import Options
from entropic_scree._preprocessing.batches import EncodedBatch
from entropic_scree._preprocessing.collinearity import check_expected_memory
from entropic_scree._preprocessing.encoding import (
    Mapper,
    encode_and_validate,
    validate_option_columns,
)
from entropic_scree._preprocessing.processed import build_processed_data, describe_changes
from entropic_scree._preprocessing.records import (
    EXCLUSION_REASONS,
    Exclusions,
    Fill,
    PreparationInfo,
    ProcessedDataStatus,
    Redundancy,
)
from entropic_scree._preprocessing.screening import (
    ScreeningState,
    compute_partition_keys,
    screen_columns,
    screen_indicators,
)
from entropic_scree._runtime import ExecutionContext
from entropic_scree._tables import Indices, Mask, Table
from entropic_scree._validation import format_labels

# A larger table takes seconds to encode, so the memory of later stages is checked beforehand.
LARGE_TABLE_CELLS = 2**30


@dataclass(frozen=True)
class PreprocessedTable:
    """The retained columns, and the records of how they were obtained."""

    codes: Codes
    labels: pd.Index[Any]
    is_ordered: Mask
    """Whether each retained column's state codes follow a meaningful order."""
    rows: Indices | None
    """The indices of the analysed input rows, or None for all."""
    info: PreparationInfo
    bin_distributions: pd.Series[Any]
    processed_data: pd.DataFrame | None
    processed_data_status: ProcessedDataStatus
    missingness_indicators: pd.DataFrame | None


def preprocess_table(
    table: Table,
    options: Options,
    context: ExecutionContext,
    mapper: Mapper = map,
    *,
    other_labels: Iterable[Hashable] = (),
) -> PreprocessedTable:
    """Clean, encode and screen a table. Options may also name the columns in `other_labels`."""
    validate_option_columns(options, table.labels, other_labels)
    input_rows = table.n_rows
    if options.check_collinearity and input_rows * len(table.labels) > LARGE_TABLE_CELLS:
        check_expected_memory(table, options)
    batches, rows = encode_and_validate({"data": table}, options, context, mapper, "screen")
    table, encoded = table.select_rows(rows), batches["data"]

    names: list[Hashable] = table.labels.tolist()
    partition_keys = compute_partition_keys(encoded.columns.codes, context)
    state = screen_columns(table, encoded, partition_keys, options, context)
    added, indicators = screen_indicators(encoded, names, partition_keys, state, options, context)
    names += [indicator.name for indicator in indicators]
    exclusions = _build_exclusions(state, names)
    _check_retained_count(state, exclusions)

    codes = Codes.concatenate([encoded.columns.codes, added.codes]).take(state.retained)
    is_ordered = np.append(encoded.is_ordered, np.ones(len(indicators), np.bool_))[state.retained]
    if state.retained[-1] < len(table.labels):
        labels = table.labels[state.retained]
    else:
        labels = pd.Index([names[column] for column in state.retained], tupleize_cols=False)
    status = describe_changes(
        names, encoded, state, input_rows - table.n_rows, options.return_processed_data
    )
    processed_data, missingness_indicators = (
        build_processed_data(table, encoded, state, codes, labels, options)
        if status.returned
        else (None, None)
    )
    info = PreparationInfo(
        num_bins=options.compute_bin_count(table.n_rows),
        input_rows=input_rows,
        analyzed_rows=table.n_rows,
        numeric_missing=options.numeric_missing,
        categorical_missing=options.categorical_missing,
        numeric_fills=_build_fills(encoded, names, is_categorical=False),
        categorical_fills=_build_fills(encoded, names, is_categorical=True),
        indicators=tuple(indicators),
        exclusions=exclusions,
        changes=tuple(encoded.changes),
        blank_rows=_find_omitted_ranges(rows, input_rows),
        binning=options.get_binning(),
    )
    state_counts = np.fromiter(codes.get_state_counts(), object, len(codes))
    return PreprocessedTable(
        codes=codes,
        labels=labels,
        is_ordered=is_ordered,
        rows=rows,
        info=info,
        bin_distributions=pd.Series(state_counts, index=labels, dtype=object, copy=False),
        processed_data=processed_data,
        processed_data_status=status,
        missingness_indicators=missingness_indicators,
    )


def _find_omitted_ranges(rows: Indices | None, n_rows: int) -> tuple[tuple[int, int], ...]:
    if rows is None:
        return ()
    starts, stops = np.append(0, rows + 1), np.append(rows, n_rows)
    is_gap = starts < stops
    return tuple(zip(starts[is_gap].tolist(), stops[is_gap].tolist(), strict=True))


def _build_fills(
    encoded: EncodedBatch, names: Sequence[Hashable], *, is_categorical: bool
) -> tuple[Fill, ...]:
    return tuple(
        Fill(names[column], fill.value, fill.count)
        for column, fill in encoded.fills.items()
        if encoded.is_categorical[column] == is_categorical
    )


def _build_exclusions(state: ScreeningState, names: Sequence[Hashable]) -> Exclusions:
    dropped = sorted(state.dropped.items())
    labels_of_reason = {
        field: tuple(names[column] for column, (reason, _) in dropped if reason == field)
        for field in EXCLUSION_REASONS
    }
    redundancies = tuple(
        Redundancy(names[column], reason, tuple(names[source] for source in sources))
        for column, (reason, sources) in dropped
        if sources
    )
    return Exclusions(**labels_of_reason, redundancies=redundancies)


def _check_retained_count(state: ScreeningState, exclusions: Exclusions) -> None:
    if len(state.retained) < 2:
        dropped = "".join(
            f" Dropped as {reason}: {format_labels(labels)}."
            for reason in EXCLUSION_REASONS
            if (labels := getattr(exclusions, reason))
        )
        raise ValueError(
            f"At least two columns must be left after preprocessing, not {len(state.retained)}."
            f"{dropped} Add columns that vary, and that are not copies of each other."
        )
