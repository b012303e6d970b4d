"""Filling a column's missing values with its median, or with a category of their own."""

from collections.abc import Container
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from entropic_scree._tables import MAX_EXACT_INTEGER, ColumnBlock, Mask, read_objects


@dataclass(frozen=True)
class FillValue:
    value: Any
    """In the column's original units."""
    count: int
    number: float = np.nan
    """The same value in the units of `ColumnBlock.values`, if the column is numeric."""


def make_unique_name(name: str, existing_names: Container[Any]) -> str:
    candidates = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(candidate for candidate in candidates if candidate not in existing_names)


def fill_column(column: ColumnBlock) -> tuple[ColumnBlock, FillValue]:
    missing_mask = column.compute_missing_mask()
    if column.is_categorical:
        return _fill_with_category(column.to_categories(), missing_mask)
    return _fill_with_median(column, missing_mask)


def _fill_with_category(column: ColumnBlock, missing_mask: Mask) -> tuple[ColumnBlock, FillValue]:
    assert column.levels is not None
    levels = column.levels.to_numpy(object)
    label = make_unique_name("<missing>", set(levels))
    codes = np.where(missing_mask, np.int32(len(levels)), column.values)
    filled = ColumnBlock(codes, None, "category", pd.Index([*levels, label], dtype=object))
    return filled, FillValue(label, int(missing_mask.sum()))


def _fill_with_median(column: ColumnBlock, missing_mask: Mask) -> tuple[ColumnBlock, FillValue]:
    values, missing_count = column.values, int(missing_mask.sum())
    observed = values[~missing_mask]
    observed.partition(len(observed) // 2)
    low = observed[: (len(observed) + 1) // 2].max().item()
    high = observed[len(observed) // 2].item()
    median: Any
    if column.levels is not None:
        median = sum(Fraction(*column.levels[rank].as_integer_ratio()) for rank in (low, high)) / 2
        exact = np.where(missing_mask, median, column.levels.to_numpy()[values])
        return read_objects(exact[:, 0]), FillValue(float(median), missing_count, float(median))
    if values.dtype.kind == "f":
        median = np.float64((low + high) / 2 if abs(low + high) < np.inf else low / 2 + high / 2)
    elif (
        (low + high) % 2
        and column.time_type is None
        and max(-int(observed.min()), int(observed.max())) <= MAX_EXACT_INTEGER
    ):
        median = np.float64((low + high) / 2)
    else:
        median = values.dtype.type((low + high) // 2)
    filled = replace(column, values=np.where(missing_mask, median, values), mask=None)
    row = int(missing_mask.argmax())
    value = median.item() if column.time_type is None else filled[row : row + 1].to_series()[0]
    return filled, FillValue(value, missing_count, float(median))
