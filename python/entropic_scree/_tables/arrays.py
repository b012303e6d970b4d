"""NumPy arrays and SciPy sparse matrices."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from entropic_scree._tables.column_block import (
    ColumnBlock,
    make_boolean_block,
    make_numeric_block,
    make_time_block,
    make_unsupported_block,
)
from entropic_scree._tables.objects import read_objects
from entropic_scree._tables.table import ALL_ROWS, Indices, Rows, Table, to_slice


class ArrayTable(Table):
    def __init__(self, array: NDArray[Any], labels: pd.Index[Any]) -> None:
        super().__init__(labels, array.shape[0])
        self._array = array

    def read(self, columns: Indices, rows: Rows = ALL_ROWS) -> list[ColumnBlock]:
        selection = to_slice(columns)
        if isinstance(rows, slice):
            return _read_matrix(self._array[rows, selection])
        if not self._array.flags.f_contiguous:
            is_slice = isinstance(selection, slice)
            return _read_matrix(self._array[rows if is_slice else rows[:, None], selection])
        # Gathering within each column is several times faster than gathering strided rows.
        if isinstance(selection, slice):
            return _read_matrix(self._array.T[selection].take(rows, axis=1).T)
        return _read_matrix(self._array.T[columns[:, None], rows].T)

    def _select(self, columns: Indices) -> Table:
        return ArrayTable(self._array[:, to_slice(columns)], self.labels[columns])


class SparseTable(Table):
    """Holds the matrix in CSC format, and makes one batch of columns dense at a time."""

    batch_cells = 2**22

    def __init__(self, matrix: Any, labels: pd.Index[Any]) -> None:
        super().__init__(labels, matrix.shape[0])
        self._matrix = matrix.tocsc()

    def read(self, columns: Indices, rows: Rows = ALL_ROWS) -> list[ColumnBlock]:
        is_whole = len(columns) == len(self.labels)
        part = self._matrix if is_whole else self._matrix[:, to_slice(columns)]
        return _read_matrix((part if rows is ALL_ROWS else part[rows]).toarray(order="F"))

    def _select(self, columns: Indices) -> Table:
        return SparseTable(self._matrix[:, to_slice(columns)], self.labels[columns])


def is_native_numeric(dtype: Any) -> bool:
    """Return whether `dtype` is a NumPy integer or float type of at most 64 bits."""
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf" and dtype.itemsize <= 8


def _read_matrix(matrix: NDArray[Any]) -> list[ColumnBlock]:
    if is_native_numeric(matrix.dtype) or matrix.dtype.kind in "bMm":
        return [read_array(matrix)]
    return [read_array(matrix[:, index]) for index in range(matrix.shape[1])]


def read_array(array: NDArray[Any]) -> ColumnBlock:
    """Read one column of any type, or a matrix of numbers, booleans or times."""
    mask = np.ma.getmaskarray(array) if isinstance(array, np.ma.MaskedArray) else None
    values = np.asarray(array)
    if is_native_numeric(values.dtype):
        return make_numeric_block(values, mask)
    if values.dtype.kind == "b":
        return make_boolean_block(values, mask)
    if values.dtype.kind in "Mm":
        return make_time_block(values, mask)
    if values.dtype.kind in "cV":
        return make_unsupported_block(len(values), str(values.dtype))
    objects = values.astype(object, copy=False)
    return read_objects(objects if mask is None else np.where(mask, np.array(None), objects))
