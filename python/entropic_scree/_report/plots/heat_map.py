"""The heat map of the similarity between columns, in group order or input order."""

from collections.abc import Hashable, Iterable
from typing import Literal, get_args

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm, to_rgba_array

from entropic_scree._embedding import compute_measurement_map
from entropic_scree._names import (
    ColumnLabels,
    compute_display_width,
    truncate_middle,
    validate_labels,
)
from entropic_scree._plotting import style
from entropic_scree._plotting.text import SMALL_FONT_SIZE, format_label, set_tick_labels
from entropic_scree._report.groups import GroupChoice
from entropic_scree._report.plots.grouping import GroupColoring, resolve_groups
from entropic_scree._report.plots.ticks import TICK_FONT_SIZE, count_fitting_ticks
from entropic_scree._report.preprocessing import list_exclusions
from entropic_scree._report.protocol import ReportableResult
from entropic_scree._result import Fit
from entropic_scree._tables import Indices, Mask
from entropic_scree._validation import validate_choice

HeatMapOrder = Literal["group", "input"]

_MAX_COLUMNS = {"group": 400, "input": 1000}
_MAX_ORDERING_AXES = 50
_SPARSE_TICK_COUNT = 20
_MAX_X_LABEL_WIDTH, _MAX_HORIZONTAL_LABELS_WIDTH = 20, 56
_COLOR_LIMIT_QUANTILES = (0.1, 0.995)
"""The ends of the color scale. They exclude the level of chance, and a few near-duplicates."""
_MIN_COLOR_LIMIT_RATIO = 1.5
"""Below this ratio the scale starts at 0, so that nearly equal cells look equal."""


def get_heat_map_size(*, has_texts: bool) -> tuple[float, float]:
    """Return a figure size in inches at which the cells are about square."""
    return (10.5 if has_texts else 8.5, 7.4)


def plot_similarity(
    result: ReportableResult,
    groups: GroupChoice,
    order: HeatMapOrder,
    columns: Iterable[Hashable] | None,
    labels: ColumnLabels | None,
    ax: Axes | None,
) -> Axes:
    fit = result._fit
    validate_choice("order", order, get_args(HeatMapOrder))
    texts, coloring = validate_labels(labels, fit.labels), resolve_groups(fit, groups)
    selected = _select_columns(fit, columns)
    ordered = np.arange(len(selected)) if order == "input" else _order_by_group(result, coloring)
    ordered = ordered[selected[ordered]]
    shown = ordered[style.sample_evenly(len(ordered), _MAX_COLUMNS[order])]
    ax = style.prepare_axes(ax, get_heat_map_size(has_texts=bool(texts)))
    names_fit = len(shown) <= count_fitting_ticks(ax, square=True)
    _draw_cells(ax, fit, shown)
    if order == "input":
        group_ticks = {}
        _draw_group_strip(ax, coloring, shown)
    else:
        group_ticks = _outline_groups(ax, coloring, shown)

    if group_ticks and not names_fit:
        x_ticks = y_ticks = group_ticks
        ax.set_xlabel("Group")
    else:
        ticks = style.sample_evenly(len(shown), len(shown) if names_fit else _SPARSE_TICK_COUNT)
        names = dict(zip(ticks.tolist(), fit.labels[shown[ticks]], strict=True))
        y_ticks = {tick: format_label(name, texts) for tick, name in names.items()}
        x_ticks = {tick: format_label(name) for tick, name in names.items()}
    x_labels = [truncate_middle(text, _MAX_X_LABEL_WIDTH) for text in x_ticks.values()]
    total_width = max(map(compute_display_width, x_labels)) * len(x_labels)
    rotation = 0 if total_width <= _MAX_HORIZONTAL_LABELS_WIDTH else 90
    set_tick_labels(ax.xaxis, x_ticks, x_labels, rotation=rotation)
    set_tick_labels(ax.yaxis, y_ticks, list(y_ticks.values()))
    ax.tick_params(length=0, labelsize=SMALL_FONT_SIZE if len(x_labels) < 20 else TICK_FONT_SIZE)
    ax.spines[:].set_visible(False)
    title = "Similarity" + " in input order" * (order == "input")
    if len(shown) < len(ordered):
        title += f" ({len(shown):,} of {len(ordered):,} columns)"
    style.set_title(ax, title)
    return ax


def _select_columns(fit: Fit, columns: Iterable[Hashable] | None) -> Mask:
    """Return a mask of the retained columns among `columns`; dropped ones are skipped."""
    if columns is None:
        return np.ones(len(fit.labels), bool)
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        raise TypeError(f"columns must be a list of column names; got {columns!r}.")
    names = dict.fromkeys(columns)
    exclusions = list_exclusions(fit.preparation_info).values()
    known = set(fit.labels).union(*exclusions)
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"columns has {unknown[0]!r}, which is not a column of the table.")
    selected = np.array([name in names for name in fit.labels])
    if selected.sum() < 2:
        raise ValueError(f"columns must name at least 2 retained columns; got {selected.sum()}.")
    return selected


def _order_by_group(result: ReportableResult, coloring: GroupColoring) -> Indices:
    """Order by group with the ungrouped last or, where there is no group, by strongest pole."""
    if coloring.ranked and coloring.names:
        return np.concatenate([*coloring.ranked.members, coloring.ranked.ungrouped])
    if coloring.names:
        return np.argsort(coloring.codes % (len(coloring.names) + 1), kind="stable")
    axis_count = min(result.k_roots, _MAX_ORDERING_AXES)
    points = compute_measurement_map(result._fit, axis_count, "equal").points.to_numpy()
    strongest_poles = np.hstack([points, -points]).argmax(axis=1)
    return np.lexsort((-np.linalg.norm(points, axis=1), strongest_poles))


def _draw_cells(ax: Axes, fit: Fit, shown: Indices) -> None:
    cells = fit.compute_similarities(shown, shown)
    np.fill_diagonal(cells, np.nan)
    lower, upper = np.nanquantile(cells, _COLOR_LIMIT_QUANTILES).tolist()
    if upper <= _MIN_COLOR_LIMIT_RATIO * lower:
        lower, upper = 0.0, np.nanmax(cells) or 1.0
    colormap = colormaps["Blues"].with_extremes(bad=style.LIGHT_GREY)
    # With a fixed aspect ratio, constrained layout clips long tick labels.
    image = ax.imshow(
        cells,
        cmap=colormap,
        norm=PowerNorm(0.8, lower, upper),
        aspect="auto",
        interpolation="nearest",
    )
    colorbar = ax.figure.colorbar(image, ax=ax, shrink=0.6, extend="both" if lower else "max")
    colorbar.set_label("Shared information, I / H(X, Y)", size=SMALL_FONT_SIZE)
    colorbar.ax.tick_params(labelsize=SMALL_FONT_SIZE)


def _outline_groups(ax: Axes, coloring: GroupColoring, shown: Indices) -> dict[float, str]:
    """Outline each group's block, and return the tick labels of the blocks that have space."""
    codes, min_size = coloring.codes[shown], len(shown) / count_fitting_ticks(ax, square=True)
    starts = np.flatnonzero(np.diff(codes, prepend=-2))
    ticks: dict[float, str] = {}
    for start, stop in zip(starts, [*starts[1:], len(shown)], strict=True):
        if (code := codes[start]) >= 0:
            corners = np.array(
                [[start, stop, stop, start, start], [start, start, stop, stop, start]]
            )
            ax.plot(*(corners - 0.5), color=coloring.get_color(code), lw=1.3, clip_on=False)
        if coloring.names and stop - start >= min_size:
            ticks[(start + stop - 1) / 2] = coloring.names[code] if code >= 0 else "None"
    return ticks


def _draw_group_strip(ax: Axes, coloring: GroupColoring, shown: Indices) -> None:
    """Show each column's group color along the right edge."""
    if coloring.names:
        strip = ax.inset_axes((1.008, 0, 0.022, 1))
        colors = to_rgba_array(coloring.list_colors(coloring.codes[shown]))
        strip.imshow(colors[:, None], aspect="auto", interpolation="nearest")
        strip.set_axis_off()
