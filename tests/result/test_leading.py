import numpy as np
import pytest

import entropic_scree as es
from block_tables import MIXED, make_block_table
from entropic_scree._pairwise import local_backend


@pytest.fixture(scope="module", params=[[5, 4], [200, 150, 100, 80], [20] * 28], ids=len)
def results(request):
    table = make_block_table(request.param, kinds=MIXED, noise=sum(request.param) // 5, rows=600)[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(local_backend, "TILE_EDGE", 250)
        leading = es.scree(table, spectrum="leading")
        assert leading.k_roots >= 1  # computes the spectrum while the tiles are small
    return es.scree(table), leading


def test_leading_spectrum_matches_full_spectrum(results):
    full, leading = results
    axis_count = len(leading.raw_eigenvalues)
    assert (leading.n_factors, leading.k_roots) == (full.n_factors, full.k_roots)
    assert axis_count >= min(len(full.raw_eigenvalues), max(20, full.n_factors + 1))
    np.testing.assert_allclose(
        leading.raw_eigenvalues, full.raw_eigenvalues[:axis_count], atol=1e-6
    )
    np.testing.assert_allclose(leading.measurement_loadings, full.measurement_loadings, atol=1e-4)
    assert leading.centered_trace == pytest.approx(full.centered_trace)
    assert leading.similarity_matrix.equals(full.similarity_matrix)


def test_estimates_lie_within_their_standard_errors(results):
    full, leading = results
    full = full.update(leading.k_roots, leading.k_extended)
    assert full.standard_errors is None
    assert leading.r_eff == pytest.approx(full.r_eff, rel=1e-3)
    for name in ("r_eff", "total_signal_volume", "idiosyncratic_volume"):
        tolerance = 5 * getattr(leading.standard_errors, name) + 1e-5
        assert getattr(leading, name) == pytest.approx(getattr(full, name), abs=tolerance)


def test_attributes_that_need_every_eigenvalue_are_none(results):
    _, leading = results
    names = "k_log_gap k_triple_tap triple_tap_multiplier auxiliary_diagnostics fsig_auxiliary_bulk"
    assert [getattr(leading, name) for name in names.split()] == [None] * 5
    with pytest.raises(ValueError, match=r'use spectrum="full"|k_extended <= 10'):
        leading.update(k_extended=len(leading.raw_eigenvalues) + 1)
