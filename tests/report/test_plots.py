import itertools
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager, pyplot
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import leaves_list
from scipy.spatial.distance import cdist

import entropic_scree as es
from block_tables import make_block_table
from entropic_scree._report.plots import plot_stability

PLOTS = ["scree", "calibration", "map", "poles", "volumes", "similarity", "dendrogram"]


def draw_figure(ax):
    ax.figure.canvas.draw()
    return ax


def get_legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def get_y_tick_texts(ax):
    return [text.get_text() for text in ax.get_yticklabels()]


def get_vertical_lines(ax):
    """Return the x-coordinates of the vertical lines."""
    return [line.get_xdata()[0] for line in ax.lines if len(set(line.get_xdata())) == 1]


@pytest.mark.parametrize("name", PLOTS)
def test_plot_draws_on_the_given_axes_without_global_state(result, name):
    settings, ax = dict(matplotlib.rcParams), Figure().add_subplot()
    assert getattr(result, f"plot_{name}")(ax=ax) is ax
    assert ax.has_data()
    assert pyplot.get_fignums() == []
    assert dict(matplotlib.rcParams) == settings
    with pytest.raises(TypeError, match="ax must be one matplotlib Axes"):
        getattr(result, f"plot_{name}")(ax=ax.figure)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["published", "leading", "noise", "two columns", "every axis"])
def test_every_kind_of_result_can_be_drawn(results_by_kind, kind):
    names = [name for name in PLOTS if (kind, name) != ("published", "calibration")]
    figure = Figure(dpi=30)
    for name, ax in zip(names, figure.subplots(2, 4).flat, strict=False):
        assert getattr(results_by_kind[kind], f"plot_{name}")(ax=ax).has_data()
    figure.draw_without_rendering()


def test_scree_and_its_inset_show_both_boundaries():
    result = es.scree(make_block_table([20] * 3, rows=400)[0]).update(2, 7)
    zoom = result.plot_scree()
    (overview,) = zoom.child_axes
    for ax, count in (zoom, 20), (overview, 59):
        np.testing.assert_array_equal(ax.lines[0].get_ydata(), result.raw_eigenvalues[:count])
        assert (ax.get_yscale(), get_vertical_lines(ax)) == ("log", [2.5, 7.5])
    assert result.update(2, 50).plot_scree().get_xlim()[1] < 25


def test_calibration_shows_the_noise_edge_and_the_count(result, results_by_kind):
    ax = result.plot_calibration()
    spectrum, edge, _ = ax.lines
    np.testing.assert_array_equal(spectrum.get_ydata(), result.calibration.eigenvalues)
    assert (edge.get_ydata()[0], get_vertical_lines(ax)) == (result.calibration.noise_edge, [3.5])
    with pytest.raises(ValueError, match="has no calibration"):
        results_by_kind["published"].plot_calibration()


def test_map_on_axes_shows_coordinates_in_group_colors(result):
    ax = result.plot_map([2, 1])
    (points,) = ax.collections
    np.testing.assert_array_equal(points.get_offsets(), result.measurement_map([2, 1]).points)
    colors = pd.factorize(pd.Series(map(tuple, points.get_facecolors())))[0]
    np.testing.assert_array_equal(colors, pd.factorize(result.groups().fillna(0))[0])
    assert get_legend_texts(ax) == ["Group 1 (7)", "Group 2 (6)", "Group 3 (5)", "No group (3)"]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Axis 2", "Axis 1")


@pytest.mark.parametrize("axes", [None, 1, 2, 3])
def test_labels_never_overlap_at_any_size(result, axes):
    ax = result.plot_map(axes)
    for size, min_count in ((8, 6), 15), ((4, 3), 5):
        ax.figure.set_size_inches(size)
        boxes = [text.get_window_extent() for text in draw_figure(ax).texts if text.get_visible()]
        assert len(boxes) >= min_count
        assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_map_labels_are_spread_over_the_groups(result):
    labelled = [text.get_text() for text in result.plot_map(labels=3).texts]
    assert sorted(result.groups()[labelled]) == [1, 2, 3]


def test_map_rejects_invalid_arguments(result):
    with pytest.raises(ValueError, match="at most three axes"):
        result.plot_map(4)
    with pytest.raises(ValueError, match="projection"):
        result.plot_map(3, ax=Figure().add_subplot())
    with pytest.raises(ValueError, match="indexed by the names"):
        result.plot_map(groups=pd.Series([1, 2]))
    assert pyplot.get_fignums() == []


def test_pole_bars_are_the_loadings(result):
    ax, loadings = result.plot_poles("Axis_2", top_n=3), result.measurement_loadings["Axis_2"]
    expected = loadings.sort_values(ascending=False).iloc[[0, 1, 2, -3, -2, -1]]
    assert get_y_tick_texts(ax) == list(expected.index)
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], expected)


def test_volume_bars_are_shares_of_their_totals(result):
    widths = [bar.get_width() for bar in result.plot_volumes().patches]
    volumes = [result.redundant_signal_volume, result.unique_signal_volume]
    np.testing.assert_allclose(widths[:3], np.array([*volumes, result.idiosyncratic_volume]) / 21)
    np.testing.assert_allclose(widths[3:], result.fsig_final / result.total_signal_volume)


def test_heat_map_is_the_similarity_in_group_order(result, table):
    ax = result.plot_similarity()
    order = get_y_tick_texts(ax)
    assert result.groups()[order].fillna(4).is_monotonic_increasing
    expected = es.mutual_information(table, normalize=True).loc[order, order]
    np.testing.assert_allclose(ax.images[0].get_array().filled(1), expected, atol=1e-12)


def test_stability_bars_are_the_shares():
    shares = pd.DataFrame({"n_factors": [0, 0.75, 0.25], "k_roots": [0.5, 0.5, 0]}, [2, 3, 4])
    ax = plot_stability(shares, 4, None)
    assert [bar.get_height() for bar in ax.patches] == [0, 0.75, 0.25, 0.5, 0.5, 0]
    assert get_legend_texts(ax) == ["n_factors", "k_roots"]


def test_names_are_drawn_literally(markup_result):
    groups = pd.Series(["_low", r"$\oops$"] * 3, markup_result.retained_features)
    expected = {"<b>x</b>", "cost_$1_$2", "_private", r"\$ & $\frac$", "größe", r"a\nb"}
    column_map = draw_figure(markup_result.plot_map(groups=groups))
    assert get_legend_texts(column_map) == [r"$\oops$ (3)", "_low (3)"]
    assert get_legend_texts(markup_result.plot_map(groups=groups.to_dict())) == get_legend_texts(
        column_map
    )
    bars, heat_map = (
        draw_figure(markup_result.plot_poles()),
        draw_figure(markup_result.plot_similarity()),
    )
    for texts in column_map.texts, bars.get_yticklabels(), heat_map.get_xticklabels():
        assert {text.get_text() for text in texts} == expected
        assert not any(text.get_parse_math() for text in texts)


def test_only_plots_and_report_need_matplotlib(tmp_path):
    script = """
import sys
sys.modules["matplotlib"] = None
import entropic_scree as es, pytest
result = es.scree(es.datasets.make_roots(200, 12, 2, "low", 0), interactive_mode=True)
for call in result.plot_map, es.Cloud([[0, 1]]).plot, lambda: result.to_html("report.html"):
    with pytest.raises(ImportError, match=r"entropic-scree\\[plot\\]"):
        call()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, input="")
    assert list(tmp_path.iterdir()) == []


def test_calibration_rings_no_count_inside_the_noise_band(result, replace_calibration):
    edge = result.calibration.eigenvalues[2] * 0.99
    changes = {
        "noise_edge": edge,
        "alternative_factor_counts": (4, 2),
        "factor_count_range": (2, 3),
    }
    ax = replace_calibration(result, **changes).plot_calibration()
    np.testing.assert_array_equal(ax.collections[-1].get_offsets()[:, 0], [2])
    assert {"nearly as clear: 2", "no clear count: 2 to 3"} <= set(get_legend_texts(ax))


def test_plots_follow_the_selected_count(result):
    updated = result.update(n_factors=2)
    assert get_vertical_lines(updated.plot_calibration()) == [2.5, 3.5]
    assert get_legend_texts(updated.plot_dendrogram()) == ["Group 1", "Group 2"]
    assert len(get_legend_texts(updated.plot_map())) == 3


@pytest.mark.parametrize("sizes", [[12, 3], [10] * 5, [40, 20, *[4] * 28]], ids=len)
def test_default_map_separates_all_groups(sizes):
    result = es.scree(make_block_table(sizes, noise=8, rows=600, loadings=(0.8, 0.9))[0])
    collections = result.plot_map(labels=0).collections
    points = np.vstack([each.get_offsets() for each in collections])
    colors = np.vstack([each.get_facecolors() for each in collections])
    codes = np.unique(colors, axis=0, return_inverse=True)[1]
    assert codes.max() == len(sizes)
    centers = pd.DataFrame(points).groupby(codes).mean()
    np.testing.assert_array_equal(cdist(points, centers).argmin(axis=1), codes)
    assert cdist(points, points)[codes[:, None] != codes].min() > np.ptp(points) / 30


def test_default_map_puts_related_groups_next_to_each_other():
    random = np.random.default_rng(0)
    factors = random.normal(size=(1500, 6)) + 0.7 * random.normal(size=(1500, 3)).repeat(2, axis=1)
    data = factors.repeat(5, axis=1) + 0.6 * random.normal(size=(1500, 30))
    (points,) = es.scree(data).plot_map(groups=6).collections
    centers = points.get_offsets().reshape(6, 5, 2).mean(axis=1)
    distances = cdist(centers, centers)
    assert distances[[0, 2, 4], [1, 3, 5]].max() < 0.9 * np.sort(distances)[:, 2].min()


def test_heat_map_in_input_order_shows_the_selected_columns(result, table):
    expected = es.mutual_information(table, normalize=True)
    for columns in None, table.columns[4:9]:
        ax = result.plot_similarity(order="input", columns=columns)
        names = list(table if columns is None else columns)
        assert get_y_tick_texts(ax) == names
        cells = ax.images[0].get_array().filled(1)
        np.testing.assert_allclose(cells, expected.loc[names, names], atol=1e-12)
    with pytest.raises(ValueError, match="'unknown', which is not a column"):
        result.plot_similarity(columns=["b1_0", "unknown"])
    with pytest.raises(ValueError, match="order"):
        result.plot_similarity(order="size")


def test_names_appear_only_where_they_fit():
    result = es.scree(make_block_table([30] * 4, rows=300)[0])
    assert get_y_tick_texts(result.plot_similarity()) == ["1", "2", "3", "4"]
    assert len(get_y_tick_texts(result.plot_similarity(order="input"))) == 20
    assert len(get_y_tick_texts(result.plot_dendrogram())) == 120
    assert get_y_tick_texts(result.plot_dendrogram(Figure().add_subplot())) == []


def test_dendrogram_is_the_linkage(result):
    ax, linkage = result.plot_dendrogram(), result.linkage()
    assert get_y_tick_texts(ax) == list(result.retained_features[leaves_list(linkage)])
    heights = [segment[-1, 0] for segment in ax.collections[0].get_segments()]
    np.testing.assert_array_equal(heights, linkage[:, 2].repeat(2))


@pytest.mark.parametrize("name", ["map", "poles", "similarity", "dendrogram"])
def test_labels_replace_the_column_names(result, name):
    labels = pd.Series({column: f"Costs\n$1 or ${column}?" for column in result.retained_features})
    ax = getattr(result, f"plot_{name}")(labels=labels)
    texts = ax.texts if name == "map" else ax.get_yticklabels()
    assert len(texts) > 10
    assert {text.get_text() for text in texts} <= set(labels.str.replace("\n", " "))
    assert not any(text.get_parse_math() for text in texts)


@pytest.mark.filterwarnings("error")
def test_non_latin_names_use_a_fallback_font(table, caplog):
    if not any("CJK" in name or "WenQuanYi" in name for name in font_manager.get_font_names()):
        pytest.skip("needs a CJK font")
    result = es.scree(table.add_prefix("質問한"))
    groups = pd.Series("睡眠", result.retained_features)
    for plot in result.plot_map, result.plot_similarity, result.plot_dendrogram:
        draw_figure(plot(groups=groups))
    draw_figure(result.plot_poles())
    assert caplog.records == []
