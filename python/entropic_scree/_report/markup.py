"""Rendering of sections as HTML, which inherits its colors and fonts from the enclosing page."""

from collections.abc import Sequence
from html import escape

from entropic_scree._names import escape_control_characters
from entropic_scree._report.content import Cell, DisplayTable, Section

_MAX_NAMES = 40
# Notebooks typeset the text between two dollar signs, except under these classes.
_ROOT_CLASSES = "entropic-scree tex2jax_ignore mathjax_ignore"


def render_html(sections: Sequence[Section]) -> str:
    return f'<div class="{_ROOT_CLASSES}">{"".join(map(render_section, sections))}</div>'


def render_section(section: Section) -> str:
    return f"<section><h3>{escape(section.title)}</h3>{render_parts(section)}</section>"


def render_parts(section: Section) -> str:
    return "\n".join(
        _render_table(part) if isinstance(part, DisplayTable) else f"<p>{escape(part)}</p>"
        for part in section.parts
    )


def escape_user_text(text: object) -> str:
    """Escape a name or label for element content or a quoted attribute."""
    return escape(escape_control_characters(text))


def render_name(name: object) -> str:
    return f'<code style="white-space:pre-wrap">{escape_user_text(name)}</code>'


def _render_table(table: DisplayTable) -> str:
    sides = ["left" if alignment == "<" else "right" for alignment in table.alignment]

    def render_row(cells: Sequence[Cell], tag: str) -> str:
        content = "".join(
            f'<{tag} style="text-align:{side}">{_render_cell(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{content}</tr>\n"

    head = f"<thead>{render_row(table.header, 'th')}</thead>" if table.header else ""
    body = "".join(render_row(row, "td") for row in table.rows)
    return f"<table>{head}<tbody>{body}</tbody></table>"


def _render_cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return escape(cell)
    joined = ", ".join(map(render_name, cell.names[:_MAX_NAMES]))
    omitted_count = len(cell.names) - _MAX_NAMES
    if omitted_count > 0 and cell.show_omitted_count:
        return f"{joined} and {omitted_count:,} more"
    return joined
