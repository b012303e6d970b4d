"""What either kind of evidence says about the factors."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray

MIN_OWN_COLUMNS = 3
_MAX_CANDIDATES, _MIN_RELATIVE_LOADING = 128, 0.25


@dataclass(frozen=True, eq=False)
class FactorSolution:
    pattern: FloatArray
    """Rotated loadings, columns × factors."""
    is_member: NDArray[np.bool_]
    """Whether a column's loadings exceed those of an unrelated column."""
    alternative_counts: tuple[int, ...]
    count_range: tuple[int, int]
    eigenvalues: FloatArray
    noise_edge: float
    gap_ratios: FloatArray

    @property
    def factor_count(self) -> int:
        return int(self.pattern.shape[1])

    def assign_columns(self) -> NDArray[np.intp]:
        """The factor on which each column loads most."""
        return np.asarray(np.abs(self.pattern).argmax(axis=1))

    def with_own_columns(self) -> FactorSolution:
        """Make each factor's strongest columns members, so that no group is empty."""
        pattern, is_member = self.pattern.copy(), self.is_member.copy()
        owners = self.assign_columns() if self.factor_count else np.empty(0, np.intp)
        for factor in range(self.factor_count):
            strengths = np.abs(pattern[:, factor])
            if not (owners == factor).any():  # Its strongest columns leave their other factors.
                taken = np.argsort(-strengths, kind="stable")[:MIN_OWN_COLUMNS]
                pattern[taken] *= np.arange(self.factor_count) == factor
                owners[taken] = factor
            own = np.flatnonzero(owners == factor)
            is_member[own[np.argsort(-strengths[own], kind="stable")[:MIN_OWN_COLUMNS]]] = True
        return replace(self, pattern=pattern, is_member=is_member)

    def with_factors(self, columns: NDArray[np.intp], loadings: FloatArray) -> FactorSolution:
        """Add factors that consist of these columns, which leave the present ones."""
        added_count = loadings.shape[1]
        pattern = np.pad(self.pattern, [(0, 0), (0, added_count)])
        pattern[columns] = np.pad(loadings, [(0, 0), (self.factor_count, 0)])
        is_member = self.is_member.copy()
        is_member[columns] = True
        lowest, highest = self.count_range
        return replace(
            self,
            pattern=pattern,
            is_member=is_member,
            alternative_counts=(),
            count_range=(lowest + added_count, highest + added_count),
        )

    def select_markers(self, max_count: int) -> list[NDArray[np.intp]]:
        """Some strong columns of each factor, spread out, since the strongest may be alike."""
        owners, markers = self.assign_columns(), []
        for factor, strengths in enumerate(np.abs(self.pattern).T):
            own = np.union1d(np.flatnonzero(owners == factor), strengths.argmax())
            own = own[np.argsort(-strengths[own], kind="stable")[:_MAX_CANDIDATES]]
            own = own[strengths[own] >= _MIN_RELATIVE_LOADING * strengths[own[0]]]
            markers.append(own[:: -(-len(own) // max_count)])
        return markers
