import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

import entropic_scree as es
import reference


@st.composite
def make_tables(draw):
    """Dependent columns: continuous, tied, binary, nearly always at the maximum, and constant."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    x = rng.normal(size=(draw(st.integers(2, 300)), 5)).cumsum(axis=1)
    return np.c_[x[:, 0], x[:, 1].round(), x[:, 2] > 1, np.minimum(x[:, 3], -2.5), 0 * x[:, 4]]


@given(make_tables(), st.integers(2, 12))
def test_matrix_matches_the_reference(table, bins):
    information, similarity, _ = reference.compute_matrices(
        [reference.compute_states(c, bins) for c in table.T.tolist()]
    )
    actual = es.mutual_information(table, num_bins=bins, binning="published")
    np.testing.assert_allclose(actual, information, rtol=0, atol=1e-12)
    actual = es.mutual_information(table, normalize=True, num_bins=bins, binning="published")
    np.testing.assert_allclose(actual, similarity, rtol=0, atol=1e-12)


@given(make_tables())
def test_normalized_matrix_is_symmetric_and_bounded(table):
    matrix = es.mutual_information(table, normalize=True).to_numpy()
    np.testing.assert_array_equal(matrix, matrix.T)
    assert 0 <= matrix.min() <= matrix.max() == 1
    assert not matrix[4, :4].any()


@given(make_tables(), st.integers(0, 99))
def test_matrix_is_invariant_to_row_order_increasing_transforms_and_labels(table, seed):
    rng = np.random.default_rng(seed)
    expected = es.mutual_information(table)
    assert es.mutual_information(rng.permutation(table)).equals(expected)
    assert es.mutual_information(np.sinh(table) * 3).equals(expected)

    codes = table.round().astype(int)
    names = pd.DataFrame(rng.permutation(100)[codes + 50]).map("level {}".format)
    np.testing.assert_array_equal(
        es.mutual_information(names),
        es.mutual_information(pd.DataFrame(codes), categorical=range(5)),
    )


def test_every_column_keeps_its_label():
    table = pd.DataFrame({"a": [0, 0, 1, 1], 2: [0, 0, 1, 1], "c": [1.0, None, 1.0, 1.0]})
    actual = es.mutual_information(table, numeric_missing="median_indicator")
    assert list(actual.index) == list(actual.columns) == ["a", 2, "c"]
    np.testing.assert_allclose(actual, np.log(2) * np.array([[1, 1, 0], [1, 1, 0], [0, 0, 0]]))
