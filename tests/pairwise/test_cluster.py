"""A Dask cluster of two worker processes on loopback."""

import time

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster

import entropic_scree as es
from block_tables import MIXED, make_block_table
from entropic_scree._pairwise import dask_backend

TABLE = make_block_table([30, 20, 10], kinds=MIXED, noise=10, rows=500)[0]


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def assert_no_tasks_remain(client):
    def count_remaining():
        held = client.run(lambda dask_worker: len(dask_worker.data) + len(dask_worker.state.tasks))
        return len(client.cluster.scheduler.tasks) + sum(held.values())

    deadline = time.monotonic() + 30
    while count_remaining() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert count_remaining() == 0


def run_after_tile(monkeypatch, tile_number, action):
    """Run `action` when the client has received this many tiles. Return the list of tiles."""
    run_tiles, spans = dask_backend.DaskBackend._run_tiles, []

    def run_and_record(*arguments):
        for span, future in run_tiles(*arguments):
            spans.append(span)
            if len(spans) == tile_number:
                action()
            yield span, future

    monkeypatch.setattr(dask_backend.DaskBackend, "_run_tiles", run_and_record)
    return spans


def test_dense_matrix_is_identical_on_a_cluster(client, monkeypatch):
    monkeypatch.setattr(dask_backend, "_MAX_CHUNK_BYTES", 5000)
    table = TABLE.mask(np.random.default_rng(0).random(TABLE.shape) < 0.6)
    expected, actual = es.scree(table), es.scree(table, client=client)
    assert actual.similarity_matrix.equals(expected.similarity_matrix)
    assert actual.preparation_info == expected.preparation_info
    assert actual.preparation_info.sparse_pairs > 0
    np.testing.assert_allclose(
        actual.calibration.eigenvalues, expected.calibration.eigenvalues, rtol=1e-4
    )
    assert_no_tasks_remain(client)


@pytest.mark.parametrize("columns", [1, 2, 70])
def test_workers_read_parquet(client, tmp_path, columns):
    TABLE.iloc[:, :columns].to_parquet(path := tmp_path / "table.parquet")
    expected = es.mutual_information(TABLE.iloc[:, :columns])
    assert es.mutual_information(path, client=client).equals(expected)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (es.find_pairs, {}),
        (es.find_pairs, {"top_k": 2, "given": TABLE.columns[1]}),
        (es.find_pairs, {"top_k": 2, "other": TABLE.columns[:3]}),
        (es.mutual_information, {"given": TABLE.columns[1], "bias_correction": True}),
        (es.prune_columns, {"max_association": 0.5}),
        (es.select_features, {"target": TABLE.columns[0], "n_features": 4}),
    ],
)
def test_calls_on_pairs_match_local_results(client, tmp_path, function, arguments):
    TABLE.to_parquet(path := tmp_path / "table.parquet")
    actual = function(path, **arguments, client=client)
    pd.testing.assert_frame_equal(actual, function(TABLE, **arguments), rtol=1e-4, atol=1e-6)
    assert_no_tasks_remain(client)


def test_leading_spectrum_outlives_the_cluster_tasks(client):
    expected, actual = (
        es.scree(TABLE, spectrum="leading", client=backend) for backend in (None, client)
    )
    assert_no_tasks_remain(client)
    assert (actual.n_factors, actual.k_roots) == (expected.n_factors, expected.k_roots)
    np.testing.assert_allclose(actual.raw_eigenvalues, expected.raw_eigenvalues, atol=1e-9)
    assert actual.groups().equals(expected.groups())
    assert actual.similarity_matrix.equals(expected.similarity_matrix)


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_interruption_cancels_every_task(client, monkeypatch, error):
    def raise_error():
        raise error

    run_after_tile(monkeypatch, 2, raise_error)
    # `caught` keeps the traceback, and with it every future, alive.
    with pytest.raises(error) as caught:
        es.scree(TABLE, spectrum="leading", client=client)
    assert_no_tasks_remain(client)
    assert caught.traceback


def test_invalid_table_gives_the_same_error(client, tmp_path):
    TABLE.assign(broken=np.inf).to_parquet(path := tmp_path / "table.parquet")
    with pytest.raises(ValueError, match="'broken'"):
        es.scree(path, client=client)
    assert_no_tasks_remain(client)


@pytest.mark.parametrize(("spectrum", "tile_count"), [("full", 3), ("leading", 15)])
def test_killing_a_worker_changes_nothing(client, monkeypatch, spectrum, tile_count):
    client.wait_for_workers(2)
    expected = es.scree(TABLE, spectrum=spectrum, client=client)
    worker_process = psutil.Process(next(iter(client.cluster.workers.values())).pid)
    spans = run_after_tile(monkeypatch, tile_count, worker_process.kill)
    actual = es.scree(TABLE, spectrum=spectrum, client=client)
    assert len(spans) >= tile_count
    np.testing.assert_array_equal(actual.raw_eigenvalues, expected.raw_eigenvalues)


def test_killing_a_worker_between_products_changes_nothing(client, monkeypatch):
    client.wait_for_workers(2)
    expected = es.scree(TABLE, spectrum="leading", client=client)
    worker_process = psutil.Process(next(iter(client.cluster.workers.values())).pid)
    upload_chunks, blocks = dask_backend.DaskBackend._upload_chunks, []

    def kill_before_third_product(backend, array):
        if array.ndim == 2:
            blocks.append(array)
            if len(blocks) == 3:
                worker_process.kill()
        return upload_chunks(backend, array)

    monkeypatch.setattr(dask_backend.DaskBackend, "_upload_chunks", kill_before_third_product)
    actual = es.scree(TABLE, spectrum="leading", client=client)
    assert len(blocks) > 3
    np.testing.assert_array_equal(actual.raw_eigenvalues, expected.raw_eigenvalues)
    assert actual.r_eff == expected.r_eff
    assert_no_tasks_remain(client)
