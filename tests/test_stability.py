import numpy as np
import polars as pl
import pytest

import entropic_scree as es
from block_tables import MIXED, make_block_table


def test_clear_blocks_are_stable():
    result = es.stability(make_block_table([8] * 3)[0], n_subsamples=6)
    assert (result.n_factors, result.k_roots, result.subsample_rows) == ((3,) * 6, (2,) * 6, 800)
    assert result.distribution.to_dict() == {"n_factors": {2: 0, 3: 1}, "k_roots": {2: 1, 3: 0}}
    assert "n_factors=3 in 100%" in repr(result)


def test_subsamples_of_noise_have_no_factor():
    noise = np.random.default_rng(0).normal(size=(300, 60))
    assert es.stability(noise, n_subsamples=5, fraction=0.9).n_factors == (0,) * 5


def test_weak_blocks_vary_with_the_seed_but_not_with_the_container():
    table, _ = make_block_table([8] * 6, kinds=MIXED, loadings=(0.4, 0.6), rows=250)
    result = es.stability(table, n_subsamples=8, fraction=0.6)
    assert len(set(result.n_factors)) > 1
    assert result == es.stability(pl.from_pandas(table), n_subsamples=8, fraction=0.6)
    assert result != es.stability(table, n_subsamples=8, fraction=0.6, random_state=1)


def test_options_reach_each_analysis():
    table, _ = make_block_table([6] * 3, kinds=("likert",))
    result = es.stability(table, n_subsamples=2, rank_rule="published", categorical=iter(table))
    assert result.n_factors is None
    assert list(result.distribution) == ["k_roots"]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"fraction": 1}, ValueError),
        ({"fraction": 0.001}, ValueError),
        ({"n_subsamples": 0}, ValueError),
        ({"num_bins": "many"}, TypeError),
        ({"bins": 3}, TypeError),
    ],
)
def test_bad_options_are_named(options, error):
    with pytest.raises(error, match=next(iter(options))):
        es.stability(make_block_table([4])[0], **options)


def test_column_stability_separates_members_from_noise():
    table, blocks = make_block_table([6] * 3, noise=4, rows=300)
    shares = es.stability(table, n_subsamples=6).column_stability
    assert (shares[blocks > 0] == 1).all()
    assert (shares[blocks == 0] == 0).all()


def test_column_stability_falls_with_the_loadings():
    table, blocks = make_block_table([8] * 6, loadings=(0.25, 0.5), rows=300)
    shares = es.stability(table, n_subsamples=6, fraction=0.6).column_stability
    assert shares.index.equals(blocks.index)
    assert shares.between(0.01, 0.99).any()


def test_covariates_and_sparse_columns_are_accepted():
    table, _ = make_block_table([6] * 3, rows=400)
    batches = np.arange(len(table)) % 2
    table = table.add(4 * batches, axis=0).assign(
        rare=np.where(np.arange(len(table)) == 3, 1.0, np.nan)
    )
    assert es.stability(table, n_subsamples=4, covariates=batches).n_factors == (3,) * 4
