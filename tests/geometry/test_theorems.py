"""The theorems of the geometry, on random clouds with random weights, some of them zero."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import entropic_scree as es


@dataclass
class CloudCase:
    cloud: es.Cloud
    subspace: es.Subspace
    point: np.ndarray
    alpha: np.ndarray
    variable: np.ndarray
    groups: np.ndarray

    @property
    def frequencies(self):
        return (self.cloud.weights / self.cloud.weights.sum()).to_numpy()


@st.composite
def generate_cases(draw):
    n, p = draw(st.integers(1, 12)), draw(st.integers(1, 7))
    rank, n_directions = draw(st.integers(1, p)), draw(st.integers(0, p + 1))
    weight = st.just(0.0) | st.floats(0.01, 100)
    weights = draw(st.lists(weight, min_size=n, max_size=n).filter(any))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    points = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, p)) + 5 * rng.normal(size=p)
    return CloudCase(
        es.Cloud(points, weights),
        es.Subspace(rng.normal(size=p), rng.normal(size=(n_directions, p))),
        *rng.normal(size=(2, p)),
        rng.normal(size=n),
        rng.integers(3, size=n),
    )


def check_on_random_clouds(test):
    return settings(max_examples=30, derandomize=True, deadline=None)(
        given(case=generate_cases())(test)
    )


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-9, atol=1e-9)


def project_point(point, subspace):
    directions, origin = subspace.directions.to_numpy(), subspace.origin.to_numpy()
    return origin + np.linalg.pinv(directions) @ directions @ (np.asarray(point) - origin)


@check_on_random_clouds
def test_weighted_deviations_sum_to_zero(case):
    assert_close(case.frequencies @ (case.cloud.points - case.cloud.barycenter), 0)
    assert_close(case.cloud.eff(case.frequencies, case.point), case.cloud.barycenter - case.point)


@check_on_random_clouds
def test_first_huygens_theorem(case):
    cloud = case.cloud
    expected = cloud.variance + ((cloud.barycenter - case.point) ** 2).sum()
    assert_close(cloud.mean_of_squares(case.point), expected)
    assert_close(cloud.inertia(case.point), expected * cloud.weights.sum())
    assert_close(cloud.contributions().sum(), cloud.variance)


@check_on_random_clouds
def test_general_huygens_theorem(case):
    cloud, centre = case.cloud, case.cloud.barycenter
    parallel = es.Subspace(centre, case.subspace.directions)
    squared_distance = ((centre - project_point(centre, case.subspace)) ** 2).sum()
    assert_close(
        cloud.residual_square_mean(case.subspace),
        cloud.residual_square_mean(parallel) + squared_distance,
    )


@check_on_random_clouds
def test_barycenter_of_the_projection_is_the_projection_of_the_barycenter(case):
    projected = case.cloud.project(case.subspace)
    assert_close(projected.barycenter, project_point(case.cloud.barycenter, case.subspace))
    assert_close(projected.points.iloc[0], project_point(case.cloud.points.iloc[0], case.subspace))


@check_on_random_clouds
def test_variance_splits_between_fitted_and_residual(case):
    cloud, parts = case.cloud, case.cloud.decompose(case.subspace)
    assert_close(parts.fitted.variance + parts.residual.variance, cloud.variance)
    assert_close(parts.fitted.variance, cloud.variance_along(case.subspace))
    assert_close(parts.residual.barycenter, cloud.barycenter)
    assert_close(parts.fitted.points + parts.deviations, cloud.points)
    assert_close(parts.deviations @ case.subspace.directions.T, 0)


@check_on_random_clouds
def test_axis_variables_are_centred_with_known_variances(case):
    variance, square = case.cloud.variance_along(case.alpha), case.alpha @ case.alpha
    expected = {"covariant": variance * square, "calibrated": variance, "axial": variance / square}
    if np.count_nonzero(case.frequencies) > 1:
        expected["standard"] = 1
    for kind, value in expected.items():
        coordinates = case.cloud.axis_coordinates(case.alpha, kind=kind)
        assert_close(
            [case.frequencies @ coordinates, case.frequencies @ coordinates**2], [0, value]
        )


@check_on_random_clouds
def test_vac_and_eff_are_adjoint(case):
    cloud, measure = case.cloud, case.frequencies * case.variable
    assert_close(
        cloud.vac(case.alpha, case.point) @ measure, cloud.eff(measure, case.point) @ case.alpha
    )


@check_on_random_clouds
def test_som_and_tom_are_compositions(case):
    cloud, point = case.cloud, case.point
    assert_close(
        cloud.som(case.alpha, point),
        cloud.eff(case.frequencies * cloud.vac(case.alpha, point), point),
    )
    assert_close(
        cloud.tom(case.variable, point),
        cloud.vac(cloud.eff(case.frequencies * case.variable, point), point),
    )


@check_on_random_clouds
def test_variance_along_a_direction_is_the_quotient_of_som(case):
    cloud, alpha = case.cloud, case.alpha
    assert_close(cloud.variance_along(alpha), cloud.som(alpha) @ alpha / (alpha @ alpha))


@check_on_random_clouds
def test_som_splits_between_fitted_and_residual(case):
    directions = case.cloud.principal_axes().directions
    parts = case.cloud.decompose(es.Subspace(case.point, directions.iloc[:1]))
    assert_close(
        parts.fitted.som(case.alpha) + parts.residual.som(case.alpha), case.cloud.som(case.alpha)
    )


@check_on_random_clouds
def test_principal_variances_sum_to_the_variance(case):
    axes = case.cloud.principal_axes()
    assert_close(axes.variances.sum(), case.cloud.variance)
    assert_close(axes.contributions.sum(), 1)
    if len(axes.variances):
        assert_close(axes.cos2.sum(axis=1)[case.frequencies > 0], 1)


@check_on_random_clouds
def test_principal_directions_and_variables_are_eigenvectors(case):
    cloud, axes = case.cloud, case.cloud.principal_axes()
    directions, variables = axes.directions.to_numpy(), axes.coordinates.to_numpy()
    assert_close(directions @ directions.T, np.eye(len(directions)))
    assert_close(variables.T * case.frequencies @ variables, np.diag(axes.variances))
    for variance, direction, variable in zip(axes.variances, directions, variables.T, strict=True):
        assert_close(cloud.som(direction), variance * direction)
        assert_close(cloud.tom(variable), variance * variable)
        assert direction[np.abs(direction).argmax()] > 0


@check_on_random_clouds
def test_principal_subspaces_are_nested_and_optimal(case):
    cloud, axes = case.cloud, case.cloud.principal_axes()
    assert cloud.variance_along(case.subspace) <= (
        axes.variances.iloc[: case.subspace.dimension].sum() + 1e-9
    )
    for k in range(1, len(axes.variances) + 1):
        leading = axes.directions.iloc[:k]
        inner = cloud.project(es.Subspace(cloud.barycenter, leading)).principal_axes()
        assert_close(inner.variances.iloc[:k], axes.variances.iloc[:k])
        assert_allclose(inner.directions.iloc[:k], leading, atol=1e-7)


@check_on_random_clouds
def test_variance_splits_between_and_within_groups(case):
    cloud, parts = case.cloud, case.cloud.partition(case.groups)
    assert_close(parts.between.variance + parts.within_variance, cloud.variance)
    assert_close(parts.within.variance, parts.within_variance)
    assert_close(parts.between.barycenter, cloud.barycenter)
    assert_close(parts.eta2 * cloud.variance, parts.between.variance)


@check_on_random_clouds
def test_supplementary_points_have_no_effect(case):
    active = case.frequencies > 0
    axes = case.cloud.principal_axes()
    without = es.Cloud(case.cloud.points[active], case.cloud.weights[active]).principal_axes()
    assert_close(without.variances, axes.variances)
    assert_allclose(without.transform(case.cloud.points), axes.coordinates, atol=1e-7)


@pytest.mark.parametrize("shape", [(9, 3), (4, 9)])
def test_integer_weight_equals_repeated_point(shape):
    rng = np.random.default_rng(0)
    points, counts = rng.normal(size=shape), rng.integers(1, 5, size=shape[0])
    weighted, repeated = es.Cloud(points, counts), es.Cloud(points.repeat(counts, axis=0))
    assert_close(weighted.inertia(), repeated.inertia())
    assert_close(weighted.principal_axes().directions, repeated.principal_axes().directions)
