"""The interface between an analysis and the processes that encode and count its columns."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple, Protocol

from entropic_scree._native import Codes
from entropic_scree._pairwise.matrices import MatrixKind, PairMatrices, compute_pair_matrices
from entropic_scree._pairwise.tiles import (
    SymmetricLinearOperator,
    count_tile_pairs,
    list_triangle_tiles,
    split_range,
)
from entropic_scree._runtime import ExecutionContext, ProgressCallback

COUNTING_STAGE = "Counting pairs"


class TileSpan(NamedTuple):
    """The column indices on each side of a tile."""

    rows: range
    columns: range
    is_diagonal: bool
    """Whether both sides are the same columns."""

    @property
    def pair_count(self) -> float:
        if self.is_diagonal:
            return count_tile_pairs(self.rows, self.columns)
        return len(self.rows) * len(self.columns)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.rows.start, self.rows.stop), slice(self.columns.start, self.columns.stop)


class TileTask[Result](Protocol):
    """A picklable computation on `left` against `right`, or within `left` if `right` is None."""

    def __call__(
        self, left: Codes, right: Codes | None, /, *, thread_count: int, report: ProgressCallback
    ) -> Result: ...


class TiledMatrices(NamedTuple):
    matrices: dict[MatrixKind, SymmetricLinearOperator]
    sparse_pairs: int


class ComputeBackend(Protocol):
    """Implemented by `LocalBackend` and `DaskBackend`."""

    context: ExecutionContext

    def map_tasks(self, function: Callable[..., Any], inputs: Iterable[Any]) -> Iterator[Any]:
        """Like `map`, for a picklable function that takes `thread_count` as a keyword."""

    def map_tiles[Result](
        self,
        create_task: Callable[[TileSpan], TileTask[Result]],
        left: Codes,
        right: Codes | None,
        max_edge: int,
        report: ProgressCallback,
    ) -> Iterator[tuple[TileSpan, Result]]:
        """Run a task on each tile of `left` against `right`, or of one triangle of `left`.

        A tile has at most `max_edge` columns on each side. Results arrive in any order.
        """

    def compute_dense_matrices(
        self, codes: Codes, kinds: Collection[MatrixKind], sparse_value: float = 0.0
    ) -> PairMatrices:
        """Compute square matrices in this process's memory."""

    def compute_tiled_matrices(self, codes: Codes, kinds: Collection[MatrixKind]) -> TiledMatrices:
        """Compute matrices that store each pair once."""

    def estimate_tiled_bytes(self, column_count: int, kinds: Collection[MatrixKind]) -> int:
        """Return the memory that `compute_tiled_matrices` uses in this process."""


def list_tile_spans(
    left: Codes, right: Codes | None, max_edge: int, min_tile_count: int = 1
) -> list[TileSpan]:
    """Split the pairs into tiles: at least `min_tile_count`, if there are enough columns."""

    def split_columns(codes: Codes, min_part_count: float) -> list[range]:
        return split_range(len(codes), math.ceil(max(min_part_count, len(codes) / max_edge)))

    if right is None:
        parts = split_columns(left, math.sqrt(2 * min_tile_count - 1))
        return [TileSpan(*sides, sides[0] == sides[1]) for sides in list_triangle_tiles(parts)]
    right_parts = split_columns(right, math.isqrt(min_tile_count * len(right) // len(left)) or 1)
    left_parts = split_columns(left, min_tile_count / len(right_parts))
    return [TileSpan(*sides, False) for sides in product(left_parts, right_parts)]


def create_matrix_task(
    kinds: Collection[MatrixKind], sparse_value: float = 0.0
) -> Callable[[TileSpan], TileTask[PairMatrices]]:
    """Return the `create_task` argument that computes these kinds of matrix for each tile."""
    task = partial(compute_pair_matrices, kinds=list(kinds), sparse_value=sparse_value)
    return lambda span: task


def scale_progress(report: ProgressCallback, start: float, share: float) -> ProgressCallback:
    """Return the callback of a step that starts at fraction `start` and is `share` of the work."""
    return lambda fraction: report(start + share * fraction)
