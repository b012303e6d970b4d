"""Public calls on pairs of columns."""

from entropic_scree._pairs.matrix import mutual_information
from entropic_scree._pairs.pruning import prune_columns
from entropic_scree._pairs.search import find_pairs
from entropic_scree._pairs.selection import select_features

__all__ = ["find_pairs", "mutual_information", "prune_columns", "select_features"]
