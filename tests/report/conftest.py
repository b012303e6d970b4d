from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import entropic_scree as es
from block_tables import make_block_table

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def table():
    return make_block_table([7, 6, 5], noise=3, rows=800)[0]


@pytest.fixture(scope="session")
def result(table):
    return es.scree(table)


@pytest.fixture(scope="session")
def markup_table():
    """Two factors, under names that have a meaning in HTML or in matplotlib."""
    table = make_block_table([3, 3], loadings=(0.85, 0.9))[0].sort_index(axis=1)
    table.columns = ["<b>x</b>", "cost_$1_$2", "_private", r"\$ & $\frac$", "größe", "a\nb"]
    return table.assign(**{"<script>": 1})


@pytest.fixture(scope="session")
def markup_result(markup_table):
    return es.scree(markup_table)


@pytest.fixture(scope="session")
def results_by_kind(table, result):
    """A result of each kind that has its own code path in the descriptions or the plots."""
    noise = np.random.default_rng(0).normal(size=(400, 8))
    incomplete = table.mask(np.random.default_rng(1).random(table.shape) < 0.02).iloc[:, :8]
    multi_indexed = table.set_axis(pd.MultiIndex.from_product([list("abc"), range(7)]), axis=1)
    with pytest.warns(RuntimeWarning, match="positive eigenvalue"):
        every_axis = result.update(21, 21)
    published = es.scree(table, rank_rule="published")
    return {
        "calibrated": result,
        "published": published,
        "published with count": published.update(n_factors=3),
        "leading": es.scree(multi_indexed, spectrum="leading"),
        "noise": es.scree(noise),
        "two columns": es.scree(table[["b1_0", "b1_1"]]),
        "every axis": every_axis,
        "filled": es.scree(incomplete, numeric_missing="median_indicator"),
        "no vectors": es.scree(table, extract_eigenvectors=False, extract_bipolar_modules=False),
    }


@pytest.fixture(scope="session")
def replace_calibration():
    """Return a function that copies a result with other fields in its calibration."""

    def replace_fields(result, **changes):
        calibration = replace(result.calibration, **changes)
        return replace(result, _fit=replace(result._fit, calibration=calibration))

    return replace_fields
