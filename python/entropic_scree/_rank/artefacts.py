"""Dependence that an encoding created, and that is no sign of a factor."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._linalg import SymmetricOperator
from entropic_scree._native import Codes
from entropic_scree._pairwise import SymmetricLinearOperator, compute_pair_matrices
from entropic_scree._preprocessing import PreprocessedTable
from entropic_scree._rank.scores import build_codes, compute_normal_scores, sample_rows

# Pairs are counted as the diagonal of a square this wide, which saves a call for each.
_BATCH_SIZE = 64
# Binary columns are a one-hot set if independent ones would be set together in this many rows.
_MIN_EXPECTED_OVERLAP = 20
_SCREENED_ROWS, _VERIFIED_ROWS, _MAX_COMPARED_COLUMNS = 256, 4096, 512


class Variables(NamedTuple):
    """The retained columns, with each one-hot set as one nominal variable."""

    codes: Codes
    is_ordered: NDArray[np.bool_]
    excess: SymmetricOperator
    indices: NDArray[np.intp]
    """The variable of each retained column."""


def remove_artefacts(
    excess: SymmetricOperator, preprocessed: PreprocessedTable, thread_count: int
) -> Variables:
    codes = preprocessed.codes
    excess = _remove_fill_pairs(excess, preprocessed, thread_count)
    indices = np.arange(len(codes))
    sets = _find_one_hot_sets(codes, thread_count)
    plain = np.setdiff1d(indices, [column for members in sets for column in members])
    if not sets or len(plain) + len(sets) < 2:
        return Variables(codes, preprocessed.is_ordered, excess, indices)

    indices[plain] = np.arange(len(plain))
    states = np.zeros((len(sets), codes.n_rows), np.uint32)
    for index, members in enumerate(sets):
        indices[members] = len(plain) + index
        for level, column in enumerate(members, 1):
            states[index, codes.get_column(column) == 1] = level
        states[index] = np.unique_inverse(states[index]).inverse_indices
    nominal = build_codes(states, states.max(axis=1).astype(np.int64) + 1)
    merged = Codes.concatenate([codes.take(plain), nominal])
    nominal_rows = (
        compute_pair_matrices(nominal, merged, ["excess"], thread_count)
        .matrices["excess"]
        .astype(np.float64)
    )
    np.fill_diagonal(nominal_rows[:, len(plain) :], 0)

    def multiply(block: FloatArray) -> FloatArray:
        padded = np.zeros((len(codes), block.shape[1]))
        padded[plain] = block[: len(plain)]
        plain_rows = (excess @ padded)[plain] + nominal_rows[:, : len(plain)].T @ block[
            len(plain) :
        ]
        return np.vstack([plain_rows, nominal_rows @ block])

    is_ordered = np.append(preprocessed.is_ordered[plain], np.zeros(len(sets), bool))
    return Variables(merged, is_ordered, SymmetricLinearOperator(len(merged), multiply), indices)


def _find_one_hot_sets(codes: Codes, thread_count: int) -> list[list[int]]:
    """Sets of complete binary columns of which no sampled row sets two."""
    binary = np.flatnonzero((codes.count_states() == 2) & (codes.count_missing() == 0))
    sets = []
    for columns in np.split(
        binary, range(_MAX_COMPARED_COLUMNS, len(binary), _MAX_COMPARED_COLUMNS)
    ):
        for max_rows in _SCREENED_ROWS, _VERIFIED_ROWS:
            sample = sample_rows(codes.take(columns), max_rows, 0, thread_count)
            is_set = (compute_normal_scores(sample, thread_count) > 0).astype(np.float32)
            overlaps = is_set @ is_set.T
            is_candidate = ~overlaps.all(axis=0)
            if not is_candidate.any():
                break
            columns, overlaps = columns[is_candidate], overlaps[np.ix_(is_candidate, is_candidate)]
        else:
            sets += [
                columns[members].tolist()
                for members in _group_exclusive_columns(overlaps, sample.n_rows)
            ]
    return sets


def _group_exclusive_columns(overlaps: NDArray[np.float32], row_count: int) -> list[list[int]]:
    """A column joins its predecessor's set, or any set with which chance would make it overlap."""
    totals = overlaps.diagonal().astype(np.float64)
    owners = np.arange(len(totals))
    for column in np.flatnonzero(np.tril(overlaps == 0, -1).any(axis=1)).tolist():
        is_open = np.bincount(owners[:column], overlaps[column, :column]) == 0
        expected = (
            np.bincount(owners[:column], totals[:column]) * totals[column] / row_count * is_open
        )
        if expected.max() >= _MIN_EXPECTED_OVERLAP:
            owners[column] = expected.argmax()
        elif is_open[owners[column - 1]]:
            owners[column] = owners[column - 1]
    expected = (np.bincount(owners, totals) ** 2 - np.bincount(owners, totals**2)) / (2 * row_count)
    return [
        np.flatnonzero(owners == owner).tolist()
        for owner in np.flatnonzero(expected >= _MIN_EXPECTED_OVERLAP)
    ]


def _remove_fill_pairs(
    excess: SymmetricOperator, preprocessed: PreprocessedTable, thread_count: int
) -> SymmetricOperator:
    """Zero the entry between each filled column and its indicator: all fills share one state."""
    pairs = [
        (indicator.name, parent)
        for indicator in preprocessed.info.indicators
        if indicator.retained
        for parent in indicator.surviving_parents
    ]
    if not pairs:
        return excess
    from scipy import sparse

    index_by_label = {label: index for index, label in enumerate(preprocessed.labels)}
    indicators, parents = (
        [index_by_label[label] for label in side] for side in zip(*pairs, strict=True)
    )
    entries = []
    for start in range(0, len(pairs), _BATCH_SIZE):
        left, right = (
            preprocessed.codes.take(side[start : start + _BATCH_SIZE])
            for side in (indicators, parents)
        )
        entries.append(
            compute_pair_matrices(left, right, ["excess"], thread_count)
            .matrices["excess"]
            .diagonal()
        )
    half = sparse.csr_array(
        (np.concatenate(entries, dtype=np.float64), (indicators, parents)), (excess.size,) * 2
    )
    artefacts = half + half.T
    return SymmetricLinearOperator(excess.size, lambda block: excess @ block - artefacts @ block)
