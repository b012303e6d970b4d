"""The dendrogram of the columns, colored by group."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from scipy.cluster.hierarchy import leaves_list

from entropic_scree._arrays import FloatArray
from entropic_scree._grouping import compute_linkage
from entropic_scree._names import ColumnLabels, validate_labels
from entropic_scree._plotting import style
from entropic_scree._plotting.text import format_label, set_tick_labels
from entropic_scree._report.groups import GroupChoice
from entropic_scree._report.plots.grouping import resolve_groups
from entropic_scree._report.plots.ticks import TICK_FONT_SIZE, count_fitting_ticks
from entropic_scree._result import Fit
from entropic_scree._tables import Indices

_MAX_NAMED_LEAVES = 150
"""Up to this many leaves, a new figure is tall enough to name each."""
_INCHES_PER_LEAF, _DEFAULT_HEIGHT = 0.135, 7.0
_MAX_LEGEND_ENTRIES = 31


def compute_dendrogram_height(leaf_count: int) -> float:
    """Return a figure height in inches."""
    if leaf_count > _MAX_NAMED_LEAVES:
        return _DEFAULT_HEIGHT
    return max(1.0 + _INCHES_PER_LEAF * leaf_count, 3.0)


def plot_dendrogram(
    fit: Fit, groups: GroupChoice, labels: ColumnLabels | None, ax: Axes | None
) -> Axes:
    texts, coloring = validate_labels(labels, fit.labels), resolve_groups(fit, groups)
    linkage = compute_linkage(fit)
    leaves = leaves_list(linkage).astype(np.intp)
    ax = style.prepare_axes(ax, (8.0, compute_dendrogram_height(len(leaves))))
    names_fit = len(leaves) <= count_fitting_ticks(ax)
    segments, codes = _compute_branches(linkage, leaves, coloring.codes)
    colors = coloring.list_colors(codes)
    ax.add_collection(LineCollection(list(segments), colors=colors, lw=1.2 if names_fit else 0.6))
    # Leaves start just below the first merge, so that the merges use the whole width.
    lowest, highest = linkage[:, 2].min(), linkage[:, 2].max()
    margin = 0.05 * ((highest - lowest) or 1)
    ax.set(xlim=(max(lowest - margin, 0), highest + margin / 2), ylim=(len(leaves) - 0.3, -0.7))
    ax.set_xlabel("Linkage distance")
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0, labelsize=TICK_FONT_SIZE + 0.5)
    names = [format_label(name, texts) for name in fit.labels[leaves]] if names_fit else []
    set_tick_labels(ax.yaxis, range(len(names)), names)
    shown_codes = np.unique(coloring.codes[coloring.codes >= 0]).tolist()
    if 0 < len(shown_codes) <= _MAX_LEGEND_ENTRIES:
        entries: list[style.LegendEntry] = [
            (Line2D([], [], color=coloring.get_color(code)), coloring.format_name(code))
            for code in shown_codes
        ]
        style.add_legend(ax, entries, outside=True)
    style.set_title(ax, "Dendrogram")
    return ax


def _compute_branches(
    linkage: FloatArray, leaves: Indices, leaf_codes: Indices
) -> tuple[FloatArray, Indices]:
    """Return the line from each node to its parent, and the group of all its leaves or -1.

    SciPy's `dendrogram` is recursive, and exceeds the recursion limit on a long chain of columns.
    """
    leaf_count = len(leaves)
    children = linkage[:, :2].astype(np.intp)
    heights = np.concatenate([np.zeros(leaf_count), linkage[:, 2]])
    positions = np.concatenate([np.argsort(leaves), np.zeros(leaf_count - 1)])
    codes = np.concatenate([leaf_codes, np.full(leaf_count - 1, -1)])
    for node, (left, right) in enumerate(children, leaf_count):
        positions[node] = (positions[left] + positions[right]) / 2
        codes[node] = codes[left] if codes[left] == codes[right] else -1
    nodes, parents = children.ravel(), np.arange(leaf_count, len(heights)).repeat(2)
    x = np.column_stack([heights[nodes], heights[parents], heights[parents]])
    y = np.column_stack([positions[nodes], positions[nodes], positions[parents]])
    return np.stack([x, y], axis=2), codes[nodes]
