"""Counting on the workers of a Dask cluster.

Nothing is scattered, because scattered data is lost with its worker. Every input is a task
argument, so the scheduler can repeat any step. Each task uses one core, as Dask runs one task
in each thread.
"""

import functools
import itertools
import math
import weakref
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import numpy as np
from distributed import Client, Future, as_completed, get_worker
from numpy.typing import NDArray

from entropic_scree import _native
from entropic_scree._arrays import FloatArray
from entropic_scree._native import Codes
from entropic_scree._pairwise.backend import (
    COUNTING_STAGE,
    TiledMatrices,
    TileSpan,
    TileTask,
    create_matrix_task,
    list_tile_spans,
)
from entropic_scree._pairwise.matrices import DTYPES, MatrixKind, PairMatrices
from entropic_scree._pairwise.tiles import SymmetricLinearOperator
from entropic_scree._runtime import ExecutionContext, ProgressCallback

# Dask recommends that a task's arguments stay under 10 MB.
_MAX_CHUNK_BYTES = 8 * 2**20
_MAX_TILE_EDGE = 8192
# Enough tiles that the workers finish at nearly the same time.
_TILES_PER_THREAD = 12


class DaskBackend:
    def __init__(self, client: Client, context: ExecutionContext) -> None:
        self.context = context
        self._client: Any = client
        self._futures: weakref.WeakSet[Future[Any]] = weakref.WeakSet()
        # Feature selection counts one table many times, so its parts stay on the workers.
        self._uploaded_codes: Codes | None = None
        self._uploaded_parts: dict[range, Any] = {}

    def close(self) -> None:
        """Cancel every task and release all data, even those that a traceback still refers to."""
        if self._client.status == "running":
            self._client.cancel(list(self._futures))

    def map_tasks(self, function: Callable[..., Any], inputs: Iterable[Any]) -> Iterator[Any]:
        single_threaded = functools.partial(function, thread_count=1)
        pending = deque(self._submit(single_threaded, argument) for argument in inputs)
        while pending:
            yield pending.popleft().result()

    def map_tiles[Result](
        self,
        create_task: Callable[[TileSpan], TileTask[Result]],
        left: Codes,
        right: Codes | None,
        max_edge: int,
        report: ProgressCallback,
    ) -> Iterator[tuple[TileSpan, Result]]:
        for span, future in self._run_tiles(create_task, left, right, max_edge, report):
            yield span, future.result()
            future.release()

    def compute_dense_matrices(
        self, codes: Codes, kinds: Collection[MatrixKind], sparse_value: float = 0.0
    ) -> PairMatrices:
        matrices = {kind: np.empty((len(codes), len(codes)), DTYPES[kind]) for kind in kinds}
        sparse_pairs = 0
        create_task = create_matrix_task(kinds, sparse_value)
        with self.context.track_stage(COUNTING_STAGE) as report:
            for span, tile in self.map_tiles(create_task, codes, None, _MAX_TILE_EDGE, report):
                for kind, cells in tile.matrices.items():
                    matrices[kind][span.slices] = matrices[kind].T[span.slices] = cells
                sparse_pairs += tile.sparse_pairs
        return PairMatrices(matrices, sparse_pairs)

    def compute_tiled_matrices(self, codes: Codes, kinds: Collection[MatrixKind]) -> TiledMatrices:
        with self.context.track_stage(COUNTING_STAGE) as report:
            completed = self._run_tiles(
                create_matrix_task(kinds), codes, None, _MAX_TILE_EDGE, report
            )
            # Sorted, so that the order of summation does not depend on which tile finished first.
            tiles = sorted((span.rows.start, span.columns.start, tile) for span, tile in completed)
        sparse_counts = [self._submit(_get_sparse_pairs, tile) for *_, tile in tiles]

        def multiply(kind: MatrixKind, block: FloatArray) -> FloatArray:
            vectors = self._submit(_join_chunks, *self._upload_chunks(block))
            parts = [self._submit(_multiply_tile, *tile, kind, vectors) for tile in tiles]
            product = np.zeros(block.shape)
            for start, part in itertools.chain(*self._client.gather(parts)):
                product[start : start + len(part)] += part
            return product

        matrices = {
            kind: SymmetricLinearOperator(len(codes), functools.partial(multiply, kind))
            for kind in kinds
        }
        return TiledMatrices(matrices, sum(self._client.gather(sparse_counts)))

    def estimate_tiled_bytes(self, column_count: int, kinds: Collection[MatrixKind]) -> int:
        return 0

    def _run_tiles(
        self,
        create_task: Callable[[TileSpan], TileTask[Any]],
        left: Codes,
        right: Codes | None,
        max_edge: int,
        report: ProgressCallback,
    ) -> Iterator[tuple[TileSpan, Any]]:
        """Yield each tile's future as it finishes."""
        min_tile_count = _TILES_PER_THREAD * max(1, sum(self._client.nthreads().values()))
        spans = list_tile_spans(left, right, min(max_edge, _MAX_TILE_EDGE), min_tile_count)
        if left is not self._uploaded_codes:
            self._uploaded_codes, self._uploaded_parts = left, {}
        right_parts = self._uploaded_parts if right is None else {}

        def upload_part(parts: dict[range, Any], codes: Codes, indices: range) -> Any:
            # A part is uploaded when a tile first needs it, so that counting starts meanwhile.
            if indices not in parts:
                parts[indices] = self._upload_codes(codes.take(indices))
            return parts[indices]

        futures = {}
        for order, span in enumerate(spans):
            sides = (
                upload_part(self._uploaded_parts, left, span.rows),
                None if span.is_diagonal else upload_part(right_parts, right or left, span.columns),
            )
            futures[self._submit(_run_task, create_task(span), *sides, priority=-order)] = span
        pair_count, completed_count = sum(span.pair_count for span in spans), 0.0
        for future in as_completed(futures, loop=self._client.loop):  # type: ignore[no-untyped-call]
            if future.status in ("error", "cancelled"):
                future.result()  # raises the cause
            completed_count += futures[future].pair_count
            report(completed_count / pair_count)
            yield futures[future], future

    def _upload_codes(self, codes: Codes) -> Any:
        # As arrays, which the scheduler forwards without deserialising them.
        *layout, data = codes.__getnewargs__()
        return self._submit(_join_codes, *layout, *self._upload_chunks(data))

    def _upload_chunks(self, array: NDArray[Any]) -> list[Any]:
        chunks = np.array_split(array, math.ceil(array.nbytes / _MAX_CHUNK_BYTES))
        return [self._submit(np.asarray, chunk) for chunk in chunks]

    def _submit(self, function: Callable[..., Any], *arguments: Any, priority: int = 0) -> Any:
        future = self._client.submit(function, *arguments, pure=False, priority=priority)
        self._futures.add(future)
        return future


def _join_chunks(*chunks: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate(chunks)


def _join_codes(n_rows: int, states: NDArray[Any], lengths: NDArray[Any], *chunks: Any) -> Codes:
    return Codes(n_rows, states, lengths, _join_chunks(*chunks))


def _run_task[Result](task: TileTask[Result], left: Codes, right: Codes | None) -> Result:
    worker = get_worker()
    task_state = worker.state.tasks[worker.get_current_task()]

    def raise_if_cancelled(fraction: float) -> None:
        # Dask cannot interrupt a running task, so the task polls its own state.
        if task_state.state == "cancelled":
            raise InterruptedError("The analysis was cancelled.")

    return task(left, right, thread_count=1, report=raise_if_cancelled)


def _get_sparse_pairs(tile: PairMatrices) -> int:
    return tile.sparse_pairs


def _multiply_tile(
    first_row: int, first_column: int, tile: PairMatrices, kind: MatrixKind, block: FloatArray
) -> list[tuple[int, FloatArray]]:
    """Return the row ranges that one tile adds to a product, each with its first row."""
    # A tile that was received from another worker may be unaligned.
    cells = np.require(tile.matrices[kind], requirements=["C", "A"])
    product = _native.multiply_tiles([(first_row, first_column, cells)], block, 1)
    lengths = {first_row: cells.shape[0], first_column: cells.shape[1]}
    return [(start, product[start : start + length].copy()) for start, length in lengths.items()]
