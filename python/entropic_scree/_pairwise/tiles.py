"""Symmetric matrices that are known only by their products with vectors."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from entropic_scree import _native
from entropic_scree._arrays import FloatArray

Tile = tuple[int, int, NDArray[np.float16] | NDArray[np.float32]]
"""First row, first column and cells. An off-diagonal tile also represents its transpose."""


@dataclass(frozen=True)
class SymmetricLinearOperator:
    size: int
    multiply: Callable[[FloatArray], FloatArray]

    @classmethod
    def from_tiles(
        cls, size: int, tiles: Sequence[Tile], thread_count: int
    ) -> SymmetricLinearOperator:
        return cls(size, lambda block: _native.multiply_tiles(tiles, block, thread_count))

    def __matmul__(self, block: FloatArray) -> FloatArray:
        return self.multiply(block)

    def centred(self) -> SymmetricLinearOperator:
        """The double-centred matrix."""

        def centre(block: FloatArray) -> FloatArray:
            return np.asarray(block - block.mean(axis=0))

        return SymmetricLinearOperator(self.size, lambda block: centre(self @ centre(block)))


def split_range(size: int, part_count: int) -> list[range]:
    """Split `range(size)` into at most `part_count` ranges of nearly equal length."""
    edges = sorted({size * part // part_count for part in range(part_count + 1)})
    return [range(start, stop) for start, stop in itertools.pairwise(edges)]


def list_triangle_tiles(parts: Sequence[range]) -> list[tuple[range, range]]:
    """The tiles that hold each pair once. Those on the diagonal cost half, and come last."""
    return [*itertools.combinations(parts, 2), *((part, part) for part in parts)]


def count_tile_pairs(rows: range, columns: range) -> float:
    return len(rows) * len(columns) / (2 if rows == columns else 1)
