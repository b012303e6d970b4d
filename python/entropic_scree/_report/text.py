"""Rendering of sections as plain text, 80 columns wide."""

import sys
import textwrap
from collections.abc import Iterator, Sequence

from entropic_scree._names import compute_display_width, escape_control_characters, truncate_middle
from entropic_scree._report.content import Cell, DisplayTable, NameList, Section

_LINE_WIDTH = 80
_COLUMN_GAP = "  "


def render_text(sections: Sequence[Section]) -> str:
    return "\n\n".join("\n".join(_render_section(section)) for section in sections)


def _render_section(section: Section) -> Iterator[str]:
    for part in (section.title, *section.parts):
        if isinstance(part, DisplayTable):
            yield from _render_table(part)
        else:
            yield from textwrap.wrap(part, _LINE_WIDTH)


def _render_table(table: DisplayTable) -> Iterator[str]:
    """Yield the lines. Columns of names share the width that the other columns leave."""
    rows = [table.header, *table.rows] if table.header else table.rows
    columns = list(zip(*rows, strict=True))
    flexible_count = sum(map(_has_names, columns))
    available_width = _LINE_WIDTH - len(_COLUMN_GAP) * len(columns)
    available_width -= sum(max(map(len, column)) for column in columns if not _has_names(column))
    padded_columns = []
    for column, alignment in zip(columns, table.alignment, strict=True):
        cells = [_render_cell(cell, available_width // max(flexible_count, 1)) for cell in column]
        column_width = max(map(compute_display_width, cells))
        if _has_names(column):
            available_width, flexible_count = available_width - column_width, flexible_count - 1
        padded_columns.append([_pad_cell(cell, alignment, column_width) for cell in cells])
    for row in zip(*padded_columns, strict=True):
        yield (_COLUMN_GAP + _COLUMN_GAP.join(row)).rstrip()


def _has_names(column: Sequence[Cell]) -> bool:
    return any(isinstance(cell, NameList) for cell in column)


def _pad_cell(text: str, alignment: str, width: int) -> str:
    return f"{text:{alignment}{max(width + len(text) - compute_display_width(text), 1)}}"


def _render_cell(cell: Cell, max_width: int) -> str:
    if isinstance(cell, str):
        return cell
    names = [_escape_for_stdout(name) for name in cell.names[: max_width // 2]]
    for shown_count in range(len(names), 0, -1):
        omitted_count = len(cell.names) - shown_count
        suffix = f" and {omitted_count:,} more" if omitted_count and cell.show_omitted_count else ""
        joined = ", ".join(names[:shown_count])
        if shown_count == 1 or compute_display_width(joined + suffix) <= max_width:
            return truncate_middle(joined, max_width - len(suffix)) + suffix
    return ""


def _escape_for_stdout(name: object) -> str:
    """Escape control codes, and characters that stdout's encoding (such as cp1252) lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return escape_control_characters(name).encode(encoding, "backslashreplace").decode(encoding)
