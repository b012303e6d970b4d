"""Selects the reader for a container, and validates the table's shape and labels."""

import os
import sys
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from entropic_scree._runtime import import_extra
from entropic_scree._tables.arrays import ArrayTable, SparseTable, read_array
from entropic_scree._tables.arrow_frames import ArrowTable, open_arrow_table, read_arrow_column
from entropic_scree._tables.column_block import ColumnBlock
from entropic_scree._tables.pandas_frames import PandasTable, read_series
from entropic_scree._tables.parquet import open_parquet
from entropic_scree._tables.table import BlockTable, Table, make_default_labels
from entropic_scree._validation import format_labels

_SEPARATORS = ";\t|,"


def open_table(data: object, argument: str = "data", *, min_rows: int = 2) -> Table:
    """Wrap any supported container and validate its shape. `argument` names it in errors."""
    table = wrap_table(data, argument)
    if table.n_rows < min_rows or not len(table.labels):
        rows = "two rows, one for each observation" if min_rows == 2 else f"{min_rows} row(s)"
        raise ValueError(
            f"{argument} has {table.n_rows} row(s) and {len(table.labels)} column(s). Pass a "
            f"table with at least {rows}, and a column for each measurement."
        )
    if not table.labels.is_unique:
        duplicates = table.labels[table.labels.duplicated()].unique()
        raise ValueError(
            f"Column names of {argument} must be unique, but these repeat: "
            f"{format_labels(duplicates)}. Rename or drop the duplicates."
        )
    if len(table.labels) == 1 and table.n_rows and table is not data:
        _check_separator(table, argument)
    return table


def wrap_table(data: Any, argument: str = "data", default_prefix: str = "V") -> Table:
    """Wrap any supported container. The columns of a matrix are numbered after `default_prefix`."""
    if isinstance(data, Table):
        return data
    if isinstance(data, pd.DataFrame):
        return PandasTable(data)
    if isinstance(data, np.ndarray) and data.dtype.names and data.ndim == 1:
        return _open_mapping({name: data[name] for name in data.dtype.names})
    if _is_matrix(data):
        if data.ndim != 2:
            raise ValueError(
                f"{argument} has {data.ndim} dimension(s). Reshape it to two: rows for "
                "observations and columns for measurements."
            )
        return _open_matrix(data, make_default_labels(data.shape[1], default_prefix))
    if isinstance(data, Mapping):
        return _open_mapping(data)
    if isinstance(data, str | os.PathLike):
        return open_parquet(Path(data).expanduser(), argument)
    if all(hasattr(data, name) for name in ("obs_names", "var_names", "obs", "X")):
        return _open_anndata(data, argument)
    if _is_instance_of(data, "polars", "DataFrame"):
        return ArrowTable(data, pd.Index(data.columns))
    if _is_instance_of(data, "narwhals", "DataFrame", "LazyFrame"):
        return wrap_table(data.to_native(), argument)
    is_polars_lazy = _is_instance_of(data, "polars", "LazyFrame")
    if hasattr(data, "__arrow_c_stream__") and not is_polars_lazy and not is_series(data):
        return open_arrow_table(import_extra("pyarrow", "parquet").table(data))

    import narwhals as nw

    if isinstance(nw.from_native(data, pass_through=True), nw.LazyFrame):
        raise TypeError(
            f"{argument} is a lazy frame. Collect it first, or pass the path of a Parquet file."
        )
    raise TypeError(
        f"{argument} is a {type(data).__name__}, not a table. Pass a pandas, Polars or PyArrow "
        "table, an Arrow stream, AnnData, a two-dimensional NumPy array or SciPy sparse matrix, a "
        "dict of columns, or a Parquet path."
    )


def read_column(column: Any, subject: str) -> ColumnBlock:
    """Read any one-dimensional container. `subject` names it in errors."""
    if isinstance(column, np.ndarray):
        if column.ndim == 1:
            return read_array(column)
    elif isinstance(column, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return read_series(pd.Series(column, copy=False))
    elif isinstance(column, Sequence) and not isinstance(column, str | bytes):
        return read_array(np.fromiter(column, object, len(column)))
    elif _is_instance_of(column, "narwhals", "Series"):
        return read_column(column.to_native(), subject)
    elif _is_instance_of(column, "pyarrow", "Array"):
        return read_arrow_column(sys.modules["pyarrow"].chunked_array([column]))
    elif is_series(column):
        return read_arrow_column(column)
    raise TypeError(
        f"{subject} is a {type(column).__name__} that is not one column of values. "
        "Pass a list, a series or a one-dimensional array."
    )


def read_numbers(table: Table, argument: str) -> NDArray[Any]:
    """Read a table of real numbers or booleans, with NaN for missing values. It may be a view."""
    if not table.n_rows or not len(table.labels):
        return np.empty((table.n_rows, len(table.labels)))
    arrays, start = [], 0
    for block in table.read(np.arange(len(table.labels))):
        levels = block.levels
        if block.kind == "number" and block.time_type is None:
            is_plain = block.mask is None and levels is None
            arrays.append(block.values if is_plain else block.to_floats())
        elif levels is not None and levels.inferred_type == "boolean":
            arrays.append(block.to_floats())
        else:
            (label,) = table.labels[start : start + 1].tolist()
            raise TypeError(
                f"Column {label!r} of {argument} holds values that are not real numbers. "
                "Convert or drop it."
            )
        start += block.width
    return arrays[0] if len(arrays) == 1 else np.concatenate([array.T for array in arrays]).T


def _is_instance_of(value: object, module_name: str, *class_names: str) -> bool:
    """Test for classes of a library without importing it."""
    module = sys.modules.get(module_name)
    return any(isinstance(value, getattr(module, name, ())) for name in class_names)


def is_series(value: object) -> bool:
    """Return whether `value` is one column of pandas, Polars, narwhals or PyArrow."""
    return (
        isinstance(value, pd.Series)
        or _is_instance_of(value, "polars", "Series")
        or _is_instance_of(value, "narwhals", "Series")
        or _is_instance_of(value, "pyarrow", "Array", "ChunkedArray")
    )


def _is_matrix(value: object) -> bool:
    is_sparse = _is_instance_of(value, "scipy.sparse", "sparray", "spmatrix")
    return is_sparse or isinstance(value, np.ndarray)


def _open_matrix(matrix: Any, labels: pd.Index[Any]) -> Table:
    if isinstance(matrix, np.ndarray):
        return ArrayTable(matrix if np.ma.isMaskedArray(matrix) else np.asarray(matrix), labels)
    return SparseTable(matrix, labels)


def _open_anndata(data: Any, argument: str) -> Table:
    matrix = data.X
    if not _is_matrix(matrix):
        raise TypeError(
            f"{argument}.X is a {type(matrix).__name__}, not an array or a sparse matrix in "
            f"memory. Pass {argument}.to_memory(), or assign a layer to X."
        )
    table = _open_matrix(matrix, data.var_names)
    table.index, table.annotations = data.obs_names, data.obs
    return table


def _open_mapping(columns: Mapping[Hashable, Any]) -> Table:
    blocks = [read_column(column, f"Column {label!r}") for label, column in columns.items()]
    labels = list(columns)
    for label, block in zip(labels, blocks, strict=True):
        if len(block.values) != len(blocks[0].values):
            raise ValueError(
                f"Column {label!r} has {len(block.values)} rows, but {labels[0]!r} has "
                f"{len(blocks[0].values)}. Give every column the same length."
            )
    table = BlockTable(blocks, pd.Index(labels, tupleize_cols=False))
    indexes = {key: value.index for key, value in columns.items() if isinstance(value, pd.Series)}
    table.index = next(iter(indexes.values()), None)
    for label, index in indexes.items():
        if not index.equals(table.index):
            raise ValueError(
                f"Column {label!r} has a different index from {next(iter(indexes))!r}. "
                "Align the rows first, for example with pandas.DataFrame(data)."
            )
    return table


def _check_separator(table: Table, argument: str) -> None:
    """Raise if the only column is a whole line of a file that was read with the wrong separator."""
    (label,) = table.labels.tolist()
    if not isinstance(label, str) or not set(label) & {*_SEPARATORS, " "}:
        return
    (block,) = next(table.scan(np.arange(1), 1))
    cell = str(block.to_series()[0]) if block.kind == "text" else ""
    for separator in (*_SEPARATORS, " "):
        count = label.count(separator)
        matches_cell = count == cell.count(separator)
        # With decimal commas, a reader moves most of each line into the index.
        if (count and matches_cell and separator != " ") or (
            count >= 2 and (matches_cell or separator in ";\t|")
        ):
            raise ValueError(
                f"{argument} has one column, {label[:60]!r}, whose name contains the separator "
                f"{separator!r}. Read the file again with sep={separator!r} in pandas.read_csv, "
                f"or separator={separator!r} in polars.read_csv."
            )
