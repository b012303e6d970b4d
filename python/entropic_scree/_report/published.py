"""Descriptions of the published method's results. All of them need the spectrum."""

from entropic_scree._report.content import (
    Cell,
    DisplayTable,
    NameList,
    Section,
    format_count,
    format_volume,
)
from entropic_scree._report.protocol import ReportableResult
from entropic_scree._result.poles import compute_poles

_POLE_NAME_COUNT = 5


def has_only_noise_axis(result: ReportableResult) -> bool:
    """Return whether the only primary axis is the one that is kept for 0 factors."""
    return result.n_factors == 0 and result.k_roots == 1


def describe_ranks(result: ReportableResult) -> Section:
    """Return the number of axes, the published recommendation and any caveat about the map."""
    diagnostics = result.rank_diagnostics
    automatic = (diagnostics.automatic_primary_rank, diagnostics.automatic_extended_boundary)
    is_automatic = (result.k_roots, result.k_extended) == automatic
    title = format_count(result.k_roots, "axis", "axes") + (
        "" if is_automatic else " chosen by you"
    )
    if result.k_log_gap is None:
        title += " (the published rule needs the full spectrum)"
    elif result._fit.calibration is None and is_automatic:
        title += " (by the published rule, which does not count factors)"
    else:
        title += (
            f" (the published rule recommends {format_count(result.k_log_gap, 'axis', 'axes')})"
        )
    notes = [
        f"Entropic Scree of {len(result.retained_features):,} measurements on "
        f"{result.preparation_info.analyzed_rows:,} rows: "
        f"k_roots={result.k_roots}, k_extended={result.k_extended}."
    ]
    positivity = result.positive_axis_diagnostics
    if positivity.working_floor_only:
        notes.append("Every eigenvalue is at the floor, so ranks and gravity are undefined.")
    elif not positivity.selected_axes_positive:
        notes.append("Some primary axes have no positive eigenvalue, so they are not a true map.")
    elif has_only_noise_axis(result):
        notes.append("With 0 factors, one axis is kept only so that the formulas are defined.")
    elif result.n_factors == 1:
        notes.append("Centring removes what all measurements share, so the axes show the rest.")
    return Section(title, notes)


def describe_volumes(result: ReportableResult, *, with_shuffled: bool) -> Section:
    column_count, errors = len(result.retained_features), result.standard_errors

    def build_row(title: str, volume: float, error: float | None, note: str) -> tuple[str, ...]:
        text = format_volume(volume, column_count) + ("" if error is None else f" +/- {error:.2g}")
        return title, text, f"{volume / column_count:z.1%}", note

    composition = (
        f"redundant {format_volume(result.redundant_signal_volume, column_count)} "
        f"+ unique {format_volume(result.unique_signal_volume, column_count)}"
    )
    shared_error = errors.total_signal_volume if errors else None
    rows = [build_row("Shared signal", result.total_signal_volume, shared_error, composition)]
    if with_shuffled:
        shuffled = result._compute_shuffled_signal_volume()
        rows.append(build_row("Shared if shuffled", shuffled, None, "by chance alone"))
    idiosyncratic_error = errors.idiosyncratic_volume if errors else None
    rows.append(build_row("Idiosyncratic", result.idiosyncratic_volume, idiosyncratic_error, ""))
    title = f"Volumes, out of {column_count:,}" + (", with standard errors" if errors else "")
    return Section(title, [DisplayTable("<>><", rows)])


def describe_axes(result: ReportableResult, max_rows: int) -> Section:
    """Return the gravity and the poles of the first `max_rows` primary axes."""
    loadings, gravity = result.measurement_loadings, result.fsig_final
    column_count = len(result.retained_features)
    rows: list[list[Cell]] = []
    for index in range(min(max_rows, result.k_roots)):
        rows.append([str(index + 1), format_volume(gravity[index], column_count)])
        if loadings is not None:
            axis_poles = compute_poles(loadings.iloc[:, index], _POLE_NAME_COUNT)
            for pole in (axis_poles.positive_anchor, axis_poles.negative_anchor):
                rows[-1].append(NameList(pole.index, show_omitted_count=False))
    header = ["Axis", "Gravity", "Positive pole", "Negative pole"][: len(rows[0])]
    title = "Axes" if loadings is None else "Axes and their strongest measurements"
    if result.k_roots > max_rows:
        title += f" (first {max_rows} of {result.k_roots:,})"
    return Section(title, [DisplayTable(">><<"[: len(header)], rows, header)])
