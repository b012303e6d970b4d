"""How many column names fit along a plot's axis."""

from matplotlib.axes import Axes

TICK_FONT_SIZE = 7.0
_POINTS_PER_INCH = 72


def count_fitting_ticks(ax: Axes, *, square: bool = False) -> int:
    """Return how many labels fit on the y-axis or, if `square`, on the shorter axis."""
    pixels = min(ax.bbox.size) if square else ax.bbox.height
    return max(int(pixels / ax.figure.dpi * _POINTS_PER_INCH / TICK_FONT_SIZE), 2)
