"""BLAS thread limits and work buffers.

Most libraries have one limit per process, so overlapping calls share it: the lowest limit applies,
and the last call to finish restores the original. MKL and OpenMP builds have one limit per thread.

OpenBLAS exits the process if it cannot map a work buffer. It keeps its buffers, so they are mapped
in advance, after a check of the address space.
"""

import functools
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from entropic_scree._runtime.memory import check_address_space

_BUFFER_BYTES = 32 * 2**20
# Loading SciPy maps its shared libraries, and a buffer and a stack for each BLAS thread.
_SCIPY_LIBRARY_BYTES, _BYTES_PER_BLAS_THREAD = 160 * 2**20, 40 * 2**20
# Smaller products bypass the buffer.
_MIN_BUFFERED_SIZE = 128
_REMEDY = "Raise the limit on address space (ulimit -v)."


class _Request(NamedTuple):
    thread_id: int
    thread_count: int


class _Override(NamedTuple):
    original_count: int
    applied_count: int


_lock = threading.Lock()
_requests: list[_Request] = []
# Keyed by library path and, where the limit is per thread, by thread ID.
_overrides: dict[tuple[str, int | None], _Override] = {}


@contextmanager
def limit_blas_threads(thread_count: int) -> Iterator[None]:
    """Limit every loaded BLAS library to at most `thread_count` threads."""
    request = _Request(threading.get_ident(), thread_count)
    with _lock:
        _requests.append(request)
    try:
        with _lock:
            _apply_limits()
        yield
    finally:
        with _lock:
            _requests.remove(request)
            _apply_limits()


@functools.cache
def allocate_numpy_buffer() -> None:
    check_address_space(_BUFFER_BYTES, "NumPy's BLAS", _REMEDY)
    np.matmul(*np.ones((2, _MIN_BUFFERED_SIZE, _MIN_BUFFERED_SIZE)))


@functools.cache
def load_scipy_blas() -> None:
    """Load SciPy's BLAS, which is separate from NumPy's, and apply the active limits to it."""
    required_bytes = _BUFFER_BYTES
    if "scipy.linalg.blas" not in sys.modules:
        thread_count = os.process_cpu_count() or 1
        required_bytes += _SCIPY_LIBRARY_BYTES + _BYTES_PER_BLAS_THREAD * thread_count
    check_address_space(required_bytes, "SciPy's BLAS", _REMEDY)
    from scipy.linalg import blas

    with _lock:
        _apply_limits()
    blas.dgemm(1.0, *np.ones((2, _MIN_BUFFERED_SIZE, _MIN_BUFFERED_SIZE)))


def get_blas_thread_count() -> int:
    """Return the number of threads that BLAS may currently use."""
    return min((library.get_num_threads() for library in list_blas_libraries()), default=1)


def list_blas_libraries() -> list[Any]:
    """Return threadpoolctl's controller for each loaded BLAS library."""
    return list(_get_controller().lib_controllers)


def _get_controller() -> Any:
    return _scan_libraries("scipy.linalg.blas" in sys.modules)


@functools.cache
def _scan_libraries(is_scipy_loaded: bool) -> Any:
    """A scan takes milliseconds, so it is repeated only after SciPy has loaded its BLAS."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _apply_limits() -> None:
    for library in list_blas_libraries():
        is_per_thread = library.internal_api == "mkl" or (
            getattr(library, "threading_layer", None) == "openmp"
        )
        scope = threading.get_ident() if is_per_thread else None
        current_count = library.get_num_threads()
        override = _overrides.pop((library.filepath, scope), None)
        # If the count is not the one applied here, the program has changed it since.
        is_overridden = override is not None and override.applied_count == current_count
        original_count = override.original_count if override and is_overridden else current_count
        limits = [count for thread_id, count in _requests if scope in (None, thread_id)]
        target_count = min([original_count, *limits])
        if target_count != current_count:
            # The thread that sets OpenBLAS's limit has exclusive control of it until its outermost
            # limiter exits. This limiter selects no library, so it only releases that control.
            with _get_controller().select(user_api=[]).limit():
                library.set_num_threads(target_count)
            current_count = library.get_num_threads()
        if current_count != original_count:
            _overrides[library.filepath, scope] = _Override(original_count, current_count)


def _reset_after_fork() -> None:
    """Drop the lock and the requests of threads that the child does not have."""
    _requests[:] = [request for request in _requests if request.thread_id == threading.get_ident()]
    _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_reset_after_fork
    )
