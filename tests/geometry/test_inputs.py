"""Input containers, labels, immutability and errors."""

import contextlib
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import entropic_scree as es

COLUMNS = {"x": [0, 4, 1, 7], "y": [1.5, 0.0, 3.0, 2.0], "z": [True, False, False, True]}
TABLE = pd.DataFrame(COLUMNS, index=list("abcd"))
WEIGHTS = pd.Series([1, 2, 0, 4], index=TABLE.index)
CLOUD = es.Cloud(TABLE, WEIGHTS)


@pytest.mark.parametrize(
    "table",
    [
        COLUMNS,
        TABLE.convert_dtypes(),
        TABLE.convert_dtypes(dtype_backend="pyarrow"),
        TABLE.astype(object),
        TABLE.astype(np.float32),
        TABLE.assign(y=TABLE.y.map(Decimal)),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).cast({"y": pl.Decimal(scale=1)}),
        pa.table(COLUMNS),
        pl.DataFrame(COLUMNS).cast(pl.Float32),
        pa.table(TABLE.astype(float).to_dict("list")),
    ],
)
def test_cloud_is_independent_of_container_type(table):
    points = es.Cloud(table).points
    assert list(points.columns) == ["x", "y", "z"]
    assert_allclose(points, TABLE.astype(float))


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pl.Series, pa.array])
def test_unlabelled_vectors_are_matched_by_position(kind):
    cloud = es.Cloud(TABLE, kind([1, 2, 0, 4]))
    assert cloud.partition(kind(list("vuvu"))).between.weights.to_dict() == {"u": 6, "v": 1}


def test_labelled_arguments_are_matched_by_label():
    alpha, groups = pd.Series({"x": 1, "y": 2, "z": 3}), pd.Series(list("uuvv"), TABLE.index)
    assert_series_equal(es.Cloud(TABLE, WEIGHTS[::-1]).weights, CLOUD.weights)
    assert_series_equal(es.Cloud(TABLE, WEIGHTS[::-1].to_dict()).weights, CLOUD.weights)
    assert_series_equal(CLOUD.som(alpha[::-1], alpha[::-1]), CLOUD.som([1, 2, 3], [1, 2, 3]))
    assert_series_equal(CLOUD.tom(WEIGHTS[::-1]), CLOUD.tom([1, 2, 0, 4]))
    assert CLOUD.partition(groups[::-1]).between.weights.to_dict() == {"u": 3, "v": 4}
    axes, shuffled = CLOUD.principal_axes(), TABLE[["z", "x", "y"]]
    assert_frame_equal(axes.transform(shuffled), axes.coordinates)
    line = es.Subspace.through(shuffled.iloc[:2])
    assert_frame_equal(CLOUD.project(line).points.iloc[:2], CLOUD.points.iloc[:2])
    assert CLOUD.variance_along([alpha[::-1]]) == pytest.approx(CLOUD.variance_along([1, 2, 3]))


def test_a_group_of_supplementary_points_is_supplementary():
    between = CLOUD.partition(list("uuvu")).between
    assert between.weights["v"] == 0
    assert_allclose(between.points.loc["v"], [1, 3, 0], atol=1e-12)


def test_groups_keep_the_order_of_their_categories():
    groups = pd.Categorical(["low", "high", "low", "high"], ["low", "unused", "high"])
    assert list(CLOUD.partition(groups).between.points.index) == ["low", "high"]


def test_cloud_shares_no_mutable_state():
    points, weights = np.array([[0.0, 1], [2, 5]]), np.ones(2)
    original = es.Cloud(points, weights)
    points[:], weights[:] = 9, 7
    for cloud in (original, pickle.loads(pickle.dumps(original))):
        axes = cloud.principal_axes()
        for result in (cloud.points, cloud.weights, cloud.barycenter, axes.coordinates):
            result.index.name = "changed"
            with contextlib.suppress(ValueError):
                result.iloc[0] = 99
        assert cloud.points.index.name is None
        assert cloud.inertia() == pytest.approx(10)
        assert_allclose(axes.coordinates.abs(), 5**0.5)
        with pytest.raises(AttributeError):
            cloud.points = points


def test_results_can_be_pickled():
    line = es.Subspace([0, 0, 0], [1, 2, 3])
    for result in (line, CLOUD.principal_axes(), CLOUD.decompose(line), CLOUD.partition(WEIGHTS)):
        assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: es.Cloud(TABLE, [1, -1, 1, 1]), "negative .* point 'b'"),
        (lambda: es.Cloud(TABLE, [1, np.inf, 1, 1]), "weights has inf"),
        (lambda: es.Cloud(TABLE, [1, None, 1, 1]), "weights has nan"),
        (lambda: es.Cloud(TABLE, [0, 0, 0, 0]), "All weights are zero"),
        (lambda: es.Cloud(TABLE, [1, 1]), "2 values for 4 points"),
        (lambda: es.Cloud(TABLE, WEIGHTS.rename({"c": "e"})), "no value for point 'c'"),
        (lambda: es.Cloud(TABLE, WEIGHTS.rename({"c": "a"})), "duplicate labels"),
        (lambda: es.Cloud(np.eye(2), pd.Series([1, 2], [1, 0])), "unsorted integer index"),
        (lambda: es.Cloud(TABLE.assign(y=[1, 2, pd.NA, 3])), "Column 'y' .* row 'c'"),
        (lambda: es.Cloud(pl.DataFrame({"x": [True, None]})), "Column 'x' .* row 1"),
        (lambda: es.Cloud(np.ma.masked_equal([[1, -9]], -9)), "Column 1 .* nan"),
        (lambda: es.Cloud([1, 2, 3]), "one row for each point"),
        (lambda: es.Cloud([[1, 2], [3]]), "unequal length"),
        (lambda: es.Cloud(TABLE.iloc[:0]), "empty"),
        (lambda: CLOUD.inertia([0, 0]), "2 values for 3 dimensions"),
        (lambda: CLOUD.project(es.Subspace([0, 0], [1, 1])), "2 values for 3 dimensions"),
        (lambda: CLOUD.principal_axes().transform([[1, 2]]), "2 values for 3 dimensions"),
        (lambda: es.Subspace([0, 0], [1, 1, 1]), "3 values for 2 dimensions"),
        (lambda: es.Subspace([0, 0], [0, 0]), "direction is zero"),
        (lambda: CLOUD.variance_along([0, 0, 0]), "direction is zero"),
        (lambda: CLOUD.axis_coordinates([0, 0, 0]), "direction is zero"),
        (
            lambda: CLOUD.axis_coordinates([1, 0, 0], kind="polar"),
            "kind must be one of .* not 'polar'",
        ),
        (
            lambda: es.Cloud([[0.1, 0.3], [0.2, 0.6]]).axis_coordinates([3, -1], "standard"),
            "no var",
        ),
        (lambda: CLOUD.partition(["u", None, "v", "v"]), "missing for point 'b'"),
    ],
)
def test_invalid_value_error_names_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: es.Cloud(TABLE.assign(name=list("1234"))), "Column 'name'"),
        (lambda: es.Cloud(TABLE.assign(day=pd.Timestamp(2020, 1, 1))), "Column 'day'"),
        (lambda: es.Cloud(pl.DataFrame({"name": ["a"]})), "Column 'name'"),
        (lambda: es.Cloud([[1j]]), "not real numbers"),
        (lambda: es.Cloud(pl.LazyFrame(COLUMNS)), "Collect"),
        (lambda: CLOUD.project([[1, 2, 3]]), "Subspace.through"),
        (lambda: CLOUD.partition("x"), "one group for each point"),
    ],
)
def test_invalid_type_error_names_the_cause(call, message):
    with pytest.raises(TypeError, match=message):
        call()
