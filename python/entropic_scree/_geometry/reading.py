"""Reading arguments as finite float64 copies with optional labels."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._geometry.arrays import map_row_blocks
from entropic_scree._geometry.labels import OptionalIndex
from entropic_scree._tables import is_series, read_column, read_numbers, wrap_table

_ARRAY_TYPES = (list, tuple, range, np.ndarray, pd.Index, pd.api.extensions.ExtensionArray)


class LabelledMatrix(NamedTuple):
    values: FloatArray
    rows: OptionalIndex
    columns: OptionalIndex


def read_matrix(data: Any, argument: str, *, allow_vector: bool = False) -> LabelledMatrix:
    """Read one point or vector from each row. With `allow_vector`, a 1-D input is one row."""
    source, rows, columns = _extract_array(data, argument)
    if allow_vector and source.ndim == 1:
        source = source[None]
    if source.ndim != 2 or source.shape[1] == 0:
        raise ValueError(
            f"{argument} has shape {source.shape}; pass a table with one row for each point or "
            "direction and one column for each dimension."
        )
    matrix = LabelledMatrix(
        np.empty_like(source, dtype=np.float64),
        rows or OptionalIndex(source.shape[0]),
        columns or OptionalIndex(source.shape[1]),
    )
    if not _copy_if_finite(source, matrix.values):
        row, column = map(int, np.unravel_index(np.isfinite(source).argmin(), source.shape))
        raise ValueError(
            f"Column {matrix.columns.format_label(column)} of {argument} has {source[row, column]} "
            f"in row {matrix.rows.format_label(row)}; fill or drop missing and infinite values."
        )
    return matrix


def read_vector(data: Any, argument: str) -> tuple[FloatArray, OptionalIndex]:
    """Read a vector, or a table of one row or one column."""
    source, rows, index = _extract_array(data, argument)
    if source.ndim == 2 and source.shape[1] == 1 and len(source) > 1:
        source, index = source[:, 0], rows
    elif source.ndim == 2 and len(source) == 1:
        source = source[0]
    if source.ndim != 1 or source.size == 0:
        raise ValueError(f"{argument} has shape {source.shape}; pass one vector of numbers.")
    index = index or OptionalIndex(len(source))
    vector = source.astype(np.float64)
    if not (is_finite := np.isfinite(vector)).all():
        invalid_index = int(is_finite.argmin())
        raise ValueError(
            f"{argument} has {vector[invalid_index]} at {index.format_label(invalid_index)}; "
            "pass finite numbers."
        )
    return vector, index


def read_aligned_vector(data: Any, argument: str, target: OptionalIndex, noun: str) -> FloatArray:
    """Read a vector with one value for each entry of `target`, in that order."""
    vector, index = read_vector(data, argument)
    return vector[target.find_indexer(index, argument, noun)]


def read_groups(groups: Any, points: OptionalIndex) -> tuple[NDArray[np.intp], OptionalIndex]:
    """Return the index of each point's group, and the sorted group labels."""
    if isinstance(groups, str | set) or not hasattr(groups, "__len__"):
        raise TypeError(f"groups is a {type(groups).__name__}; pass one group for each point.")
    if isinstance(groups, pd.DataFrame | np.ndarray) and groups.ndim != 1:
        raise ValueError(f"groups has shape {groups.shape}; pass one group for each point.")
    is_labelled = isinstance(groups, pd.Series | Mapping)
    if is_series(groups) and not is_labelled:
        name = getattr(groups, "name", None) or None
        column = read_column(groups, "groups").to_series().rename(name)
    else:
        column = pd.Series(groups)
    index = OptionalIndex(len(column), column.index if is_labelled else None)
    codes, labels = column.iloc[points.find_indexer(index, "groups", "point")].factorize(sort=True)
    if (codes < 0).any():
        raise ValueError(
            f"groups is missing for point {points.format_label(int(codes.argmin()))}; "
            "assign such points to a separate group, or drop them from the cloud."
        )
    return codes, OptionalIndex.from_index(pd.Index(labels, name=column.name, tupleize_cols=False))


def _extract_array(
    data: Any, argument: str
) -> tuple[NDArray[Any], OptionalIndex | None, OptionalIndex | None]:
    """Return a real array that may share memory with `data`, and its row and column labels."""
    if isinstance(data, Mapping):
        data = pd.DataFrame(data) if any(map(np.ndim, data.values())) else pd.Series(data)
    elif isinstance(data, list | tuple) and data and all(isinstance(r, pd.Series) for r in data):
        data = pd.DataFrame(list(data))
    if isinstance(data, pd.Series):
        return _read_array(data.to_numpy(), argument), None, OptionalIndex.from_index(data.index)
    if is_series(data) or np.isscalar(data) or isinstance(data, _ARRAY_TYPES):
        return _read_array(data, argument), None, None
    table = wrap_table(data, argument)
    rows = None if table.index is None else OptionalIndex.from_index(table.index)
    return read_numbers(table, argument), rows, OptionalIndex.from_index(table.labels)


def _read_array(data: Any, argument: str) -> NDArray[Any]:
    try:
        array = np.asanyarray(data)
    except ValueError as error:
        raise ValueError(f"{argument} has rows of unequal length; make them equal.") from error
    if array.dtype.kind in "iuf" and not np.ma.isMaskedArray(array):
        return np.asarray(array)
    matrix = array if array.ndim == 2 else array.reshape(-1, 1)
    table = wrap_table(matrix, argument)
    table.labels = pd.RangeIndex(matrix.shape[1])
    return read_numbers(table, argument).reshape(array.shape)


def _copy_if_finite(source: NDArray[Any], destination: FloatArray) -> bool:
    """Copy and check block by block, while each block is in cache. Return whether all is finite."""
    if source.flags.f_contiguous:
        source, destination = source.T.reshape(-1, 1), destination.T.reshape(-1, 1)

    def copy_block(rows: slice) -> bool:
        destination[rows] = source[rows]
        return bool(np.isfinite(destination[rows]).all())

    return all(map_row_blocks(copy_block, destination.shape))
