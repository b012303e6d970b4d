"""The thread count and progress settings of one call, passed to each of its stages."""

import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from entropic_scree import _native
from entropic_scree._runtime.blas import allocate_numpy_buffer, limit_blas_threads
from entropic_scree._runtime.console import is_stderr_interactive
from entropic_scree._runtime.progress import ProgressCallback, show_progress_bar

PROGRESS_DELAY_SECONDS = 2.0
# Read once, as OpenMP does: starting a local Dask cluster sets it to 1 in the client's process too.
_OMP_NUM_THREADS = os.environ.get("OMP_NUM_THREADS", "")


@dataclass(frozen=True)
class ExecutionContext:
    thread_count: int = 1
    show_progress_at: float | None = None
    """A time on the monotonic clock, or None to show no progress."""

    def track_stage(self, name: str) -> AbstractContextManager[ProgressCallback]:
        """Enter a named stage, which may report its completed fraction to the callback."""
        return show_progress_bar(name, self.show_progress_at)


@contextmanager
def create_execution_context(
    num_cores: int | None, progress: bool | None = False
) -> Iterator[ExecutionContext]:
    """Yield a context with at most `num_cores` threads, and limit BLAS to the same number."""
    thread_count = min(num_cores or _get_default_thread_count(), _native.count_available_cores())
    show_progress_at = None
    if progress:
        show_progress_at = time.monotonic()
    elif progress is None and is_stderr_interactive():
        show_progress_at = time.monotonic() + PROGRESS_DELAY_SECONDS
    with limit_blas_threads(thread_count):
        allocate_numpy_buffer()
        yield ExecutionContext(thread_count, show_progress_at)


def _get_default_thread_count() -> int:
    """Respect PYTHON_CPU_COUNT, and OMP_NUM_THREADS, which joblib and Dask set for workers."""
    cpu_count = os.process_cpu_count() or 1
    # OpenMP accepts one value per nesting level.
    outer_limit = _OMP_NUM_THREADS.partition(",")[0].strip()
    return min(cpu_count, int(outer_limit) or cpu_count) if outer_limit.isdecimal() else cpu_count
