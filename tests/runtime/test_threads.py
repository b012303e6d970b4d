"""Thread counts, and their effect on the process's BLAS limits."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import entropic_scree as es
from entropic_scree._runtime import (
    blas,
    create_execution_context,
    limit_blas_threads,
    load_scipy_blas,
    map_in_threads,
    threads,
)


def get_blas_thread_counts():
    return {library.get_num_threads() for library in blas.list_blas_libraries()}


def call_in(pool, function, *arguments):
    return pool.submit(function, *arguments).result()


@pytest.fixture(autouse=True)
def two_blas_threads():
    """Start from two threads, with no thread in control of OpenBLAS's limit."""
    load_scipy_blas()
    limiter = threadpool_limits(2, "blas")
    with threadpool_limits(None):
        pass
    yield
    with limiter:
        pass


@pytest.fixture
def other_thread():
    with ThreadPoolExecutor(1) as pool:
        yield pool


def test_overlapping_limits_are_restored_by_the_last_thread(other_thread):
    first, second = limit_blas_threads(1), limit_blas_threads(1)
    first.__enter__()
    call_in(other_thread, second.__enter__)
    first.__exit__(None, None, None)
    assert get_blas_thread_counts() == {1}
    call_in(other_thread, second.__exit__, None, None, None)
    assert get_blas_thread_counts() == {2}


def test_other_threads_can_limit_blas_after_a_call(other_thread):
    def get_limited_counts():
        with threadpool_limits(1):
            return get_blas_thread_counts()

    with limit_blas_threads(1):
        pass
    assert call_in(other_thread, get_limited_counts) == {1}


def test_program_limit_is_never_raised():
    with threadpool_limits(1), limit_blas_threads(2):
        assert get_blas_thread_counts() == {1}
    with limit_blas_threads(2), threadpool_limits(1):
        with limit_blas_threads(1):
            pass
        assert get_blas_thread_counts() == {1}
    assert get_blas_thread_counts() == {2}


def test_per_thread_limit_is_restored_by_each_thread(other_thread, monkeypatch):
    counts = {}
    library = SimpleNamespace(
        internal_api="mkl",
        filepath="libmkl_rt.so",
        get_num_threads=lambda: counts.get(blas.threading.get_ident(), 8),
        set_num_threads=lambda count: counts.update({blas.threading.get_ident(): count}),
    )
    monkeypatch.setattr(blas, "list_blas_libraries", lambda: [library])
    second = limit_blas_threads(3)
    with limit_blas_threads(1):
        call_in(other_thread, second.__enter__)
        assert sorted(counts.values()) == [1, 3]
    call_in(other_thread, second.__exit__, None, None, None)
    assert list(counts.values()) == [8, 8]


@pytest.mark.parametrize("spectrum", ["full", "leading"])
def test_one_core_applies_to_every_stage_and_to_later_uses(spectrum):
    table = np.random.default_rng(0).normal(size=(120, 600)).cumsum(axis=1)
    thread_counts = set()

    def record_thread_counts(frame, event, argument):
        path = frame.f_code.co_filename.replace("\\", "/")
        if event == "call" and ("numpy/linalg" in path or frame.f_code.co_name == "call_blas"):
            thread_counts.update(get_blas_thread_counts())
        if event == "call" and frame.f_code.co_name == "compute_pair_matrices":
            thread_counts.add(frame.f_locals["thread_count"])

    sys.setprofile(record_thread_counts)
    try:
        result = es.scree(table, num_cores=1, spectrum=spectrum).update(15, 15)
        assert result.measurement_loadings.shape[1] == 15
        result.groups(3)
    finally:
        sys.setprofile(None)
    assert thread_counts == {1}


@pytest.mark.parametrize(
    ("omp_value", "cpu_count", "num_cores", "expected"),
    [
        ("2", 8, None, 2),
        ("3,1", 8, None, 3),
        ("", 4, None, 4),
        ("0", 4, None, 4),
        ("all", 4, None, 4),
        ("16", 32, None, 8),
        ("1", 1, 6, 6),
    ],
)
def test_default_thread_count(monkeypatch, omp_value, cpu_count, num_cores, expected):
    monkeypatch.setattr("entropic_scree._runtime.context._OMP_NUM_THREADS", omp_value)
    monkeypatch.setattr(os, "process_cpu_count", lambda: cpu_count)  # reads PYTHON_CPU_COUNT
    monkeypatch.setattr(es._native, "count_available_cores", lambda: 8)
    with create_execution_context(num_cores) as context:
        assert context.thread_count == expected


@pytest.mark.skipif(sys.platform != "linux", reason="needs CPU affinity")
def test_default_thread_count_respects_affinity():
    allowed_cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed_cpus)})
    try:
        with create_execution_context(None) as context:
            assert context.thread_count == 1
    finally:
        os.sched_setaffinity(0, allowed_cpus)


def test_mapped_calls_keep_their_order_and_use_one_blas_thread():
    actual = map_in_threads(lambda index: (index, get_blas_thread_counts()), range(20), 3)
    assert actual == [(index, {1}) for index in range(20)]


def test_error_stops_the_mapped_calls():
    items = iter(range(1000))
    with pytest.raises(ZeroDivisionError):
        map_in_threads(lambda index: 1 / index, items, 2)
    assert next(items) < 10


def test_mapping_starts_no_thread_without_address_space(monkeypatch):
    def raise_memory_error(*_):
        raise MemoryError

    monkeypatch.setattr(threads, "check_address_space", raise_memory_error)
    assert map_in_threads(lambda _: threading.get_ident(), [0, 1], 2) == [threading.get_ident()] * 2
