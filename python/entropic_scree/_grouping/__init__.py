"""Groups of columns, their representatives and their hierarchy."""

from entropic_scree._grouping.groups import assign_groups, select_representatives
from entropic_scree._grouping.hierarchy import compute_linkage

__all__ = ["assign_groups", "compute_linkage", "select_representatives"]
