import numpy as np
import pytest


def centre_matrix(matrix):
    means = matrix.mean(axis=0)
    return matrix - (means[:, None] + means) + means.mean()


def make_spiked(size, noise=0.1):
    """Like a centred similarity matrix: five spikes, a bulk near 1 of radius 2·noise, one zero."""
    rng = np.random.default_rng(size)
    loadings = rng.random((size, 5)) ** 4 * np.linspace(0.7, 0.4, 5)
    matrix = loadings @ loadings.T / 2 + rng.normal(0, noise / np.sqrt(2 * size), (size, size))
    matrix = matrix + matrix.T
    np.fill_diagonal(matrix, 1)
    return centre_matrix(matrix)


def make_equal_groups(size):
    """Twenty equal blocks: one eigenvalue 19 times, then another hundreds of times."""
    groups = np.arange(size) % 20
    return centre_matrix(0.5 * (groups[:, None] == groups) + 0.5 * np.eye(size))


def make_block_diagonal(size):
    groups = np.arange(size) // 45
    return make_spiked(size) * (groups[:, None] == groups)


MATRICES = {
    "spiked": make_spiked,
    "indefinite": lambda size: make_spiked(size, noise=0.7),
    "equal_groups": make_equal_groups,
    "block_diagonal": make_block_diagonal,
    "centred_identity": lambda size: centre_matrix(np.eye(size)),
    "rank_one": lambda size: np.ones((size, size)),
    "zero": lambda size: np.zeros((size, size)),
}


class CountingOperator:
    """An operator that counts its products."""

    def __init__(self, matrix):
        self.matrix, self.size, self.product_count = matrix, len(matrix), 0

    def __matmul__(self, block):
        self.product_count += 1
        return (self.matrix @ block.astype(self.matrix.dtype)).astype(np.float64)


@pytest.fixture
def matrices():
    return MATRICES


@pytest.fixture(params=MATRICES)
def make_matrix(request):
    return MATRICES[request.param]


@pytest.fixture
def create_operator():
    return CountingOperator


@pytest.fixture
def assert_eigenpairs():
    def assert_pairs(matrix, values, vectors):
        count = vectors.shape[1]
        expected = np.linalg.eigvalsh(matrix)[::-1]
        np.testing.assert_allclose(values, expected[: len(values)], rtol=0, atol=1e-10)
        np.testing.assert_allclose(matrix @ vectors, vectors * values[:count], rtol=0, atol=1e-10)
        np.testing.assert_allclose(vectors.T @ vectors, np.eye(count), rtol=0, atol=1e-11)
        assert (vectors.max(axis=0) >= -vectors.min(axis=0) - 1e-9).all()

    return assert_pairs
