"""Plots of the scree and of the calibration spectrum."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import (
    FixedLocator,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    StrMethodFormatter,
)

from entropic_scree._arrays import FloatArray
from entropic_scree._plotting import style
from entropic_scree._report.content import format_count
from entropic_scree._report.printout import format_factor_count
from entropic_scree._report.protocol import ReportableResult

_FIGURE_SIZE = (7.0, 4.6)
_MIN_SHOWN_AXES = 20
_UPPER_INSET_BOUNDS, _LOWER_INSET_BOUNDS = (0.62, 0.44, 0.36, 0.29), (0.12, 0.1, 0.36, 0.26)
_MIN_SHOWN_COMPONENTS = 30
_MIN_LOG_SCALE_RATIO = 10
"""The ratio of the first eigenvalue to the last counted one above which the y-axis is a log."""
_EVIDENCE_LABELS = {"correlation": "Rank-correlation", "information": "Excess-information"}


def plot_scree(result: ReportableResult, ax: Axes | None) -> Axes:
    eigenvalues = result.raw_eigenvalues[: result._fit.positive_axis_count]
    ax = style.prepare_axes(ax, _FIGURE_SIZE)
    # A distant extended boundary would compress the elbow, so only the inset shows it.
    extended = result.k_extended if result.k_extended <= max(30, 4 * result.k_roots) else 0
    leading = eigenvalues[: max(_MIN_SHOWN_AXES, 3 * result.k_roots, 2 * extended)]
    _draw_eigenvalues(ax, leading, result.k_roots, result.k_extended)
    entries = _draw_boundaries(ax, result)
    if result.k_log_gap not in (None, result.k_roots) and result.k_log_gap <= len(leading):
        ring = _draw_rings(ax, leading, [result.k_log_gap])
        entries.append((ring, f"published rank = {result.k_log_gap}"))
    last = max(len(leading), result.k_roots, extended)
    ax.set(xlim=(0.5 - last / 50, last + 1), xlabel="Axis", ylabel="Eigenvalue (log scale)")
    style.set_title(ax, "Scree")
    _draw_full_spectrum(_add_inset(ax, leading), eigenvalues, result)
    style.add_legend(ax, entries)
    return ax


def plot_calibration(result: ReportableResult, ax: Axes | None) -> Axes:
    if (calibration := result._fit.calibration) is None:
        raise ValueError(
            'rank_rule="published" has no calibration. Use plot_scree(), or call scree() with '
            'rank_rule="calibrated".'
        )
    ax = style.prepare_axes(ax, _FIGURE_SIZE)
    estimate, count, edge = calibration.n_factors, result.n_factors or 0, calibration.noise_edge
    lowest, highest = calibration.factor_count_range
    eigenvalues = calibration.eigenvalues[: max(_MIN_SHOWN_COMPONENTS, 3 * max(count, highest))]
    above_edge_count = int((eigenvalues > edge).sum())
    _draw_eigenvalues(ax, eigenvalues, count, above_edge_count)
    entries: list[style.LegendEntry] = [(ax.axhline(edge, color=style.RED, lw=1.2), "noise edge")]
    # Vertical marks end below the legend.
    if count:
        origin = (
            "your choice" if count != estimate else f"gap clarity {calibration.gap_clarity:.2f}"
        )
        line = ax.axvline(count + 0.5, ymax=0.76, color=style.ORANGE, lw=1.4)
        entries.append((line, f"n_factors = {count} ({origin})"))
    if count != estimate:
        line = ax.axvline(estimate + 0.5, ymax=0.76, color=style.GREY, lw=1.2, ls=(0, (3, 3)))
        entries.append((line, f"estimate = {estimate}"))
    if lowest < highest:
        span = ax.axvspan(lowest + 0.5, highest + 0.5, ymax=0.76, fc=(style.ORANGE, 0.13), lw=0)
        entries.append((span, f"no clear count: {lowest} to {highest}"))
    # Version 1 files may list an alternative at or below the noise edge.
    alternatives = [k for k in calibration.alternative_factor_counts if 0 < k <= above_edge_count]
    if alternatives:
        caption = f"nearly as clear: {', '.join(map(str, alternatives))}"
        entries.append((_draw_rings(ax, eigenvalues, alternatives), caption))
    _scale_calibration_axis(ax, eigenvalues, edge, estimate)
    scale = "" if ax.get_yscale() == "linear" else " (log scale)"
    ax.set(xlabel="Component", ylabel=f"{_EVIDENCE_LABELS[calibration.evidence]} eigenvalue{scale}")
    style.set_title(ax, f"Calibration: {format_factor_count(result)}")
    style.add_legend(ax, entries)
    return ax


def _scale_calibration_axis(ax: Axes, eigenvalues: FloatArray, edge: float, count: int) -> None:
    """Choose the y-scale, leave space for the legend at the top, and shade the noise band."""
    last_counted = eigenvalues[: max(count, 1)][-1]
    if edge > 0 and eigenvalues[0] > _MIN_LOG_SCALE_RATIO * max(last_counted, edge):
        # Eigenvalues below the edge may be negative, so the scale is linear there.
        ax.set_yscale("symlog", linthresh=edge, linscale=0.4)
        ticks = LogLocator(numticks=9).tick_values(edge, eigenvalues[0])
        ax.yaxis.set_major_locator(FixedLocator([0, *(tick for tick in ticks if tick >= edge)]))
        ax.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.margins(y=0.2)
    bottom, top = min(1.2 * eigenvalues[-1], 0), ax.get_ylim()[1]
    ax.axhspan(bottom, edge, color=style.RED, alpha=0.07, lw=0)
    ax.set_ylim(bottom, top)


def _add_inset(ax: Axes, eigenvalues: FloatArray) -> Axes:
    """Scale `ax` so that an inset fits above the curve's tail, or below a high curve."""
    log_ratios = np.log(eigenvalues / eigenvalues[-1])
    log_range, log_middle = max(log_ratios[0], 0.05), log_ratios[int(0.55 * len(eigenvalues))]
    is_high = log_middle > 0.55 * log_range
    log_top = 1.25 * log_range if is_high else max(1.08 * log_range, 3 * log_middle)
    _set_log_scale(ax, *eigenvalues[-1] * np.exp([-0.06 * log_range, log_top]))
    inset = ax.inset_axes(_LOWER_INSET_BOUNDS if is_high else _UPPER_INSET_BOUNDS)
    return style.prepare_axes(inset, _FIGURE_SIZE)


def _draw_full_spectrum(ax: Axes, eigenvalues: FloatArray, result: ReportableResult) -> None:
    numbers = np.arange(1, len(eigenvalues) + 1)
    marker = "." if len(eigenvalues) < _MIN_SHOWN_AXES else ""
    ax.plot(numbers, eigenvalues, color=style.BLUE, lw=1.2, marker=marker)
    _draw_boundaries(ax, result)
    margin = max(eigenvalues[0] / eigenvalues[-1], 1.05) ** 0.05
    _set_log_scale(ax, eigenvalues[-1] / margin, eigenvalues[0] * margin, tick_count=4)
    ax.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    if len(eigenvalues) > 200:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.tick_params(labelsize=7)
    prefix = "The leading" if result.k_log_gap is None else "All"
    title = f"{prefix} {format_count(len(eigenvalues), 'positive axis', 'positive axes')}"
    ax.set_title(title, fontsize=7.5, pad=3)


def _draw_eigenvalues(
    ax: Axes, eigenvalues: FloatArray, primary_count: int, extended_count: int
) -> None:
    numbers = np.arange(1, len(eigenvalues) + 1)
    conditions = [numbers <= primary_count, numbers <= extended_count]
    colors = np.select(conditions, [style.BLUE, style.LIGHT_BLUE], style.LIGHT_GREY)
    ax.plot(numbers, eigenvalues, color=style.GREY, lw=0.9)
    area = float(np.clip(1100 / len(eigenvalues), 6, 40))
    ax.scatter(numbers, eigenvalues, s=area, c=colors, linewidths=0, zorder=3)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def _draw_rings(ax: Axes, eigenvalues: FloatArray, numbers: Sequence[int]) -> Artist:
    heights = eigenvalues[np.array(numbers) - 1]
    return ax.scatter(numbers, heights, s=130, facecolors="none", edgecolors=style.GREY, zorder=3)


def _draw_boundaries(ax: Axes, result: ReportableResult) -> list[style.LegendEntry]:
    """Draw each boundary as a line just after the last axis that it includes."""
    primary = ax.axvline(result.k_roots + 0.5, color=style.ORANGE, lw=1.4)
    extended = ax.axvline(result.k_extended + 0.5, color=style.GREEN, lw=1.4, ls=(0, (3, 3)))
    return [
        (primary, f"k_roots = {result.k_roots}"),
        (extended, f"k_extended = {result.k_extended}"),
    ]


def _set_log_scale(ax: Axes, lower: float, upper: float, tick_count: int = 8) -> None:
    """Use a log y-axis with decimal tick labels, and several ticks even within one decade."""
    ax.set(yscale="log", ylim=(lower, upper))
    decades = np.log10(upper / lower)
    if decades < 0.8:
        ax.yaxis.set_major_locator(MaxNLocator(tick_count, steps=[1, 2, 5, 10]))
    else:
        multiples = (1, 2, 5) if 3 * decades <= tick_count else (1,)
        ax.yaxis.set_major_locator(LogLocator(subs=multiples, numticks=tick_count + 2))
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())
    ax.tick_params(axis="y", which="minor", left=False)
