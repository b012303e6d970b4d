"""The one-screen description of a result. Under the calibrated rule it needs no spectrum."""

from collections.abc import Sequence

from entropic_scree._report.content import Cell, DisplayTable, NameList, Section, format_count
from entropic_scree._report.groups import RankedGroups, rank_group_members
from entropic_scree._report.markup import render_html
from entropic_scree._report.preprocessing import describe_changes
from entropic_scree._report.protocol import ReportableResult
from entropic_scree._report.published import describe_axes, describe_ranks, describe_volumes
from entropic_scree._report.text import render_text
from entropic_scree._result import Fit

_MAX_LINES = 30
_MAX_CHANGE_ROWS, _MAX_AXIS_ROWS = 6, 6
_MIN_GROUP_ROWS = 3
_GROUP_OVERHEAD_LINES = 4
"""The blank line, the title, the header and the row of ungrouped columns."""


def format_printout(result: ReportableResult) -> str:
    return render_text(build_printout(result))


def format_printout_html(result: ReportableResult) -> str:
    return render_html(build_printout(result))


def build_printout(result: ReportableResult) -> list[Section]:
    fit = result._fit
    trailing = [describe_changes(fit, _MAX_CHANGE_ROWS)]
    if fit.calibration is None:
        leading = [
            describe_ranks(result),
            describe_volumes(result, with_shuffled=False),
            describe_axes(result, _MAX_AXIS_ROWS),
        ]
    else:
        leading = [describe_factor_count(result)]
        trailing.append(_describe_next_calls(result))
    if result.n_factors:
        used_lines = render_text([*leading, *trailing]).count("\n") + 1 + _GROUP_OVERHEAD_LINES
        max_rows = max(_MAX_LINES - used_lines, _MIN_GROUP_ROWS)
        leading.append(describe_groups(fit, rank_group_members(fit), max_rows))
    return [*leading, *trailing]


def format_factor_count(result: ReportableResult) -> str:
    """Return the headline: the count, or the range of an estimate that is not clear."""
    count, calibration = result.n_factors or 0, result._fit.calibration
    if calibration and result._fit.selected_factor_count is None:
        lowest, highest = calibration.factor_count_range
        if lowest < highest:
            return f"{lowest:,} to {highest:,} factors"
    return format_count(count, "factor")


def format_certainty(result: ReportableResult) -> str:
    """Return a sentence on how well the evidence determines `n_factors`."""
    if (calibration := result._fit.calibration) is None:
        return "You chose this count; the published rule does not count factors."
    estimate, (lowest, highest) = calibration.n_factors, calibration.factor_count_range
    if result._fit.selected_factor_count is not None:
        if lowest < highest:
            return f"You chose this count. The evidence fits {lowest} to {highest} factors."
        return f"You chose this count. The estimate is {estimate:,}."
    if lowest < highest:
        return f"There is no clear count. The best estimate is {estimate:,}."
    return "The count is clear." if estimate else "Nothing stands above the noise."


def format_table_shape(result: ReportableResult) -> str:
    column_count, row_count = len(result._fit.labels), result.preparation_info.analyzed_rows
    return f"{format_count(column_count, 'column')} and {format_count(row_count, 'row')}"


def describe_factor_count(result: ReportableResult) -> Section:
    title = f"{format_factor_count(result)} in {format_table_shape(result)}"
    return Section(title, [format_certainty(result)])


def describe_groups(fit: Fit, groups: RankedGroups, max_rows: int) -> Section:
    """Return each group's size and leading columns. Groups past `max_rows` share one row."""
    shown_count = len(groups.members) if len(groups.members) <= max_rows else max_rows - 1
    rows: list[Sequence[Cell]] = [
        (str(number), f"{len(members):,}", NameList(fit.labels[members]))
        for number, members in enumerate(groups.members[:shown_count], 1)
    ]
    if omitted := groups.members[shown_count:]:
        smallest, largest = min(map(len, omitted)), max(map(len, omitted))
        sizes = f"{smallest:,}" if smallest == largest else f"{smallest:,}-{largest:,}"
        leaders = NameList([fit.labels[members[0]] for members in omitted], False)
        rows.append((f"{shown_count + 1}-{len(groups.members)}", sizes, leaders))
    if len(groups.ungrouped):
        names = NameList(fit.labels[groups.ungrouped])
        rows.append(("none", f"{len(groups.ungrouped):,}", names))
    return Section("Groups", [DisplayTable(">><", rows, ["Group", "Size", "Leading columns"])])


def _describe_next_calls(result: ReportableResult) -> Section:
    calls = {
        "result.groups()": "the group of each column",
        "result.fit_factors(data)": "loadings, and scores for the rows",
        'result.to_html("report.html", data)': "a report in one file",
    }
    if not result.n_factors:
        calls = {"es.find_pairs(data)": "single pairs of related columns"}
    calibration = result._fit.calibration
    if calibration and len(set(calibration.factor_count_range)) > 1:
        lowest, highest = calibration.factor_count_range
        other_count = lowest if result.n_factors == highest else highest
        calls[f"result.update(n_factors={other_count})"] = "the same analysis at another count"
    calls["result.summary()"] = "axes, volumes and diagnostics"
    return Section("Next", [DisplayTable("<<", list(calls.items()))])
