import numpy as np
import pytest
from scipy import stats

import entropic_scree as es


def spectrum(size):
    return np.r_[9, 7, 5, 4, np.linspace(0.9, 0.8, size - 5), 0]


@pytest.mark.parametrize("window", [5, 6, 20, 300])
@pytest.mark.parametrize("alpha", [0.5, 0.01, 1e-9, 1e-40])
def test_the_multiplier_is_students_quantile(window, alpha):
    found = es.detect_boundaries(spectrum(3000), window, alpha)
    expected = max(2, stats.t.isf(alpha / found.search_endpoint, window - 2))
    assert found.triple_tap_multiplier == pytest.approx(expected, rel=1e-9)


def test_the_farthest_tail_ends():
    assert es.detect_boundaries(spectrum(60), 5, 5e-324).triple_tap_multiplier > 1e100


def test_the_order_of_the_eigenvalues_does_not_matter():
    assert es.detect_boundaries(spectrum(60)[::-1]) == es.detect_boundaries(list(spectrum(60)))


@pytest.mark.parametrize("values", [[], [1], [1, np.nan], [[1, 0]], [0, 0, -1], [1e-17, 0]])
def test_a_bad_spectrum_is_refused(values):
    with pytest.raises(ValueError, match=r"raw_eigenvalues|no positive axis"):
        es.detect_boundaries(values)
