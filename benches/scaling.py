"""Leading spectra, Parquet, sparse input and Dask.

Usage: python benches/scaling.py [leading | large | cluster | projection]
"""

import sys
import tempfile
from pathlib import Path

from measuring import (
    format_duration,
    format_ratio,
    format_shape,
    print_heading,
    print_row,
    record_call_times,
    run_in_new_process,
)

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse
from distributed import Client, LocalCluster

import entropic_scree as es
from entropic_scree import _native
from timed_calls import measure_once, read_spectrum
from workloads import load_workload, make_factor_table


def print_leading():
    table = load_workload("study")
    full, leading = es.scree(table), es.scree(table, spectrum="leading")
    print_heading('Study: "leading" beside "full"', "Value", "Full", "Leading", "Difference")
    for name in ("n_factors", "k_roots", "k_extended"):
        print_row(name, getattr(full, name), getattr(leading, name), "")
    axis_count = len(leading.raw_eigenvalues)
    error = np.abs(leading.raw_eigenvalues - full.raw_eigenvalues[:axis_count]).max()
    print_row(f"{axis_count} leading eigenvalues", "", "", f"{error:.0e}")
    full = full.update(leading.k_roots, leading.k_extended)
    for name in ("r_eff", "total_signal_volume"):
        exact, estimate = getattr(full, name), getattr(leading, name)
        standard_error = getattr(leading.standard_errors, name)
        print_row(
            name,
            f"{exact:.3f}",
            f"{estimate:.3f} ± {standard_error:.3f}",
            f"{estimate / exact - 1:.4%}",
        )


def measure_scree(source):
    data = source() if callable(source) else source
    seconds, result = measure_once(lambda: es.scree(data))
    return seconds, result.n_factors


def make_wide_table():
    return es.datasets.make_roots(2_000, 50_000, 12, "orthogonal", 0)


def make_sparse_table():
    rng = np.random.default_rng(0)
    return scipy.sparse.random_array((20_000, 5_000), density=0.05, format="csr", rng=rng)


def write_tall_table(path):
    names = [f"x{j}" for j in range(200)]
    schema = pa.schema(dict.fromkeys(names, pa.float64()))
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for part in range(10):
            writer.write_table(
                pa.table(list(make_factor_table(500_001 + part, 200)[:500_000].T), names)
            )


def print_large_tables():
    print_heading("Large tables", "Table", "True count", "n_factors", "Time", "Peak memory")

    def print_measurement(name, true_count, data):
        (seconds, factor_count), peak = run_in_new_process(measure_scree, data)
        print_row(name, true_count, factor_count, format_duration(seconds), f"{peak:.2f} GB")

    print_measurement("20,000 × 5,000, SciPy sparse at 5%", 0, make_sparse_table)
    with tempfile.TemporaryDirectory() as directory:
        write_tall_table(path := Path(directory) / "tall.parquet")
        print_measurement("5,000,000 × 200, Parquet (8 GB)", 8, path)
    print_measurement("2,000 × 50,000", 12, make_wide_table)


def measure_on_cluster(table, worker_count):
    options = {"threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(n_workers=worker_count, **options) as cluster, Client(cluster) as client:
        es.mutual_information(table[:100], client=client)  # the workers import the package
        return measure_once(lambda: es.mutual_information(table, client=client))


def print_cluster():
    table = make_factor_table(40_000, 6_600)
    print_heading(
        f"es.mutual_information on {format_shape(table)}",
        *("Two local threads", "One worker", "Two workers"),
        *("Two workers' speed against one", "Their time against the threads'"),
    )
    local_seconds, expected = measure_once(lambda: es.mutual_information(table, num_cores=2))
    times = [local_seconds]
    for worker_count in 1, 2:
        seconds, actual = measure_on_cluster(table, worker_count)
        assert actual.equals(expected)
        times.append(seconds)
    ratios = format_ratio(times[1], times[2]), format_ratio(times[2], local_seconds)
    print_row(*map(format_duration, times), *ratios)


def print_projection(column_count=200_000, worker_count=32):
    """Extrapolate from one core's times on the study table, which has as many rows."""
    table, counts, products = load_workload("study"), [], []
    with (
        record_call_times(_native, "count_pairs", counts),
        record_call_times(_native, "multiply_tiles", products),
    ):
        read_spectrum(es.scree(table, spectrum="leading", num_cores=1))
    scale = (column_count / table.shape[1]) ** 2 / worker_count
    print_heading(
        "A projection", "Step", "Study, one core", f"{column_count:,} columns, {worker_count} cores"
    )
    for step, times in ("Counting", counts), (f"{len(products)} products", products):
        print_row(step, format_duration(sum(times)), format_duration(sum(times) * scale))


PARTS = {
    "leading": print_leading,
    "large": print_large_tables,
    "cluster": print_cluster,
    "projection": print_projection,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
