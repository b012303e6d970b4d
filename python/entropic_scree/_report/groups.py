"""The groups of a fit as column indices, in the order in which they are shown."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from entropic_scree._grouping import select_representatives
from entropic_scree._result import Fit
from entropic_scree._tables import Indices

type GroupChoice = int | pd.Series[Any] | Mapping[Any, Any] | None
"""The `groups` argument of a plot: a group count, or a group for each column name."""

DEFAULT_LABEL_COUNT = 25
"""The number of columns that a map labels by default."""


@dataclass(frozen=True)
class RankedGroups:
    members: list[Indices]
    """For each group, the indices of its columns, most central first."""
    ungrouped: Indices


def rank_group_members(fit: Fit, group_count: int | None = None) -> RankedGroups:
    """Return `groups(group_count)`. With no count and no factor, every column is ungrouped."""
    indices = np.arange(len(fit.labels))
    if group_count is None and not fit.n_factors:
        return RankedGroups([], indices)
    names = select_representatives(fit, group_count, len(indices))
    grouped = fit.labels.to_flat_index().get_indexer(pd.Index(names, tupleize_cols=False))
    starts = np.flatnonzero(np.diff(names.index, prepend=0))
    return RankedGroups(np.split(grouped, starts)[1:], np.delete(indices, grouped))
