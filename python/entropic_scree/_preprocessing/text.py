"""Text that represents numbers or dates: parsing the plain formats, and detecting the others."""

import re
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np
import pandas as pd

from entropic_scree._preprocessing.errors import Cause
from entropic_scree._tables import ColumnBlock, make_time_block, read_objects

# A leading zero indicates a code, such as a postcode.
_PLAIN_INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,99})")
_PLAIN_NUMBER = re.compile(
    r"[-+]?(?:(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[Ii]nf|NaN|nan)"
)
_ISO_DATE = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?P<zone>Z| ?[-+]\d\d(?::?\d\d)?)?)?",
    re.ASCII,
)

_CURRENCY = r"[$¢-¥₠-⃀]|\b(?:(?:R|US|A|C|CA|AU|NZ|HK)\$|USD|EUR|GBP|CHF|JPY|kr\.?|zł|Kč)"
_AFFIX = rf"""(?:[-+−–%‰°<>≤≥~='"\s]|{_CURRENCY})"""
_INTEGER = r"(?:\d+|\d{1,3}(?:[,.'’\s]\d{2,3})*[,.'’\s]\d{3})"
_DIGITS = rf"(?:{_INTEGER}(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
# A unit requires a fraction: letters beside an integer may be a code, such as "12B" or "SKU 12".
_FRACTION = rf"{_INTEGER}[.,]\d+"
_WITH_UNIT = rf"{_AFFIX}*{_FRACTION}\s?[^\d.,]{{1,6}}\.?|[A-Z]{{3}}\s-?{_FRACTION}"

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY, _YEAR = r"(?:[0-2]?\d|3[01])", r"(?:1[6-9]|2[01])\d\d"
_DATE = (
    rf"{_YEAR}[-/.]{_DAY}[-/.]{_DAY}|{_DAY}[-/.]{_DAY}[-/.]{_YEAR}|{_DAY}/{_DAY}/\d\d"
    rf"|[0-3]\d[-.][01]\d[-.]\d\d|(?:{_DAY}[- ]{_MONTH}|{_MONTH} {_DAY}),?[- ](?:{_YEAR}|\d\d)"
)
_TIME = r"\d\d?:[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|[-+]\d\d:?[03]0))?"

# Compiling these takes milliseconds, so `re` does it on first use.
_FORMATS: dict[Cause, str] = {
    "numeric_text": rf"{_AFFIX}*(?:\({_AFFIX}*)?{_DIGITS}{_AFFIX}*(?:\)\s*)?|{_WITH_UNIT}",
    "date_text": rf"(?i)(?:{_DATE})(?:,?[ t]{_TIME})?|{_TIME}",
}
# What people, spreadsheets and statistics packages write for a missing value.
_MISSING_TEXT = re.compile(
    r"[-–—?.*]+|n[/.]?a\.?|<na>|nan|nat|null|none|missing|unknown|#.*[!?]|#n/a|\\n", re.IGNORECASE
)
# These also name real answers, as in "none", "1", "2".
_POSSIBLE_LEVELS = {"none", "unknown"}
# Among words, only what programs write for a missing value is suspect.
_NULL_TEXTS = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"}
_NULL_NUMBER = re.compile(r"-9+|999+")
_MIN_MATCHING_FRACTION = 0.8
_MAX_TESTED_LEVELS = 200
_MAX_TESTED_LENGTH = 64
_MAX_QUOTED_LENGTH = 60


def to_stripped_text(level: object) -> str:
    """Return a level as text, without padding: whitespace, NUL or zero-width characters."""
    text = level.decode(errors="backslashreplace") if isinstance(level, bytes) else str(level)
    return text.strip().strip("\0\ufeff\u200b").strip()


def normalize_label(text: str) -> str:
    """Return a key that ignores letter case, Unicode form and the kind or number of spaces."""
    return " ".join(normalize("NFKC", text).casefold().split())


def is_plain_number(text: str) -> bool:
    return _PLAIN_NUMBER.fullmatch(text) is not None


def quote_text(text: str) -> str:
    return repr(text if len(text) <= _MAX_QUOTED_LENGTH else f"{text[:_MAX_QUOTED_LENGTH]}...")


def parse_texts(texts: Sequence[str]) -> ColumnBlock | None:
    """Parse plain numbers or ISO 8601 dates, one a row. Return None unless every text parses."""
    if all(map(_PLAIN_NUMBER.fullmatch, texts)):
        numbers = (int(text) if _PLAIN_INTEGER.fullmatch(text) else float(text) for text in texts)
        return read_objects(np.fromiter(numbers, object, len(texts)))
    has_zone = set()
    for text in texts:
        if not (match := _ISO_DATE.fullmatch(text)):
            return None
        has_zone.add(match["zone"] is not None)
    times = _parse_dates(texts)
    if len(has_zone) > 1 or times.hasnans:
        return None
    values = times.tz_localize(None).as_unit("us").to_numpy()
    return make_time_block(values, zone="UTC" if True in has_zone else None)


def _parse_dates(texts: Sequence[str]) -> pd.DatetimeIndex:
    return pd.to_datetime(list(texts), format="ISO8601", utc=True, errors="coerce")


def detect_unparsed_text(texts: Sequence[str], bin_count: int) -> tuple[Cause, str] | None:
    """Detect numbers or dates that `parse_texts` rejects, in a column's distinct texts.

    Returns the cause, and a detail that quotes a text that does not parse.
    """
    if len(texts) <= bin_count:
        return None
    tested = [_normalize_text(text) for text in texts[:: -(-len(texts) // _MAX_TESTED_LEVELS)]]
    value_count = sum(not _MISSING_TEXT.fullmatch(text) for text in tested)
    for cause, pattern in _FORMATS.items():
        match_count = sum(re.fullmatch(pattern, text) is not None for text in tested)
        if match_count >= max(2, _MIN_MATCHING_FRACTION * value_count):
            return cause, f"such as {quote_text(_find_unparsable_text(texts, cause))}"
    return None


def find_missing_texts(texts: Sequence[str]) -> list[str]:
    """Return the conventional texts for a missing value, if all the others are plain numbers."""
    missing_texts = []
    for text in texts:
        if not is_plain_number(text):
            if not _MISSING_TEXT.fullmatch(text) or text.casefold() in _POSSIBLE_LEVELS:
                return []
            missing_texts.append(text)
    return missing_texts if len(texts) - len(missing_texts) >= 2 else []


def find_null_levels(texts: Sequence[str]) -> list[str]:
    """Return the levels of a text column that programs write for a missing value."""
    null_levels = [text for text in texts if text in _NULL_TEXTS or _NULL_NUMBER.fullmatch(text)]
    if null_levels:
        others = set(texts).difference(null_levels)
        # Among short codes, "NA" may be North America, and among numbers "999" is one of them.
        if all(len(text) <= 3 and text.isupper() for text in others) or any(
            text[0].isdigit() for text in others
        ):
            return [text for text in null_levels if text != "NA" and not text.isdigit()]
    return null_levels


def _find_unparsable_text(texts: Sequence[str], cause: Cause) -> str:
    pattern = _PLAIN_NUMBER if cause == "numeric_text" else _ISO_DATE
    if unparsable := next((text for text in texts if not pattern.fullmatch(text)), None):
        return unparsable
    return texts[int(_parse_dates(texts).isna().argmax())]


def _normalize_text(text: str) -> str:
    return normalize("NFKC", text[:_MAX_TESTED_LENGTH])
