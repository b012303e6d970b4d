"""For any table, `scree` gives a valid result or a specific error, equal in every container."""

import datetime as dt
import re
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

import entropic_scree as es

VALUES = [
    st.floats(allow_nan=False, allow_infinity=False),
    st.floats(-9, 9, width=32),
    st.sampled_from([0.0, -0.0, 1.0, 2.5, 1e9, 5e-324, -1.7e308, 1.7e308]),
    st.integers(0, 3),
    st.integers(-(2**63), 2**63 - 1),
    st.integers(2**60, 2**60 + 9),
    st.booleans(),
    st.text("aé<0", max_size=3).map(lambda text: f"{text}x"),
    st.sampled_from(["<missing>", "", "1"]),
    st.sampled_from(["a", "A ", "b", " "]),
    st.sampled_from(["1", " 2.5", "-3", ""]),
    st.dates(),
    st.datetimes(dt.datetime(1900, 1, 1), dt.datetime(2100, 1, 1), timezones=st.just(dt.UTC)),
    st.timedeltas(dt.timedelta(-999), dt.timedelta(999)),
    st.integers(-999, 999).map(lambda cents: Decimal(cents).scaleb(-2)),
]
INVALID_VALUES = [st.sampled_from([1.0, np.inf]), st.integers(0, 99).map("{}%".format), st.none()]
CLEAR_ERROR = re.compile(
    r"columns? 'c\d|column\(s\)|at least two rows|two columns must be left|positive axis"
)


@st.composite
def draw_table(draw):
    n_rows = draw(st.sampled_from([12, 30, 5, 3, 2, 1]))
    columns = []
    for _ in range(draw(st.sampled_from([4, 7, 2, 1]))):
        values = draw(st.sampled_from(VALUES * 4 + INVALID_VALUES))
        column = draw(st.lists(values, min_size=n_rows, max_size=n_rows))
        for row in draw(st.lists(st.integers(0, n_rows - 1), max_size=2)):
            column[row] = None
        columns += [column] * draw(st.sampled_from([1, 1, 1, 2]))
    return {f"c{index}": column for index, column in enumerate(columns)}


OPTIONS = st.fixed_dictionaries(
    {
        "numeric_missing": st.sampled_from(["median_indicator", "pairwise"] * 3 + ["error"]),
        "categorical_missing": st.sampled_from(["category", "pairwise"] * 3 + ["error"]),
        "rank_rule": st.sampled_from(["published", "calibrated"]),
    },
    optional={
        "num_bins": st.sampled_from([2, 5, 1000]),
        "purge_constants": st.booleans(),
        "check_collinearity": st.booleans(),
        "low_entropy_thresh": st.sampled_from([0, 0.6]),
        "categorical": st.just(["c0"]),
    },
)


def run_scree(data, options):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", UserWarning)  # Tiny tables trip the geometry guards.
        try:
            result = es.scree(data, return_processed_data=True, **options)
            assert len(result.raw_eigenvalues)  # The spectrum may raise on first use.
            return result
        except ValueError as error:
            return str(error)


def assert_valid(result, table):
    retained, info = list(result.retained_features), result.preparation_info
    reasons = vars(info.exclusions).keys() - {"redundancies"}
    dropped = [label for reason in reasons for label in getattr(info.exclusions, reason)]
    assert sorted(retained + dropped) == sorted(
        [*table, *(entry.name for entry in info.indicators)]
    )
    assert 1 <= result.k_roots <= result.k_extended <= len(retained)
    assert np.isfinite(result.measurement_loadings).all(axis=None)
    volumes = result.total_signal_volume + result.idiosyncratic_volume
    np.testing.assert_allclose(volumes, len(retained))
    np.testing.assert_allclose(result.raw_eigenvalues.sum(), result.centered_trace, atol=1e-9)
    assert all(len(counts) > 1 and counts.all() for counts in result.bin_distributions)
    if result.processed_data is not None:
        assert list(result.processed_data) == retained


@settings(max_examples=60)
@given(draw_table(), OPTIONS)
def test_any_table_gives_valid_result_or_named_error(table, options):
    expected = run_scree(table, options)
    if isinstance(expected, str):
        assert CLEAR_ERROR.search(expected)
    else:
        assert_valid(expected, table)
    arrow = pa.table(table)
    for data in (
        pd.DataFrame(table, dtype=object),
        arrow,
        arrow.to_pandas(types_mapper=pd.ArrowDtype),
        pl.from_arrow(arrow),
    ):
        result = run_scree(data, options)
        if isinstance(expected, str):
            assert result == expected
        else:
            assert result.preparation_info == expected.preparation_info
            assert result.raw_eigenvalues.tolist() == expected.raw_eigenvalues.tolist()
