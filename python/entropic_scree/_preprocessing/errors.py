"""Errors in a table's columns, collected so that one exception reports all of them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal

from entropic_scree._validation import format_list

type Cause = Literal[
    "unsupported",
    "wrong_type",
    "numeric_text",
    "date_text",
    "missing_text",
    "missing_code",
    "infinite",
    "numeric_missing",
    "categorical_missing",
]

_MESSAGES: dict[Cause, str] = {
    "unsupported": (
        "Unsupported values in {columns}. "
        "Convert them to real numbers, text, booleans or times of one kind, or drop the columns."
    ),
    "wrong_type": (
        "The values in {columns} do not have the type that was fitted. Convert them, or list "
        "them in missing_values=[...] when fitting."
    ),
    "numeric_text": (
        "Numbers are stored as text in {columns}. Convert them, for example with the decimal and "
        "thousands arguments of pandas.read_csv, and list any text that means a missing value in "
        "missing_values=[...]. If they are codes and not quantities, name the columns in "
        "categorical=[...]."
    ),
    "date_text": (
        "Dates or times are stored as text in {columns}. Convert them, for example with "
        "pandas.to_datetime and its format argument, and list any text that means a missing value "
        "in missing_values=[...]. If they are only labels, drop the columns or name them in "
        "categorical=[...]."
    ),
    "missing_text": (
        "Text that usually means a missing value occurs in {columns}. List it in "
        "missing_values=[...], or name the columns in categorical=[...] if it is a real level."
    ),
    "missing_code": (
        "A conventional missing-value code lies far outside the other values in {columns}. List "
        "the codes in missing_values=[...], or pass missing_values=[] if they are real values."
    ),
    "infinite": "Infinite values in {columns}. Replace inf with finite or missing values.",
    "numeric_missing": (
        'Missing values in numeric {columns}. Pass numeric_missing="pairwise" to count each pair '
        'on the rows that have both values, or numeric_missing="median_indicator" to fill in '
        "medians and add 0/1 indicators, or drop the rows that hold NaN."
    ),
    "categorical_missing": (
        'Missing values in categorical {columns}. Pass categorical_missing="pairwise" to count '
        'each pair on the rows that have both values, or categorical_missing="category" to make '
        "them a category of their own, or drop the incomplete rows."
    ),
}


@dataclass(frozen=True)
class ColumnError:
    column: Hashable
    cause: Cause
    detail: str = ""


def raise_column_errors(errors: Sequence[ColumnError]) -> None:
    """Raise one exception that reports all of `errors`, if there are any."""
    paragraphs = []
    for cause, message in _MESSAGES.items():
        entries = [
            f"{error.column!r} ({error.detail})" if error.detail else repr(error.column)
            for error in errors
            if error.cause == cause
        ]
        if entries:
            noun = "column" if len(entries) == 1 else "columns"
            paragraphs.append(message.format(columns=f"{noun} {format_list(entries)}"))
    if paragraphs:
        has_unsupported = any(error.cause == "unsupported" for error in errors)
        raise (TypeError if has_unsupported else ValueError)("\n".join(paragraphs))
