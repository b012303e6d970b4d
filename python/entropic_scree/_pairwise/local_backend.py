"""Counting in this process."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from entropic_scree._native import Codes
from entropic_scree._pairwise.backend import (
    COUNTING_STAGE,
    TiledMatrices,
    TileSpan,
    TileTask,
    create_matrix_task,
    list_tile_spans,
    scale_progress,
)
from entropic_scree._pairwise.matrices import (
    MatrixKind,
    PairMatrices,
    compute_pair_matrices,
    get_bytes_per_pair,
)
from entropic_scree._pairwise.tiles import SymmetricLinearOperator, Tile
from entropic_scree._runtime import ExecutionContext, ProgressCallback

TILE_EDGE = 4096


class LocalBackend:
    def __init__(self, context: ExecutionContext) -> None:
        self.context = context

    def map_tasks(self, function: Callable[..., Any], inputs: Iterable[Any]) -> Iterator[Any]:
        return map(function, inputs)

    def map_tiles[Result](
        self,
        create_task: Callable[[TileSpan], TileTask[Result]],
        left: Codes,
        right: Codes | None,
        max_edge: int,
        report: ProgressCallback,
    ) -> Iterator[tuple[TileSpan, Result]]:
        spans = list_tile_spans(left, right, max_edge)
        pair_count, completed = sum(span.pair_count for span in spans), 0.0
        for span in spans:
            share = span.pair_count / pair_count
            result = create_task(span)(
                left.take(span.rows),
                None if span.is_diagonal else (right or left).take(span.columns),
                thread_count=self.context.thread_count,
                report=scale_progress(report, completed, share),
            )
            completed += share
            report(completed)
            yield span, result

    def compute_dense_matrices(
        self, codes: Codes, kinds: Collection[MatrixKind], sparse_value: float = 0.0
    ) -> PairMatrices:
        with self.context.track_stage(COUNTING_STAGE) as report:
            return compute_pair_matrices(
                codes, None, kinds, self.context.thread_count, report, sparse_value=sparse_value
            )

    def compute_tiled_matrices(self, codes: Codes, kinds: Collection[MatrixKind]) -> TiledMatrices:
        tiles: dict[MatrixKind, list[Tile]] = {kind: [] for kind in kinds}
        sparse_pairs = 0
        with self.context.track_stage(COUNTING_STAGE) as report:
            create_task = create_matrix_task(kinds)
            for span, tile in self.map_tiles(create_task, codes, None, TILE_EDGE, report):
                for kind, cells in tile.matrices.items():
                    tiles[kind].append((span.rows.start, span.columns.start, cells))
                sparse_pairs += tile.sparse_pairs
        matrices = {
            kind: SymmetricLinearOperator.from_tiles(
                len(codes), tiles[kind], self.context.thread_count
            )
            for kind in kinds
        }
        return TiledMatrices(matrices, sparse_pairs)

    def estimate_tiled_bytes(self, column_count: int, kinds: Collection[MatrixKind]) -> int:
        cell_count = column_count * (column_count + min(column_count, TILE_EDGE)) // 2
        return get_bytes_per_pair(kinds) * cell_count
