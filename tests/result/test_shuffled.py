import numpy as np
import pytest

import entropic_scree as es
from entropic_scree._result import shuffled


@pytest.mark.parametrize(
    ("shape", "limits", "tolerance"),
    [
        ((300, 24), {}, 0.02),
        ((200, 500), {"_MAX_COLUMNS": 200}, 0.1),
        ((4000, 24), {"_MAX_CELLS": 24 * 1500}, 0.02),
    ],
)
def test_estimate_matches_a_shuffled_table(monkeypatch, shape, limits, tolerance):
    rng = np.random.default_rng(0)
    table = rng.normal(size=shape) + rng.normal(size=(shape[0], 1))
    table[:, ::2] = table[:, ::2] > 0.5
    table[rng.random(shape) < 0.05] = np.nan
    for name, limit in limits.items():
        monkeypatch.setattr(shuffled, name, limit)
    result, reference = (
        es.scree(values, rank_rule="published").update(1, 3)
        for values in (table, rng.permuted(table, axis=0))
    )
    expected = pytest.approx(reference.total_signal_volume, rel=tolerance)
    assert result._compute_shuffled_signal_volume() == expected
    assert result.total_signal_volume != expected
