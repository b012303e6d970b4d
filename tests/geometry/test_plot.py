import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import entropic_scree as es

TARGET = pd.DataFrame(
    {"x$^$": [0, 6, 14, 6, 12, -8, 2, 6, 10, 12], "y": [-12, -10, -6, -2, 0, 2, 4, 4, 10, 10]}
)


def draw_cloud(cloud, **options):
    ax = Figure(dpi=30).add_subplot()
    assert cloud.plot(ax, **options) is ax
    ax.figure.draw_without_rendering()
    return ax


def test_barycenter_axes_ellipse_and_projections_have_correct_coordinates():
    ax = draw_cloud(es.Cloud(TARGET))
    centre, first, second, ellipse, projection_lines = (
        line.get_xydata() - [6, 0] for line in ax.lines
    )
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), TARGET)
    for across in centre, first @ [2, -1], second @ [1, 2], projection_lines[1::3] @ [2, -1]:
        np.testing.assert_allclose(across, 0, atol=1e-12)
    squares = (ellipse @ [1, 2]) ** 2 / 5 / 56 + (ellipse @ [2, -1]) ** 2 / 5 / 36
    np.testing.assert_allclose(squares, 4)
    assert ax.get_xlabel() == "x$^$"


def test_points_can_be_projected_on_any_subspace():
    ax = draw_cloud(es.Cloud(TARGET), onto=es.Subspace.through([[0, 0], [2, 1]]))
    np.testing.assert_allclose(ax.lines[4].get_xydata()[:2], [[0, -12], [-4.8, -2.4]])


def test_higher_dimensions_are_projected_on_the_principal_plane():
    cloud = es.Cloud(np.random.default_rng(0).normal(size=(30, 5)) + 1e6, [1] * 29 + [0])
    offsets = np.vstack([collection.get_offsets() for collection in draw_cloud(cloud).collections])
    np.testing.assert_allclose(offsets, cloud.principal_axes().coordinates.iloc[:, :2], atol=1e-8)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("points", [[[1, 2]], [[1, 2, 3]], [[1], [4]], [[0, 0, 0], [1, 1, 1]]])
def test_rank_deficient_cloud_draws_only_its_axes(points):
    entries = [text.get_text() for text in draw_cloud(es.Cloud(points)).get_legend().get_texts()]
    assert sum("Principal axis" in entry for entry in entries) == len(points) - 1
    assert "Concentration ellipse" not in entries
