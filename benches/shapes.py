"""es.scree on several types of table, in each container, and as tables grow.

Usage: python benches/shapes.py [types | containers | growth]
"""

import sys

from measuring import (
    format_duration,
    format_ratio,
    format_shape,
    measure_best_time,
    print_heading,
    print_row,
    run_in_new_process,
)

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import entropic_scree as es
from timed_calls import compute_answer, warm_up
from whole_call import STAGES, measure_stages
from workloads import make_factor_table


def make_sparse_counts():
    values = make_factor_table(10_000, 2_000)
    return np.where(values > 2.33, np.ceil(np.exp(2 * (values - 2.33))), 0).astype(np.int32)


def make_text_table():
    levels = np.array([f"answer {letter}" for letter in "abcdefgh"], dtype=object)
    return pd.DataFrame(
        levels[np.clip(make_factor_table(20_000, 500) + 4, 0, 7).astype(int)]
    ).astype("str")


def make_incomplete_table():
    values = make_factor_table(5_000, 2_000)
    return np.where(np.random.default_rng(0).random(values.shape[::-1]).T < 0.1, np.nan, values)


def make_collinear_table():
    values = make_factor_table(5_000, 1_500)
    return np.hstack([values, values[:, :500] + 2 * values[:, 500:1000] - values[:, 1000:]])


TABLE_TYPES = {
    "complete, for comparison": (lambda: make_factor_table(5_000, 2_000), {}),
    "10% missing, pairwise": (make_incomplete_table, {"numeric_missing": "pairwise"}),
    "10% missing, indicators": (make_incomplete_table, {"numeric_missing": "median_indicator"}),
    "500 collinear columns": (make_collinear_table, {}),
    "95%-zero counts": (make_sparse_counts, {}),
    "text": (make_text_table, {}),
    "categorical": (lambda: make_text_table().astype("category"), {}),
    "146 bins": (lambda: make_factor_table(100_000, 200), {"num_bins": 146}),
    "very tall": (lambda: make_factor_table(1_000_000, 50), {}),
    "very short": (lambda: make_factor_table(60, 8_000), {}),
}
CONTAINERS = {
    "Fortran order": np.asfortranarray,
    "C order": np.ascontiguousarray,
    "float32": lambda values: values.astype(np.float32),
    "pandas": pd.DataFrame,
    "Polars": pl.DataFrame,
    "Arrow": lambda values: pa.table({str(j): column for j, column in enumerate(values.T)}),
}


def print_table_types():
    print_heading("Table types", "Table", "Shape", "Default call", "With the spectrum", *STAGES)
    for name, (make_table, options) in TABLE_TYPES.items():
        table = make_table()
        times = measure_stages(table, 2, **options)[0]
        durations = (format_duration(times[key]) for key in ("answer", "total", *STAGES))
        print_row(name, format_shape(table), *durations)


def measure_answer(table):
    return measure_best_time(lambda: compute_answer(table))[0]


def print_containers():
    print_heading("Each container against the fastest", "Shape", "Fastest", *CONTAINERS)
    for shape in (500, 50), (5_000, 2_000), (100_000, 300), (1_000_000, 50):
        values = make_factor_table(*shape)
        times = [measure_answer(convert(values)) for convert in CONTAINERS.values()]
        ratios = (format_ratio(seconds, min(times)) for seconds in times)
        print_row(format_shape(values), format_duration(min(times)), *ratios)


def measure_shape(row_count, column_count):
    warm_up()
    return measure_answer(es.datasets.make_roots(row_count, column_count, 12, "low", 0))


def print_growth():
    print_heading("Ten times the rows or columns", "Shape", "Time", "Peak memory", "Input")
    for row_count, column_count in (20_000, 500), (200_000, 500), (20_000, 5_000):
        seconds, peak = run_in_new_process(measure_shape, row_count, column_count)
        sizes = (f"{size:.2f} GB" for size in (peak, 8e-9 * row_count * column_count))
        print_row(f"{row_count:,} × {column_count:,}", format_duration(seconds), *sizes)


PARTS = {"types": print_table_types, "containers": print_containers, "growth": print_growth}

if __name__ == "__main__":
    warm_up()
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
