import numpy as np
import pytest

import entropic_scree as es
from block_tables import MIXED, make_block_table

CURVES = (lambda z: z, np.square, lambda z: np.sin(2 * z), np.abs)


def make_curved_blocks(sizes, seed, row_count=1500):
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(len(sizes), row_count))
    columns = [CURVES[j % 4](z) for z, size in zip(latent, sizes, strict=True) for j in range(size)]
    signal = np.column_stack(columns)
    return signal / signal.std(axis=0) + rng.normal(scale=0.5, size=signal.shape)


@pytest.mark.parametrize(("size", "row_count"), [(12, 400), (12, 5000), (120, 1500)])
@pytest.mark.parametrize("spectrum", ["full", "leading"])
def test_curves_of_a_single_factor_count_once(size, row_count, spectrum):
    result = es.scree(make_curved_blocks([size], 0, row_count), spectrum=spectrum)
    assert result.n_factors == 1
    assert (result.groups() == 1).all()


def test_missing_values_do_not_hide_the_curve():
    table = make_curved_blocks([16], 1)
    table[np.random.default_rng(0).random(table.shape) < 0.2] = np.nan
    assert es.scree(table).n_factors == 1


@pytest.mark.parametrize("seed", range(3))
def test_curves_of_a_large_block_do_not_displace_a_small_block(seed):
    sizes = [80, 24, 8]
    result = es.scree(make_curved_blocks(sizes, seed))
    assert result.n_factors == 3
    assert result.groups().tolist() == np.repeat([1, 2, 3], sizes).tolist()
    vectors = result.calibration.vectors
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(3), atol=1e-9)


@pytest.mark.parametrize("kinds", [("continuous",), MIXED, ("folded", "continuous")])
def test_correlated_factors_stay_apart(kinds):
    design = {"correlation": 0.5, "kinds": kinds, "loadings": (0.8, 0.9)}
    tables = (make_block_table([10, 10], **design, seed=seed)[0] for seed in range(10))
    assert sum(es.scree(table).n_factors == 2 for table in tables) >= 8


def test_cross_loadings_do_not_merge_factors():
    rng = np.random.default_rng(0)
    weights = np.kron([[1, 1, 0, 0.45], [0, 0.45, 1, 1]], np.ones(6))
    table = rng.normal(size=(2000, 2)) @ weights + rng.normal(scale=0.6, size=(2000, 24))
    assert es.scree(table).n_factors == 2


def test_shared_missing_masks_do_not_merge_factors():
    table, truth = make_block_table([8] * 4, correlation=0.3)
    skipped = np.random.default_rng(0).random((len(table), 3)) < 0.4
    table = table.mask(skipped[:, np.arange(len(truth)) % 3])
    assert es.scree(table).n_factors == 4


def test_nonmonotone_factor_is_added_to_monotone_ones():
    rng = np.random.default_rng(0)
    z = rng.normal(size=1500)
    curves = np.column_stack([z, z**2, np.cos(3 * z), np.sin(2 * z), z**3 - 3 * z])
    curves = curves / curves.std(axis=0) + rng.normal(scale=0.3, size=curves.shape)
    result = es.scree(np.hstack([make_block_table([6] * 3, rows=1500)[0], curves]))
    assert result.n_factors == 4
    assert result.groups().iloc[-5:].tolist() == [4] * 5


def test_latent_classes_are_one_factor_each():
    rng = np.random.default_rng(0)
    classes = rng.integers(4, size=(1000, 3)).repeat(8, axis=1)
    observed = np.where(
        rng.random(classes.shape) < 0.3, rng.integers(4, size=classes.shape), classes
    )
    result = es.scree(np.array(list("wxyz"))[observed])
    assert result.groups().tolist() == np.repeat([1, 2, 3], 8).tolist()
