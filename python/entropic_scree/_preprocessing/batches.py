"""Cleaning and encoding one batch of columns: the unit of work that may run in another process."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from entropic_scree import _native
from entropic_scree._native import Codes
from entropic_scree._options import Options
from entropic_scree._preprocessing.ambiguity import AmbiguitySigns, collect_ambiguity_signs
from entropic_scree._preprocessing.cleaning import clean_blocks, get_label, get_min_parsed_levels
from entropic_scree._preprocessing.errors import ColumnError
from entropic_scree._preprocessing.filling import FillValue, fill_column
from entropic_scree._preprocessing.records import ColumnChange
from entropic_scree._tables import BlockTable, ColumnBlock, Indices, Mask, Table

type Purpose = Literal["encode", "screen", "reencode"]
"""Screening also needs value keys, identifiers and indicators. Re-encoding needs indicators, and
skips the checks that the first analysis passed."""

# A column is constant if its range is at most this many machine epsilons of its magnitude.
_MAX_ROUNDING_EPSILONS = 8
# The rounding error of a difference that should be 0 is tiny, and has few significant bits.
_RESIDUAL_MAGNITUDES = (1e-20, 1e-9)
_MAX_RESIDUAL_BITS = 8
# In a shorter column, consecutive integers may be a coincidence.
_MIN_COUNTER_ROWS = 10
# The names that pandas, Polars, R, DuckDB and spreadsheets give to a saved row index or an ID.
_INDEX_NAME = re.compile(
    r"|unnamed: \d+(_level_\d+)?|index|idx|level_0|__index_level_\d+__|\.\.\.1|column0+"
    r"|row[ _.]?(id|index|names?|nr|number)|(.*[ _.])?id|.*(?-i:[a-z]I[Dd])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class KeyedCodes:
    codes: Codes
    value_keys: list[bytes]
    """Equal for columns with equal values in every row. Empty unless the purpose is to screen."""

    def take(self, indices: Sequence[int]) -> KeyedCodes:
        keys = [self.value_keys[index] for index in indices] if self.value_keys else []
        return KeyedCodes(self.codes.take(indices), keys)

    @staticmethod
    def concatenate(parts: Sequence[KeyedCodes]) -> KeyedCodes:
        keys = [key for part in parts for key in part.value_keys]
        return KeyedCodes(Codes.concatenate([part.codes for part in parts]), keys)


@dataclass(frozen=True)
class EncodedBatch:
    """Encoded columns. Each mask has one entry for each column."""

    columns: KeyedCodes
    is_categorical: Mask
    is_ordered: Mask
    is_blank: Mask
    is_identifier: Mask
    """Includes row counters. All false unless the purpose is to screen."""
    blank_rows: Indices
    """The rows that are missing in every column but the identifiers."""
    changes: list[ColumnChange]
    errors: list[ColumnError]
    signs: list[AmbiguitySigns]
    fills: dict[int, FillValue]
    """By column index."""
    indicators: KeyedCodes
    """One for each of `indicator_parents`, unless the purpose is only to encode."""

    @property
    def indicator_parents(self) -> list[int]:
        return [index for index in self.fills if not self.is_categorical[index]]

    @staticmethod
    def concatenate(parts: Sequence[EncodedBatch]) -> EncodedBatch:
        if len(parts) == 1:
            return parts[0]
        starts = np.cumsum([0, *(len(part.is_blank) for part in parts[:-1])]).tolist()
        return EncodedBatch(
            columns=KeyedCodes.concatenate([part.columns for part in parts]),
            is_categorical=np.concatenate([part.is_categorical for part in parts]),
            is_ordered=np.concatenate([part.is_ordered for part in parts]),
            is_blank=np.concatenate([part.is_blank for part in parts]),
            is_identifier=np.concatenate([part.is_identifier for part in parts]),
            blank_rows=intersect_rows([part.blank_rows for part in parts]),
            changes=[change for part in parts for change in part.changes],
            errors=[error for part in parts for error in part.errors],
            signs=[signs for part in parts for signs in part.signs],
            fills={
                start + index: fill
                for start, part in zip(starts, parts, strict=True)
                for index, fill in part.fills.items()
            },
            indicators=KeyedCodes.concatenate([part.indicators for part in parts]),
        )


def encode_batch(
    table: Table, *, options: Options, thread_count: int, purpose: Purpose, clean_cells: bool
) -> EncodedBatch:
    """Clean, apply the missing-value policies and encode. Errors are returned, not raised."""
    n_rows, bin_count = table.n_rows, options.compute_bin_count(table.n_rows)

    def encode_blocks(blocks: list[ColumnBlock]) -> tuple[KeyedCodes, NDArray[np.float64]]:
        return _encode_blocks(blocks, n_rows, options, thread_count, purpose == "screen")

    blocks, changes = clean_blocks(
        table.read(np.arange(len(table.labels))),
        table.labels,
        options,
        get_min_parsed_levels(table, options),
        clean_cells=clean_cells,
    )
    clean = BlockTable(blocks, table.labels)
    columns, ranges = encode_blocks(blocks)
    properties = [
        (block.is_categorical, block.is_ordered, block.levels is None and block.time_type is None)
        for block in blocks
    ]
    is_categorical, is_ordered, is_plain = np.repeat(properties, clean.widths, axis=0).T
    missing_counts = columns.codes.count_missing()
    is_blank = missing_counts == n_rows
    is_number = is_plain & ~is_categorical & ~is_blank
    errors = [*_find_errors(clean, is_categorical, is_number, missing_counts, ranges, options)]

    signs, replacements = [], {}
    is_identifier = np.zeros_like(is_blank)
    if purpose != "reencode":
        signs = [collect_ambiguity_signs(clean, is_number, ranges, options)]
        replacements = dict(_find_rounded_constants(clean, is_number, ranges))
    if purpose == "screen":
        is_identifier = find_identifiers(columns.codes, bin_count)
        is_identifier[_find_row_counters(clean, is_number, ranges, missing_counts)] = True
    blank_rows = _find_blank_rows(columns.codes, missing_counts, ~is_identifier & ~is_blank)

    fills, indicators = {}, []
    has_fill_policy = np.where(
        is_categorical,
        options.categorical_missing == "category",
        options.numeric_missing == "median_indicator",
    )
    if not errors:
        for index in np.flatnonzero(has_fill_policy & (missing_counts > 0) & ~is_blank).tolist():
            column = replacements.get(index) or clean.get_column(index)
            replacements[index], fills[index] = fill_column(column)
            if column.is_categorical:
                is_ordered[index] = False
            elif purpose != "encode":
                indicators.append(ColumnBlock(column.compute_missing_mask().view(np.uint8)))
    if replacements:
        order = np.arange(len(is_blank))
        order[list(replacements)] = len(order) + np.arange(len(replacements))
        replaced = encode_blocks(list(replacements.values()))[0]
        columns = KeyedCodes.concatenate([columns, replaced]).take(order.tolist())
    return EncodedBatch(
        columns=columns,
        is_categorical=is_categorical,
        is_ordered=is_ordered | (columns.codes.count_states() == 2),
        is_blank=is_blank,
        is_identifier=is_identifier,
        blank_rows=blank_rows,
        changes=changes,
        errors=errors,
        signs=signs,
        fills=fills,
        indicators=encode_blocks(indicators)[0] if indicators else columns.take([]),
    )


def find_identifiers(codes: Codes, bin_count: int) -> Mask:
    """Find the columns with over `bin_count` states, in which most values occur only once."""
    # Only a categorical column can have more states than there are bins.
    is_identifier: Mask = codes.count_states() > bin_count
    state_counts = codes.take(np.flatnonzero(is_identifier).tolist()).get_state_counts()
    is_identifier[is_identifier] = [
        2 * np.count_nonzero(counts == 1) > counts.sum() for counts in state_counts
    ]
    return is_identifier


def intersect_rows(row_sets: Sequence[Indices]) -> Indices:
    rows = min(row_sets, key=len)
    for other in row_sets:
        if len(rows) and other is not rows:
            rows = rows[np.isin(rows, other)]
    return rows


def _encode_blocks(
    blocks: list[ColumnBlock], n_rows: int, options: Options, thread_count: int, with_keys: bool
) -> tuple[KeyedCodes, NDArray[np.float64]]:
    """Return the codes, and each column's minimum and maximum."""
    codes, ranges, fingerprints = _native.encode_columns(
        [
            (
                block.values,
                None if block.mask is None else block.mask.view(np.uint8),
                block.is_categorical,
            )
            for block in blocks
        ],
        n_rows=n_rows,
        bins=options.compute_bin_count(n_rows),
        isolate_ties=options.get_binning() == "tie_aware",
        fingerprints=with_keys,
        thread_count=thread_count,
    )
    if not with_keys:
        return KeyedCodes(codes, []), ranges
    type_keys = [key for block in blocks for key in [_compute_type_key(block)] * block.width]
    keys = map(bytes.__add__, fingerprints.view("V16").ravel().tolist(), type_keys, strict=True)
    return KeyedCodes(codes, list(keys)), ranges


def _compute_type_key(block: ColumnBlock) -> bytes:
    """Identify what `values` represent: equal indices into different levels are not equal."""
    if block.levels is not None:
        return blake2b(repr(block.levels.tolist()).encode(), digest_size=16).digest()
    if block.time_type is not None:
        return str(block.time_type.base).encode()
    return b"category" if block.is_categorical else b""


def _find_errors(
    table: BlockTable,
    is_categorical: Mask,
    is_number: Mask,
    missing_counts: NDArray[np.int64],
    ranges: NDArray[np.float64],
    options: Options,
) -> Iterator[ColumnError]:
    for index, block in table.iter_blocks("unsupported"):
        yield ColumnError(get_label(table.labels, index), "unsupported", block.description)
    for index in np.flatnonzero(is_number & np.isinf(ranges).any(axis=1)).tolist():
        yield ColumnError(get_label(table.labels, index), "infinite")
    is_rejected = np.where(
        is_categorical, options.categorical_missing == "error", options.numeric_missing == "error"
    )
    (indices,) = np.nonzero(is_rejected & (missing_counts > 0) & (missing_counts < table.n_rows))
    for index in indices.tolist():
        yield ColumnError(
            get_label(table.labels, index),
            "categorical_missing" if is_categorical[index] else "numeric_missing",
            f"{missing_counts[index]:,} of {table.n_rows:,}",
        )


def _find_blank_rows(codes: Codes, missing_counts: NDArray[np.int64], is_tested: Mask) -> Indices:
    """Return the rows that are missing in every tested column."""
    (columns,) = np.nonzero(is_tested)
    if not missing_counts[columns].all():
        return np.empty(0, np.intp)
    rows, missing_codes = np.arange(codes.n_rows), codes.count_states()
    for column in columns[missing_counts[columns].argsort()].tolist():
        rows = rows[codes.get_column(column)[rows] == missing_codes[column]]
        if not len(rows):
            break
    return rows


def _find_rounded_constants(
    table: BlockTable, is_number: Mask, ranges: NDArray[np.float64]
) -> Iterator[tuple[int, ColumnBlock]]:
    """Yield an exactly constant replacement for each column that varies only by rounding."""
    low, high = ranges.T
    with np.errstate(all="ignore"):
        magnitudes, spans = np.maximum(high, -low), high - low
        single_limits = _MAX_ROUNDING_EPSILONS * np.finfo(np.float32).eps * magnitudes
    is_tiny = (magnitudes > _RESIDUAL_MAGNITUDES[0]) & (magnitudes < _RESIDUAL_MAGNITUDES[1])
    is_candidate = is_number & (spans > 0) & (spans < np.inf) & (is_tiny | (spans <= single_limits))
    for index in np.flatnonzero(is_candidate).tolist():
        column = table.get_column(index)
        missing_mask = column.compute_missing_mask()
        values = column.values[~missing_mask]
        if (values == np.rint(values)).all():
            continue
        is_single = (values.astype(np.float32) == values).all()
        epsilon = float(np.finfo(np.float32 if is_single else np.float64).eps)
        is_residual = is_tiny[index] and not (np.frexp(values)[0] * 2**_MAX_RESIDUAL_BITS % 1).any()
        if is_residual or spans[index] <= _MAX_ROUNDING_EPSILONS * epsilon * magnitudes[index]:
            constant = np.full_like(column.values, values[0])
            yield index, replace(column, values=constant, mask=missing_mask)


def _find_row_counters(
    table: BlockTable, is_number: Mask, ranges: NDArray[np.float64], missing_counts: Indices
) -> list[int]:
    """Find the columns of integers that only number the rows."""
    observed_counts = table.n_rows - missing_counts
    with np.errstate(all="ignore"):
        value_counts = np.diff(ranges)[:, 0] + 1
    (candidates,) = np.nonzero(
        is_number
        & (np.minimum(observed_counts, value_counts) >= _MIN_COUNTER_ROWS)
        & (ranges == np.rint(ranges)).all(axis=1)
    )
    has_index_name = np.array(
        list(map(_is_index_name, table.labels[candidates].tolist())), np.bool_
    )
    is_possible = has_index_name | (value_counts >= observed_counts)[candidates]
    candidates, has_index_name = candidates[is_possible], has_index_name[is_possible]
    if not len(candidates):
        return []
    # The first rows rule out nearly every other column.
    head = table.read(candidates, slice(0, _MIN_COUNTER_ROWS))
    with np.errstate(all="ignore"):
        steps = np.diff(np.hstack([block.to_floats() for block in head]), axis=0)
    is_monotone = ~(steps <= 0).any(axis=0) | ~(steps >= 0).any(axis=0)
    is_possible = has_index_name | is_monotone
    return [
        index
        for index, is_named in zip(
            candidates[is_possible].tolist(), has_index_name[is_possible].tolist(), strict=True
        )
        if _is_row_counter(table.get_column(index), has_index_name=is_named)
    ]


def _is_index_name(label: Hashable) -> bool:
    return isinstance(label, str) and _INDEX_NAME.fullmatch(label.strip()) is not None


def _is_row_counter(column: ColumnBlock, *, has_index_name: bool) -> bool:
    """Test for strictly monotone integers that mostly change by 1 a row, as a filtered index does.

    A column with an index's name may also have been sorted, sampled or concatenated.
    """
    (rows,) = np.nonzero(~column.compute_missing_mask()[:, 0])
    values = column.values[rows, 0]
    if not (np.abs(values) < 2**62).all() or (values != np.rint(values)).any():
        return False
    steps = np.diff(values.astype(np.int64))
    is_consecutive = np.abs(steps) == np.diff(rows)
    if has_index_name:
        return bool(is_consecutive.mean() > 0.9 or len(np.unique(values)) == len(values))
    return bool(is_consecutive.mean() > 0.5 and ((steps > 0).all() or (steps < 0).all()))
