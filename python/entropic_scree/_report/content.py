"""The format-independent parts of a description, and number formatting."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

MAX_LISTING_ROWS = 40


@dataclass(frozen=True)
class NameList:
    """Users' names or values. A renderer escapes them, and shows as many as fit."""

    names: Sequence[Hashable] | pd.Index[Any]
    show_omitted_count: bool = True


type Cell = str | NameList


@dataclass(frozen=True)
class DisplayTable:
    alignment: str
    """A "<" or ">" for each column."""
    rows: Sequence[Sequence[Cell]]
    header: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[str | DisplayTable]
    """Paragraphs and tables. Users' text may appear only in a table's `NameList` cells."""


def build_listing(
    title: str, alignment: str, header: Sequence[str], rows: Sequence[Sequence[Cell]]
) -> Section:
    """Return a section with the first `MAX_LISTING_ROWS` rows and the number of omitted ones."""
    omitted_count = len(rows) - MAX_LISTING_ROWS
    footer = [f"And {format_count(omitted_count, 'more row')}."] if omitted_count > 0 else []
    return Section(title, [DisplayTable(alignment, rows[:MAX_LISTING_ROWS], header), *footer])


def format_count(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def format_number(value: object) -> str:
    """Format a float to about four significant digits, and any other value in full."""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{value:,}" if type(value) is int else str(value)


def format_volume(volume: float, column_count: int) -> str:
    """Format a volume with a precision that suits a total of `column_count`."""
    return f"{volume:z,.{2 if column_count < 100 else 1}f}"
