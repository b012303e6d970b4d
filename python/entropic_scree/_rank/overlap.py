"""The check that missing values do not split the columns into sets with no common rows."""

from typing import Any

import numpy as np
import pandas as pd

from entropic_scree._native import Codes
from entropic_scree._validation import format_labels

_MIN_SET_SIZE = 3


def check_columns_overlap(codes: Codes, labels: pd.Index[Any]) -> None:
    """Raise ValueError if two sets, each large enough for a factor, are never observed together."""
    missing_counts = codes.count_missing()
    if missing_counts.min() + missing_counts.max() < codes.n_rows:
        return
    state_counts, sets = codes.count_states(), []
    remaining = np.argsort(missing_counts, kind="stable").tolist()
    while len(remaining) >= _MIN_SET_SIZE:
        members = [remaining.pop(0)]
        is_covered = codes.get_column(members[0]) < state_counts[members[0]]
        previous_count = 0
        while previous_count < len(members):
            previous_count, unreached = len(members), []
            for column in remaining:
                is_observed = codes.get_column(column) < state_counts[column]
                if (is_observed & is_covered).any():
                    is_covered |= is_observed
                    members.append(column)
                else:
                    unreached.append(column)
            remaining = unreached
        if len(members) >= _MIN_SET_SIZE:
            sets.append(labels[sorted(members)].tolist())
    if len(sets) > 1:
        raise ValueError(
            f"The columns {format_labels(sets[0])} are never observed together with "
            f"{format_labels(sets[1])}. With no common rows, it is unknown whether the two sets "
            "measure the same factors. Analyse each set on its own rows, or add columns that "
            "both sets of rows have."
        )
