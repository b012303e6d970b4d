"""All the diagnostics of a result, each under the name of its attribute."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from entropic_scree._report.content import (
    MAX_LISTING_ROWS,
    DisplayTable,
    Section,
    build_listing,
    format_number,
)
from entropic_scree._report.groups import rank_group_members
from entropic_scree._report.markup import render_html
from entropic_scree._report.preprocessing import describe_changes, describe_preprocessing_details
from entropic_scree._report.printout import describe_factor_count, describe_groups
from entropic_scree._report.protocol import ReportableResult
from entropic_scree._report.published import describe_axes, describe_ranks, describe_volumes
from entropic_scree._report.text import render_text

_RANK_DESCRIPTIONS = {
    "n_factors": "generating factors",
    "k_roots": "primary axes",
    "k_extended": "last axis that counts as signal",
    "k_log_gap": "published primary rank",
    "k_triple_tap": "published extended boundary",
    "triple_tap_multiplier": "that detector's threshold, in spreads",
}
_METRIC_DESCRIPTIONS = {
    "total_signal_volume": "shared: redundant + unique",
    "redundant_signal_volume": "measurements less r_eff",
    "unique_signal_volume": "r_eff within the signal axes",
    "idiosyncratic_volume": "r_eff past the signal axes",
    "aig": "shared volume per primary axis",
    "r_eff": "effective rank",
    "centered_trace": "sum of the eigenvalues",
    "nsmr": "negative over positive mass",
}
_CALIBRATION_DESCRIPTIONS = {
    "factor_count_range": "counts that fit the evidence",
    "alternative_factor_counts": "nearly as clear",
    "evidence": "matrix that gave the count",
    "noise_edge": "threshold for a candidate",
    "gap_clarity": "1 is no gap at all",
    "effective_rows": "equivalent independent rows",
}
_LEADING_SPECTRUM_NOTE = (
    'spectrum="leading" finds only the first eigenvalues. The published detectors and the '
    "auxiliary allocations need every one, so they are None, and r_eff, nsmr and the volumes are "
    'estimates. spectrum="full" gives them all.'
)


@dataclass(frozen=True, repr=False)
class Summary:
    """All the diagnostics of a result, as `ScreeResult.summary` returns them.

    It displays as text in a terminal or through `print`, and as HTML in a notebook.
    """

    _sections: Sequence[Section]

    def __repr__(self) -> str:
        return render_text(self._sections)

    def _repr_html_(self) -> str:
        return render_html(self._sections)


def build_summary(result: ReportableResult) -> Summary:
    fit = result._fit
    sections = [] if result.n_factors is None else [describe_factor_count(result)]
    if result.n_factors:
        sections.append(describe_groups(fit, rank_group_members(fit), MAX_LISTING_ROWS))
    sections += [
        describe_ranks(result),
        describe_volumes(result, with_shuffled=True),
        describe_axes(result, MAX_LISTING_ROWS),
        describe_changes(fit),
        *describe_preprocessing_details(result.preparation_info),
        *describe_diagnostics(result),
    ]
    return Summary(sections)


def describe_diagnostics(result: ReportableResult) -> list[Section]:
    records = {
        "Rank diagnostics": result.rank_diagnostics,
        "Auxiliary diagnostics": result.auxiliary_diagnostics,
        "Positive-axis diagnostics": result.positive_axis_diagnostics,
    }
    return [
        Section("Metrics", [_tabulate_attributes(result, _METRIC_DESCRIPTIONS)]),
        *describe_rank_evidence(result),
        _describe_gravity(result),
        *(
            Section(title, [_tabulate_record(record)])
            for title, record in records.items()
            if record
        ),
    ]


def describe_rank_evidence(result: ReportableResult) -> list[Section]:
    """Return the ranks under both rules and, under the calibrated rule, the calibration."""
    parts: list[str | DisplayTable] = [_tabulate_attributes(result, _RANK_DESCRIPTIONS)]
    if result.k_log_gap is None:
        parts.append(_LEADING_SPECTRUM_NOTE)
    if result.n_factors is None:
        parts.append('rank_rule="published" measures no noise level, so n_factors is None.')
    if (calibration := result._fit.calibration) is None:
        return [Section("Ranks", parts)]
    rows = [
        (name, format_number(getattr(calibration, name)), description)
        for name, description in _CALIBRATION_DESCRIPTIONS.items()
    ]
    rows.append(("above_noise", f"{calibration.above_noise.sum():,}", "columns tied to a factor"))
    return [Section("Ranks", parts), Section("Calibration", [DisplayTable("<><", rows)])]


def _tabulate_attributes(result: ReportableResult, descriptions: Mapping[str, str]) -> DisplayTable:
    errors = asdict(result.standard_errors) if result.standard_errors else {}
    suffixes = {name: f" +/- {error:.2g}" for name, error in errors.items()}
    rows = [
        (name, format_number(getattr(result, name)) + suffixes.get(name, ""), description)
        for name, description in descriptions.items()
    ]
    return DisplayTable("<><", rows)


def _tabulate_record(record: Any) -> DisplayTable:
    rows = [(name, format_number(value)) for name, value in asdict(record).items()]
    return DisplayTable("<>", rows)


def _describe_gravity(result: ReportableResult) -> Section:
    candidates = {
        "Eigenvalue": result.raw_eigenvalues,
        "Profile": result.structural_topology_profile,
        "Gravity": result.fsig_final,
        "Bulk": result.fsig_auxiliary_bulk,
        "Mean reference": result.fsig_auxiliary_mean_reference,
    }
    columns = {title: values for title, values in candidates.items() if values is not None}
    rows = [
        [str(index + 1), *(format_number(values[index]) for values in columns.values())]
        for index in range(result.k_roots)
    ]
    title = "Gravity" + (" and its auxiliary allocations" if result.auxiliary_diagnostics else "")
    return build_listing(title, ">" * (1 + len(columns)), ["Axis", *columns], rows)
