import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, is_valid_linkage
from sklearn.metrics import adjusted_rand_score

import entropic_scree as es
from block_tables import FAMILIES, MIXED, make_block_table

SHARED = Path(__file__).parents[3] / "shared"
needs_real_tables = pytest.mark.skipif(not SHARED.exists(), reason="the real tables are absent")


def compute_agreement(groups, blocks):
    return adjusted_rand_score(blocks[blocks > 0], groups[blocks > 0].fillna(0))


@pytest.mark.parametrize("rule", ["calibrated", "published"])
@pytest.mark.parametrize("design", FAMILIES.values(), ids=FAMILIES)
def test_blocks_are_recovered(design, rule):
    table, blocks = make_block_table(**design)
    groups = es.scree(table, rank_rule=rule).groups(len(design["sizes"]))

    assert compute_agreement(groups, blocks) == 1
    is_ungrouped = groups[blocks == 0].isna()
    assert (
        is_ungrouped.sum() >= 0.9 * len(is_ungrouped)
        if rule == "calibrated"
        else not is_ungrouped.any()
    )


def test_groups_are_numbered_by_size_whatever_the_ranks_and_spectrum():
    table, blocks = make_block_table([12, 8, 5], kinds=MIXED)
    result = es.scree(table)
    for variant in result, result.update(1, 9), es.scree(table, spectrum="leading"):
        pd.testing.assert_series_equal(variant.groups(), blocks.astype("Int64").rename("group"))


@pytest.mark.parametrize("rule", ["calibrated", "published"])
@pytest.mark.parametrize("n", [1, 2, 3, 6, 20, 32])
def test_another_n_joins_or_splits_whole_blocks(n, rule):
    table, blocks = make_block_table([8] * 4)
    shared = pd.crosstab(es.scree(table, rank_rule=rule).groups(n), blocks) > 0

    assert shared.index.tolist() == list(range(1, n + 1))
    assert shared.sum(axis=None) == max(n, 4)


def test_the_most_related_factors_are_joined_first():
    related, _ = make_block_table([6, 6], correlation=0.5)
    table = related.join(make_block_table([6], seed=1)[0].add_prefix("other_"))
    assert es.scree(table).groups(2).tolist() == [1] * 12 + [2] * 6


@pytest.mark.parametrize("options", [{"spectrum": "leading"}, {"rank_rule": "published"}])
def test_a_small_group_is_found_in_a_wide_table(options):
    table, blocks = make_block_table([1200, 300, 8], kinds=MIXED, noise=100, rows=400)
    result = es.scree(table, **options)

    assert result.n_factors in (3, None)
    assert compute_agreement(result.groups(3), blocks) == 1
    assert result.groups(5)[blocks == 3].nunique() == 1


def test_leading_builds_no_square_matrix():
    table, _ = make_block_table([2000, 2000], kinds=["binary"], rows=128)
    result = es.scree(table, spectrum="leading")
    assert result.k_roots == 1  # Computes the spectrum, from tiles.
    tracemalloc.start()
    result.groups(4), result.axis_table(), result.neighbours("b1_0"), result.place(table, "b1_0")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 4000**2


@pytest.mark.parametrize("rule", ["calibrated", "published"])
def test_missing_values_do_not_change_the_groups(rule):
    table, blocks = make_block_table([10, 8, 6], noise=10)
    random = np.random.default_rng(0)
    table = table.mask(random.random(table.shape) < random.uniform(0, 0.5, table.shape[1]))
    result = es.scree(table, rank_rule=rule)
    assert compute_agreement(result.groups(3), blocks) == 1


def test_noise_has_no_groups():
    result = es.scree(make_block_table([], noise=20)[0])

    assert result.n_factors == 0
    assert result.groups().isna().all()
    assert result.groups(3).isna().all()
    assert result.representatives().empty


def test_representatives_have_the_least_error():
    random = np.random.default_rng(0)
    factors = dict(zip("ab", random.standard_normal((2, 3000)), strict=True))
    errors = {"a1": 1.2, "a2": 0.3, "a3": 0.7, "a4": 1.3, "b1": 0.7, "b2": 1.1, "b3": 0.3}
    table = {x: factors[x[0]] + error * random.standard_normal(3000) for x, error in errors.items()}
    result = es.scree(table)

    assert result.representatives().to_dict() == {1: "a2", 2: "b3"}
    assert list(result.representatives(2).items()) == [(1, "a2"), (1, "a3"), (2, "b3"), (2, "b1")]
    assert len(result.representatives(99)) == 7


def test_invalid_counts_raise():
    result = es.scree(make_block_table([4, 4])[0], rank_rule="published")
    with pytest.raises(ValueError, match="n is required"):
        result.groups()
    with pytest.raises(ValueError, match="only 8 measurements"):
        result.groups(9)
    with pytest.raises(ValueError, match="per_group"):
        result.representatives(0, n=2)


@needs_real_tables
def test_bfi():
    groups = es.scree(pd.read_csv(SHARED / "conformance/real/bfi_complete.csv.gz")).groups()
    assert pd.crosstab(groups, groups.index.str[0]).max().sum() >= 24
    assert groups.nunique() == 5


@needs_real_tables
def test_spi():
    keys = pd.read_csv(SHARED / "data/spi_keys.csv")
    narrow = keys.groupby("scale").filter(lambda scale: len(scale) == 5).set_index("item")["scale"]
    groups = es.scree(pd.read_csv(SHARED / "conformance/real/spi.csv.gz")).groups(27)
    assert adjusted_rand_score(narrow[groups.index], groups.fillna(0)) >= 0.9


@pytest.mark.parametrize("rule", ["calibrated", "published"])
def test_groups_follow_chains(rule):
    rng = np.random.default_rng(0)
    switches = rng.random((800, 4, 60)) < 0.06
    markers = (rng.integers(2, size=(800, 4, 1)) + switches.cumsum(axis=2)) % 2
    groups = es.scree(markers.reshape(800, -1), rank_rule=rule).groups(4)
    chains = np.array([int(name[1:]) - 1 for name in groups.index]) // 60
    assert adjusted_rand_score(chains, groups.fillna(0)) == 1


@pytest.mark.parametrize("n", [2, 3, 4, 6])
def test_no_group_has_one_column_unless_n_forces_it(n):
    table, _ = make_block_table([12], loadings=(0.4, 0.95))
    sizes = es.scree(table).groups(n).value_counts()
    assert len(sizes) == n
    assert sizes.min() >= 2


def test_linkage_holds_the_blocks():
    table, blocks = make_block_table([7, 5, 4], kinds=MIXED)
    tree = es.scree(table).linkage()
    assert is_valid_linkage(tree)
    assert adjusted_rand_score(blocks, fcluster(tree, 3, "maxclust")) == 1


def test_groups_follow_an_updated_count():
    result = es.scree(make_block_table([6] * 4)[0])
    assert result.update(n_factors=2).groups().equals(result.groups(2))
    noise = es.scree(make_block_table([], noise=12)[0])
    assert noise.update(n_factors=2).groups().nunique() == 2


def test_negligible_loadings_stay_ungrouped_in_a_tall_table():
    rng = np.random.default_rng(0)
    loadings = np.tile([0.8] * 6 + [0.06] * 4, 2)
    table = rng.normal(size=(20_000, 2)).repeat(10, axis=1) * loadings
    table += np.sqrt(1 - loadings**2) * rng.normal(size=table.shape)
    assert es.scree(table).groups().isna().tolist() == (loadings < 0.1).tolist()


def test_fewer_groups_than_factors_are_unions_of_the_factors_groups():
    rng = np.random.default_rng(0)
    depths = rng.lognormal(0, 0.5, (1000, 1))
    activities = np.hstack([rng.normal(size=(1000, 4)).repeat(20, axis=1), np.zeros((1000, 100))])
    counts = rng.poisson(depths * np.exp(0.6 * activities + rng.normal(-0.7, 1, 180)))
    result = es.scree(np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True)))
    fewer = result.groups(result.n_factors - 1)
    assert (fewer.groupby(result.groups()).nunique() == 1).all()
    assert fewer[:80].value_counts().max() < 50
