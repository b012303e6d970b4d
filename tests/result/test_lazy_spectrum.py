"""Under the calibrated rule, the spectrum is computed on first use, once."""

import copy
import gc
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client

import entropic_scree as es
from block_tables import make_block_table
from entropic_scree import _pipeline
from entropic_scree._runtime import memory

TABLE = make_block_table([8, 6, 5], noise=3, rows=400)[0]


@pytest.fixture(params=["full", "leading"])
def result(request):
    return es.scree(TABLE, spectrum=request.param)


@pytest.fixture
def spectrum_calls(monkeypatch):
    calls, select_ranks = [], _pipeline.select_ranks

    def record_call(*arguments):
        calls.append(arguments)
        return select_ranks(*arguments)

    monkeypatch.setattr(_pipeline, "select_ranks", record_call)
    return calls


def test_factor_count_and_groups_need_no_spectrum(result):
    updated = copy.deepcopy(result).update(n_factors=4, bipolar_top_n=2)
    for candidate in result, updated:
        assert candidate.groups().nunique() == candidate.n_factors
        assert candidate.factor_count_range[0] <= candidate.n_factors
        assert len(candidate.representatives()) == candidate.n_factors
        assert len(candidate.neighbours("b1_0", 3)) == 3
        assert "factors" in repr(candidate)
    assert not result._fit.has_spectrum


def test_threads_and_updates_share_one_computation(result, spectrum_calls):
    results = [result, result.update(n_factors=2)] * 3
    with ThreadPoolExecutor(6) as pool:
        eigenvalues = list(pool.map(lambda candidate: candidate.raw_eigenvalues, results))
    assert len(spectrum_calls) == 1
    assert all(np.shares_memory(values, eigenvalues[0]) for values in eigenvalues)


def test_deferred_values_equal_the_published_rule_even_if_the_input_changes():
    values = TABLE.to_numpy(copy=True)
    expected = es.scree(values, rank_rule="published")
    result = es.scree(values, binning="published")
    neighbours = result.neighbours("V1")
    values[:] = 0

    np.testing.assert_array_equal(result.raw_eigenvalues, expected.raw_eigenvalues)
    assert result.similarity_matrix.equals(expected.similarity_matrix)
    np.testing.assert_allclose(neighbours, result.neighbours("V1"), rtol=0, atol=1e-15)


def test_interrupted_first_use_can_be_repeated(result, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(_pipeline, "select_ranks", interrupt)
        with pytest.raises(KeyboardInterrupt):
            result.summary()
    assert not result._fit.has_spectrum
    assert result.k_roots in (2, 3)


def test_first_use_checks_memory(result, monkeypatch):
    monkeypatch.setattr(memory, "_MAX_UNCHECKED_BYTES", 0)
    monkeypatch.setattr(memory, "get_available_bytes", lambda: 0)
    with pytest.raises(MemoryError, match="spectrum of 400 rows"):
        result.summary()


def test_first_use_shows_progress(capsys):
    result = es.scree(TABLE, progress=True)
    capsys.readouterr()
    assert result.k_roots
    assert "Counting pairs" in capsys.readouterr().err


def test_results_outlive_their_cluster(spectrum_calls):
    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with Client(processes=False, n_workers=1, **options) as client:
        read_early, read_late = (es.scree(TABLE, client=client) for _ in range(2))
        assert not spectrum_calls
        leading = es.scree(TABLE, spectrum="leading", client=client)
        assert leading._fit.has_spectrum
        expected = read_early.similarity_matrix
    assert read_late.similarity_matrix.equals(expected)
    np.testing.assert_allclose(leading.raw_eigenvalues, read_late.raw_eigenvalues[:20], atol=1e-5)


def test_call_allocates_no_dense_matrix():
    table = np.random.default_rng(0).normal(size=(30, 6000))
    es.scree(table[:, :400])  # imports are not part of the measurement
    gc.collect()
    tracemalloc.start()
    try:
        es.scree(table, check_collinearity=False)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 4 * 6000**2


def test_pickle_has_the_spectrum_and_does_not_grow_with_the_rows():
    short, tall = (es.scree(make_block_table([5, 5], rows=n)[0], num_bins=8) for n in (500, 50_000))
    assert len(pickle.dumps(tall)) < 1.2 * len(pickle.dumps(short))
    restored = pickle.loads(pickle.dumps(tall))
    assert restored._fit.codes is None
    assert restored.similarity_matrix.equals(tall.similarity_matrix)
