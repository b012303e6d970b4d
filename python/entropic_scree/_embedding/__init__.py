"""The measurements as points: map coordinates, nearest neighbours and supplementary columns."""

from entropic_scree._embedding.axes import (
    AxisChoice,
    Scaling,
    compute_axis_table,
    compute_measurement_map,
)
from entropic_scree._embedding.neighbours import find_neighbours
from entropic_scree._embedding.placement import place_columns

__all__ = [
    "AxisChoice",
    "Scaling",
    "compute_axis_table",
    "compute_measurement_map",
    "find_neighbours",
    "place_columns",
]
