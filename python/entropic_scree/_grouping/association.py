"""Chance-corrected association between retained columns, from the similarities in a result."""

import math

import numpy as np
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._native import scores as native
from entropic_scree._result import Fit
from entropic_scree._tables import Indices

_BLOCK_CELLS = 2**20


class AssociationMatrix:
    """Blocks of the excess matrix, on a scale close to |correlation|."""

    def __init__(self, fit: Fit, thread_count: int) -> None:
        self._fit, self._thread_count = fit, thread_count
        self._counts = [counts.astype(np.uint32) for counts in fit.bin_distributions]
        self._freedoms = np.array([len(counts) - 1.0 for counts in self._counts])
        self._observed_counts = np.array([counts.sum() for counts in self._counts], np.float64)
        self._row_count = fit.preparation_info.analyzed_rows

    def compute_block(self, rows: Indices, columns: Indices) -> FloatArray:
        """A column's association with itself is 0, as is that of a pair with few common rows."""
        block = np.array(self._fit.compute_similarities(rows, columns), order="C")
        is_unknown = (block < 1e-12) | (rows[:, None] == columns)
        left, right = ([self._counts[index] for index in side] for side in (rows, columns))
        native.convert_similarity_to_excess(block, left, right, self._row_count, self._thread_count)
        block[is_unknown] = 0
        return np.tanh(math.sqrt(2) * block, out=block)

    def find_significant(
        self, block: FloatArray, rows: Indices, columns: Indices
    ) -> NDArray[np.bool_]:
        """Whether each entry exceeds what chance would give any pair, by a χ² tail bound."""
        common_counts = np.outer(
            self._observed_counts[rows], self._observed_counts[columns] / self._row_count
        )
        tail = math.log(100 * self._fit.column_count**2)
        bounds = np.sqrt(np.outer(self._freedoms[rows], self._freedoms[columns] * tail)) + tail
        return np.asarray(block > np.tanh(np.sqrt(2 * bounds / common_counts)))


def split_rows(rows: Indices, column_count: int) -> list[Indices]:
    """Split `rows` so that a block against `column_count` columns stays small."""
    height = max(64, _BLOCK_CELLS // column_count)
    return np.split(rows, range(height, len(rows), height))
