"""Helpers for the tests of tables and of preprocessing."""

import numpy as np

from entropic_scree._options import Options
from entropic_scree._preprocessing import encode_tables, preprocess_table
from entropic_scree._runtime import ExecutionContext
from entropic_scree._tables import open_table

FILL = {"numeric_missing": "median_indicator", "categorical_missing": "category"}
PAIRWISE = {"numeric_missing": "pairwise", "categorical_missing": "pairwise"}
REJECT = {"numeric_missing": "error", "categorical_missing": "error"}


def preprocess_data(data, **options):
    return preprocess_table(open_table(data), Options(**options), ExecutionContext(2))


def list_states(codes):
    """Return each column's state for each row, with None for a missing value."""
    return [
        [None if code == state_count else code for code in codes.get_column(index).tolist()]
        for index, state_count in enumerate(codes.count_states())
    ]


def encode_data(data, **options):
    """Return each column's states, with blank rows kept."""
    tables = {"data": open_table(data)}
    encoded = encode_tables(tables, Options(**options), ExecutionContext(2), drop_blank_rows=False)
    return list_states(encoded["data"].codes)


def summarize_result(result):
    """Return all that the later stages read from a preprocessed table."""
    return list(result.labels), list_states(result.codes), result.info


def make_noise(n_rows, column_count, seed=0):
    """Return independent normal columns, with shape (column_count, n_rows)."""
    return np.random.default_rng(seed).standard_normal((column_count, n_rows))
