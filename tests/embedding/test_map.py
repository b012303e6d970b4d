import numpy as np
import pandas as pd
import polars as pl
import pytest

import entropic_scree as es
from block_tables import MIXED, make_block_table

TABLE, BLOCKS = make_block_table([6, 5, 4], kinds=MIXED, noise=2, rows=500)
OUTCOME = (TABLE["b2_0"] + np.random.default_rng(1).standard_normal(500)).rename("outcome")
SIMILARITY = es.mutual_information(TABLE, normalize=True)


@pytest.fixture(scope="module", params=["full", "leading"])
def result(request):
    return es.scree(TABLE, spectrum=request.param)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_distances_over_all_axes_match_similarities(result):
    points = result.measurement_map(len(BLOCKS) - 1).points.to_numpy()
    assert_close(np.linalg.norm(points[:, None] - points, axis=2), np.sqrt(2 * (1 - SIMILARITY)))


def test_the_map_is_centred_on_the_primary_axes(result):
    updated = result.update(4, 5)
    cloud = updated.measurement_map()

    assert cloud.points.index.equals(TABLE.columns)
    assert_close(cloud.barycenter, 0)
    assert_close(cloud.principal_axes().variances, result.raw_eigenvalues[:4] / len(BLOCKS))
    equal = updated.measurement_map(scaling="equal").points
    pd.testing.assert_frame_equal(equal, updated.measurement_loadings)
    chosen = result.measurement_map([3, "Axis_1"]).points
    pd.testing.assert_frame_equal(chosen, cloud.points[["Axis_3", "Axis_1"]])


def test_only_equal_scaling_accepts_a_nonpositive_axis(result):
    with pytest.raises(ValueError, match="Axis_17 has no positive eigenvalue"):
        result.measurement_map(17)
    assert result.measurement_map(17, "equal").points.shape == (17, 17)


@pytest.mark.parametrize("axes", [0, 18, [0, 1], [1, 1], [], "first", 1.5])
def test_invalid_axes_are_rejected(result, axes):
    with pytest.raises(ValueError, match=r"[Aa]x[ie]s"):
        result.measurement_map(axes)


def test_axis_table_matches_the_full_cloud(result):
    axes = result.measurement_map(len(BLOCKS) - 1).principal_axes()
    table = result.axis_table(2)

    assert table["contribution"].is_monotonic_decreasing
    table = table.loc[TABLE.columns]
    assert_close(table["contribution"], axes.contributions["Axis_2"])
    assert_close(table["cos2"], axes.cos2["Axis_2"])
    assert_close(table["loading"], result.measurement_loadings["Axis_2"])


def test_neighbours_match_the_similarity_matrix(result):
    expected = SIMILARITY["b2_0"].drop("b2_0").nlargest(4).rename("similarity")
    pd.testing.assert_series_equal(result.neighbours("b2_0", 4), expected)
    assert len(result.neighbours("b2_0", 99)) == 16


def test_neighbours_of_several_names_need_no_spectrum():
    result = es.scree(TABLE)
    neighbours = result.neighbours(["b2_0", "b1_1"], 3)

    assert neighbours.index.names == ["column", "neighbour"]
    for name in "b2_0", "b1_1":
        pd.testing.assert_series_equal(
            neighbours[name], result.neighbours(name, 3), check_names=False
        )
    assert not result._fit.has_spectrum


def test_neighbours_of_a_dropped_or_unknown_column_raise():
    result = es.scree(TABLE.assign(duplicate=TABLE["b1_0"], outcome=OUTCOME))
    with pytest.raises(ValueError, match="dropped it as 'identical'"):
        result.neighbours("duplicate")
    with pytest.raises(ValueError, match="Choose from 'outcome'"):
        result.neighbours("outcom")


@pytest.mark.parametrize("scaling", ["eigenvalue", "equal"])
def test_place_reproduces_fitted_coordinates(result, scaling):
    points = result.measurement_map(6, scaling).points
    assert_close(result.place(TABLE, TABLE.columns[::-1], 6, scaling), points[::-1])
    assert_close(result.place(TABLE, TABLE.add_suffix("_again"), 6, scaling), points)


@pytest.mark.parametrize("spectrum", ["full", "leading"])
@pytest.mark.parametrize("policy", ["pairwise", "median_indicator"])
def test_place_reproduces_columns_with_missing_values_and_indicators(spectrum, policy):
    table = TABLE.copy()
    table.loc[::5, "b1_0"] = table.loc[60:, "b2_0"] = np.nan
    result = es.scree(table, numeric_missing=policy, spectrum=spectrum)
    points = result.measurement_map().points

    assert ("b1_0__missing" in points.index) == (policy == "median_indicator")
    assert_close(result.place(table, points.index), points)
    assert_close(result.place(table, table["b2_0"].to_numpy()), points.loc[["b2_0"]])


def test_placed_column_preserves_distances(result):
    similarities = es.mutual_information(TABLE.assign(outcome=OUTCOME), normalize=True)["outcome"][
        :-1
    ]
    points = result.measurement_map(len(BLOCKS) - 1).points
    placed = result.place(TABLE, OUTCOME, len(BLOCKS) - 1).loc["outcome"]

    # The component orthogonal to the map adds the same squared distance from every point.
    excess = 2 * (1 - similarities) - ((points - placed) ** 2).sum(axis=1)
    assert_close(excess, excess.mean())
    assert BLOCKS[((points - placed) ** 2).sum(axis=1).idxmin()] == 2


@pytest.mark.parametrize(
    ("new_columns", "label"),
    [
        *(
            (new_columns, "outcome")
            for new_columns in ("outcome", ["outcome"], pd.Series(["outcome"]))
        ),
        *(
            (new_columns, "outcome")
            for new_columns in (OUTCOME, OUTCOME[::-1], OUTCOME.to_frame()[::-1])
        ),
        *(
            (new_columns, "outcome")
            for new_columns in (pl.Series(OUTCOME), pl.DataFrame({"outcome": OUTCOME}))
        ),
        ({"outcome": OUTCOME.tolist()}, "outcome"),
        ({"outcome": OUTCOME[::-1]}, "outcome"),
        *(
            (new_columns, "New_1")
            for new_columns in (OUTCOME.tolist(), OUTCOME.values, OUTCOME.values[:, None])
        ),
    ],
)
def test_place_accepts_names_and_values(result, new_columns, label):
    placed = result.place(TABLE.assign(outcome=OUTCOME).iloc[:, ::-1], new_columns)
    assert placed.index.tolist() == [label]
    assert_close(placed, result.place(TABLE, OUTCOME))


def test_place_options_override_those_of_the_analysis(result):
    codes = (OUTCOME.rank() // 25).mask(OUTCOME > 2)
    with pytest.raises(ValueError, match=r"'outcome'.*numeric_missing"):
        result.place(TABLE, codes, numeric_missing="error")
    as_codes = result.place(TABLE, codes, categorical="outcome", categorical_missing="pairwise")
    as_text = result.place(TABLE, codes.map("c{}".format, "ignore"), categorical_missing="pairwise")
    assert_close(as_codes, as_text)
    coded = result.place(TABLE, codes.fillna(-99), missing_values=[-99])
    assert_close(coded, result.place(TABLE, codes))


@pytest.mark.parametrize(
    ("data", "new_columns", "message"),
    [
        (TABLE.assign(b3_0=TABLE["b3_0"].to_numpy()[::-1]), OUTCOME, "differ in 'b3_0'\\. "),
        (TABLE.assign(b1_1=1 - TABLE["b1_2"] // 2), OUTCOME, "differ in 'b1_1'\\. "),
        (
            make_block_table([6, 5, 4], kinds=MIXED, noise=2, rows=500, seed=1)[0],
            OUTCOME,
            "not the",
        ),
        (TABLE[:400], OUTCOME[:400], "400 rows"),
        (TABLE.drop(columns="b1_0"), OUTCOME, "lacks.*'b1_0'"),
        (TABLE, "outcome", "no column 'outcome'"),
        (TABLE, OUTCOME[:400], "400"),
        (TABLE, OUTCOME.to_frame()[:400], "400 rows"),
        (TABLE.rename(index=str), OUTCOME.rename(index=hex), "other row labels"),
        (TABLE, TABLE.index.map("person {}".format), "only once"),
        (TABLE, [], "empty"),
        (TABLE, {"outcome": OUTCOME, "blank": OUTCOME * np.nan}, "missing in 'blank'"),
    ],
)
def test_place_rejects_invalid_input(result, data, new_columns, message):
    with pytest.raises(ValueError, match=message):
        result.place(data, new_columns)


@pytest.mark.parametrize(
    "labels",
    [
        pd.Index(range(17, 0, -1)),
        pd.Index([("q", i) for i in range(17)], tupleize_cols=False),
        pd.MultiIndex.from_product([["q"], range(17)]),
    ],
)
def test_labels_are_not_read_as_indices(labels):
    table = TABLE.set_axis(labels, axis=1)
    named, result = es.scree(TABLE), es.scree(table)
    rename = dict(zip(TABLE.columns, labels, strict=True)).get

    assert list(result.neighbours(labels[3]).index) == [
        *map(rename, named.neighbours(TABLE.columns[3]).index)
    ]
    assert list(result.representatives()) == [*map(rename, named.representatives())]
    assert table[result.representatives()].shape == (500, 3)
    assert result.place(table, labels[3]).index.tolist() == [labels[3]]
    assert_close(result.place(table, labels[3]), named.measurement_map().points.iloc[[3]])
