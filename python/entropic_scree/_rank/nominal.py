"""Scores for every type of column, so that nominal ones can enter the correlation matrix."""

import numpy as np
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._native import Codes
from entropic_scree._rank.scores import Scores, StateRegression, compute_normal_scores
from entropic_scree._rank.solution import FactorSolution

_MAX_MARKERS = 16


class ColumnScorer:
    """Normal scores for ordered columns, and optimal scores for nominal ones.

    A nominal state scores the mean of its factor's other markers, in the `solution` of the excess
    information. A column that they do not explain beyond chance gets zeros.
    """

    def __init__(
        self,
        codes: Codes,
        is_ordered: NDArray[np.bool_],
        solution: FactorSolution,
        thread_count: int,
    ) -> None:
        self.codes, self._is_ordered, self._thread_count = codes, is_ordered, thread_count
        self._state_scores: dict[int, FloatArray] = {}
        if is_ordered.all() or not solution.factor_count:
            return
        owners = solution.assign_columns()
        for factor, markers in enumerate(solution.select_markers(_MAX_MARKERS)):
            if len(columns := np.flatnonzero((owners == factor) & ~is_ordered)):
                self._fit_states(columns, markers)

    def compute_scores(self, columns: NDArray[np.intp]) -> Scores:
        scores = compute_normal_scores(self.codes.take(columns), self._thread_count)
        for index in np.flatnonzero(~self._is_ordered[columns]):
            column = int(columns[index])
            state_scores = self._state_scores.get(column)
            scores[index] = (
                0 if state_scores is None else state_scores[self.codes.get_column(column)]
            )
        return scores

    def _fit_states(self, columns: NDArray[np.intp], markers: NDArray[np.intp]) -> None:
        regression = StateRegression(self.codes.take(markers))
        curves = regression.predict_held_out(regression.compute_common_score())
        total = curves.sum(axis=0)
        targets = dict(zip(markers.tolist(), total - curves, strict=True))
        for column, counts in zip(
            columns.tolist(), self.codes.take(columns).get_state_counts(), strict=True
        ):
            target = targets.get(column, total)
            sums = np.bincount(self.codes.get_column(column), target)[: len(counts)]
            means = sums / counts - sums.sum() / max(int(counts.sum()), 1)
            explained, freedom = counts @ means**2, len(counts) - 1
            if explained > (freedom + 4 * np.sqrt(2 * max(freedom, 1))) * target.var() > 0:
                self._state_scores[column] = np.append(means * np.sqrt(counts.sum() / explained), 0)
