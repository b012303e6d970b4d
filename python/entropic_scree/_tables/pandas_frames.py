"""pandas data frames."""

from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from entropic_scree._tables.arrays import ArrayTable, is_native_numeric, read_array
from entropic_scree._tables.arrow_frames import read_arrow_column
from entropic_scree._tables.column_block import (
    ColumnBlock,
    make_boolean_block,
    make_categorical_block,
    make_numeric_block,
    make_time_block,
)
from entropic_scree._tables.table import (
    ALL_ROWS,
    MIN_ROWS_FOR_COLUMN_READS,
    FrameTable,
    Indices,
    Rows,
    Table,
    to_slice,
)


class PandasTable(FrameTable):
    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__(frame.columns, len(frame))
        self.index = frame.index
        self._frame = frame

    def _read_frame(self, columns: Indices, rows: Rows) -> list[ColumnBlock]:
        frame = self._frame
        if len(columns) < frame.shape[1]:
            frame = frame.iloc[:, to_slice(columns)]
        if rows is not ALL_ROWS:
            frame = frame.iloc[rows]
        if len(frame) >= MIN_ROWS_FOR_COLUMN_READS:
            return [read_series(series) for _, series in frame.items()]
        return _read_by_type(frame)

    def _select(self, columns: Indices) -> Table:
        return PandasTable(self._frame.iloc[:, to_slice(columns)])

    def to_frame(self, columns: Indices) -> pd.DataFrame:
        return self._frame.iloc[:, columns].copy().set_axis(self.row_labels)

    def _build_cache(self) -> Table | None:
        if self._is_one_array():
            return ArrayTable(self._frame.to_numpy(), self.labels)
        return super()._build_cache()

    def _is_one_array(self) -> bool:
        """Return whether `to_numpy` gives a numeric view, with no copy."""
        if not len(self.labels):
            return False
        first, last = self._frame.iloc[:, 0], self._frame.iloc[:, -1]
        if not (is_native_numeric(first.dtype) and is_native_numeric(last.dtype)):
            return False
        values = first.to_numpy()
        return values.base is last.to_numpy().base and np.may_share_memory(
            values, self._frame.iloc[:1].to_numpy()
        )


def _read_by_type(frame: pd.DataFrame) -> list[ColumnBlock]:
    """Read all the columns of each NumPy numeric type in one pandas call."""
    type_codes = [dtype.char if is_native_numeric(dtype) else "" for dtype in frame.dtypes.tolist()]
    columns_of_type: dict[str, list[int]] = {}
    for index, type_code in enumerate(type_codes):
        columns_of_type.setdefault(type_code, []).append(index)
    if len(columns_of_type) == 1 and type_codes[0]:
        return [read_array(frame.to_numpy())]
    remaining = {
        type_code: read_array(frame.iloc[:, to_slice(np.array(columns))].to_numpy())
        for type_code, columns in columns_of_type.items()
        if type_code
    }
    blocks: list[ColumnBlock] = []
    for type_code, run in groupby(range(len(type_codes)), type_codes.__getitem__):
        if type_code:
            width = len(list(run))
            blocks.append(remaining[type_code][:, :width])
            remaining[type_code] = remaining[type_code][:, width:]
        else:
            blocks.extend(read_series(frame.iloc[:, index]) for index in run)
    return blocks


def read_series(series: pd.Series[Any]) -> ColumnBlock:
    dtype: Any = series.dtype
    if isinstance(dtype, np.dtype):
        return read_array(series.to_numpy())
    array: Any = series.array
    if isinstance(dtype, pd.CategoricalDtype):
        return make_categorical_block(
            array.codes, dtype.categories, "category", is_ordered=bool(dtype.ordered)
        )
    if isinstance(dtype, pd.StringDtype):
        return make_categorical_block(*series.factorize(), "text")
    if isinstance(dtype, pd.ArrowDtype):
        return read_arrow_column(array.__arrow_array__())
    if isinstance(dtype, pd.DatetimeTZDtype):
        return make_time_block(array.tz_convert(None).to_numpy(), zone=dtype.tz)
    if isinstance(dtype, pd.SparseDtype):
        # Integers with a missing fill value would be converted to floats.
        needs_objects = dtype.subtype.kind != "f" and pd.isna(dtype.fill_value)
        return read_array(np.asarray(array, dtype=object if needs_objects else None))
    if is_native_numeric(getattr(dtype, "numpy_dtype", None)):
        return make_numeric_block(array.to_numpy(dtype.numpy_dtype, na_value=0), array.isna())
    if isinstance(dtype, pd.BooleanDtype):
        return make_boolean_block(array.to_numpy(np.bool_, na_value=False), array.isna())
    return read_array(series.to_numpy(object))
