"""Codecs for labels and other Python values."""

import datetime as dt
from decimal import Decimal
from fractions import Fraction
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from entropic_scree._serialization.codec import TypeCodec


def _encode_zone(zone: dt.tzinfo) -> list[Any]:
    """Encode the name, or else the fixed offset. A zone with neither becomes UTC."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return [name or zone.utcoffset(None) or dt.timedelta(0)]


def _decode_zone(zone: str | dt.timedelta) -> dt.tzinfo:
    return ZoneInfo(zone) if isinstance(zone, str) else dt.timezone(zone)


def _encode_instant(instant: dt.datetime) -> list[Any]:
    stamp = pd.Timestamp(instant)
    return [stamp.to_datetime64(), stamp.tzinfo]


def _decode_instant(utc: np.datetime64, zone: dt.tzinfo | None) -> pd.Timestamp:
    stamp = pd.Timestamp(utc)
    return stamp if zone is None else stamp.tz_localize("UTC").tz_convert(zone)


def _encode_numpy(value: np.generic) -> list[Any]:
    return [value.dtype.str, np.asarray(value).tobytes()]


def _decode_mapping(keys: list[Any], values: list[Any]) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


def _encode_as_string(value: object) -> list[str]:
    return [str(value)]


SCALAR_CODECS = [
    TypeCodec("str", str, lambda x: [str.__str__(x)], str),
    TypeCodec("bytes", bytes, lambda x: [x.hex()], bytes.fromhex),
    TypeCodec(
        "numpy", np.generic, _encode_numpy, lambda dtype, data: np.frombuffer(data, dtype)[0]
    ),
    TypeCodec("int", int, lambda x: [int(x)], int),
    TypeCodec("float", float, lambda x: [float.__repr__(x)], float),
    TypeCodec("complex", complex, lambda x: [x.real, x.imag], complex),
    TypeCodec("decimal", Decimal, _encode_as_string, Decimal),
    TypeCodec("fraction", Fraction, Fraction.as_integer_ratio, Fraction),
    TypeCodec("uuid", UUID, _encode_as_string, UUID),
    TypeCodec("tuple", tuple, list, lambda *items: items),
    TypeCodec("frozenset", frozenset, list, lambda *items: frozenset(items)),
    TypeCodec("mapping", dict, lambda x: [list(x), list(x.values())], _decode_mapping),
    TypeCodec("na", type(pd.NA), lambda x: [], lambda: pd.NA),
    TypeCodec("nat", type(pd.NaT), lambda x: [], lambda: pd.NaT),
    TypeCodec("zone", dt.tzinfo, _encode_zone, _decode_zone),
    TypeCodec("timestamp", pd.Timestamp, _encode_instant, _decode_instant),
    TypeCodec(
        "datetime", dt.datetime, _encode_instant, lambda *x: _decode_instant(*x).to_pydatetime()
    ),
    TypeCodec("date", dt.date, lambda x: [x.isoformat()], dt.date.fromisoformat),
    TypeCodec("time", dt.time, lambda x: [x.isoformat()], dt.time.fromisoformat),
    TypeCodec("duration", pd.Timedelta, lambda x: [x.to_timedelta64()], pd.Timedelta),
    TypeCodec(
        "timedelta", dt.timedelta, lambda x: [x.days, x.seconds, x.microseconds], dt.timedelta
    ),
    TypeCodec(
        "period",
        pd.Period,
        lambda x: [int(x.ordinal), x.freqstr],
        lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
    ),
    TypeCodec("interval", pd.Interval, lambda x: [x.left, x.right, x.closed], pd.Interval),
]
