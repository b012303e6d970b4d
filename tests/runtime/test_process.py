"""The package inside other programs: signals, threads, forks, imports and global state."""

import multiprocessing
import os
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest

import entropic_scree as es
from entropic_scree import _native
from entropic_scree._linalg import band
from entropic_scree._runtime import create_execution_context

# Wide enough for the band reduction.
TABLE = np.random.default_rng(0).normal(size=(120, 600)).cumsum(axis=1)


def compute_eigenvalues(num_cores=None):
    return es.scree(TABLE, num_cores=num_cores).raw_eigenvalues


def assert_expected_eigenvalues(results):
    np.testing.assert_allclose(results, [compute_eigenvalues()] * len(results), atol=1e-12)


def run_script(source):
    command = [sys.executable, "-c", textwrap.dedent(source)]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert process.returncode == 0, process.stderr
    return process


@pytest.fixture
def default_sigint_handler():
    """A job that a shell starts in the background ignores SIGINT."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("default_sigint_handler")
def test_interrupt_stops_counting(monkeypatch):
    """The signal comes from a Python thread, which could not run if the GIL were held."""
    count_pairs, outputs = _native.count_pairs, []

    def count_and_interrupt(*arguments, **options):
        threading.Timer(0.005, os.kill, [os.getpid(), signal.SIGINT]).start()
        outputs.append(count_pairs(*arguments, **options))

    table = np.random.default_rng(0).normal(size=(30_000, 500))
    monkeypatch.setattr(_native, "count_pairs", count_and_interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        es.scree(table, num_cores=1, check_collinearity=False)
    assert not outputs
    assert any(entry.name == "count_and_interrupt" for entry in caught.traceback)


@pytest.mark.skipif(sys.platform == "win32", reason="needs pthread_kill")
@pytest.mark.usefixtures("default_sigint_handler")
def test_interrupt_does_not_wait_for_the_tridiagonal_solver(monkeypatch):
    call_lapack, release, finished = band.call_lapack, threading.Event(), threading.Event()

    def block_and_interrupt(name, *arguments):
        if name != "dsterf":
            return call_lapack(name, *arguments)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        release.wait(30)
        finished.set()

    result = es.scree(TABLE)
    with monkeypatch.context() as patch:
        patch.setattr(band, "call_lapack", block_and_interrupt)
        with pytest.raises(KeyboardInterrupt):
            result.summary()
    assert not finished.is_set()
    release.set()
    assert_expected_eigenvalues([result.raw_eigenvalues])


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_child_forked_after_a_call_works():
    compute_eigenvalues()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert_expected_eigenvalues(pool.map_async(compute_eigenvalues, [None] * 2).get(60))


def test_joblib_workers_respect_their_thread_limit_and_return_whole_results():
    def analyze_table():
        with create_execution_context(None) as context:
            return context.thread_count, es.scree(TABLE)

    with joblib.parallel_config("loky", inner_max_num_threads=1):
        ((thread_count, result),) = joblib.Parallel(2)([joblib.delayed(analyze_table)()])
    assert thread_count == 1
    assert_expected_eigenvalues([result.raw_eigenvalues])


def test_overlapping_calls_agree():
    with ThreadPoolExecutor(4) as pool:
        assert_expected_eigenvalues(list(pool.map(compute_eigenvalues, [1, 2, None, 1])))


def test_import_is_light_and_a_call_changes_no_global_state():
    process = run_script("""
        import os, random, signal, sys, threading, warnings
        import numpy as np
        import entropic_scree as es

        assert not (loaded := {"scipy", "narwhals", "psutil", "tqdm"} & set(sys.modules)), loaded

        from entropic_scree._runtime import blas
        with blas.limit_blas_threads(1):
            blas.load_scipy_blas()
            assert {library.get_num_threads() for library in blas.list_blas_libraries()} == {1}

        import scipy.sparse, scipy.special  # importing these adds warning filters

        def get_state():
            return repr([
                random.getstate(), np.random.get_state(), np.geterr(), warnings.filters,
                dict(os.environ), signal.getsignal(signal.SIGINT), threading.active_count(),
            ])

        expected = get_state()
        table = np.random.default_rng(0).normal(size=(700, 600))
        es.scree(table).k_roots, es.scree(table, spectrum="leading").k_roots
        es.mutual_information(table)
        assert get_state() == expected
        assert not {"matplotlib", "sklearn", "distributed", "polars"} & set(sys.modules)
    """)
    assert process.stdout == process.stderr == ""
