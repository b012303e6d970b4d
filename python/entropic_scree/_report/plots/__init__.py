"""The plots of a result. Each draws on `ax`, or on a new figure, and returns the axes."""

import entropic_scree._plotting  # noqa: F401  (raises a clear ImportError without matplotlib)
from entropic_scree._report.plots.bars import plot_poles, plot_stability, plot_volumes
from entropic_scree._report.plots.dendrogram import plot_dendrogram
from entropic_scree._report.plots.heat_map import plot_similarity
from entropic_scree._report.plots.maps import plot_map
from entropic_scree._report.plots.spectra import plot_calibration, plot_scree

__all__ = [
    "plot_calibration",
    "plot_dendrogram",
    "plot_map",
    "plot_poles",
    "plot_scree",
    "plot_similarity",
    "plot_stability",
    "plot_volumes",
]
