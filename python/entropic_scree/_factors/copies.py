"""Detection of near-copies, whose shared error would pull a factor onto them."""

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._factors.coded import TINY, CodedTable
from entropic_scree._tables import Indices

_MIN_CORRELATION = 0.9
_MIN_RESIDUAL_CORRELATION = 0.15
_MAX_GROUP_SIZE = 48
"""A larger group outweighs a few copies."""


def find_near_copies(
    table: CodedTable, ordinal_values: FloatArray, groups: Indices
) -> dict[int, int]:
    """Map each near-copy to the first column that it copies.

    A near-copy correlates with that column far more than their group's other members imply.
    `groups` is -1 for the columns to ignore.
    """
    originals: dict[int, int] = {}
    for group in range(groups.max() + 1):
        members = np.flatnonzero(groups == group)
        if not 4 <= len(members) <= _MAX_GROUP_SIZE:
            continue
        part = table.take_columns(members)
        values = part.decode(ordinal_values[members])
        squares = values**2 @ (part.codes > 0).T
        correlations = values @ values.T / (np.sqrt(squares * squares.T) + TINY)
        is_close = np.abs(correlations) > _MIN_CORRELATION
        np.fill_diagonal(correlations, 0)
        for first, second in np.argwhere(np.triu(is_close, 1)).tolist():
            if members[first] in originals or members[second] in originals:
                continue
            # Under one factor, r(i, a) r(j, b) = r(i, j) r(a, b) for any other a and b.
            others = np.flatnonzero(~is_close[first] & ~is_close[second])
            among_others = correlations[np.ix_(others, others)]
            energy = (among_others**2).sum()
            implied = correlations[first, others] @ among_others @ correlations[second, others]
            residual = abs(correlations[first, second]) - abs(implied) / (energy + TINY)
            if energy > 50 / table.row_count and residual > _MIN_RESIDUAL_CORRELATION:
                originals[int(members[second])] = int(members[first])
    return originals
