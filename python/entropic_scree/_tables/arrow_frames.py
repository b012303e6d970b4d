"""Polars and PyArrow tables.

No operation here uses Polars' thread pool, which ignores `num_cores` and deadlocks in a forked
child. That rules out `fill_null`, `n_unique` and a frame's `to_numpy`.
"""

from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from entropic_scree._tables.arrays import read_array
from entropic_scree._tables.column_block import (
    ColumnBlock,
    Mask,
    make_boolean_block,
    make_categorical_block,
    make_numeric_block,
    make_time_block,
    make_unsupported_block,
)
from entropic_scree._tables.objects import read_objects
from entropic_scree._tables.table import (
    ALL_ROWS,
    MIN_ROWS_FOR_COLUMN_READS,
    FrameTable,
    Indices,
    Rows,
    Table,
)

# Names of narwhals types. It is imported on first use.
_FLOAT_TYPES = {"Float32", "Float64"}
_INTEGER_TYPES = {f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)}
_NUMERIC_TYPES = _FLOAT_TYPES | _INTEGER_TYPES
# Fewer adjacent columns of one type are read separately.
_MIN_MATRIX_COLUMNS = 8


class ArrowTable(FrameTable):
    def __init__(self, frame: Any, labels: pd.Index[Any]) -> None:
        super().__init__(labels, len(frame))
        self._frame = frame

    def _read_frame(self, columns: Indices, rows: Rows) -> list[ColumnBlock]:
        frame = self._select_frame(columns)
        if isinstance(rows, slice):
            return read_arrow_frame(frame if rows is ALL_ROWS else frame[rows])
        return [block[rows] for block in read_arrow_frame(frame)]

    def _select(self, columns: Indices) -> Table:
        return ArrowTable(self._select_frame(columns), self.labels[columns])

    def _select_frame(self, columns: Indices) -> Any:
        if len(columns) == len(self.labels):
            return self._frame
        if _is_polars_frame(self._frame):
            return self._frame[:, columns.tolist()]
        return self._frame.select(columns.tolist())


def open_arrow_table(table: Any) -> Table:
    index_names, names = get_stored_index_names(table.schema), table.column_names
    columns = [index for index, name in enumerate(names) if name not in index_names]
    return ArrowTable(table, pd.Index(names)).select(np.array(columns, np.intp))


def get_stored_index_names(schema: Any) -> list[str]:
    """Return the Arrow columns in which pandas stored its row labels."""
    entries = (schema.pandas_metadata or {}).get("index_columns", [])
    return [entry for entry in entries if isinstance(entry, str)]


def _is_polars_frame(frame: Any) -> bool:
    from narwhals.dependencies import is_polars_dataframe

    return is_polars_dataframe(frame)


def read_arrow_frame(frame: Any) -> list[ColumnBlock]:
    """Read every column. Numbers bypass narwhals, which is slower than encoding a short column."""
    import narwhals as nw

    is_polars = _is_polars_frame(frame)
    get_column = frame.get_columns().__getitem__ if is_polars else frame.column
    # A type without parameters is identified by its class in Polars, and by its id in Arrow.
    type_keys = (
        list(map(type, frame.dtypes)) if is_polars else [dtype.id for dtype in frame.schema.types]
    )
    type_names = {
        key: type(nw.from_native(get_column(index), series_only=True).dtype).__name__
        for key, index in {key: index for index, key in enumerate(type_keys)}.items()
    }
    numeric_keys = [key if type_names[key] in _NUMERIC_TYPES else None for key in type_keys]
    for index, key in enumerate(type_keys):
        # Both libraries would convert integers with nulls to floats.
        if type_names[key] in _INTEGER_TYPES and (
            get_column(index).null_count() if is_polars else get_column(index).null_count
        ):
            numeric_keys[index] = None

    blocks: list[ColumnBlock] = []
    for key, group in groupby(range(len(numeric_keys)), numeric_keys.__getitem__):
        run = list(group)
        if key is None:
            blocks += (read_arrow_column(get_column(index)) for index in run)
        elif not 0 < len(frame) < MIN_ROWS_FOR_COLUMN_READS or len(run) < _MIN_MATRIX_COLUMNS:
            blocks += (make_numeric_block(get_column(index).to_numpy()) for index in run)
        elif is_polars:
            matrix = np.array([get_column(index).to_numpy() for index in run]).T
            blocks.append(make_numeric_block(matrix))
        else:
            (batch,) = frame.select(run).combine_chunks().to_batches()
            tensor = batch.to_tensor(null_to_nan=type_names[key] in _FLOAT_TYPES, row_major=False)
            blocks.append(make_numeric_block(tensor.to_numpy()))
    return blocks


def read_arrow_column(column: Any) -> ColumnBlock:
    """Read a Polars series or a PyArrow chunked array."""
    import narwhals as nw

    series = nw.from_native(column, series_only=True)
    dtype, is_polars = series.dtype, series.implementation.is_polars()
    library = nw.get_native_namespace(series)
    if dtype.is_float():
        return read_array(series.to_numpy())
    if type(dtype).__name__ in _INTEGER_TYPES:
        return make_numeric_block(*_split_nulls(series))
    if dtype == nw.Boolean:
        return make_boolean_block(*_split_nulls(series))
    if dtype == nw.String:
        return _read_polars_text(column, library) if is_polars else _read_arrow_text(column)
    if dtype in (nw.Categorical, nw.Enum):
        if is_polars:
            return _read_polars_categories(column, is_ordered=dtype == nw.Enum)
        return _read_dictionary(column, library)
    if dtype == nw.Time:
        times = column if is_polars else column.cast(library.time64("ns"))
        ticks, nulls = _split_nulls(nw.from_native(times, series_only=True).cast(nw.Int64))
        return make_time_block(ticks.view("m8[ns]"), nulls)
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        return make_time_block(series.to_numpy(), zone=getattr(dtype, "time_zone", None))
    if dtype.is_decimal():
        # Conversion through text rounds correctly in every library.
        text = series.cast(nw.String)
        floats = text.cast(nw.Float64).to_numpy()
        if len(pd.unique(floats)) == len(text.unique()):
            return read_array(floats)
    if dtype.is_nested() and series.null_count() < len(series):
        return make_unsupported_block(len(series), str(dtype))
    return read_objects(np.fromiter(series.to_list(), object, len(series)))


def _split_nulls(series: Any) -> tuple[NDArray[Any], Mask | None]:
    """Return a narwhals series' values, with 0 for null, and its null mask."""
    if not series.null_count():
        return series.to_numpy(), None
    nulls, observed = series.is_null().to_numpy(), series.drop_nulls().to_numpy()
    values = np.zeros(len(nulls), observed.dtype)
    values[~nulls] = observed
    return values, nulls


def _read_polars_text(column: Any, polars: Any) -> ColumnBlock:
    levels = column.unique().drop_nulls()
    codes = column.cast(polars.Enum(levels)).to_physical()
    return make_categorical_block(_to_indices(codes.to_numpy()), levels.to_list(), "text")


def _read_polars_categories(column: Any, *, is_ordered: bool) -> ColumnBlock:
    # The stored codes may index categories that every other column in the process shares.
    codes, used = pd.factorize(column.to_physical().to_numpy(), sort=True)
    row_of_code = np.zeros(len(used) + 1, np.intp)
    row_of_code[codes] = np.arange(len(codes))
    levels = column.gather(row_of_code[:-1]).to_list()
    return make_categorical_block(codes, levels, "category", is_ordered=is_ordered)


def _read_arrow_text(column: Any) -> ColumnBlock:
    encoded = column.dictionary_encode().combine_chunks()
    codes = encoded.indices.to_numpy(zero_copy_only=False)
    return make_categorical_block(_to_indices(codes), encoded.dictionary.to_pylist(), "text")


def _to_indices(codes: NDArray[Any]) -> NDArray[Any]:
    """Replace NaN with -1: both libraries return floats if any code is null."""
    return np.nan_to_num(codes, nan=-1).astype(np.intp) if codes.dtype.kind == "f" else codes


def _read_dictionary(column: Any, pyarrow: Any) -> ColumnBlock:
    """Read a dictionary array, whose values may have any type and differ between chunks."""
    dictionaries = [chunk.dictionary for chunk in column.chunks]
    entries = read_arrow_column(pyarrow.chunked_array(dictionaries, column.type.value_type))
    entries = entries.to_categories()
    if entries.levels is None:
        return make_unsupported_block(len(column), entries.description)
    entry_codes, levels = entries.get_level_indices(), entries.levels
    boundaries = np.cumsum([len(dictionary) for dictionary in dictionaries], dtype=np.intp)
    chunk_codes = np.split(entry_codes, boundaries[:-1])
    order = _merge_orders(chunk_codes, len(levels)) if column.type.ordered else None
    codes = np.concatenate(
        [np.empty(0, np.intp)]
        + [
            np.append(lookup, -1)[_to_indices(chunk.indices.to_numpy(zero_copy_only=False))]
            for lookup, chunk in zip(chunk_codes, column.chunks, strict=False)
        ]
    )
    if order is not None:
        codes, levels = np.append(np.argsort(order), -1)[codes], levels[order]
    return make_categorical_block(codes, levels, "category", is_ordered=order is not None)


def _merge_orders(chunk_codes: list[Indices], level_count: int) -> Indices | None:
    """Return the levels in their declared order, or None if the chunks do not agree on one."""
    orders = [pd.unique(codes[codes >= 0]) for codes in chunk_codes]
    longest: Indices = max(orders, key=len)
    ranks = np.argsort(longest)
    if len(longest) == level_count and all((np.diff(ranks[order]) > 0).all() for order in orders):
        return longest
    return None
