"""Columns of Python objects, whose type is inferred from their values."""

import datetime
from decimal import Decimal
from numbers import Complex, Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from entropic_scree._tables.column_block import (
    MAX_EXACT_INTEGER,
    ColumnBlock,
    Mask,
    make_boolean_block,
    make_categorical_block,
    make_numeric_block,
    make_rank_block,
    make_time_block,
    make_unsupported_block,
)


def read_objects(values: NDArray[np.object_]) -> ColumnBlock:
    if pd.api.types.infer_dtype(values, skipna=True) == "string":
        return make_categorical_block(*pd.factorize(values), "text")
    missing_mask = pd.isna(values)
    observed = values[~missing_mask]
    types = set(map(type, observed))
    try:
        return _read_by_types(values, observed, missing_mask, types)
    except TypeError, ValueError, OverflowError:
        names = ", ".join(sorted(kind.__name__ for kind in types))
        return make_unsupported_block(len(values), f"{names} objects")


def _read_by_types(
    values: NDArray[Any], observed: NDArray[Any], missing_mask: Mask, types: set[type]
) -> ColumnBlock:
    def has_only_types(*kinds: type) -> bool:
        return all(issubclass(kind, kinds) for kind in types)

    def scatter_values(converted: NDArray[Any]) -> NDArray[Any]:
        column = np.zeros(len(values), converted.dtype)
        column[~missing_mask] = converted
        return column

    if not types:
        return ColumnBlock(np.full((len(values), 1), np.nan))
    if has_only_types(bool, np.bool_):
        return make_boolean_block(scatter_values(observed.astype(np.bool_)), missing_mask)
    # timedelta64 is an Integral, so it is tested before the numbers.
    if has_only_types(datetime.timedelta, np.timedelta64):
        return make_time_block(scatter_values(pd.to_timedelta(observed).to_numpy()), missing_mask)
    if has_only_types(datetime.time):
        codes, clock_times = pd.factorize(observed)
        since_midnight = pd.to_timedelta([time.isoformat() for time in clock_times])
        return make_time_block(scatter_values(since_midnight.to_numpy()[codes]), missing_mask)
    if has_only_types(pd.Period):
        return make_time_block(
            scatter_values(pd.PeriodIndex(observed).to_timestamp().to_numpy()), missing_mask
        )
    if has_only_types(datetime.date, np.datetime64):
        # A mixture of zoned and naive times has no order: unpacking raises ValueError.
        (is_zoned,) = {getattr(time, "tzinfo", None) is not None for time in pd.unique(observed)}
        if types <= {datetime.date, datetime.datetime}:  # Their years may overflow nanoseconds.
            instants = pd.DatetimeIndex(observed, dtype="M8[us, UTC]" if is_zoned else "M8[us]")
        else:
            instants = pd.to_datetime(observed, utc=is_zoned)
        instants = instants.tz_localize(None)
        return make_time_block(
            scatter_values(instants.to_numpy()), missing_mask, "UTC" if is_zoned else None
        )
    if has_only_types(Real, Decimal, np.bool_):
        floats = observed.astype(np.float64)
        if has_only_types(float, np.float32) or not np.isfinite(floats).all():
            return make_numeric_block(scatter_values(floats), missing_mask)
        if has_only_types(Integral) and np.abs(floats).max() < 2**63:
            return make_numeric_block(scatter_values(observed.astype(np.int64)), missing_mask)
        is_exact = has_only_types(float, Integral) and np.abs(floats).max() < MAX_EXACT_INTEGER
        if is_exact or len(pd.unique(floats)) == len(set(observed)):
            return make_numeric_block(scatter_values(floats), missing_mask)
        return make_rank_block(values, missing_mask)
    if any(issubclass(kind, Complex) and not issubclass(kind, Real) for kind in types):
        raise TypeError("complex numbers have no order")
    return make_categorical_block(*pd.factorize(values), "text")
