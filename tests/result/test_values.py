import copy
import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import entropic_scree as es
from block_tables import MIXED, make_block_table

TABLE = make_block_table([6, 5, 4], kinds=MIXED, noise=3, rows=400)[0]


@pytest.fixture(scope="module")
def result():
    return es.scree(TABLE)


@settings(max_examples=20)
@given(st.integers(0, 99), st.integers(20, 200), st.integers(1, 13))
def test_volumes_sum_to_the_column_count(seed, rows, k_extended):
    result = es.scree(make_block_table([5, 5], noise=3, rows=rows, seed=seed)[0]).update(
        1, k_extended
    )
    parts = result.unique_signal_volume, result.redundant_signal_volume, result.idiosyncratic_volume
    assert sum(parts) == pytest.approx(13)
    assert min(parts) >= 0
    assert result.fsig_final.sum() == pytest.approx(result.total_signal_volume)


def test_eigenpairs_reconstruct_the_matrix(result):
    vectors = result.eigenvectors
    np.testing.assert_allclose(
        vectors * result.raw_eigenvalues @ vectors.T, result.similarity_matrix, atol=1e-12
    )
    assert result.measurement_loadings.equals(vectors.iloc[:, : result.k_roots])
    assert (vectors.max() >= -vectors.min() - 1e-9).all()


@pytest.mark.parametrize(("top_n", "max_count"), [(None, 18), (1, 1), (3, 3), (0.12, 2), (0.01, 1)])
def test_poles_are_sorted_and_truncated(result, top_n, max_count):
    loadings = result.measurement_loadings["Axis_2"].sort_values()
    for candidate in (result.update(bipolar_top_n=top_n), es.scree(TABLE, bipolar_top_n=top_n)):
        poles = candidate.bipolar_modules["Axis_2"]
        assert poles.positive_anchor.equals(loadings[loadings > 0][::-1][:max_count])
        assert poles.negative_anchor.equals(loadings[loadings < 0][:max_count])


@pytest.mark.parametrize("vectors", [True, False])
@pytest.mark.parametrize("modules", [True, False])
def test_extract_options_control_the_attributes(vectors, modules):
    result = es.scree(TABLE, extract_eigenvectors=vectors, extract_bipolar_modules=modules).update(
        1
    )
    assert (result.bipolar_modules is not None) == modules
    assert (result.eigenvectors is not None) == (vectors or modules)
    assert (result.measurement_loadings is not None) == (vectors or modules)


def test_update_keeps_an_omitted_rank_and_the_original(result):
    before = result.k_roots, result.k_extended
    updated = result.update(k_extended=9)
    assert (updated.k_roots, updated.update(k_roots=5).k_extended) == (before[0], 9)
    assert (result.k_roots, result.k_extended) == before
    assert result.rank_diagnostics.selection == "automatic"
    assert updated.rank_diagnostics.selection == "posthoc_user_selection"
    assert updated.rank_diagnostics.automatic_extended_boundary == before[1]


@pytest.mark.parametrize("ranks", [(0, 3), (4, 3), (1, 19), (1.5, 3), (17, None), (None, 0)])
def test_update_never_clamps(result, ranks):
    with pytest.raises(ValueError, match=r"k_roots|k_extended"):
        result.update(*ranks)


@pytest.mark.parametrize("rank_rule", ["calibrated", "published"])
def test_update_sets_the_factor_count_and_keeps_the_ranks(rank_rule):
    original = es.scree(TABLE, rank_rule=rank_rule)
    updated = original.update(n_factors=2)
    assert (updated.n_factors, updated.factor_count_range) == (2, (2, 2))
    assert updated.groups().equals(original.groups(2))
    assert updated.rank_diagnostics == original.rank_diagnostics
    assert updated.update(1, 5).n_factors == 2
    assert original.update(n_factors=0).groups().isna().all()
    assert original.n_factors == {"calibrated": 3, "published": None}[rank_rule]


@pytest.mark.parametrize("n_factors", [-1, 19, 2.5])
def test_update_rejects_an_invalid_factor_count(result, n_factors):
    with pytest.raises(ValueError, match="n_factors must be"):
        result.update(n_factors=n_factors)


def test_null_axis_warns_and_is_recorded(result):
    assert result.positive_axis_diagnostics.positive_axes == 17
    assert result.positive_axis_diagnostics.selected_axes_positive
    with pytest.warns(RuntimeWarning, match="positive eigenvalue"):
        assert not result.update(18, 18).positive_axis_diagnostics.selected_axes_positive


@pytest.mark.parametrize("spectrum", ["full", "leading"])
def test_spectrum_without_a_positive_axis_raises(spectrum):
    # On their common rows, these two columns induce the same partition.
    table = {"a": [0, 0, 1, 1, None, 0] * 5, "b": [0, 0, 1, 1, 1, None] * 5}
    with pytest.raises(ValueError, match="no positive axis"):
        es.scree(table, numeric_missing="pairwise", spectrum=spectrum).summary()


@pytest.mark.parametrize("spectrum", ["full", "leading"])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copy_is_equal_and_immutable(clone, spectrum):
    original = es.scree(TABLE, spectrum=spectrum)
    result = clone(original)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.k_roots = 1
    arrays = (
        result.raw_eigenvalues,
        result.bin_distributions.iloc[0],
        result.calibration.eigenvalues,
    )
    for array in arrays:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 7
    loadings = result.measurement_loadings
    loadings["Axis_1"] = 0
    for labelled in result.similarity_matrix, result.bin_distributions, result.groups():
        labelled.index.name = "renamed"

    assert str(result.summary()) == str(original.summary())
    assert result.retained_features.name is None
    assert result.update(2, 9).measurement_loadings.equals(
        original.update(2, 9).measurement_loadings
    )
    assert result.similarity_matrix.equals(original.similarity_matrix)
