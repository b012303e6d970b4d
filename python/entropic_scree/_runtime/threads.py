"""A thread pool for NumPy and LAPACK calls that are too small to gain from BLAS's own threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from entropic_scree._runtime.blas import get_blas_thread_count, limit_blas_threads
from entropic_scree._runtime.memory import check_address_space

# A stack, and a work buffer in each of NumPy's and SciPy's BLAS, which exit if they cannot map one.
_BYTES_PER_THREAD = (8 + 2 * 32) * 2**20


def map_in_threads[T, U](
    function: Callable[[T], U], items: Iterable[T], thread_count: int | None = None
) -> list[U]:
    """Apply `function` on threads: by default, as many as BLAS may use.

    Only the calling thread advances `items`, and it stays a few items ahead of the results. Ctrl-C
    waits for the calls that have started, so each must be short.
    """
    thread_count = thread_count or get_blas_thread_count()
    try:
        check_address_space(thread_count * _BYTES_PER_THREAD, "Starting threads", "")
    except MemoryError:
        thread_count = 1
    if thread_count == 1:
        return list(map(function, items))
    pool = ThreadPoolExecutor(thread_count)
    # Some BLAS libraries have one limit for each thread.
    limited_function = limit_blas_threads(1)(function)
    with limit_blas_threads(1):
        try:
            return list(pool.map(limited_function, items, buffersize=2 * thread_count))
        finally:
            pool.shutdown(cancel_futures=True)
