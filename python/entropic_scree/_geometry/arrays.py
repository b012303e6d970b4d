"""Blockwise passes over rows, and norms that neither overflow nor underflow."""

from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._runtime import map_in_threads
from entropic_scree._runtime.blas import get_blas_thread_count

EPSILON = float(np.finfo(np.float64).eps)
# Not a power of two, or the columns of a column-major block would compete for one cache set.
_PANEL_ROWS, _PANEL_COLUMNS = 504, 16
_BLOCK_ROWS, _BLOCK_COLUMNS = 16 * _PANEL_ROWS, 50
_MAX_PANELS = 7
_MIN_THREADED_BLOCKS = 8
_MAX_THREADED_COLUMNS = 256


def map_row_blocks[T](function: Callable[[slice], T], shape: tuple[int, ...]) -> Iterable[T]:
    """Apply `function` to each block of rows, and return the results in order.

    Threaded BLAS does not speed up a narrow block, so such blocks run on a thread pool instead.
    """
    block_row_count = _BLOCK_ROWS * max(1, _BLOCK_COLUMNS // shape[1])
    blocks = [
        slice(start, start + block_row_count) for start in range(0, shape[0], block_row_count)
    ]
    if len(blocks) < _MIN_THREADED_BLOCKS or shape[1] > _MAX_THREADED_COLUMNS:
        return map(function, blocks)
    thread_count = get_blas_thread_count()
    # With one task for each block, GIL contention would dominate.
    batch_size = -(-len(blocks) // (4 * thread_count))
    batches = [blocks[start : start + batch_size] for start in range(0, len(blocks), batch_size)]
    return chain.from_iterable(map_in_threads(lambda batch: list(map(function, batch)), batches))


def subtract_row(block: FloatArray, row: FloatArray) -> FloatArray:
    """Return `block - row`, or `block` itself if `row` is zero."""
    if not row.any():
        return block
    if len(block) % _PANEL_ROWS or not block.flags.c_contiguous:
        return block - row
    # NumPy is slow to broadcast over short rows.
    tiled = np.tile(row, _PANEL_ROWS)
    return (block.reshape(-1, len(tiled)) - tiled).reshape(block.shape)


def compute_lower_gram(block: FloatArray) -> FloatArray:
    """Return a matrix whose lower triangle is that of blockᵀ block.

    BLAS multiplies small panels without first repacking them, which saves a third of the time.
    """
    row_count, column_count = block.shape
    if row_count % _PANEL_ROWS or not 1 < column_count / _PANEL_COLUMNS <= _MAX_PANELS:
        return np.asarray(block.T @ block)
    stack = block.reshape(-1, _PANEL_ROWS, column_count)
    gram = np.zeros((column_count, column_count))
    for start in range(0, column_count, _PANEL_COLUMNS):
        panel = slice(start, start + _PANEL_COLUMNS)
        gram[start:, panel] = (stack[:, :, start:].mT @ stack[:, :, panel]).sum(axis=0)
    return gram


def compute_binary_scale(values: FloatArray, axis: int | None = None) -> FloatArray:
    """Return a power of two near the largest magnitude. Dividing by it is exact."""
    max_magnitude = np.maximum(values.max(axis=axis, initial=0), -values.min(axis=axis, initial=0))
    return np.asarray(np.ldexp(1.0, np.frexp(max_magnitude)[1] - 1))


def compute_row_norms(vectors: FloatArray) -> FloatArray:
    """Return the Euclidean norm of each row."""
    scale = compute_binary_scale(vectors, axis=1)
    scaled = vectors / scale[:, None]
    return np.asarray(scale * np.sqrt(np.einsum("ij,ij->i", scaled, scaled)))


def compute_norm(vector: FloatArray) -> float:
    return float(compute_row_norms(vector[None])[0])


def divide_or_zero(numerators: FloatArray, denominators: FloatArray | float) -> FloatArray:
    """Divide, with a result of 0 where the denominator is 0."""
    return np.asarray(numerators / np.where(denominators == 0, np.inf, denominators))
