import numpy as np
import pytest

from entropic_scree._linalg import BlockLanczos


@pytest.mark.parametrize(
    ("size", "count"), [(1, 1), (2, 2), (7, 3), (9, 9), (20, 11), (300, 5), (300, 22)]
)
def test_finds_the_largest_pairs(make_matrix, create_operator, assert_eigenpairs, size, count):
    matrix = make_matrix(size)
    values, vectors = BlockLanczos(create_operator(matrix)).compute_leading_pairs(
        count, tolerance=1e-13
    )
    assert vectors.shape == (size, count)
    assert_eigenpairs(matrix, values, vectors)


def test_largest_means_algebraically_largest(create_operator):
    matrix = np.diag(np.r_[-100.0, -50, 3, 2, np.linspace(-1, 1, 200)])
    assert BlockLanczos(create_operator(matrix)).compute_leading_pairs(2, tolerance=1e-9)[
        0
    ] == pytest.approx([3, 2])


def test_spikes_take_few_products_even_in_float32(matrices, create_operator):
    matrix = matrices["spiked"](800)
    operator = create_operator(matrix.astype(np.float32))
    values, _ = BlockLanczos(operator).compute_leading_pairs(5, tolerance=1e-9)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(matrix)[:-6:-1], rtol=1e-6)
    assert operator.product_count <= 8


def test_resuming_repeats_no_product_and_meets_each_tolerance(matrices, create_operator):
    matrix = matrices["spiked"](800)
    tolerance = np.r_[[1e-10] * 5, [1e-2] * 15]
    resumed, direct = create_operator(matrix), create_operator(matrix)
    lanczos = BlockLanczos(resumed)
    lanczos.compute_leading_pairs(5, tolerance=1e-10)
    values, vectors = lanczos.compute_leading_pairs(20, tolerance=tolerance)

    assert (np.linalg.norm(matrix @ vectors - vectors * values, axis=0) <= tolerance * values).all()
    np.testing.assert_array_equal(
        BlockLanczos(direct).compute_leading_pairs(20, tolerance=tolerance)[1], vectors
    )
    assert resumed.product_count == direct.product_count < 30


def test_count_is_checked(create_operator):
    assert BlockLanczos(create_operator(np.eye(3))).compute_leading_pairs(0, tolerance=1e-9)[
        1
    ].shape == (3, 0)
    with pytest.raises(ValueError, match="between 0 and 3"):
        BlockLanczos(create_operator(np.eye(3))).compute_leading_pairs(4, tolerance=1e-9)
