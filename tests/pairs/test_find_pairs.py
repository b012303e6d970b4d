import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import chi2_contingency, false_discovery_control

import entropic_scree as es
from block_tables import MIXED, make_block_table
from entropic_scree._pairs import search
from null_tables import COLUMN_TYPES, make_null_table

TABLE = make_block_table([12, 8], kinds=MIXED, noise=20, rows=300)[0]
NAMES = ["column_1", "column_2"]


@pytest.fixture(scope="module")
def all_pairs():
    return es.find_pairs(TABLE, fdr=1)


def assert_same_pairs(actual, expected):
    pd.testing.assert_frame_equal(actual, expected.reset_index(drop=True))


def assert_calibrated(p_values):
    assert 0.02 <= (p_values <= 0.05).mean() <= 0.065
    assert (p_values <= 0.001).mean() <= 0.002


def test_values_match_the_matrices(all_pairs):
    assert len(all_pairs) == 40 * 39 / 2
    assert all_pairs["association"].is_monotonic_decreasing
    assert (all_pairs["row_count"] == 300).all()
    indices = tuple(TABLE.columns.get_indexer(all_pairs[name]) for name in NAMES)
    for name, bias_correction in [("mutual_information", False), ("excess_information", True)]:
        matrix = es.mutual_information(TABLE, bias_correction=bias_correction).to_numpy()
        np.testing.assert_allclose(all_pairs[name], matrix[indices], rtol=0, atol=1e-12)


def test_q_values_round_benjamini_hochberg_up(all_pairs):
    expected = false_discovery_control(all_pairs["p_value"])
    assert (all_pairs["q_value"] >= expected * (1 - 1e-12)).all()
    np.testing.assert_allclose(all_pairs["q_value"], expected, rtol=0.08, atol=1e-300)


@pytest.mark.parametrize(
    "filters",
    [
        {},
        {"fdr": 0.5},
        {"min_association": 0.2},
        {"top_k": 1},
        {"top_k": 3, "fdr": 0.01},
        {"top_k": 5, "min_association": 0.1},
        {"top_k": 10**12},
    ],
)
def test_filters_combine(all_pairs, filters):
    ends = all_pairs[NAMES].stack()
    ranks = ends.groupby(ends).cumcount().unstack().min(axis=1)
    is_expected = (
        (ranks < filters.get("top_k", np.inf))
        & (all_pairs["association"] >= filters.get("min_association", 0))
        & (all_pairs["q_value"] <= filters.get("fdr", 1 if filters else 0.05))
    )
    assert_same_pairs(es.find_pairs(TABLE, **filters), all_pairs[is_expected])


def test_second_pass_finds_the_pairs_below_the_first_threshold(all_pairs, monkeypatch):
    monkeypatch.setattr(search, "_MAX_NULL_PAIRS", 1e-9)
    assert_same_pairs(es.find_pairs(TABLE), all_pairs[all_pairs["q_value"] <= 0.05])


@pytest.mark.parametrize("arguments", [{"fdr": 0.2}, {"top_k": 2}, {"top_k": 2, "other": [3, 9]}])
def test_tile_size_does_not_change_the_pairs(monkeypatch, arguments):
    table = TABLE.set_axis(range(40), axis=1)
    expected = es.find_pairs(table, given=np.arange(300) % 3, **arguments)
    monkeypatch.setattr(search, "MAX_TILE_EDGE", 7)
    assert_same_pairs(es.find_pairs(table, given=np.arange(300) % 3, **arguments), expected)


def test_other_counts_only_its_own_pairs(all_pairs):
    last = TABLE.columns[-1]
    actual = es.find_pairs(TABLE, other=last, fdr=1).drop(columns="q_value")
    assert_same_pairs(actual, all_pairs[all_pairs["column_2"] == last].drop(columns="q_value"))


def test_given_removes_a_common_cause():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2000, 4)), columns=list("abcd"))
    table["b"] += table["a"]
    site = rng.integers(3, size=2000)
    table = table.add(2 * site, axis=0)
    assert len(es.find_pairs(table)) == 6
    assert es.find_pairs(table, given=site, fdr=0.01)[NAMES].to_numpy().tolist() == [["a", "b"]]


@pytest.mark.parametrize("row_count", [60, 1000])
@pytest.mark.parametrize("missing_share", [0, 0.15])
@pytest.mark.parametrize("stratum_count", [1, 4])
def test_p_values_are_calibrated(row_count, missing_share, stratum_count):
    table = make_null_table(row_count, 200, list(COLUMN_TYPES), missing_share)
    strata = np.arange(row_count) % stratum_count if stratum_count > 1 else None
    assert_calibrated(es.find_pairs(table, given=strata, fdr=1)["p_value"])


def test_p_value_of_a_dense_table_is_that_of_the_g_test():
    rng = np.random.default_rng(0)
    x = rng.integers(4, size=20_000)
    y = np.where(rng.random(20_000) < 0.02, x, rng.integers(4, size=20_000))
    expected = chi2_contingency(pd.crosstab(x, y), lambda_="log-likelihood").pvalue
    assert es.find_pairs({"x": x, "y": y}, fdr=1)["p_value"][0] == pytest.approx(expected, rel=0.05)


def test_sparse_noise_has_no_significant_pair():
    assert es.find_pairs(np.random.default_rng(0).random((1000, 600)) < 0.003).empty


def test_repeated_rows_count_once():
    table = make_null_table(400, 150, list(COLUMN_TYPES))
    pairs = es.find_pairs(pd.concat([table] * 3), fdr=1)
    assert (pairs["row_count"] == 400).all()
    assert_calibrated(pairs["p_value"])


@pytest.mark.parametrize("column_count", [2, 3, 5])
def test_repeats_are_found_in_a_narrow_table(column_count):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(500, column_count))[rng.integers(500, size=1000)]
    assert es.find_pairs(table, fdr=0.01).empty


def test_repeated_attributes_are_not_significant_among_other_columns():
    rng = np.random.default_rng(0)
    subject = rng.integers(400, size=1500)
    table = pd.DataFrame(rng.normal(size=(400, 30))[subject]).add_prefix("fixed")
    table["fixed1"] += table["fixed0"]
    visit = rng.integers(4, size=1500)
    table = table.assign(row=np.arange(1500), visit=visit, score=visit + rng.normal(size=1500))
    pairs = es.find_pairs(table)
    assert set(pairs["column_1"] + pairs["column_2"]) == {"fixed0fixed1", "visitscore"}
    assert (pairs["row_count"] == 1500).all()


def test_dependence_between_columns_is_not_taken_for_repeated_rows():
    rng = np.random.default_rng(0)
    x, level = rng.normal(size=2000), rng.integers(200, size=2000)
    zero_inflated = np.exp(rng.normal(size=(2000, 20))) * (x > 0)[:, None]
    for table in [
        {"x": x, "copy": x, "curve": np.exp(x)},
        pd.DataFrame({"fine": level, "coarse": level % 7}, dtype="category"),
        zero_inflated,
    ]:
        pairs = es.find_pairs(table)
        assert len(pairs) == len(es.find_pairs(table, fdr=1))
        assert (pairs["row_count"] == 2000).all()
        assert pairs["association"].min() > 0.8


def test_autocorrelated_rows_do_not_make_pairs_significant():
    table = lfilter([1], [1, -0.95], np.random.default_rng(0).normal(size=(3000, 60)), axis=0)
    table[:, 1] = table[:, 0] + 0.3 * table[:, 1]
    pairs = es.find_pairs(table, fdr=1)
    assert pairs.loc[pairs["q_value"] <= 0.05, NAMES].to_numpy().tolist() == [["V1", "V2"]]
    assert (pairs["p_value"] <= 0.05).mean() <= 0.065


@pytest.mark.parametrize("correlation", [0.3, -0.5, 0.78, 0.95, 0.999])
def test_association_is_near_the_correlation(correlation):
    x, noise = np.random.default_rng(0).normal(size=(2, 4000))
    y = correlation * x + np.sqrt(1 - correlation**2) * noise
    association = es.find_pairs({"x": x, "y": y})["association"][0]
    assert association == pytest.approx(abs(correlation), abs=0.05)


def test_association_is_one_where_a_column_determines_the_other():
    rng = np.random.default_rng(0)
    level = rng.choice(list("abcdefgh"), 500)
    table = pd.DataFrame({"level": level, "is_a": np.where(level == "a", "yes", "no")})
    table = table.mask(rng.random(table.shape) < 0.2)
    assert es.find_pairs(table)["association"].tolist() == [1]


def test_identifiers_and_constants_are_not_associated():
    table = make_null_table(500, 20, ["rare", "continuous"])
    table = table.assign(identifier=[f"id{row % 497}" for row in range(500)], constant=1)
    pairs = es.find_pairs(table, other=["identifier", "constant"], fdr=1)
    assert pairs["association"].max() < 0.2
    assert pairs["q_value"].min() > 0.05


def test_pair_with_too_few_common_rows_is_left_out():
    table = make_null_table(200, 3, ["continuous"])
    table.loc[:99, "c0"] = table.loc[105:, "c1"] = np.nan
    assert es.mutual_information(table).isna().sum().tolist() == [1, 1, 0]
    assert es.find_pairs(table, fdr=1)["column_2"].tolist() == ["c2", "c2"]


def test_result_is_an_edge_list(all_pairs):
    graph = nx.from_pandas_edgelist(all_pairs, *NAMES, edge_attr=True)
    assert set(graph) == set(TABLE)
    assert graph.edges[tuple(all_pairs.loc[0, NAMES])]["q_value"] == all_pairs["q_value"][0]


def test_one_column_has_no_pair(all_pairs):
    assert es.find_pairs(TABLE.iloc[:, :1], top_k=1).dtypes.equals(all_pairs.dtypes)


def test_too_many_pairs_raise_memory_error(monkeypatch):
    monkeypatch.setattr(search, "get_available_bytes", lambda: 10_000)
    with pytest.raises(MemoryError, match="higher min_association"):
        es.find_pairs(TABLE)


@pytest.mark.parametrize("name", ["top_k", "min_association", "fdr"])
def test_invalid_filter_is_named(name):
    with pytest.raises(ValueError, match=name):
        es.find_pairs(TABLE, **{name: -1})
