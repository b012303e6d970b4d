"""Point labels that do not overlap at any figure size, zoom level or viewing angle."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke
from matplotlib.transforms import IdentityTransform
from mpl_toolkits.mplot3d.proj3d import proj_transform
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._plotting.style import GREY, sample_evenly
from entropic_scree._plotting.text import SMALL_FONT_SIZE, get_text_properties

_DISTANCES = np.array([4.5, 12, 21, 32, 45, 60])
"""From a point to its label, in typographic points. All but the first get a leader line."""
_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_CANDIDATE_DIRECTIONS = np.tile(
    np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]), (len(_DISTANCES), 1)
)
_CANDIDATE_DISTANCES = np.repeat(_DISTANCES, len(_ANGLES))
_OVERLAP_COST = 18
"""The cost of covering a point or crossing a label, in typographic points of distance."""
_INWARD_COST = 0.25
"""The cost of each typographic point by which a label extends toward the center."""
_MAX_OBSTACLES = 1500


def annotate_points(
    ax: Axes, points: FloatArray, indices: NDArray[np.intp], texts: Sequence[str]
) -> None:
    """Label `points[indices]` with `texts`, in priority order. One that does not fit is hidden."""
    ax.add_artist(_LabelLayout(ax, points[indices], texts, points))


class _LabelLayout(Artist):
    """Positions the labels. It is drawn just before them, when the transforms are final."""

    def __init__(self, ax: Axes, anchors: FloatArray, texts: Sequence[str], points: FloatArray):
        super().__init__()
        self.set(zorder=9, in_layout=False)
        self._ax, self._anchors = ax, anchors
        self._obstacles = np.vstack([anchors, points[sample_evenly(len(points), _MAX_OBSTACLES)]])
        outline = [withStroke(linewidth=2, foreground=ax.get_facecolor(), alpha=0.8)]
        self._annotations = [
            ax.annotate(
                text,
                tuple(anchor[:2]),
                (0, 0),
                textcoords="offset points",
                fontsize=SMALL_FONT_SIZE,
                ha="center",
                va="center",
                zorder=10,
                in_layout=False,
                path_effects=outline,
                **get_text_properties(text),
            )
            for text, anchor in zip(texts, anchors, strict=True)
        ]

    def draw(self, renderer: RendererBase) -> None:
        ax, pixels_per_point = self._ax, np.asarray(renderer.points_to_pixels(1.0))
        obstacles = ax.transData.transform(self._project(self._obstacles))
        offsets = _CANDIDATE_DIRECTIONS * _CANDIDATE_DISTANCES[:, None] * pixels_per_point
        occupied = np.empty((0, 2, 2))
        leaders = []
        for annotation, anchor in zip(self._annotations, self._project(self._anchors), strict=True):
            annotation.xy = tuple(anchor)
            annotation.set_visible(True)
            origin = ax.transData.transform(anchor)
            size = np.asarray(annotation.get_window_extent(renderer).size)
            half_size = size / 2 + pixels_per_point
            centers = origin + offsets + half_size * np.clip(2 * _CANDIDATE_DIRECTIONS, -1, 1)
            lower, upper = (centers - half_size)[:, None], (centers + half_size)[:, None]
            fits = ((lower >= ax.bbox.min) & (upper <= ax.bbox.max)).all(axis=(1, 2))
            fits &= ~((lower < occupied[:, 1]) & (upper > occupied[:, 0])).all(axis=2).any(axis=1)
            if not (fits.any() and ax.bbox.contains(*origin)):
                annotation.set_visible(False)
                continue
            padding = 2 * pixels_per_point
            covered = ((lower - padding < obstacles) & (obstacles < upper + padding)).all(axis=2)
            path = origin + np.linspace(0.3, 1, 4)[:, None, None, None] * offsets[:, None]
            crossed = ((occupied[:, 0] < path) & (path < occupied[:, 1])).all(axis=3)
            overlaps = np.sqrt(covered.sum(axis=1)) + crossed.any(axis=(0, 2))
            costs = _CANDIDATE_DISTANCES + _OVERLAP_COST * overlaps
            # A long label should extend toward the nearer side, not across other points.
            outward = np.sign(origin[0] - ax.bbox.intervalx.mean()) * (centers[:, 0] - origin[0])
            costs += _INWARD_COST * np.maximum(half_size[0] - outward, 0) / pixels_per_point
            best = np.where(fits, costs, np.inf).argmin()
            annotation.xyann = tuple((centers[best] - origin) / pixels_per_point)
            occupied = np.vstack([occupied, [[lower[best, 0], upper[best, 0]]]])
            if _CANDIDATE_DISTANCES[best] > _DISTANCES[0]:
                leaders.append([origin, origin + offsets[best]])
        lines = LineCollection(leaders, colors=GREY, linewidths=0.5, transform=IdentityTransform())
        lines.set_figure(ax.figure)
        lines.draw(renderer)

    def _project(self, points: FloatArray) -> FloatArray:
        if points.shape[1] == 2:
            return points
        return np.column_stack(proj_transform(*points.T, self._ax.get_proj())[:2])  # type: ignore[attr-defined]
