"""The Target example of Le Roux and Rouanet, chapter 3."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx  # noqa: PT013

import entropic_scree as es

TARGET = pd.DataFrame(
    {"x1": [0, 6, 14, 6, 12, -8, 2, 6, 10, 12], "x2": [-12, -10, -6, -2, 0, 2, 4, 4, 10, 10]},
    index=[f"j{j}" for j in range(1, 11)],
)
CLOUD = es.Cloud(TARGET)
LINE = es.Subspace.through([[0, 0], [2, 1]])
ALPHA = (2, 1)


def test_barycenter():
    assert CLOUD.barycenter.to_dict() == {"x1": 6, "x2": 0}


def test_inertia_and_variance():
    assert CLOUD.inertia([0, 0]) == approx(1280)
    assert CLOUD.inertia() == approx(920)
    assert CLOUD.mean_of_squares([0, 0]) == approx(128)
    assert CLOUD.variance == approx(92)


def test_contributions():
    assert CLOUD.contributions()["j1"] == approx(18)
    assert CLOUD.contributions(relative=True)["j1"] == approx(18 / 92)


def test_projection():
    assert_allclose(CLOUD.project(LINE).points.loc["j1"], [-4.8, -2.4])


@pytest.mark.parametrize("directions", [ALPHA, [ALPHA], [ALPHA, (-4, -2)], LINE])
def test_variance_along(directions):
    assert CLOUD.variance_along(directions) == approx(48.8)


def test_residual_square_mean():
    assert CLOUD.residual_square_mean(LINE) == approx(50.4)
    assert CLOUD.residual_square_mean(es.Subspace(CLOUD.barycenter, ALPHA)) == approx(43.2)


def test_decomposition():
    parts = CLOUD.decompose(LINE)
    assert parts.fitted.variance == approx(48.8)
    assert parts.residual.variance == approx(43.2)
    assert_allclose(parts.residual.barycenter, [6, 0], atol=1e-12)
    assert_allclose(parts.deviations.loc["j1"], [4.8, -9.6])


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("covariant", -24), ("calibrated", -10.7331), ("standard", -1.53644), ("axial", -4.8)],
)
def test_axis_coordinates(kind, expected):
    assert CLOUD.axis_coordinates(ALPHA, kind=kind)["j1"] == approx(expected, rel=1e-5)


def test_linear_maps():
    variable = CLOUD.vac(ALPHA)
    assert variable["j1"] == approx(-24)
    assert CLOUD.vac(ALPHA, [0, 0])["j1"] == approx(-12)
    assert_allclose(CLOUD.eff(variable / 10), [88, 68])
    assert_allclose(CLOUD.som(ALPHA), [88, 68])
    assert CLOUD.tom(variable)["j1"] == approx(-1344)


def test_principal_axes():
    axes = CLOUD.principal_axes()
    assert_allclose(axes.variances, [56, 36])
    assert_allclose(axes.directions, np.array([[1, 2], [2, -1]]) / 5**0.5)
    assert axes.coordinates.loc["j1", "Axis_1"] == approx(-13.4164, rel=1e-5)
    assert axes.contributions.loc["j1", "Axis_1"] == approx(18 / 56)
    assert axes.cos2.loc["j1", "Axis_1"] == approx(1)
    assert_allclose(axes.transform([7, 2]), [[5**0.5, 0]], atol=1e-12)


def test_partition():
    parts = CLOUD.partition(list("aabcbccccc"))
    assert_allclose(parts.between.points, [[3, -11], [13, -3], [14 / 3, 14 / 3]])
    assert parts.between.weights.to_dict() == {"a": 2, "b": 2, "c": 6}
    assert parts.between.variance + parts.within_variance == approx(92)
    assert parts.eta2 == approx(parts.between.variance / 92)
