"""The tables that the whole-call benchmarks share."""

from measuring import DATA_DIRECTORY

import numpy as np
import pandas as pd

import entropic_scree as es

SHAPES = {
    "small": (500, 50),
    "mid": (5_000, 2_000),
    "tall": (100_000, 300),
    "study": (5_000, 10_000),
    "wide": (1_000, 100_000),
}
ROOT_COUNT = 12
MICE_PATH = DATA_DIRECTORY / "mice.csv.gz"


def list_available(names):
    return [name for name in names if name != "mice" or MICE_PATH.exists()]


def load_workload(name, shrink=1):
    """Return the table, with its column count divided by `shrink`."""
    if name == "mice":
        table = pd.read_csv(MICE_PATH)
        return table.iloc[:, : table.shape[1] // shrink]
    row_count, column_count = SHAPES[name]
    return es.datasets.make_roots(row_count, max(50, column_count // shrink), ROOT_COUNT, "low", 0)


def make_factor_table(row_count, column_count):
    """Return continuous columns on eight factors."""
    rng = np.random.default_rng(row_count)
    factors = rng.normal(size=(8, row_count))
    return (factors[np.arange(column_count) % 8] + rng.normal(size=(column_count, row_count))).T
