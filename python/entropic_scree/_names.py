"""Axis names, and the formatting of users' column names and labels."""

import unicodedata
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import pandas as pd

type ColumnLabels = Mapping[Any, str] | pd.Series[str]
"""The `labels` argument: a display text, such as a question, for each column name."""

_CONTROL_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
_ELLIPSIS = "..."


def make_axis_labels(count: int) -> pd.Index[str]:
    return pd.Index([f"Axis_{number}" for number in range(1, count + 1)])


def validate_labels(
    labels: ColumnLabels | None, columns: Iterable[Hashable]
) -> dict[Hashable, str]:
    """Return the text of each of `columns` that has one, with its whitespace collapsed."""
    if labels is None:
        return {}
    if not isinstance(labels, Mapping | pd.Series):
        raise TypeError(
            "labels must be a mapping or a Series from column name to text; "
            f"got {type(labels).__name__}."
        )
    given = dict(labels.items())
    matched = {name: given[name] for name in columns if name in given}
    if given and not matched:
        raise ValueError(
            f"No key of labels is a column name; the first key is {next(iter(given))!r}. "
            "Pass a mapping from column name to text."
        )
    texts = pd.Series(list(matched.values()), dtype=object).fillna("").map(str)
    collapsed = (" ".join(text.split()) for text in texts)
    return {name: text for name, text in zip(matched, collapsed, strict=True) if text}


def escape_control_characters(label: object) -> str:
    """Return `str(label)` with line breaks and control codes as escape sequences."""
    return "".join(
        repr(character)[1:-1]
        if unicodedata.category(character) in _CONTROL_CATEGORIES
        else character
        for character in str(label)
    )


def compute_display_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    if text.isascii():
        return len(text)
    wide_count = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide_count - sum(unicodedata.combining(character) > 0 for character in text)


def truncate_middle(text: str, max_width: int) -> str:
    """Shorten `text` to `max_width` columns. Both ends stay, since long names differ there."""
    kept_count = min(len(text), max_width)
    truncated = text
    while compute_display_width(truncated) > max_width and kept_count > 0:
        kept_count -= 1
        tail_count = kept_count // 2
        truncated = text[: kept_count - tail_count] + _ELLIPSIS + text[len(text) - tail_count :]
    return truncated
