"""The map of the columns: the group layout, or coordinates on chosen axes."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.offsetbox import AnnotationBbox, TextArea
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.mplot3d import Axes3D

from entropic_scree._arrays import FloatArray
from entropic_scree._embedding import AxisChoice, compute_measurement_map
from entropic_scree._names import ColumnLabels, validate_labels
from entropic_scree._plotting import style
from entropic_scree._plotting.annotations import annotate_points
from entropic_scree._plotting.text import SMALL_FONT_SIZE, format_label
from entropic_scree._report.groups import (
    DEFAULT_LABEL_COUNT,
    GroupChoice,
    RankedGroups,
    rank_group_members,
)
from entropic_scree._report.plots.grouping import GroupColoring, resolve_groups
from entropic_scree._report.plots.layout import compute_group_layout
from entropic_scree._report.protocol import ReportableResult
from entropic_scree._result import Fit
from entropic_scree._tables import Indices
from entropic_scree._validation import validate_integer

_FIGURE_SIZE, _FIGURE_SIZE_WITH_TEXTS = (7.5, 6.0), (11.0, 6.0)
_TEXT_LABEL_COUNT = 15
_MARKERS, _GROUPS_PER_MARKER = "os^Dv", 9
_MAX_POINTS_WITH_SHAPES = 1000
"""With more points, the marker shape that is drawn last would hide the others."""
_MAX_LEGEND_ENTRIES = 31
_MAX_NUMBERED_DISCS = 120
_DISC_PADDING = 0.22


def plot_map(
    result: ReportableResult,
    axes: AxisChoice | None,
    groups: GroupChoice,
    labels: int | ColumnLabels | None,
    ax: Axes | None,
) -> Axes:
    fit = result._fit
    label_count, texts = _parse_labels(labels, fit)
    coloring = resolve_groups(fit, groups)
    size = _FIGURE_SIZE_WITH_TEXTS if texts else _FIGURE_SIZE
    ranked = None
    if axes is None and not isinstance(ax, Axes3D):
        ranked = coloring.ranked or rank_group_members(fit)
    if ranked and len(ranked.members) + bool(len(ranked.ungrouped)) > 1:
        ax = style.prepare_axes(ax, size)
        points, priority, obstacles = _draw_group_discs(ax, fit, ranked, coloring)
    else:
        ax, points = _draw_coordinate_axes(result, axes, ax, size)
        priority, obstacles = _rank_outermost_points(points, coloring), None
    entries = _draw_points(ax, points, coloring)
    labelled = priority[:label_count]
    names = [format_label(name, texts) for name in fit.labels[labelled]]
    annotate_points(
        ax, points if obstacles is None else np.vstack([points, obstacles]), labelled, names
    )
    if coloring.names and len(entries) <= _MAX_LEGEND_ENTRIES:
        style.add_legend(ax, entries, outside=True)
    style.set_title(ax, "Measurement map")
    return ax


def _parse_labels(
    labels: int | ColumnLabels | None, fit: Fit
) -> tuple[int, Mapping[Hashable, str]]:
    """Return the number of columns to label, and their texts."""
    if labels is None or isinstance(labels, Mapping | pd.Series):
        texts = validate_labels(labels, fit.labels)
        return _TEXT_LABEL_COUNT if texts else DEFAULT_LABEL_COUNT, texts
    return validate_integer("labels", labels, minimum=0), {}


def _draw_group_discs(
    ax: Axes, fit: Fit, ranked: RankedGroups, coloring: GroupColoring
) -> tuple[FloatArray, Indices, FloatArray]:
    """Return the columns' points, their labelling order, and the positions of the numbers."""
    groups = [members for members in (*ranked.members, ranked.ungrouped) if len(members)]
    layout = compute_group_layout(fit, groups)
    radii = layout.radii + _DISC_PADDING
    tops = layout.centers + np.outer(radii, [0, 1])
    for code, (center, radius, top) in enumerate(zip(layout.centers, radii, tops, strict=True)):
        is_group = code < len(ranked.members)
        color = coloring.get_color(code) if is_group and coloring.ranked else style.GREY
        outline = "-" if is_group else ":"
        ax.add_patch(Circle(center, radius, fc=(color, 0.07), ec=(color, 0.5), lw=0.8, ls=outline))
        if is_group and len(groups) <= _MAX_NUMBERED_DISCS:
            font = {"color": "white", "size": SMALL_FONT_SIZE - 1, "weight": "bold"}
            box = {"boxstyle": "round,pad=0.25,rounding_size=0.4", "fc": color, "ec": "none"}
            number = TextArea(str(code + 1), textprops=font)
            ax.add_artist(AnnotationBbox(number, top, pad=0, bboxprops=box))
    ax.set(xticks=[], yticks=[], xlabel="One disc for each group; distances are not to scale")
    ax.xaxis.label.set(size=SMALL_FONT_SIZE, color=style.GREY)
    ax.spines[:].set_visible(False)
    ax.margins(0.06)
    ax.set_aspect("equal", adjustable="datalim")
    ranks = np.full(len(layout.points), len(layout.points))
    for members in ranked.members:
        ranks[members] = np.arange(len(members))
    return layout.points, np.lexsort((coloring.codes, ranks)), tops


def _draw_coordinate_axes(
    result: ReportableResult, axes: AxisChoice | None, ax: Axes | None, size: tuple[float, float]
) -> tuple[Axes, FloatArray]:
    """Return the labelled plot axes, and the columns' coordinates on them."""
    if axes is None:
        axes = 3 if isinstance(ax, Axes3D) else min(2, result._fit.positive_axis_count)
    coordinates = compute_measurement_map(result._fit, axes, "eigenvalue").points
    axis_count = coordinates.shape[1]
    if axis_count > 3:
        raise ValueError(f"axes must select at most three axes; got {axis_count}.")
    if isinstance(ax, Axes) and (axis_count == 3) != isinstance(ax, Axes3D):
        raise ValueError('ax must have projection="3d" for three axes, and only for three.')
    ax = style.prepare_axes(ax, size, "3d" if axis_count == 3 else None)
    for letter, axis_name in zip("xyz", coordinates.columns, strict=False):
        number = int(axis_name.removeprefix("Axis_"))
        axis = getattr(ax, f"{letter}axis")
        axis.set_label_text(f"Axis {number}" + " (not primary)" * (number > result.k_roots))
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    if isinstance(ax, Axes3D):
        ax.set_box_aspect(None, zoom=0.88)  # Keeps the z-axis label clear of the legend.
        ax.set_anchor("W")
    else:
        for draw_line in ax.axhline, ax.axvline:
            draw_line(0, color=style.LIGHT_GREY, lw=0.6, zorder=0)
        ax.margins(0.1)
        ax.set_aspect("equal", adjustable="datalim")
    if axis_count == 1:
        ax.set_yticks([])
    return ax, np.pad(coordinates.to_numpy(), [(0, 0), (0, axis_count == 1)])


def _draw_points(ax: Axes, points: FloatArray, coloring: GroupColoring) -> list[style.LegendEntry]:
    area = style.compute_marker_area(len(points))
    properties: dict[str, Any] = {"s": area, "linewidths": 0, "alpha": 0.85}
    if isinstance(ax, Axes3D):
        properties["depthshade"] = False  # A shaded color would look like another group's.
    codes, inverse, sizes = np.unique(coloring.codes, return_inverse=True, return_counts=True)
    colors = to_rgba_array(coloring.list_colors(codes))
    shapes = np.maximum(codes, 0) // _GROUPS_PER_MARKER % len(_MARKERS)
    shapes *= len(points) <= _MAX_POINTS_WITH_SHAPES
    for shape in np.unique(shapes):
        mask = shapes[inverse] == shape
        properties |= {"c": colors[inverse[mask]], "marker": _MARKERS[shape]}
        ax.scatter(*points[mask].T, **properties)
    entries: list[style.LegendEntry] = [
        (
            Line2D([], [], color=color, marker=_MARKERS[shape], ls=""),
            f"{coloring.format_name(code)} ({size:,})",
        )
        for code, color, shape, size in zip(codes.tolist(), colors, shapes, sizes, strict=True)
    ]
    return entries[1:] + entries[:1] if codes[0] < 0 else entries


def _rank_outermost_points(points: FloatArray, coloring: GroupColoring) -> Indices:
    """Return indices by descending distance from the origin, discounted by rank in the group."""
    distances = pd.Series(np.linalg.norm(points, axis=1))
    ranks = distances.groupby(coloring.codes).rank(method="first", ascending=False)
    return np.lexsort((-distances / np.sqrt(ranks), coloring.codes < 0))
