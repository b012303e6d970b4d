"""Arguments such as `target`, which either name columns of `data` or hold values for its rows."""

from collections.abc import Hashable, Iterable, Mapping, Sized
from os import PathLike
from typing import Any, cast

import numpy as np
import pandas as pd

from entropic_scree._tables.opening import is_series, open_table, read_column, wrap_table
from entropic_scree._tables.pandas_frames import PandasTable
from entropic_scree._tables.table import BlockTable, ConcatenatedTable, Indices, Table
from entropic_scree._validation import format_labels


def resolve_columns(
    table: Table, value: Any, argument: str, prefix: str | None = None
) -> tuple[Table, Table]:
    """Return `table` without the columns that `value` names, and a table of `value`'s columns.

    Both have the rows of `table`. Unnamed values are labelled `{prefix or argument}_1` and so on.
    """
    names = find_column_names(table, value, argument)
    if names is None:
        remaining, columns = table, _open_values(table, value, argument, f"{prefix or argument}_")
    else:
        remaining, columns = _split_columns(table, names, argument)
    columns.index = table.index
    return remaining, columns


def find_column_names(
    table: Table, value: Any, argument: str, extra_names: Iterable[Hashable] = ()
) -> list[Hashable] | None:
    """Return the distinct column names in `value`, in order, or None if it holds values."""
    if _is_table(value):
        return None
    annotation_names = [] if table.annotations is None else table.annotations.columns.tolist()
    available = {*table.labels.tolist(), *annotation_names, *extra_names}

    def is_name(entry: Any) -> bool:
        return pd.api.types.is_hashable(entry) and entry in available

    if is_name(value) or not (pd.api.types.is_list_like(value) or is_series(value)):
        names = [value]
    elif isinstance(value, list | tuple | pd.Index | range):
        names = list(value)
        if len(names) == table.n_rows and not (
            all(map(is_name, names)) and len(set(names)) == len(names)
        ):
            return None
    elif isinstance(value, Sized) and not isinstance(value, set | frozenset):
        # A series or array of the wrong length holds names only if they are all distinct names.
        if len(value) == table.n_rows or len(value) > len(available):
            return None
        names = list(cast(Any, value))
        if not all(map(is_name, names)) or len(set(names)) < len(names):
            return None
    else:
        names = list(value)
    if not names:
        raise ValueError(f"{argument} is empty. Name a column of data, or pass a column of values.")
    if unknown := [name for name in names if not is_name(name)]:
        raise ValueError(
            f"data has no column {format_labels(unknown[:3])}. Pass {argument} as names from "
            f"{format_labels([*annotation_names, *table.labels])}, or as values with one for each "
            f"of the {table.n_rows:,} rows."
        )
    return list(dict.fromkeys(names))


def _is_table(value: Any) -> bool:
    if isinstance(value, Table | Mapping | PathLike):
        return True
    if isinstance(value, np.ndarray) and value.dtype.names:
        return True
    if hasattr(value, "__arrow_c_stream__") or hasattr(value, "collect"):
        return not is_series(value)
    return len(getattr(value, "shape", ())) > 1


def _split_columns(table: Table, names: list[Hashable], argument: str) -> tuple[Table, Table]:
    index_of = {label: index for index, label in enumerate(table.labels.tolist())}
    annotations = pd.DataFrame() if table.annotations is None else table.annotations
    annotation_names = set(annotations.columns)
    if ambiguous := [name for name in names if name in index_of and name in annotation_names]:
        raise ValueError(
            f"{argument} names {format_labels(ambiguous)}, which is in both data.var_names and "
            "data.obs. Rename one, or pass the values."
        )
    indices = np.array([index_of[name] for name in names if name in index_of], np.intp)
    remaining = np.delete(np.arange(len(table.labels)), indices)
    if len(indices) == len(names) and (np.diff(indices) > 0).all():
        columns = table.select(indices)
    else:
        parts = [
            table.select(np.array([index_of[name]]))
            if name in index_of
            else PandasTable(annotations[[name]])
            for name in names
        ]
        is_multi_index = isinstance(table.labels, pd.MultiIndex)
        columns = ConcatenatedTable(parts, pd.Index(names, tupleize_cols=is_multi_index))
    return table.select(remaining) if len(indices) else table, columns


def _open_values(table: Table, value: Any, argument: str, prefix: str) -> Table:
    if _is_table(value) and not isinstance(value, Mapping):
        values = open_table(wrap_table(value, argument, prefix), argument, min_rows=0)
        # A new view, so that the caller may set its index.
        values = values.select(np.arange(len(values.labels)))
        return values.select_rows(_match_rows(table, values.index, values.n_rows, argument))
    if not isinstance(value, Mapping):
        name = getattr(value, "name", None)
        value = {f"{prefix}1" if name is None or name == "" else name: value}
    blocks = []
    for label, column in value.items():
        block = read_column(column, f"Column {label!r} of {argument}")
        index = column.index if isinstance(column, pd.Series) else None
        rows = _match_rows(table, index, len(block.values), argument)
        blocks.append(block if rows is None else block[rows])
    labels = pd.Index(list(value), tupleize_cols=False)
    return open_table(BlockTable(blocks, labels), argument, min_rows=0)


def _match_rows(
    table: Table, index: pd.Index[Any] | None, n_rows: int, argument: str
) -> Indices | None:
    """Return the argument's row for each row of `table`, or None to match them by position."""
    data_index = table.index
    if index is not None and data_index is not None and not index.equals(data_index):
        is_numbered = data_index.equals(pd.RangeIndex(table.n_rows))
        is_other_numbered = index.equals(pd.RangeIndex(n_rows))
        # Default labels 0 … N - 1 are contained in any longer default index by coincidence.
        is_coincidence = is_numbered and n_rows != table.n_rows
        if index.is_unique and not is_coincidence and index.nlevels == data_index.nlevels:
            rows = index.get_indexer(data_index)
            is_positional = n_rows == table.n_rows and not data_index.is_unique
            if (rows >= 0).all() and not is_positional:
                return rows
        if n_rows == table.n_rows and not (is_numbered or is_other_numbered):
            raise ValueError(
                f"{argument} has other row labels than data. Give both the same index, or pass "
                f"{argument}.to_numpy() to match the rows by position."
            )
    if n_rows != table.n_rows:
        raise ValueError(
            f"{argument} has {n_rows:,} rows, but data has {table.n_rows:,}. "
            "Pass a value, or a missing value, for each row of data."
        )
    return None
