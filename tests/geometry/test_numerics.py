"""Numerical accuracy on ill-conditioned clouds."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import hadamard
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_info

import entropic_scree as es
from entropic_scree._linalg import orient_vectors

parametrize_shapes = pytest.mark.parametrize("shape", [(200, 12), (13, 200)], ids=["tall", "wide"])


def sample_normal(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def make_points_with_deviations(deviations, shape):
    """Centred points with the given principal standard deviations."""
    variables = sample_normal((shape[0], len(deviations)))
    variables = np.linalg.qr(variables - variables.mean(axis=0))[0] * shape[0] ** 0.5
    return variables * deviations @ np.linalg.qr(sample_normal((shape[1], len(deviations)), 1))[0].T


def assert_orthonormal(directions):
    assert_allclose(directions @ directions.T, np.eye(len(directions)), atol=1e-9)


@pytest.mark.parametrize("shape", [(300, 20), (20, 300), (20, 20), (21, 20), (70_000, 50)])
def test_agrees_with_scikit_learn(shape):
    points = sample_normal(shape) * np.linspace(1, 9, shape[1]) + 30
    axes, pca = es.Cloud(points).principal_axes(), PCA(svd_solver="full").fit(points)
    k = min(shape[0] - 1, shape[1])
    assert_allclose(axes.variances, pca.explained_variance_[:k] * (1 - 1 / shape[0]), rtol=1e-9)
    assert_allclose(axes.directions, pca.components_[:k], atol=1e-8)
    assert_allclose(axes.coordinates, pca.transform(points)[:, :k], atol=1e-7)


@parametrize_shapes
@pytest.mark.parametrize("offset", [1e9, 1e13])
def test_results_are_translation_invariant(shape, offset):
    points, weights = np.round(sample_normal(shape) * 64) / 64, np.abs(sample_normal(shape[0], 1))
    near, far = es.Cloud(points, weights), es.Cloud(points + offset, weights)
    assert far.variance == pytest.approx(near.variance, rel=1e-13)
    assert_allclose(far.principal_axes().coordinates, near.principal_axes().coordinates, atol=1e-10)
    planes = [es.Subspace.through(cloud.points.iloc[:3]) for cloud in (near, far)]
    assert far.residual_square_mean(planes[1]) == pytest.approx(
        near.residual_square_mean(planes[0]), rel=1e-12
    )


@parametrize_shapes
@pytest.mark.parametrize("smallest", [1e-2, 1e-5, 1e-10])
def test_small_variances_are_accurate(shape, smallest):
    deviations = np.geomspace(1, smallest, 12)
    axes = es.Cloud(make_points_with_deviations(deviations, shape)).principal_axes()
    assert_allclose(axes.variances, deviations**2, rtol=max(1e-9, 1e-14 / smallest))
    assert_orthonormal(axes.directions)


@parametrize_shapes
@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("deviations", [[3], [3, 2, 1], [2, 2, 2, 1, 1], [1, 2e-3, 1e-4]])
def test_rank_deficient_cloud_has_one_axis_for_each_dimension(shape, offset, deviations):
    axes = es.Cloud(make_points_with_deviations(deviations, shape) + offset).principal_axes()
    assert_allclose(np.sqrt(axes.variances), deviations, atol=1e-12 + offset * 1e-16)
    assert_orthonormal(axes.directions)


@pytest.mark.parametrize("padding", [0, 100], ids=["tall", "wide"])
def test_very_unequal_column_scales(padding):
    scales = 10.0 ** np.array([-9, 12, 0, -20, 6, -3])
    variables = hadamard(16)[:, 1:7] + hadamard(16)[:, [7]]
    axes = es.Cloud(np.pad(variables * scales, [(0, 0), (0, padding)])).principal_axes()
    # Each column keeps the variance that the larger ones do not explain.
    unexplained = 1 + 1 / np.arange(1, 7)
    assert_allclose(axes.variances, np.sort(scales)[::-1] ** 2 * unexplained, rtol=1e-6)
    assert_allclose(axes.contributions.sum(), 1, rtol=1e-6)


@parametrize_shapes
@pytest.mark.parametrize("scale", [1e-200, 1e-120, 1e120, 1e200])
def test_tiny_and_huge_scales(shape, scale):
    points = sample_normal(shape) + 9
    unscaled, scaled = es.Cloud(points), es.Cloud(points * scale, np.full(shape[0], scale))
    for name in ("directions", "contributions", "cos2"):
        expected = getattr(unscaled.principal_axes(), name)
        assert_allclose(getattr(scaled.principal_axes(), name), expected, atol=1e-10)
    assert_allclose(scaled.contributions(relative=True), unscaled.contributions(relative=True))
    assert_allclose(
        scaled.axis_coordinates(points[0] * scale, "standard"),
        unscaled.axis_coordinates(points[0], "standard"),
    )


@parametrize_shapes
def test_distant_supplementary_point_has_no_effect(shape):
    points = sample_normal(shape)
    cloud = es.Cloud(np.vstack([np.full(shape[1], 1e200), points]), [0] + [1] * shape[0])
    assert cloud.variance == pytest.approx(points.var(axis=0).sum())
    assert_allclose(cloud.principal_axes().variances, es.Cloud(points).principal_axes().variances)


@pytest.mark.parametrize("n", [1, 2, 50])
def test_coincident_points_have_no_variance_and_no_axes(n):
    cloud = es.Cloud([[0.1, 1e9 / 3, -7.7]] * n, np.arange(1, n + 1) / 7)
    assert cloud.variance == 0
    assert cloud.barycenter.tolist() == [0.1, 1e9 / 3, -7.7]
    assert cloud.contributions(relative=True).tolist() == [0] * n
    assert cloud.partition([0] * n).eta2 == 0
    axes = cloud.principal_axes()
    assert axes.directions.shape == (0, 3)
    assert axes.coordinates.shape == axes.cos2.shape == axes.contributions.shape == (n, 0)


def test_constant_and_dependent_columns_add_no_axes():
    indicators = np.eye(4)[np.arange(1000) % 4]
    axes = es.Cloud(np.column_stack([indicators, np.full(1000, 0.1)])).principal_axes()
    assert_allclose(axes.variances, [0.25] * 3)
    assert_array_equal(axes.directions[4], 0)


def test_subspace_dimension_ignores_lengths_and_rounding():
    assert es.Subspace([0, 0, 0], [[1e200, 0, 0], [0, 1e-200, 0]]).dimension == 2
    assert es.Subspace([0, 0, 0], [[0.1, 0.2, 0.3], [0.3, 0.6, 0.9], [0, 0, 0]]).dimension == 1
    assert es.Subspace.through(1e9 + np.outer([0, 1, 2, 7], [0.1, 0.7, 0.3])).dimension == 1
    assert es.Subspace.through([[1e12, 0], [0, 0], [0, 1e-6]]).dimension == 2
    assert es.Subspace.through([[1, 2], [1, 2]]).dimension == 0
    assert es.Cloud([[0, 0]]).residual_square_mean(es.Subspace([3, 4], [])) == 25


def test_tall_cloud_memory_is_linear_in_point_count():
    points = sample_normal((50_000, 4))
    tracemalloc.start()
    cloud = es.Cloud(points)
    cloud.tom(cloud.principal_axes().cos2["Axis_1"])
    cloud.decompose(es.Subspace.through(points))
    cloud.partition(np.arange(len(points)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * points.nbytes


def test_thread_limits_are_restored():
    before = threadpool_info()
    es.Cloud(sample_normal((70_000, 50))).principal_axes()
    assert threadpool_info() == before


def test_sign_rule_takes_the_first_of_equal_coefficients():
    vectors = np.array([[-1, 1, 0], [1 + 1e-12, -2, 0]])
    assert orient_vectors(vectors) is vectors
    assert_array_equal(np.sign(vectors), [[1, -1, 0], [-1, 1, 0]])
