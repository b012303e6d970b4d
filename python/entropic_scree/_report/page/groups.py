"""The report's tables of groups and of columns."""

from collections.abc import Hashable, Mapping, Sequence

from entropic_scree._report.groups import RankedGroups
from entropic_scree._report.markup import escape_user_text, render_name
from entropic_scree._report.page import data_table
from entropic_scree._report.page.elements import render_card, render_note
from entropic_scree._report.preprocessing import list_exclusions
from entropic_scree._result import Fit

_MAX_NAMES_PER_GROUP, _MAX_TEXTS_PER_GROUP = 12, 3


def render_groups(fit: Fit, groups: RankedGroups, texts: Mapping[Hashable, str]) -> str:
    """Return the card with each group's size and leading columns."""
    numbered = [*enumerate(groups.members, 1), (None, groups.ungrouped)]
    rows = [
        (data_table.render_badge_cell(number) if number else '<td class="number weak">none</td>')
        + data_table.render_number_cell(f"{len(members):,}")
        + f"<td>{_render_members(list(fit.labels[members]), texts)}</td>"
        for number, members in numbered
        if len(members)
    ]
    header = ["Group", "Size", "Columns, most central first"]
    return render_card("Groups", data_table.render_table(header, rows, "groups"))


def render_column_table(fit: Fit, groups: RankedGroups, texts: Mapping[Hashable, str]) -> str:
    """Return the searchable table of every column, for a report that has no factor model."""
    names, no_group = fit.labels.tolist(), 2 * data_table.EMPTY_CELL
    rows = [
        data_table.render_column_cells(names[index], texts)
        + data_table.render_badge_cell(number)
        + data_table.render_number_cell(str(rank))
        + data_table.EMPTY_CELL
        for number, members in enumerate(groups.members, 1)
        for rank, index in enumerate(members, 1)
    ]
    notes = {names[index]: "no group" for index in groups.ungrouped} | list_drop_notes(fit)
    rows += [
        data_table.render_column_cells(name, texts)
        + no_group
        + data_table.render_tag_cell({note: ""})
        for name, note in notes.items()
    ]
    header = [*data_table.list_column_headers(texts), "Group", "Rank in group", "Notes"]
    note = render_note("Rank 1 is a group's most central column. Click a header to sort.")
    return render_card("All columns", note + data_table.render_interactive_table(header, rows))


def list_drop_notes(fit: Fit) -> dict[Hashable, str]:
    """Return a note for each column that preprocessing dropped."""
    exclusions = list_exclusions(fit.preparation_info)
    return {name: f"dropped: {reason}" for reason, names in exclusions.items() for name in names}


def _render_members(names: Sequence[Hashable], texts: Mapping[Hashable, str]) -> str:
    """List the first names, under the texts of the leading columns if they have any."""
    described = [name for name in names[:_MAX_TEXTS_PER_GROUP] if name in texts]
    lines = "".join(f"<div>{escape_user_text(texts[name])}</div>" for name in described)
    omitted_count = len(names) - _MAX_NAMES_PER_GROUP
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return lines + " ".join(map(render_name, names[:_MAX_NAMES_PER_GROUP])) + suffix
