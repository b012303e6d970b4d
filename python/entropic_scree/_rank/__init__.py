"""How many factors and axes a table has: the published rule, and the calibrated rule."""

from entropic_scree._rank.calibrated import calibrate
from entropic_scree._rank.calibration import Calibration, select_ranks
from entropic_scree._rank.published import Boundaries, detect_boundaries
from entropic_scree._rank.row_dependence import RowDependence, estimate_row_dependence

__all__ = [
    "Boundaries",
    "Calibration",
    "RowDependence",
    "calibrate",
    "detect_boundaries",
    "estimate_row_dependence",
    "select_ranks",
]
