"""The container-independent representation of columns, and its constructors."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type BlockKind = Literal["number", "text", "category", "unsupported"]
type Mask = NDArray[np.bool_]

# float64 represents every integer up to this magnitude.
MAX_EXACT_INTEGER = 2**53

_BOOLEAN_LEVELS = pd.Index([False, True])
# Sorting more levels would delay Ctrl-C, so they are ordered by first occurrence.
_MAX_SORTED_LEVELS = 100_000


@dataclass(slots=True)
class ColumnBlock:
    """Columns of one type, as a rows × columns array of numbers."""

    values: NDArray[Any]
    mask: Mask | None = None
    """The missing cells, in addition to any NaN in `values`."""
    kind: BlockKind = "number"
    levels: pd.Index[Any] | None = None
    """If set, `values` index these: categories, or numbers that no NumPy type holds exactly."""
    time_type: Any = None
    """If set, `values` are ticks of this datetime or timedelta type."""
    description: str = ""
    """The type of an unsupported column."""
    has_declared_order: bool = False
    """Whether `levels` are in the order that an ordered categorical type declares."""

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @property
    def is_categorical(self) -> bool:
        return self.kind != "number"

    @property
    def is_ordered(self) -> bool:
        """Whether the order of `values` is meaningful."""
        is_binary = self.levels is not None and len(self.levels) == 2
        return self.kind == "number" or self.has_declared_order or is_binary

    def __getitem__(self, key: Any) -> ColumnBlock:
        return ColumnBlock(
            self.values[key],
            None if self.mask is None else self.mask[key],
            self.kind,
            self.levels,
            self.time_type,
            self.description,
            self.has_declared_order,
        )

    def get_column(self, index: int) -> ColumnBlock:
        """Return one column as a contiguous block."""
        column = self[:, index : index + 1]
        column.values = np.ascontiguousarray(column.values)
        return column

    def iter_columns(self) -> Iterator[ColumnBlock]:
        return map(self.get_column, range(self.width))

    def compute_missing_mask(self) -> Mask:
        is_nan: Mask = np.isnan(self.values)
        return is_nan if self.mask is None else is_nan | self.mask

    def to_floats(self) -> NDArray[np.float64]:
        """Return a float64 copy: NaN if missing, times in seconds, categories as level indices."""
        floats: NDArray[np.float64]
        if self.levels is not None and self.kind == "number":
            floats = np.asarray(self.levels, np.float64)[self.values]
        else:
            floats = self.values.astype(np.float64)
        if self.time_type is not None and self.levels is None:
            floats /= 1e9 if np.datetime_data(self.time_type.base)[0] == "ns" else 1e6
        if self.mask is not None:
            floats[self.mask] = np.nan
        return floats

    def to_series(self) -> pd.Series[Any]:
        """Return the first column in its original units."""
        values, missing_mask = self.values[:, 0], self.compute_missing_mask()[:, 0]
        if self.levels is not None:
            codes = np.where(missing_mask, -1, values.astype(np.intp))
            return pd.Series(self.levels.array.take(codes, allow_fill=True))
        if self.time_type is not None:
            series = pd.Series(values.view(self.time_type.base), copy=True).mask(missing_mask)
            zone = getattr(self.time_type, "tz", None)
            return series.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else series
        if values.dtype.kind != "f" and missing_mask.any():
            return pd.Series(pd.arrays.IntegerArray(values, missing_mask, copy=True))
        return pd.Series(values, copy=True).mask(missing_mask)

    def to_categories(self) -> ColumnBlock:
        """Return the first column with one level for each distinct value."""
        if self.levels is None and self.kind != "unsupported":
            return make_categorical_block(*self.to_series().factorize(), "category")
        return replace(self, kind="category") if self.kind == "number" else self

    def get_level_indices(self) -> NDArray[np.intp]:
        """Return the first column's indices into `levels`, with -1 for a missing value."""
        indices = self.values[:, 0].astype(np.intp)
        if self.mask is not None:
            indices[self.mask[:, 0]] = -1
        return indices


def _to_matrices(values: NDArray[Any], mask: Mask | None) -> tuple[NDArray[Any], Mask | None]:
    if values.ndim == 1:
        values = values[:, None]
    return values, mask.reshape(values.shape) if mask is not None and mask.any() else None


def make_numeric_block(values: NDArray[Any], mask: Mask | None = None) -> ColumnBlock:
    """Wrap integers or floats of up to 64 bits."""
    dtype = values.dtype
    if dtype.char == "e":
        values = values.astype(np.float32)
    elif not (dtype.isnative and values.flags.aligned):
        values = values.astype(dtype.newbyteorder("="))
    return ColumnBlock(*_to_matrices(values, mask))


def make_rank_block(values: NDArray[np.object_], mask: Mask) -> ColumnBlock:
    """Store as ranks a column of numbers that are not distinct in float64."""
    ranks = np.zeros(len(values), np.intp)
    levels, ranks[~mask] = np.unique(values[~mask], return_inverse=True)
    return ColumnBlock(*_to_matrices(ranks, mask), levels=pd.Index(levels, dtype=object))


def make_time_block(
    values: NDArray[Any], mask: Mask | None = None, zone: Any = None
) -> ColumnBlock:
    """Wrap datetime64 values (in UTC, if `zone` is set) or timedelta64 values."""
    is_fine = np.datetime_data(values.dtype)[0] in ("ns", "ps", "fs", "as")
    unit: Literal["us", "ns"] = "ns" if is_fine else "us"
    values = np.require(values, f"{values.dtype.kind}8[{unit}]", "A")
    mask = np.isnat(values) if mask is None else mask | np.isnat(values)
    time_type = values.dtype if zone is None else pd.DatetimeTZDtype(unit, zone)
    return ColumnBlock(*_to_matrices(values.view(np.int64), mask), time_type=time_type)


def make_boolean_block(values: Mask, mask: Mask | None = None) -> ColumnBlock:
    return ColumnBlock(*_to_matrices(values.view(np.uint8), mask), "category", _BOOLEAN_LEVELS)


def make_categorical_block(
    codes: NDArray[Any], levels: Any, kind: BlockKind, *, is_ordered: bool = False
) -> ColumnBlock:
    """Wrap a column of indices into distinct `levels`, with -1 for a missing value.

    Unused levels are removed. Unless `is_ordered`, the others are sorted by value, so that the
    result does not depend on the container.
    """
    new_codes = np.zeros(len(levels) + 1, np.int32)
    new_codes[codes] = 1
    mask = codes < 0 if new_codes[-1] else None
    (used,) = np.nonzero(new_codes[:-1])
    index = pd.Index(levels, tupleize_cols=False)
    if len(used) < len(index):
        index = index[used]
    if is_ordered:
        order = np.arange(len(used))
    elif index.inferred_type == "boolean":
        new_codes[used] = index.to_numpy(np.bool_)
        return make_boolean_block(new_codes.astype(np.bool_)[codes], mask)
    elif len(used) > _MAX_SORTED_LEVELS:
        first_rows = np.empty(len(new_codes), np.intp)
        first_rows[codes[::-1]] = np.arange(len(codes))[::-1]
        order = first_rows[used].argsort()
    else:
        try:
            order = index.argsort()
        except TypeError:
            order = np.argsort([f"{type(level).__name__} {level}" for level in index])
    new_codes[used[order]] = np.arange(len(used))
    values, mask = _to_matrices(new_codes.take(codes), mask)
    return ColumnBlock(values, mask, kind, index.take(order), has_declared_order=is_ordered)


def make_unsupported_block(n_rows: int, description: str) -> ColumnBlock:
    """Return a placeholder, so that one error can list every unsupported column."""
    return ColumnBlock(np.zeros((n_rows, 1), np.uint8), kind="unsupported", description=description)
