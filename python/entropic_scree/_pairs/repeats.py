"""Rows that repeat, in every column or only in some, such as a subject's fixed attributes."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from entropic_scree._native import Codes
from entropic_scree._rank.row_dependence import find_distinct_rows
from entropic_scree._tables import Indices, Mask

# A larger group of equal rows is a common state, such as all zeros, and not a repeated observation.
_MAX_CLUSTER_SHARE = 0.02
# Fewer repeated observations than both of these do not affect the tests.
_MIN_CLUSTER_COUNT, _MIN_CLUSTERS_PER_ROW = 10, 0.005
# A random subset of the columns is complete when chance gives this few equal pairs for each row.
_MAX_CHANCE_PAIRS_PER_ROW = 0.001
_MAX_SUBSET_COUNT = 8
_MIN_AGREEMENT = 0.98
_MAX_COMPARED_PAIRS = 1000


class Repeats(NamedTuple):
    is_repeating: Mask
    """Whether each column is constant within every cluster of rows."""
    rows: Indices
    """The first row of each cluster, and the rows that are in none."""
    design_effect: float
    """The mean over rows of the size of the row's cluster."""


def find_repeats(codes: Codes, thread_count: int) -> Repeats | None:
    """Return the clusters of repeated rows, or None if they are few or chance explains them."""
    is_repeating = _find_repeating_columns(codes, thread_count)
    if is_repeating.sum() < 2:
        return None
    codes = codes.take(np.flatnonzero(is_repeating))
    first_rows, sizes = _find_clusters(codes, thread_count)
    is_first = first_rows == np.arange(codes.n_rows)
    if not _has_enough_clusters(first_rows, sizes):
        return None
    uncommon_rows = np.flatnonzero(sizes <= _MAX_CLUSTER_SHARE * codes.n_rows)
    if find_distinct_rows(codes.take_rows(uncommon_rows, thread_count), thread_count) is None:
        return None
    is_repeated = _is_repeated(sizes)
    design_effect = float(np.where(is_repeated, sizes, 1).mean())
    return Repeats(is_repeating, np.flatnonzero(is_first | ~is_repeated), design_effect)


def _find_repeating_columns(codes: Codes, thread_count: int) -> Mask:
    """Match rows on disjoint subsets of the columns, and find the columns where they agree."""
    row_count = codes.n_rows
    columns = np.random.default_rng(0).permutation(len(codes))
    # The collision entropy of each prefix of `columns`, if they are independent.
    entropies = -np.log(np.append(1, codes.compute_match_probabilities()[columns])).cumsum()
    required_entropy = math.log(row_count / 2 / _MAX_CHANCE_PAIRS_PER_ROW)
    matches: list[NDArray[np.intp]] = []
    start = 0
    while len(matches) < _MAX_SUBSET_COUNT:
        end = int(entropies.searchsorted(entropies[start] + required_entropy, "right"))
        if end > len(codes):
            break
        first_rows, sizes = _find_clusters(codes.take(columns[start:end]), thread_count)
        is_copy = _is_repeated(sizes) & (first_rows != np.arange(row_count))
        rows = np.flatnonzero(is_copy & _has_enough_clusters(first_rows, sizes))
        matches.append(np.array([rows, first_rows[rows]]))
        start = end
    if not matches:
        return np.ones(len(codes), bool)
    pairs = max(matches, key=np.size)
    if not pairs.size:
        return np.zeros(len(codes), bool)
    pairs = pairs[:, :: math.ceil(pairs.shape[1] / _MAX_COMPARED_PAIRS)]
    sample = codes.take_rows(pairs.ravel(), thread_count)
    sides = (sample.get_column(column).reshape(2, -1) for column in range(len(codes)))
    return np.array([np.mean(copy == first) >= _MIN_AGREEMENT for copy, first in sides])


def _find_clusters(codes: Codes, thread_count: int) -> tuple[Indices, Indices]:
    """Return, for each row, the first row with its codes and the number of such rows."""
    labels = pd.factorize(codes.hash_rows(thread_count))[0]
    # Labels are numbered by first appearance, so each first row raises their running maximum.
    first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(labels), prepend=-1))
    return first_rows[labels], np.bincount(labels)[labels]


def _is_repeated(sizes: Indices) -> Mask:
    return (sizes > 1) & (sizes <= _MAX_CLUSTER_SHARE * len(sizes))


def _has_enough_clusters(first_rows: Indices, sizes: Indices) -> bool:
    cluster_count = np.count_nonzero(_is_repeated(sizes) & (first_rows == np.arange(len(sizes))))
    return bool(cluster_count >= max(_MIN_CLUSTER_COUNT, _MIN_CLUSTERS_PER_ROW * len(sizes)))
