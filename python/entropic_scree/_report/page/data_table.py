"""Tables with typed cells, which `report.js` can sort, search and paginate."""

import math
from collections.abc import Hashable, Mapping, Sequence
from html import escape

from entropic_scree._report.markup import escape_user_text
from entropic_scree._report.page.elements import render_badge

EMPTY_CELL = "<td></td>"

_PAGE_SIZE = 300
"""Later rows start hidden, which keeps a table of 10,000 rows fast to open and to sort."""
_MAX_UNSCROLLED_ROWS = 20
_MIN_HIGHLIGHTED_VALUE = 0.3
_MIN_SHADED_VALUE = 0.1
_POSITIVE_RGB, _NEGATIVE_RGB = "43 108 176", "221 122 31"


def render_table(header: Sequence[str], rows: Sequence[str], css_class: str) -> str:
    """Return a static table. Each of `rows` is a string of `td` elements."""
    head = "<tr>" + "".join(f"<th>{title}</th>" for title in header) + "</tr>"
    body = "".join(f"<tr>{row}</tr>\n" for row in rows)
    table = f'<table class="{css_class}"><thead>{head}</thead><tbody>{body}</tbody></table>'
    return f'<div class="scroll">{table}</div>' if len(rows) > _MAX_UNSCROLLED_ROWS else table


def render_interactive_table(header: Sequence[str], rows: Sequence[str]) -> str:
    """Return a table with a search box and sortable headers. It is readable without scripts."""
    head = "".join(f'<th><button type="button">{escape(title)}</button></th>' for title in header)
    body = "".join(
        f"<tr{' hidden' * (index >= _PAGE_SIZE)}>{row}</tr>\n" for index, row in enumerate(rows)
    )
    return f"""<div class="data-table" data-page-size="{_PAGE_SIZE}">
<div class="controls">
<input type="search" placeholder="Search names, texts and notes" aria-label="Search the table">
<output></output><button type="button" class="more" hidden>Show more</button></div>
<div class="scroll"><table><thead><tr>{head}</tr></thead>
<tbody>{body}</tbody></table></div></div>"""


def render_name_cell(name: Hashable) -> str:
    return f'<td class="name">{escape_user_text(name)}</td>'


def render_column_cells(name: Hashable, texts: Mapping[Hashable, str]) -> str:
    """Return the cell of the name and, if any column has a text, the cell of its text."""
    text_cell = f'<td class="text">{escape_user_text(texts.get(name, ""))}</td>' if texts else ""
    return render_name_cell(name) + text_cell


def list_column_headers(texts: Mapping[Hashable, str]) -> list[str]:
    return ["Column", "Text"] if texts else ["Column"]


def render_badge_cell(number: int | None) -> str:
    return f'<td class="number">{render_badge(number)}</td>' if number else EMPTY_CELL


def render_number_cell(text: str) -> str:
    return f'<td class="number">{text}</td>'


def render_shaded_cell(value: float) -> str:
    """Return a loading or correlation, shaded by its sign and magnitude."""
    if math.isnan(value):
        return EMPTY_CELL
    css_class = "number" if abs(value) >= _MIN_HIGHLIGHTED_VALUE else "number weak"
    style = ""
    if abs(value) >= _MIN_SHADED_VALUE:
        rgb = _POSITIVE_RGB if value > 0 else _NEGATIVE_RGB
        style = f' style="background:rgb({rgb}/{min(abs(value), 1) ** 1.5 * 0.6:.2f})"'
    return f'<td class="{css_class}"{style}>{value:z.2f}</td>'


def render_tag_cell(tags: Mapping[str, str]) -> str:
    """Return a cell of tags, given as a mapping from text to CSS class."""
    spans = (
        f'<span class="tag {css}">{escape_user_text(text)}</span>' for text, css in tags.items()
    )
    return f'<td class="tags">{" ".join(spans)}</td>'
