import numpy as np
import pytest

from entropic_scree import datasets
from entropic_scree.datasets import make_roots


def test_column_types_and_variances_match_the_study():
    table = make_roots(4000, 200, 8)
    assert table.shape == (4000, 200)
    assert list(table.columns[:2]) == ["V1", "V2"]
    binary = table.isin([0, 1]).all()
    assert binary.sum() == 100
    assert table.loc[:, binary].mean().between(0.1, 0.9).all()
    variances = table.loc[:, ~binary].var()
    is_noise = variances < 1
    assert 1 <= is_noise.sum() <= 10
    np.testing.assert_allclose(variances[is_noise], 0.25 * 1.25, rtol=0.1)
    np.testing.assert_allclose(variances[~is_noise], 1.25 * 1.25, rtol=0.1)


def test_random_state_determines_the_table():
    table = make_roots(50, 20, 5, "high", 3)
    assert table.equals(make_roots(50, 20, 5, "high", 3))
    assert not table.equals(make_roots(50, 20, 5, "high", 4))


def test_each_polynomial_uses_a_tenth_of_the_terms_of_half_of_the_roots():
    terms, coefficients = datasets._sample_polynomials(100, 13, np.random.default_rng(0))
    used = coefficients.toarray() != 0
    # Seven roots give 119 products and 21 powers.
    assert sorted(used.sum(axis=1)) == [0] * 5 + [14] * 95
    assert max(len(set(terms[:, row].ravel()) - {13}) for row in used) == 7


def test_blockwise_evaluation_matches_the_direct_formula():
    rng = np.random.default_rng(0)
    roots = rng.normal(size=(12, 2500))
    terms, coefficients = datasets._sample_polynomials(30, 12, rng)
    values = np.vstack([roots, np.ones(2500)])[terms].prod(axis=0)
    expected = coefficients @ (values / values.std(axis=1, keepdims=True))
    np.testing.assert_allclose(
        datasets._evaluate_polynomials(roots, terms, coefficients), expected, atol=1e-3
    )


@pytest.mark.parametrize("shape", [15.0, 0.001])
def test_root_correlations_have_the_lkj_variance(shape):
    rng = np.random.default_rng(0)
    factors = np.array([datasets._sample_correlation_factor(6, shape, rng) for _ in range(1500)])
    correlations = factors @ factors.transpose(0, 2, 1)
    np.testing.assert_allclose(np.einsum("tii->ti", correlations), 1)
    variances = correlations.var(axis=0)[np.triu_indices(6, 1)]
    np.testing.assert_allclose(variances, 1 / (2 * shape + 5), rtol=0.15)


@pytest.mark.parametrize("size", [(2, 1, 1), (2, 30, 26), (10, 3, 2)])
def test_minimal_tables_are_finite(size):
    assert np.isfinite(make_roots(*size, "high")).all(axis=None)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"n_rows": 1}, ValueError),
        ({"n_measurements": 2.5}, ValueError),
        ({"n_measurements": "many"}, TypeError),
        ({"n_roots": 41}, ValueError),
        ({"entanglement": "medium"}, ValueError),
    ],
)
def test_invalid_argument_error_names_the_argument(options, error):
    with pytest.raises(error, match=next(iter(options))):
        make_roots(**options)
