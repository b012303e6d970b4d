"""Codecs for data frames, indexes and their columns.

Only values that a row uses are stored. Unused categories, index levels and Arrow buffers can hold
the values of rows that were filtered out before the analysis.
"""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from entropic_scree._runtime import import_extra
from entropic_scree._serialization.archive import AnyArray
from entropic_scree._serialization.codec import TypeCodec

# A table has at most this many rows.
_MAX_RANGE_LENGTH = 2**31 - 1


def _get_cells(column: Any) -> Any:
    """Return the values of a series or an index, as a NumPy array where that is lossless."""
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _encode_frame(frame: pd.DataFrame) -> list[Any]:
    return [frame.index, frame.columns, [_get_cells(column) for _, column in frame.items()]]


def _decode_frame(rows: pd.Index[Any], labels: pd.Index[Any], columns: list[Any]) -> pd.DataFrame:
    # The dtype is given, or pandas would infer another for objects.
    series = (pd.Series(cells, dtype=cells.dtype) for cells in columns)
    return pd.DataFrame(dict(enumerate(series))).set_axis(rows).set_axis(labels, axis=1)


def _encode_index(index: pd.Index[Any]) -> list[Any]:
    has_frequency = isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex)
    return [
        _get_cells(index),
        index.name,
        getattr(index, "freqstr", None) if has_frequency else None,
    ]


def _decode_index(cells: Any, name: Any, frequency: str | None) -> pd.Index[Any]:
    index: Any = pd.Index(cells, dtype=cells.dtype, name=name, copy=True, tupleize_cols=False)
    if frequency:
        with suppress(ValueError):  # the name of a calendar with holidays does not describe it
            index.freq = frequency
    return index  # type: ignore[no-any-return]


def _encode_text(cells: Any) -> list[Any]:
    codes, levels = cells.factorize()
    dtype = f"string[{cells.dtype.storage}]" if cells.dtype.na_value is pd.NA else "str"
    return [codes.astype(np.int32), levels.tolist(), dtype]


def _decode_text(codes: AnyArray, levels: list[str], dtype: str) -> Any:
    return _get_cells(pd.Series(np.array([*levels, None], object)[codes], dtype=dtype))


def _encode_masked(cells: Any) -> list[Any]:
    numpy_dtype = cells.dtype.numpy_dtype
    return [cells.to_numpy(numpy_dtype, na_value=numpy_dtype.type(0)), cells.isna()]


def _decode_masked(values: AnyArray, mask: AnyArray) -> Any:
    array_types: dict[str, Any] = {"b": pd.arrays.BooleanArray, "f": pd.arrays.FloatingArray}
    return array_types.get(values.dtype.kind, pd.arrays.IntegerArray)(values, mask, copy=True)


def _encode_categories(cells: pd.Categorical[Any]) -> list[Any]:
    used = cells.remove_unused_categories()
    return [used.codes, used.categories, bool(used.ordered)]


def _encode_multi_index(index: pd.MultiIndex) -> list[Any]:
    used = index.remove_unused_levels()
    return [list(used.levels), list(used.codes), list(used.names)]


def _decode_range_index(start: int, stop: int, step: int, name: Any) -> pd.RangeIndex:
    if (length := len(range(start, stop, step))) > _MAX_RANGE_LENGTH:
        raise ValueError(f"an index declares {length:,} labels; the limit is {_MAX_RANGE_LENGTH:,}")
    return pd.RangeIndex(start, stop, step, name=name)


def _compact_arrow(array: Any) -> Any:
    """Rebuild an Arrow array so that its buffers hold only its own values."""
    arrow, compute = (import_extra(name, "parquet") for name in ("pyarrow", "pyarrow.compute"))
    if arrow.types.is_dictionary(array.type):
        used = array.indices.drop_null().unique().sort()
        indices = compute.index_in(array.indices, used).cast(array.type.index_type)
        dictionary = _compact_arrow(array.dictionary.take(used))
        return arrow.DictionaryArray.from_arrays(indices, dictionary, ordered=array.type.ordered)
    if arrow.types.is_primitive(array.type) and not array.null_count:
        return array
    return arrow.array(list(array), array.type)


def _encode_arrow(cells: Any) -> list[AnyArray]:
    arrow = import_extra("pyarrow", "parquet")
    table = arrow.table({"cells": _compact_arrow(cells.__arrow_array__().combine_chunks())})
    sink = arrow.BufferOutputStream()
    with arrow.ipc.new_stream(sink, table.schema) as stream:
        stream.write(table)
    return [np.frombuffer(sink.getvalue(), np.uint8)]


def _decode_arrow(stream: AnyArray) -> Any:
    cells = import_extra("pyarrow", "parquet").ipc.open_stream(stream.tobytes()).read_all()[0]
    cells.validate(full=True)
    return pd.arrays.ArrowExtensionArray(cells)


FRAME_CODECS = [
    TypeCodec("frame", pd.DataFrame, _encode_frame, _decode_frame),
    TypeCodec(
        "range_index",
        pd.RangeIndex,
        lambda x: [x.start, x.stop, x.step, x.name],
        _decode_range_index,
    ),
    TypeCodec(
        "multi_index",
        pd.MultiIndex,
        _encode_multi_index,
        lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
    ),
    TypeCodec("index", pd.Index, _encode_index, _decode_index),
    TypeCodec("objects", np.ndarray, lambda x: [list(x)], lambda items: np.fromiter(items, object)),
    TypeCodec(
        "text", (pd.arrays.StringArray, pd.arrays.ArrowStringArray), _encode_text, _decode_text
    ),
    TypeCodec(
        "categories",
        pd.Categorical,
        _encode_categories,
        pd.Categorical.from_codes,
    ),
    TypeCodec(
        "masked",
        (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray),
        _encode_masked,
        _decode_masked,
    ),
    TypeCodec(
        "zoned_times",
        pd.arrays.DatetimeArray,
        lambda x: [x.tz_convert(None).to_numpy(), x.tz],
        lambda utc, zone: pd.DatetimeIndex(utc).tz_localize("UTC").tz_convert(zone).array,
    ),
    TypeCodec(
        "periods",
        pd.arrays.PeriodArray,
        lambda x: [x.asi8, x.freqstr],
        lambda ordinals, frequency: pd.PeriodIndex.from_ordinals(ordinals, freq=frequency).array,
    ),
    TypeCodec(
        "intervals",
        pd.arrays.IntervalArray,
        lambda x: [x.left, x.right, x.closed],
        pd.arrays.IntervalArray.from_arrays,
    ),
    TypeCodec(
        "sparse",
        pd.arrays.SparseArray,
        lambda x: [np.asarray(x), x.dtype.subtype.str, x.fill_value],
        lambda cells, dtype, fill: pd.arrays.SparseArray(cells, dtype=pd.SparseDtype(dtype, fill)),
    ),
    TypeCodec("arrow", pd.arrays.ArrowExtensionArray, _encode_arrow, _decode_arrow),
]
