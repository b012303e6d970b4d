"""Descriptions of what preprocessing did to the table."""

from collections.abc import Hashable, Sequence

import numpy as np

from entropic_scree._preprocessing import PreparationInfo
from entropic_scree._report.content import (
    Cell,
    DisplayTable,
    NameList,
    Section,
    build_listing,
    format_count,
    format_number,
)
from entropic_scree._result import Fit

_EXCLUSION_REASONS = {
    "blank": "blank",
    "constants": "constant",
    "identical": "identical",
    "collinear": "collinear",
    "identifiers": "identifier",
    "discretized_duplicates": "duplicate once binned",
    "low_entropy": "low entropy",
}
_CHANGE_DESCRIPTIONS = {
    "blank_to_missing": "blank text read as missing",
    "code_to_missing": "code read as missing",
    "merged_labels": "label spellings merged",
    "parsed_numbers": "text read as numbers",
    "parsed_dates": "text read as dates",
}


def describe_changes(fit: Fit, max_rows: int | None = None) -> Section:
    """Return one row for each kind of change, with the columns that it affected."""
    info = fit.preparation_info
    affected: dict[str, Sequence[Hashable]] = {
        f"dropped: {reason}": names for reason, names in list_exclusions(info).items()
    }
    if fit.covariate_info:
        affected["adjusted for covariates"] = fit.covariate_info.names
    for action, description in _CHANGE_DESCRIPTIONS.items():
        affected[description] = [each.column for each in info.changes if each.action == action]
    fills = (*info.numeric_fills, *info.categorical_fills)
    affected["missing values filled"] = [fill.column for fill in fills]
    affected["indicator added"] = [each.name for each in info.indicators if each.retained]
    affected["missing values skipped"] = _find_incomplete_columns(fit)
    rows: list[list[Cell]] = [
        [description, NameList(names)] for description, names in affected.items() if names
    ]
    if blank_row_count := info.input_rows - info.analyzed_rows:
        rows.insert(0, ["dropped: blank rows", f"{blank_row_count:,} of {info.input_rows:,}"])
    if info.sparse_pairs:
        rows.append(
            ["too few common rows", format_count(info.sparse_pairs, "pair") + " of columns"]
        )
    if not rows:
        return Section("Preprocessing dropped and changed nothing", [])
    if max_rows and len(rows) > max_rows:
        rows[max_rows - 1 :] = [[f"{len(rows) - max_rows + 1} more changes", "see summary()"]]
    return Section("Preprocessing", [DisplayTable("<<", rows)])


def describe_preprocessing_details(info: PreparationInfo) -> list[Section]:
    """Return the settings, and each record of `info` that is not empty."""
    settings = ["input_rows", "analyzed_rows", "num_bins", "binning"]
    settings += ["numeric_missing", "categorical_missing"]
    if "pairwise" in (info.numeric_missing, info.categorical_missing):
        settings.append("sparse_pairs")
    table = DisplayTable("<>", [(name, format_number(getattr(info, name))) for name in settings])
    redundancies: list[list[Cell]] = [
        [NameList([each.column]), _EXCLUSION_REASONS[each.reason], NameList(each.sources)]
        for each in info.exclusions.redundancies
    ]
    changes: list[list[Cell]] = [
        [NameList([each.column]), _CHANGE_DESCRIPTIONS[each.action], format_number(each.count)]
        for each in info.changes
    ]
    fills: list[list[Cell]] = [
        [NameList([fill.column]), format_number(fill.count), NameList([format_number(fill.value)])]
        for fill in (*info.numeric_fills, *info.categorical_fills)
    ]
    indicators: list[list[Cell]] = [
        [NameList([each.name]), "kept" if each.retained else "dropped", NameList(each.parents)]
        for each in info.indicators
    ]
    listings = [
        ("Redundant columns", "<<<", ["Column", "Reason", "Source"], redundancies),
        ("Changed values", "<<>", ["Column", "Change", "Count"], changes),
        ("Filled values", "<><", ["Column", "Missing", "Filled with"], fills),
        ("Missingness indicators", "<<<", ["Indicator", "Status", "Parents"], indicators),
    ]
    return [
        Section("Preprocessing settings", [table]),
        *(build_listing(*listing) for listing in listings if listing[-1]),
    ]


def list_exclusions(info: PreparationInfo) -> dict[str, Sequence[Hashable]]:
    """Return the dropped columns by reason, without the reasons that dropped none."""
    return {
        reason: names
        for field, reason in _EXCLUSION_REASONS.items()
        if (names := getattr(info.exclusions, field))
    }


def _find_incomplete_columns(fit: Fit) -> list[Hashable]:
    state_counts = fit.bin_distributions.tolist()
    offsets = np.cumsum([0, *map(len, state_counts[:-1])])
    observed_counts = np.add.reduceat(np.concatenate(state_counts), offsets)
    return list(fit.labels[observed_counts < fit.preparation_info.analyzed_rows])
