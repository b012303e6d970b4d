"""From a table's cells to the model's state codes, for the fitted table and for new rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from entropic_scree._arrays import FloatArray
from entropic_scree._factors.coded import ByteArray
from entropic_scree._native import factors as native
from entropic_scree._options import Options
from entropic_scree._preprocessing import ColumnType, infer_column_type, read_clean_columns
from entropic_scree._tables import ColumnBlock, Indices, Mask, Table
from entropic_scree._validation import format_labels

# Bins are 0.2 wide in normal scores, which loses 0.3% of a normal column's variance.
_BIN_BOUNDS = tuple(math.erf((index + 0.5) * 0.2 / math.sqrt(2)) for index in range(13))
_MAX_LEVELS = 254
_BATCH_CELLS = 2**23
_BATCH_BLOCKS = 64


@dataclass(frozen=True, eq=False)
class ColumnEncoder:
    """Bins for the ordered columns, and levels for the nominal ones."""

    labels: pd.Index[Any]
    types: tuple[ColumnType, ...]
    is_ordered: Mask
    edges: FloatArray
    """(columns, 2, MAX_EDGES): the values on both sides of each bin boundary."""
    indicator_parents: Indices
    """The columns whose missingness indicators follow the columns in the codes."""

    @cached_property
    def bin_counts(self) -> Indices:
        """For each row of the codes; 0 for a nominal column or an indicator."""
        counts = (1 + (~np.isnan(self.edges[:, 0])).sum(axis=1)) * self.is_ordered
        return np.pad(counts, (0, len(self.indicator_parents)))

    @cached_property
    def state_count(self) -> int:
        """A bound on the codes, including those of values between two bins."""
        level_counts = [len(self.types[index].levels) for index in np.flatnonzero(~self.is_ordered)]
        return max(3, 2 * int(self.bin_counts.max(initial=0)), 1 + max(level_counts, default=0))

    def find_columns(self, table: Table) -> Indices:
        """Return the index in `table` of each fitted column."""
        if table.labels.equals(self.labels):
            return np.arange(len(self.labels))
        index_of = {label: index for index, label in enumerate(table.labels.tolist())}
        if absent := [label for label in self.labels.tolist() if label not in index_of]:
            raise ValueError(
                f"new_rows lacks the fitted column(s) {format_labels(absent)}. Columns are "
                "matched by name; fill an unmeasured column with missing values."
            )
        return np.array([index_of[label] for label in self.labels.tolist()])

    def encode(
        self, table: Table, columns: Indices, options: Options, thread_count: int
    ) -> ByteArray:
        """Encode the rows of `table`, in which the fitted columns are at `columns`."""
        order = columns.argsort()
        types = [self.types[index] for index in order.tolist()]
        codes = np.empty((len(order), table.n_rows), np.uint8)
        blocks = read_clean_columns(table, columns[order], options, types)
        for part, _, values in _convert_batches(blocks):
            batch = np.empty((len(order[part]), table.n_rows), np.uint8)
            native.assign_bins(values, self.edges[order[part]], batch, thread_count)
            _encode_levels(values, self.is_ordered[order[part]], batch)
            codes[order[part]] = batch
        return _append_indicators(codes, self.indicator_parents)

    @cached_property
    def _level_indices(self) -> list[dict[Any, int]]:
        return [{level: index for index, level in enumerate(each.levels)} for each in self.types]

    def encode_clean_row(self, cells: list[Any]) -> ByteArray | None:
        """Encode one row without the table reader, whose cost for each column would dominate.

        Returns None unless each cell is NaN, a fitted level, or a number in a numeric column.
        """
        numbers = []
        for cell, column_type, indices in zip(cells, self.types, self._level_indices, strict=True):
            if type(cell) in (int, float) and (column_type.kind == "number" or cell != cell):
                numbers.append(cell)
            elif type(cell) in (str, int, float, bool) and cell in indices:
                numbers.append(indices[cell])
            else:
                return None
        values, codes = np.array([numbers], np.float64), np.empty((len(cells), 1), np.uint8)
        native.assign_bins([values], self.edges, codes, 1)
        codes[~self.is_ordered] = np.fmax(values.T[~self.is_ordered] + 1, 0)
        return _append_indicators(codes, self.indicator_parents)


def fit_encoder(
    table: Table, columns: Indices, indicator_parents: Indices, options: Options, thread_count: int
) -> tuple[ColumnEncoder, ByteArray]:
    """Fit an encoder to the increasing `columns` of `table`, and return their codes too."""
    edges = np.empty((len(columns), 2, native.MAX_EDGES))
    codes = np.empty((len(columns), table.n_rows), np.uint8)
    is_ordered, types = np.empty(len(columns), np.bool_), list[ColumnType]()
    cleaned = map(_drop_rare_levels, read_clean_columns(table, columns, options))
    for part, blocks, values in _convert_batches(cleaned):
        widths = [block.width for block in blocks]
        is_ordered[part] = np.repeat([block.is_ordered for block in blocks], widths)
        for block in blocks:
            types += [infer_column_type(block)] * block.width
        native.fit_bins(values, _BIN_BOUNDS, edges[part], codes[part], thread_count)
        _encode_levels(values, is_ordered[part], codes[part])
    edges[~is_ordered] = np.nan
    labels = table.labels[columns]
    encoder = ColumnEncoder(labels, tuple(types), is_ordered, edges, indicator_parents)
    return encoder, _append_indicators(codes, indicator_parents)


def extend_to_gaps(state_values: FloatArray, bin_counts: Indices, state_count: int) -> FloatArray:
    """Give the code of each gap between two bins the mean of their values, on the second axis.

    A midpoint would depend on the column's scale, and either neighbour on its sign.
    """
    extended = np.zeros((len(state_values), state_count, *state_values.shape[2:]))
    extended[:, : state_values.shape[1]] = state_values[:, :state_count]
    columns, bins = np.nonzero(np.arange(1, native.MAX_EDGES + 1) < bin_counts[:, None])
    means = (state_values[columns, bins + 1] + state_values[columns, bins + 2]) / 2
    extended[columns, bin_counts[columns] + bins + 1] = means
    return extended


def _drop_rare_levels(block: ColumnBlock) -> ColumnBlock:
    """Mask a nominal column's levels that occur once, and those beyond `_MAX_LEVELS`."""
    if block.is_ordered or block.levels is None:
        return block
    indices = block.get_level_indices()
    counts = np.bincount(indices + 1, minlength=len(block.levels) + 1)[1:]
    is_kept = counts > np.sort(counts)[:-_MAX_LEVELS].max(initial=1)
    if is_kept.all():
        return block
    indices = np.append(np.where(is_kept, is_kept.cumsum() - 1, -1), -1)[indices, None]
    return replace(block, values=indices.clip(0), mask=indices < 0, levels=block.levels[is_kept])


def _convert_batches(
    blocks: Iterator[ColumnBlock],
) -> Iterator[tuple[slice, list[ColumnBlock], list[FloatArray]]]:
    """Yield batches of bounded size: their columns, their blocks, and these as floats."""
    batch: list[ColumnBlock] = []
    start = stop = 0
    for block in blocks:
        max_width = max(16, _BATCH_CELLS // len(block.values))
        for offset in range(0, block.width, max_width):
            batch.append(
                block if block.width <= max_width else block[:, offset : offset + max_width]
            )
            stop += batch[-1].width
            if stop - start >= max_width or len(batch) == _BATCH_BLOCKS:
                yield slice(start, stop), batch, list(map(_view_as_floats, batch))
                batch, start = [], stop
    if batch:
        yield slice(start, stop), batch, list(map(_view_as_floats, batch))


def _view_as_floats(block: ColumnBlock) -> FloatArray:
    is_plain = block.mask is None and block.levels is None and block.values.dtype == np.float64
    return block.values if is_plain else block.to_floats()


def _encode_levels(values: Sequence[FloatArray], is_ordered: Mask, codes: ByteArray) -> None:
    """Overwrite the codes of the nominal columns, each of which is a block of level indices."""
    start = 0
    for block in values:
        if not is_ordered[start]:
            codes[start] = np.fmax(block[:, 0] + 1, 0)
        start += block.shape[1]


def _append_indicators(codes: ByteArray, parents: Indices) -> ByteArray:
    if not len(parents):
        return codes
    return np.concatenate([codes, (codes[parents] == 0) + np.uint8(1)])
