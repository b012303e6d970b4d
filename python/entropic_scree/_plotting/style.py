"""Axes, colors and legends in one style, set on each artist so that rcParams stay unchanged."""

import colorsys
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from numpy.typing import NDArray

from entropic_scree._plotting.text import SMALL_FONT_SIZE, get_text_properties

type LegendEntry = tuple[Artist, str]

BLUE, ORANGE, GREEN, RED = "#2b6cb0", "#dd7a1f", "#2f9469", "#c8404d"
LIGHT_BLUE, GREY, LIGHT_GREY = "#8fb8de", "#7b8590", "#c5cbd2"

_PALETTE = (BLUE, ORANGE, GREEN, RED, "#8461c2", "#8c5a3c", "#e377b5", "#22b3c7", "#a9ad27")
_GOLDEN_ANGLE_TURNS = 0.381966
_MAX_UNCONDENSED_LEGEND_ENTRIES = 20


def prepare_axes(
    ax: Axes | None, figure_size: tuple[float, float], projection: str | None = None
) -> Axes:
    """Style and return `ax`, or the axes of a new pyplot figure of `figure_size` inches."""
    if ax is None:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=figure_size, layout="constrained")
        ax = figure.add_subplot(projection=projection)
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes; got {type(ax).__name__}.")
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=SMALL_FONT_SIZE)
    return ax


def set_title(ax: Axes, text: str) -> None:
    ax.set_title(text, fontsize=11, fontweight="bold", **get_text_properties(text))


def add_legend(ax: Axes, entries: Sequence[LegendEntry], *, outside: bool = False) -> None:
    """Add a legend in the upper right corner, or outside the axes on the right."""
    location: dict[str, Any] = {"loc": "upper right"}
    if outside:
        location = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    # matplotlib skips a label that starts with an underscore, so the texts are set afterwards.
    legend = ax.legend(
        [artist for artist, _ in entries],
        ["-"] * len(entries),
        fontsize=SMALL_FONT_SIZE,
        edgecolor="none",
        framealpha=0.9,
        labelspacing=0.5 if len(entries) < _MAX_UNCONDENSED_LEGEND_ENTRIES else 0.2,
        **location,
    )
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **get_text_properties(label))


def get_group_color(index: int) -> str:
    """Return the hex color of the group or factor with this zero-based index."""
    if index < len(_PALETTE):
        return _PALETTE[index]
    hue, lightness = index * _GOLDEN_ANGLE_TURNS % 1, 0.3 + 0.07 * (index % 3)
    return to_hex(colorsys.hls_to_rgb(hue, lightness, 0.6))


def compute_marker_area(point_count: int) -> float:
    """Return a marker area in square points that decreases with `point_count`."""
    return float(np.clip(450 / np.sqrt(point_count), 4, 42))


def sample_evenly(count: int, max_count: int) -> NDArray[np.intp]:
    """Return at most `max_count` evenly spaced indices in `range(count)`."""
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(np.intp)
