"""State codes as numbers: normal scores, and optimal scores for nominal columns."""

import numpy as np
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._native import Codes
from entropic_scree._native import scores as native
from entropic_scree._runtime import check_memory

type Scores = NDArray[np.float32]
"""One row for each column of the table, with unit variance, and 0 for a missing value."""

_POWER_ITERATIONS = 6


def compute_normal_scores(codes: Codes, thread_count: int, missing_score: float = 0.0) -> Scores:
    shape = len(codes), codes.n_rows
    task = f"Scoring {shape[1]:,} rows × {shape[0]:,} columns"
    check_memory(4 * shape[0] * shape[1], task, "Analyse fewer rows or columns.")
    scores = np.empty(shape, np.float32)
    native.write_normal_scores(codes, missing_score, scores, thread_count)
    return scores


def build_codes(states: NDArray[np.uint32], state_counts: NDArray[np.int64]) -> Codes:
    """From one row of state codes for each column."""
    data = np.ascontiguousarray(states, np.uint8 if states.max() < 256 else "<u4")
    return Codes(
        states.shape[1],
        state_counts,
        np.full(len(data), data[0].nbytes),
        data.view(np.uint8).ravel(),
    )


def sample_rows(codes: Codes, max_rows: int, seed: int, thread_count: int) -> Codes:
    """At most `max_rows` random rows, in their original order."""
    if codes.n_rows <= max_rows:
        return codes
    rows = np.random.default_rng(seed).choice(codes.n_rows, max_rows, replace=False, shuffle=False)
    return codes.take_rows(np.sort(rows), thread_count)


def normalise(score: FloatArray) -> FloatArray:
    """Centre a vector and scale it to unit length."""
    centred = score - score.mean()
    return np.asarray(centred / max(float(np.linalg.norm(centred)), 1e-12))


class StateRegression:
    """Predicts a row score from each of several columns, by its mean in each state."""

    def __init__(self, codes: Codes) -> None:
        self._states = np.array([codes.get_column(index) for index in range(len(codes))], np.intp)
        ends = np.cumsum(codes.count_states() + 1)
        self._cells = self._states + (ends - codes.count_states() - 1)[:, None]
        other_row_counts = np.bincount(self._cells.ravel(), minlength=ends[-1]) - 1.0
        other_row_counts[ends - 1] = 0  # A missing value predicts nothing.
        self._is_known = other_row_counts[self._cells] > 0
        self._known_counts = np.maximum(self._is_known.sum(axis=1), 1)
        self._weights = self._is_known / np.maximum(other_row_counts, 1)[self._cells]

    def fit_curves(self, scores: FloatArray) -> FloatArray:
        """Each column's in-sample curve, for one score or for one score per column."""
        return self._centre(self._sum_by_state(scores) * self._weights)

    def predict_held_out(self, scores: FloatArray) -> FloatArray:
        """Like `fit_curves`, but each row is predicted from the other rows in its state."""
        return self._centre((self._sum_by_state(scores) - scores) * self._weights)

    def compute_common_score(self) -> FloatArray:
        """The first axis of a multiple correspondence analysis of the columns."""
        score = normalise(self._states[0].astype(np.float64))
        for _ in range(_POWER_ITERATIONS):
            score = normalise(self.predict_held_out(score).sum(axis=0))
        return score

    def _sum_by_state(self, scores: FloatArray) -> FloatArray:
        weights = np.broadcast_to(scores, self._cells.shape).ravel()
        return np.asarray(np.bincount(self._cells.ravel(), weights)[self._cells], np.float64)

    def _centre(self, curves: FloatArray) -> FloatArray:
        # On each column's observed rows, or a score would come to count the missing values.
        means = curves.sum(axis=1) / self._known_counts
        return np.asarray(curves - self._is_known * means[:, None])
