import numpy as np
import pandas as pd
import polars as pl
import pytest

import entropic_scree as es
from block_tables import MIXED, make_block_table


def compute_kaiser_count(frame):
    return (np.linalg.eigvalsh(frame.corr().to_numpy()) > 1).sum()


@pytest.mark.parametrize("shape", [(500, 60), (40, 90)])
def test_index_is_kaiser_count_minus_k_roots(shape):
    table = es.datasets.make_roots(*shape)
    result = es.scree(table).update(k_roots=3, k_extended=4)
    actual = es.dimensional_inflation(table, result)
    assert (actual.kaiser_count, actual.index) == (
        compute_kaiser_count(table),
        compute_kaiser_count(table) - 3,
    )
    assert actual == es.dimensional_inflation(table.to_numpy(), result)


def test_only_numeric_columns_that_vary_count():
    table, _ = make_block_table([8] * 3, noise=24, kinds=MIXED)
    expected = table.select_dtypes("number").drop(columns="b0_2")
    table = table.assign(constant=0.1, b0_0=table["b0_0"] * 1e200)
    result = es.scree(table, categorical=["b0_2"])
    for data in table, pl.from_pandas(table):
        actual = es.dimensional_inflation(data, result)
        assert (actual.kaiser_count, actual.n_numeric) == (
            compute_kaiser_count(expected),
            expected.shape[1],
        )


def test_constant_columns_are_skipped_in_every_chunk():
    table = es.datasets.make_roots(700, 900, 3)
    table.iloc[:, ::4] = 1
    expected = table.loc[:, table.nunique() > 1]
    actual = es.dimensional_inflation(table, es.scree(table))
    assert actual.n_numeric == expected.shape[1]
    assert actual.kaiser_count == (np.linalg.eigvalsh(np.corrcoef(expected.T)) > 1).sum()


def test_missing_values_give_pairwise_correlations():
    table, _ = make_block_table([5] * 3, noise=40, rows=200)
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.3)
    result = es.scree(table, numeric_missing="pairwise")
    assert es.dimensional_inflation(table, result).kaiser_count == compute_kaiser_count(table)


def test_input_is_cleaned_as_in_the_analysis():
    table = es.datasets.make_roots(400, 500)
    expected = compute_kaiser_count(table.mask(table > 2))
    coded = table.mask(table > 2, -99).reindex(range(420)).assign(age=np.arange(420) % 7)
    result = es.scree(coded, covariates="age", missing_values=[-99])
    actual = es.dimensional_inflation(coded, result)
    assert (actual.kaiser_count, actual.n_numeric) == (expected, 500)


@pytest.mark.parametrize("sizes", [[3], [6, 6], [60, 30, 20, 10, 5]])
def test_k_roots_needs_no_full_spectrum(sizes):
    table = make_block_table(sizes, kinds=MIXED, noise=sum(sizes) // 4, rows=400)[0]
    result = es.scree(table)
    actual = es.dimensional_inflation(table, result).k_roots
    assert not result._fit.has_spectrum
    assert actual == result.k_roots


def test_uncorrelated_columns_have_no_eigenvalue_above_one():
    design = pd.DataFrame(np.indices([3] * 5).reshape(5, -1).T * 0.1)
    assert es.dimensional_inflation(design, es.scree(design)).kaiser_count == 0


def test_invalid_arguments_raise():
    table, _ = make_block_table([4, 4])
    result = es.scree(table)
    with pytest.raises(ValueError, match=r"lacks.*'b1_0'"):
        es.dimensional_inflation(table.drop(columns="b1_0"), result)
    with pytest.raises(ValueError, match="10 rows"):
        es.dimensional_inflation(table.head(10), result)
    with pytest.raises(TypeError, match="result must come from scree"):
        es.dimensional_inflation(result, table)
    text, _ = make_block_table([4, 4], kinds=("text",))
    with pytest.raises(ValueError, match="two numeric columns"):
        es.dimensional_inflation(text, es.scree(text))
