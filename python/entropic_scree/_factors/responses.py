"""Aggregate counts of each column's states along its factor, for `plot_response`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._factors.coded import INTERVAL_COUNT, CodedTable
from entropic_scree._factors.encoding import ColumnEncoder
from entropic_scree._tables import Indices


@dataclass(frozen=True, eq=False)
class Responses:
    """Ordered as the columns of `encoders`, without their indicators."""

    encoders: tuple[ColumnEncoder, ...]
    factors: Indices
    counts: NDArray[np.uint32]
    """(columns, states, octiles of the score)."""
    positions: FloatArray
    """(factors, octiles): the mean score in each octile."""

    def find_column(self, label: Any) -> tuple[ColumnEncoder, int, int] | None:
        """Return a column's encoder, its index there, and its index in `counts`."""
        offset = 0
        for encoder in self.encoders:
            if label in (labels := encoder.labels.tolist()):
                return encoder, labels.index(label), offset + labels.index(label)
            offset += len(labels)
        return None


def count_responses(
    encoders: tuple[ColumnEncoder, ...], table: CodedTable, factors: Indices, scores: FloatArray
) -> Responses:
    """`table` has the unadjusted codes of the encoders' columns, on the rows of `scores`."""
    counts = table.count_by_interval(scores, factors).astype(np.uint32)
    octiles = np.array_split(np.sort(scores, axis=1), INTERVAL_COUNT, axis=1)
    positions = [octile.sum(axis=1) / max(octile.shape[1], 1) for octile in octiles]
    return Responses(encoders, factors, counts, np.array(positions).T.copy())
