"""Whether the mutual information shows factors that the correlations miss."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._rank.information import split_information
from entropic_scree._rank.nominal import ColumnScorer
from entropic_scree._rank.solution import FactorSolution

_MAX_COLUMNS, _MAX_ROWS = 256, 5000
# A row's overall level or spread is the first axis, and its higher modes add up to this share.
_ROW_LEVEL_SHARE = 0.5
_FITTED_SCATTER_SHARE = 0.3
_MIN_COLUMNS, _MIN_MISSED_SHARE, _MAX_OUTSIDE_RATIO = 3, 0.3, 0.2
_MIN_RELATIVE_LOADING = 0.15
_MIN_OVERLAP, _MIN_CONCENTRATION = 1 / 3, 0.8


class InformationSample:
    """The information between some columns of each factor of the excess matrix."""

    def __init__(
        self,
        solution: FactorSolution,
        axes: FloatArray,
        scorer: ColumnScorer,
        is_serial: bool,
        seed: int,
        thread_count: int,
    ) -> None:
        self._solution, self._is_serial = solution, is_serial
        if not solution.factor_count:
            return
        codes = scorer.codes
        self._columns = np.arange(len(codes))
        if len(codes) > _MAX_COLUMNS:
            weights = np.square(axes).sum(axis=1) + 1e-12
            rng = np.random.default_rng(seed)
            self._columns = np.sort(
                rng.choice(len(codes), _MAX_COLUMNS, replace=False, p=weights / weights.sum())
            )
        rows = np.arange(0, codes.n_rows, -(-codes.n_rows // _MAX_ROWS))
        self._row_count, self._axes = len(rows), axes[self._columns]
        self._excess, self._nonmonotone, self._chance = split_information(
            codes.take(self._columns).take_rows(rows, thread_count),
            scorer.compute_scores(self._columns)[:, rows],
            is_serial,
            seed,
            thread_count,
        )

    def compute_nonmonotone_share(self) -> float:
        """The share of the factors' information that is neither monotone nor the rows' level."""
        if self._solution.factor_count < 2:
            return 0.0
        excess, nonmonotone, chance = (
            np.einsum("ij,ij->j", self._axes, matrix @ self._axes)
            for matrix in (self._excess, self._nonmonotone, self._chance)
        )
        surplus = nonmonotone[1:].sum() - _ROW_LEVEL_SHARE * max(nonmonotone[0], 0)
        # The axes were fitted to these rows, so they hold some of the chance scatter.
        scatter = np.sqrt(self._chance.mean() / self._row_count * len(self._columns))
        surplus -= _FITTED_SCATTER_SHARE * scatter * np.square(self._axes).sum()
        if self._is_serial:  # The axes follow whichever columns drifted together.
            surplus -= 2 * np.abs(chance).sum()
        return float(surplus / excess.sum()) if excess.sum() > 0 else 0.0

    def add_missed_factors(self, monotone: FactorSolution) -> FactorSolution:
        """Extend `monotone` by the columns that only the information places."""
        if not self._solution.factor_count:
            return monotone
        owners = np.where(self._solution.is_member, self._solution.assign_columns(), -1)
        solution = replace(
            monotone, pattern=monotone.pattern.copy(), is_member=monotone.is_member.copy()
        )
        for factor, strengths in enumerate(np.abs(self._solution.pattern).T):
            is_own = (owners == factor) & (strengths >= _MIN_RELATIVE_LOADING * strengths.max())
            is_missed, known = (
                is_own & ~monotone.is_member,
                np.flatnonzero(is_own & monotone.is_member),
            )
            if not is_missed.any():
                continue
            if len(known) >= _MIN_OVERLAP * is_own.sum():
                shares = np.bincount(np.abs(monotone.pattern[known]).argmax(axis=1)) / len(known)
                if shares.max() >= _MIN_CONCENTRATION:
                    solution.pattern[is_missed] = 0
                    solution.pattern[is_missed, shares.argmax()] = strengths[is_missed]
                    solution.is_member[is_missed] = True
            elif self._is_separate_factor(is_missed[self._columns], monotone):
                solution = solution.with_factors(
                    np.flatnonzero(is_missed), strengths[is_missed, None]
                )
        return solution

    def _is_separate_factor(self, is_inside: NDArray[np.bool_], monotone: FactorSolution) -> bool:
        """Whether these sampled columns share non-monotone information with only each other."""
        size = int(is_inside.sum())
        if size < min(_MIN_COLUMNS, len(is_inside)):
            return False
        within = np.ix_(is_inside, is_inside)
        excess, nonmonotone, chance = (
            matrix[within].sum() / (size * (size - 1))
            for matrix in (self._excess, self._nonmonotone, self._chance)
        )
        threshold = 3 * np.sqrt(chance / self._row_count) + chance * self._is_serial
        # Several columns must each have two partners, or one pair would do.
        second_partners = np.sort(self._excess[within], axis=1)[:, -min(2, size - 1)]
        is_monotone_member = monotone.is_member[self._columns]
        links = self._excess[np.ix_(is_inside, is_monotone_member)].mean(axis=0)
        outside = np.quantile(links, 0.75) if len(links) else 0
        return bool(
            nonmonotone > max(threshold, _MIN_MISSED_SHARE * excess)
            and np.median(second_partners) > threshold
            and outside < _MAX_OUTSIDE_RATIO * excess
        )
