"""The plot of a cloud."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from entropic_scree._arrays import FloatArray
from entropic_scree._geometry.moments import WeightedPoints
from entropic_scree._geometry.principal import PrincipalAxes
from entropic_scree._plotting import style
from entropic_scree._plotting.annotations import annotate_points
from entropic_scree._plotting.text import format_label, set_axis_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_POINTS, _MAX_PROJECTIONS = 20_000, 100
# The half-axes of the concentration ellipse, in standard deviations.
_ELLIPSE_RADIUS = 2


def plot_cloud(
    ax: Axes | None,
    data: WeightedPoints,
    principal: PrincipalAxes,
    point_labels: pd.Index[Any],
    label_count: int,
    *,
    projections: FloatArray | None,
    is_line: bool,
) -> Axes:
    """`projections` are on a subspace, which is a line if `is_line`, or None for the first axis."""
    point_count, barycenter = len(data.values), data.barycenter
    dimensions, directions = principal.directions.columns, principal.directions.to_numpy()[:2]
    variances = principal.variances.to_numpy()[:2]
    if len(dimensions) <= 2:
        origin, plane = np.zeros(len(dimensions)), np.eye(len(dimensions))
        captions = [format_label(dimension) for dimension in dimensions]
    else:
        origin, plane = barycenter, directions
        shares = variances / (principal.variances.sum() or 1)
        captions = [f"Axis {k} ({share:.1%} of the variance)" for k, share in enumerate(shares, 1)]
    plane = np.pad(plane, [(0, 2 - len(plane)), (0, 0)])

    def project_on_plane(points: FloatArray) -> FloatArray:
        return np.asarray((points - origin) @ plane.T)

    drawn_rows = style.sample_evenly(point_count, _MAX_POINTS)
    projected_rows = drawn_rows[style.sample_evenly(len(drawn_rows), _MAX_PROJECTIONS)]
    points, centre = project_on_plane(data.values[drawn_rows]), project_on_plane(barycenter)
    sources = data.values[projected_rows]
    if projections is None:
        targets = barycenter + (sources - barycenter) @ directions[:1].T @ directions[:1]
    else:
        targets = projections[projected_rows]
    sources, targets = project_on_plane(sources), project_on_plane(targets)
    radii = _ELLIPSE_RADIUS * np.sqrt(variances)[:, None] * (directions @ plane.T)

    ax = style.prepare_axes(ax, (7.5, 5.5))
    entries = _draw_points(ax, points, data.weights[drawn_rows])
    (marker,) = ax.plot(*centre, "P", color=style.RED, markersize=9, zorder=4)
    entries += [(marker, "Barycenter"), *_draw_principal_axes(ax, centre, radii)]
    segments = np.stack([sources, targets, np.full_like(targets, np.nan)], axis=1).reshape(-1, 2)
    (line,) = ax.plot(*segments.T, ":.", color=style.GREY, lw=0.8, ms=4, markevery=(1, 3))
    entries.append((line, "Projections" + (" on axis 1" if projections is None else "")))
    if is_line:
        (line,) = ax.plot(*targets[np.lexsort(targets.T)].T, color=style.GREY, lw=1)
        entries.append((line, "Subspace"))
    outermost = np.argsort(-np.hypot(*(points - centre).T), kind="stable")[:label_count]
    texts = [format_label(label) for label in point_labels[drawn_rows[outermost]]]
    annotate_points(ax, points, outermost, texts)

    for axis, caption in zip((ax.xaxis, ax.yaxis), captions, strict=False):
        set_axis_label(axis, caption)
    if not plane[1].any():
        ax.set_yticks([])
    ax.set_aspect("equal", adjustable="datalim")
    ax.margins(0.08)
    style.add_legend(ax, entries, outside=True)
    suffix = f", of which {len(drawn_rows):,} are drawn" if len(drawn_rows) < point_count else ""
    style.set_title(ax, f"Cloud of {point_count:,} point{'s' * (point_count > 1)}{suffix}")
    return ax


def _draw_points(ax: Axes, points: FloatArray, weights: FloatArray) -> list[style.LegendEntry]:
    (x, y), area, is_active = points.T, style.compute_marker_area(len(points)), weights > 0
    entries: list[style.LegendEntry] = []
    if is_active.any():
        areas = area * np.clip(weights[is_active] / weights[is_active].mean(), 0.15, 12)
        markers = ax.scatter(
            x[is_active], y[is_active], s=areas, color=style.BLUE, linewidths=0, alpha=0.8
        )
        entries.append((markers, "Points, by weight" if np.ptp(areas) else "Points"))
    if not is_active.all():
        markers = ax.scatter(
            x[~is_active], y[~is_active], s=area, facecolors="none", edgecolors=style.BLUE
        )
        entries.append((markers, "Supplementary"))
    return entries


def _draw_principal_axes(
    ax: Axes, centre: FloatArray, radii: FloatArray
) -> list[style.LegendEntry]:
    """Draw the principal axes and the concentration ellipse, whose half-axes are `radii`."""
    entries: list[style.LegendEntry] = []
    for number, (radius, line_style) in enumerate(zip(radii, ("-", "--"), strict=False), 1):
        ends = centre + np.outer([-1.2, 1.2], radius)
        (line,) = ax.plot(*ends.T, line_style, color=style.ORANGE, lw=1.3)
        entries.append((line, f"Principal axis {number}"))
    if len(radii) == 2:
        angles = np.linspace(0, 2 * np.pi, 181)
        outline = centre + np.column_stack([np.cos(angles), np.sin(angles)]) @ radii
        (ellipse,) = ax.plot(*outline.T, color=style.GREEN, lw=1.3)
        entries.append((ellipse, "Concentration ellipse"))
    return entries
