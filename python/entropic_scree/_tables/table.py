"""The table interface, and the implementations that depend on no container."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from entropic_scree._tables.column_block import BlockKind, ColumnBlock

type Indices = NDArray[np.intp]
type Rows = slice | Indices
ALL_ROWS = slice(None)

# Below this row count, copying columns into one matrix is faster than reading each separately.
MIN_ROWS_FOR_COLUMN_READS = 4096
# A data frame of at most this many cells is converted to blocks once.
_MAX_CACHED_CELLS = 2**22


class Table(ABC):
    """Labelled columns. Column indices passed to its methods must be increasing."""

    # The cells to read at once. It bounds the copies that a container cannot avoid.
    batch_cells = 2**25
    # Dask workers encode only tables that they can read: sending values is slower than encoding.
    is_file_backed = False

    def __init__(self, labels: pd.Index[Any], n_rows: int) -> None:
        self.labels = labels
        self.n_rows = n_rows
        self.index: pd.Index[Any] | None = None
        """The row labels, if the container has any."""
        self.annotations: pd.DataFrame | None = None
        """Columns that are not measurements but can be named in arguments: AnnData's `obs`."""

    @abstractmethod
    def read(self, columns: Indices, rows: Rows = ALL_ROWS) -> list[ColumnBlock]:
        """Read these columns, sharing the container's memory where possible."""

    @abstractmethod
    def _select(self, columns: Indices) -> Table: ...

    def select(self, columns: Indices) -> Table:
        """Return a picklable table of only these columns."""
        table = self._select(columns)
        table.n_rows, table.index, table.annotations = self.n_rows, self.index, self.annotations
        return table

    def select_rows(self, rows: Indices | None) -> Table:
        """Return a view of these rows, or this table if `rows` is None."""
        return self if rows is None else RowSubsetTable(self, rows)

    def split_into_batches(self, columns: Indices) -> list[Indices]:
        """Split `columns` into batches of at most `batch_cells` cells, or two columns."""
        width = max(2, self.batch_cells // max(1, self.n_rows))
        return [columns[start : start + width] for start in range(0, len(columns), width)]

    def scan(self, columns: Indices, n_rows: int) -> Iterator[list[ColumnBlock]]:
        """Read these columns from top to bottom, at most `n_rows` at a time."""
        for start in range(0, self.n_rows, n_rows):
            yield self.read(columns, slice(start, start + n_rows))

    def to_frame(self, columns: Indices) -> pd.DataFrame:
        """Copy these columns in their original units."""
        blocks = (block for batch in self.split_into_batches(columns) for block in self.read(batch))
        series = (column.to_series() for block in blocks for column in block.iter_columns())
        frame = pd.DataFrame(dict(enumerate(series)), index=range(self.n_rows), copy=False)
        return frame.set_axis(self.labels[columns], axis=1).set_axis(self.row_labels)

    @property
    def row_labels(self) -> pd.Index[Any]:
        return pd.RangeIndex(self.n_rows) if self.index is None else self.index


class BlockTable(Table):
    """Columns that have been read already."""

    def __init__(self, blocks: list[ColumnBlock], labels: pd.Index[Any]) -> None:
        super().__init__(labels, len(blocks[0].values) if blocks else 0)
        self._blocks = blocks
        self.widths = [block.values.shape[1] for block in blocks]
        self._starts = np.cumsum([0, *self.widths])

    def read(self, columns: Indices, rows: Rows = ALL_ROWS) -> list[ColumnBlock]:
        if len(columns) == len(self.labels):
            return self._blocks if rows is ALL_ROWS else [block[rows] for block in self._blocks]
        block_indices = self._starts.searchsorted(columns, "right") - 1
        offsets = (columns - self._starts[block_indices]).tolist()
        blocks = []
        for index, run in groupby(zip(block_indices.tolist(), offsets, strict=True), itemgetter(0)):
            block, selected = self._blocks[index], [offset for _, offset in run]
            block = block if rows is ALL_ROWS else block[rows]
            if len(selected) < self.widths[index]:
                block = block[:, to_slice(np.array(selected))]
            blocks.append(block)
        return blocks

    def _select(self, columns: Indices) -> Table:
        return BlockTable(self.read(columns), self.labels[columns])

    def get_column(self, column: int) -> ColumnBlock:
        index = int(self._starts.searchsorted(column, "right")) - 1
        return self._blocks[index].get_column(column - int(self._starts[index]))

    def iter_blocks(self, kind: BlockKind) -> Iterator[tuple[int, ColumnBlock]]:
        """Yield each block of this kind, with the index of its first column."""
        for index, block in enumerate(self._blocks):
            if block.kind == kind:
                yield int(self._starts[index]), block


class FrameTable(Table):
    """A data frame, whose library has an overhead for each column of each read."""

    def read(self, columns: Indices, rows: Rows = ALL_ROWS) -> list[ColumnBlock]:
        return self._cache.read(columns, rows) if self._cache else self._read_frame(columns, rows)

    @abstractmethod
    def _read_frame(self, columns: Indices, rows: Rows) -> list[ColumnBlock]: ...

    @functools.cached_property
    def _cache(self) -> Table | None:
        return self._build_cache()

    def _build_cache(self) -> Table | None:
        """Return the same cells in a form that is faster to read, if that takes little memory."""
        if self.n_rows * len(self.labels) > _MAX_CACHED_CELLS:
            return None
        return BlockTable(self._read_frame(np.arange(len(self.labels)), ALL_ROWS), self.labels)


class RowSubsetTable(Table):
    """Some rows of another table, in any order."""

    def __init__(self, table: Table, rows: Indices) -> None:
        super().__init__(table.labels, len(rows))
        self._table = table
        self._rows = rows
        self._is_increasing = bool((np.diff(rows) > 0).all())
        # A container may have to read every row of a batch.
        self.batch_cells = table.batch_cells * len(rows) // max(1, table.n_rows)
        self.is_file_backed = table.is_file_backed
        self.index = None if table.index is None else table.index[rows]
        self.annotations = None if table.annotations is None else table.annotations.iloc[rows]

    def read(self, columns: Indices, rows: Rows = ALL_ROWS) -> list[ColumnBlock]:
        source_rows = self._rows[rows]
        is_sliceable = self._is_increasing and isinstance(rows, slice)
        return self._table.read(columns, to_slice(source_rows) if is_sliceable else source_rows)

    def _select(self, columns: Indices) -> Table:
        return RowSubsetTable(self._table.select(columns), self._rows)

    def scan(self, columns: Indices, n_rows: int) -> Iterator[list[ColumnBlock]]:
        if not (self.is_file_backed and self._is_increasing):
            yield from super().scan(columns, n_rows)
            return
        start = 0
        for blocks in self._table.scan(columns, n_rows):
            stop = start + len(blocks[0].values)
            rows = self._rows[slice(*self._rows.searchsorted([start, stop]))] - start
            start = stop
            if len(rows):
                yield [block[rows] for block in blocks]

    def to_frame(self, columns: Indices) -> pd.DataFrame:
        return self._table.to_frame(columns).iloc[self._rows].set_axis(self.row_labels)

    @property
    def row_labels(self) -> pd.Index[Any]:
        return self._table.row_labels[self._rows] if self.index is None else self.index


class ConcatenatedTable(Table):
    """Tables with the same rows, side by side."""

    def __init__(self, tables: Sequence[Table], labels: pd.Index[Any]) -> None:
        super().__init__(labels, tables[0].n_rows)
        self._tables = tables

    def read(self, columns: Indices, rows: Rows = ALL_ROWS) -> list[ColumnBlock]:
        return [block for table, part in self._split(columns) for block in table.read(part, rows)]

    def _select(self, columns: Indices) -> Table:
        tables = [table.select(part) for table, part in self._split(columns)]
        return ConcatenatedTable(tables or self._tables, self.labels[columns])

    def _split(self, columns: Indices) -> Iterator[tuple[Table, Indices]]:
        start = 0
        for table in self._tables:
            stop = start + len(table.labels)
            if len(part := columns[slice(*np.searchsorted(columns, [start, stop]))]):
                yield table, part - start
            start = stop


def to_slice(indices: Indices) -> Rows:
    """Convert increasing indices to a slice if they are consecutive, because slices give views."""
    if len(indices) and indices[-1] - indices[0] + 1 == len(indices):
        return slice(int(indices[0]), int(indices[-1]) + 1)
    return indices


@functools.lru_cache(2)
def make_default_labels(column_count: int, prefix: str = "V") -> pd.Index[str]:
    return pd.Index([f"{prefix}{number}" for number in range(1, column_count + 1)])
