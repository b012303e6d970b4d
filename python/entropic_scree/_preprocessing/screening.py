"""Dropping the columns that add no information, and screening the missingness indicators."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from entropic_scree._native import Codes
from entropic_scree._options import Options
from entropic_scree._preprocessing.batches import EncodedBatch, KeyedCodes
from entropic_scree._preprocessing.cleaning import CleanTable
from entropic_scree._preprocessing.collinearity import find_collinear_columns
from entropic_scree._preprocessing.filling import make_unique_name
from entropic_scree._preprocessing.records import Indicator
from entropic_scree._runtime import ExecutionContext
from entropic_scree._tables import Mask, Table

type SourceIndices = tuple[int, ...]


@dataclass
class ScreeningState:
    """The retained and dropped columns. Indicators are numbered after the table's own columns."""

    retained: list[int]
    dropped: dict[int, tuple[str, SourceIndices]] = field(default_factory=dict)
    """Each dropped column's field of `Exclusions`, and the columns that made it redundant."""

    def drop_columns(self, reason: str, sources_of: Mapping[int, SourceIndices]) -> None:
        if sources_of:
            self.dropped |= {column: (reason, sources) for column, sources in sources_of.items()}
            self.retained = [column for column in self.retained if column not in sources_of]

    def drop_where(self, reason: str, mask: Mask) -> None:
        columns = np.flatnonzero(mask).tolist()
        self.drop_columns(reason, {column: () for column in columns if column not in self.dropped})


def screen_columns(
    table: Table,
    encoded: EncodedBatch,
    partition_keys: Sequence[bytes],
    options: Options,
    context: ExecutionContext,
) -> ScreeningState:
    codes = encoded.columns.codes
    state = ScreeningState(list(range(len(codes))))
    state.drop_where("blank", encoded.is_blank)
    # Row counters go first, so that none displaces a real column as its duplicate.
    state.drop_where("identifiers", encoded.is_identifier & ~encoded.is_categorical)
    if options.purge_constants:
        state.drop_where("constants", codes.count_states() <= 1)
        state.drop_columns(
            "identical", _find_duplicates(state.retained, encoded.columns.value_keys)
        )
    if options.check_collinearity:
        is_complete_numeric = ~encoded.is_categorical & (codes.count_missing() == 0)
        columns = np.array(state.retained, np.intp)[is_complete_numeric[state.retained]]
        if table.n_rows > len(columns):
            fills = {column: fill.number for column, fill in encoded.fills.items()}
            clean = CleanTable(table, options) if encoded.changes else table
            collinear = find_collinear_columns(clean, columns, codes, fills, context)
            state.drop_columns("collinear", collinear)
    state.drop_where("identifiers", encoded.is_identifier)
    state.drop_columns("discretized_duplicates", _find_duplicates(state.retained, partition_keys))
    state.drop_where("low_entropy", _has_low_entropy(codes, options))
    return state


def screen_indicators(
    encoded: EncodedBatch,
    labels: Sequence[Hashable],
    partition_keys: Sequence[bytes],
    state: ScreeningState,
    options: Options,
    context: ExecutionContext,
) -> tuple[KeyedCodes, list[Indicator]]:
    """Return one indicator for each missingness pattern, and add each to `state`."""
    patterns: dict[bytes, list[int]] = {}
    for index, key in enumerate(encoded.indicators.value_keys):
        patterns.setdefault(key, []).append(index)
    indicators = encoded.indicators.take([indices[0] for indices in patterns.values()])
    if not patterns:
        return indicators, []
    all_parents = encoded.indicator_parents
    parents = [[all_parents[index] for index in indices] for indices in patterns.values()]
    survivors = [[parent for parent in group if parent not in state.dropped] for group in parents]

    indicator_partitions = compute_partition_keys(indicators.codes, context)
    is_low_entropy = _has_low_entropy(indicators.codes, options)
    column_of_values = {encoded.columns.value_keys[column]: column for column in state.retained}
    column_of_partition = {partition_keys[column]: column for column in state.retained}
    findings: dict[int, dict[str, SourceIndices]] = {}
    # Protected indicators go first, so that of two duplicates the unprotected one is dropped.
    # No indicator is constant: its parent has both missing and observed values.
    for index in sorted(range(len(parents)), key=lambda index: not survivors[index]):
        failures = findings[index] = {}
        if options.purge_constants and indicators.value_keys[index] in column_of_values:
            failures["identical"] = (column_of_values[indicators.value_keys[index]],)
        if indicator_partitions[index] in column_of_partition:
            failures["discretized_duplicates"] = (column_of_partition[indicator_partitions[index]],)
        if is_low_entropy[index]:
            failures["low_entropy"] = ()
        column = len(labels) + index
        if failures and not survivors[index]:
            state.dropped[column] = next(iter(failures.items()))
        else:
            state.retained.append(column)
            column_of_partition.setdefault(indicator_partitions[index], column)
    state.retained.sort()

    existing_names = set(labels)
    records = []
    for index, entropy in enumerate(indicators.codes.compute_entropies().tolist()):
        name = make_unique_name(f"{labels[parents[index][0]]}__missing", existing_names)
        existing_names.add(name)
        records.append(
            Indicator(
                name=name,
                parents=tuple(labels[parent] for parent in parents[index]),
                surviving_parents=tuple(labels[parent] for parent in survivors[index]),
                entropy=entropy,
                filter_findings=tuple(findings[index]),
                protected=bool(survivors[index]),
                retained=len(labels) + index not in state.dropped,
            )
        )
    return indicators, records


def compute_partition_keys(codes: Codes, context: ExecutionContext) -> list[bytes]:
    """Return keys that are equal for columns that split the rows into the same groups."""
    if not len(codes):
        return []
    fingerprints = codes.compute_partition_fingerprints(context.thread_count)
    keys: list[bytes] = fingerprints.view("V16")[:, 0].tolist()
    return keys


def _has_low_entropy(codes: Codes, options: Options) -> Mask:
    return (codes.count_states() <= 1) | (codes.compute_entropies() < options.low_entropy_thresh)


def _find_duplicates(columns: Iterable[int], keys: Sequence[bytes]) -> dict[int, SourceIndices]:
    first_column_of_key: dict[bytes, int] = {}
    return {
        column: (first,)
        for column in columns
        if (first := first_column_of_key.setdefault(keys[column], column)) != column
    }
