import numpy as np
import pytest

from entropic_scree._linalg import BlockLanczos
from entropic_scree._spectrum import estimate_spectral_sums


def compute_exact_sums(matrix):
    values = np.linalg.eigvalsh(matrix)
    working = np.maximum(values, 1e-9)
    shares = working / working.sum()
    nsmr = -values[values < 0].sum() / values[values > 0].sum()
    return np.exp(-shares @ np.log(shares)), working.sum(), nsmr


def estimate_sums(operator, seed=0):
    values, vectors = BlockLanczos(operator).compute_leading_pairs(20, tolerance=1e-2)
    operator.product_count = 0
    sums = estimate_spectral_sums(operator, np.trace(operator.matrix), values, vectors, seed)
    return sums.r_eff, sums.working_sum, sums.nsmr


@pytest.mark.parametrize("kind", ["spiked", "indefinite", "equal_groups", "centred_identity"])
@pytest.mark.parametrize("size", [40, 900])
def test_estimates_lie_within_their_errors(matrices, create_operator, kind, size):
    matrix = matrices[kind](size)
    for estimate, exact in zip(
        estimate_sums(create_operator(matrix)), compute_exact_sums(matrix), strict=True
    ):
        assert abs(estimate.value - exact) <= 4 * estimate.standard_error + 1e-7 * exact + 1e-12
        assert estimate.standard_error <= (0 if size == 40 else 2e-3 * max(exact, 1))


def test_narrow_bulk_needs_few_products(matrices, create_operator):
    operator = create_operator(matrices["spiked"](900))
    r_eff, _, nsmr = estimate_sums(operator)
    assert operator.product_count <= 10
    assert r_eff.value == pytest.approx(compute_exact_sums(operator.matrix)[0], rel=3e-4)
    assert nsmr.value == 0


def test_standard_errors_match_the_sampling_variation(matrices, create_operator):
    matrix = matrices["spiked"](600, noise=0.25)
    exact = compute_exact_sums(matrix)[0]
    estimates = [estimate_sums(create_operator(matrix), seed)[0] for seed in range(16)]
    scores = [(estimate.value - exact) / estimate.standard_error for estimate in estimates]
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 1.8
