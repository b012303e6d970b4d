"""`other`, `given` and `bias_correction`, against plain Python."""

import itertools
import math
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import hypergeom

import entropic_scree as es
from entropic_scree._pairs import statistics


def compute_entropy(values):
    return -math.fsum(n / len(values) * math.log(n / len(values)) for n in Counter(values).values())


def compute_expected_information(x, y):
    """The mean of I(X; Y) over all permutations of y."""
    row_count, total = len(x), 0.0
    for a, b in itertools.product(Counter(x).values(), Counter(y).values()):
        cells = np.arange(1, min(a, b) + 1)
        total += hypergeom.pmf(cells, row_count, a, b) @ (cells * np.log(cells * row_count / a / b))
    return total / row_count


def compute_reference(x, y, z, normalize=False, bias_correction=False):
    strata = defaultdict(list)
    for a, b, state in zip(x, y, z, strict=True):
        if not np.isnan([a, b, *state]).any():
            strata[tuple(state)].append((a, b))
    row_count = sum(map(len, strata.values()))
    if row_count < len(x) / 2 and row_count < 2 * x.nunique() * y.nunique():
        return math.nan
    information = joint_entropy = 0.0
    for rows in strata.values():
        first, second = zip(*rows, strict=True)
        shared = compute_entropy(first) + compute_entropy(second) - compute_entropy(rows)
        if bias_correction:
            shared -= compute_expected_information(first, second)
        information += len(rows) / row_count * shared
        joint_entropy += len(rows) / row_count * compute_entropy(rows)
    if normalize:
        return information / joint_entropy if joint_entropy > 0 else 0.0
    return information


@st.composite
def make_tables(draw, missing_shares=(0, 0.1, 0.4)):
    """Dependent integer columns. The first is complete, so that no row is blank."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    values = rng.normal(size=(draw(st.integers(8, 120)), 6)).cumsum(axis=1)
    table = pd.DataFrame(
        (values * [0.5, 3, 0.2, 1, 0.4, 0.2]).round() + 100, columns=list("abcdyz")
    )
    is_missing = rng.random(table.shape) < draw(st.sampled_from(missing_shares))
    is_missing[:, 0] = is_missing[0] = False
    return table.mask(is_missing)


UNBINNED = {"num_bins": 1000, "missing_values": []}


@settings(max_examples=20)
@given(make_tables(), st.sampled_from([[], ["z"], ["y", "z"]]), st.booleans())
def test_other_and_given_match_the_reference(table, conditions, normalize):
    actual = es.mutual_information(
        table, normalize, other=["d", "b"], given=conditions or None, **UNBINNED
    )
    assert actual.index.tolist() == [name for name in "acyz" if name not in conditions]
    strata = table[conditions].to_numpy()
    expected = [
        [compute_reference(table[x], table[y], strata, normalize) for y in "db"]
        for x in actual.index
    ]
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12)


@settings(max_examples=20)
@given(make_tables(missing_shares=[0, 0.05]))
def test_square_conditional_matrix_has_conditional_entropies_on_its_diagonal(table):
    actual = es.mutual_information(table, given="z", **UNBINNED)
    strata = table[["z"]].to_numpy()
    expected = [[compute_reference(table[x], table[y], strata) for y in "abcdy"] for x in "abcdy"]
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12)


@settings(max_examples=20)
@given(make_tables(missing_shares=[0]), st.sampled_from([[], ["z"]]))
def test_bias_correction_matches_the_hypergeometric_mean(table, conditions):
    actual = es.mutual_information(
        table[["a", "c", *conditions]], given=conditions or None, bias_correction=True, **UNBINNED
    )
    strata = table[conditions].to_numpy()
    expected = [
        [compute_reference(table[x], table[y], strata, bias_correction=True) for y in "ac"]
        for x in "ac"
    ]
    np.testing.assert_allclose(actual, expected, rtol=0, atol=0.005 / len(table))


def test_columns_keep_their_bins_within_strata():
    z = np.repeat([0, 1], 200)
    x = np.random.default_rng(0).random(400) + z
    actual = es.mutual_information({"x": x, "copy": x}, given=z, num_bins=4)
    np.testing.assert_allclose(actual, np.log(2))


def test_pandas_rows_are_matched_by_label():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)).cumsum(axis=1))
    shuffled = table.sample(frac=1, random_state=0)
    actual = es.mutual_information(table[[0, 1]], other=shuffled[2], given=shuffled[[3]])
    assert actual.equals(es.mutual_information(table, other=2, given=3))


@pytest.mark.parametrize("arguments", [{}, {"other": [1, 5, 6, 7, 20]}])
def test_tile_size_does_not_change_the_matrix(monkeypatch, arguments):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 30)).cumsum(axis=1))
    expected = es.mutual_information(table, given=0, bias_correction=True, **arguments)
    monkeypatch.setattr(statistics, "MAX_TILE_EDGE", 4)
    actual = es.mutual_information(table, given=0, bias_correction=True, **arguments)
    pd.testing.assert_frame_equal(actual, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("container", [np.array, list, pd.Series])
def test_positional_target_error_points_to_other(container):
    with pytest.raises(TypeError, match="other=y"):
        es.mutual_information(np.eye(4), container([0, 1, 0, 1]))


def test_naming_every_column_is_an_error():
    with pytest.raises(ValueError, match="Every column of data is named in other or given"):
        es.mutual_information({"a": [0, 1, 1], "b": [0, 1, 0]}, other="a", given="b")
