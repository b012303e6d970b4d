"""The record of the calibrated rule, and the ranks that follow from it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._rank.rotation import rotate_loadings

type Evidence = Literal["correlation", "information"]


@dataclass(frozen=True, eq=False)
class Calibration:
    """The evidence for the factor count. The arrays are read-only.

    Attributes
    ----------
    n_factors : int
        The estimated number of factors.
    alternative_factor_counts : tuple of int
        Up to three other counts: those that score nearly as well, best first, then broader levels
        of a hierarchy; or the count before factors that are curves of one another were merged.
    eigenvalues : numpy.ndarray
        The leading eigenvalues of the matrix that `evidence` names, in descending order.
    noise_edge : float
        The eigenvalue of that matrix above which an axis is a candidate.
    gap_clarities : numpy.ndarray
        The ratio across the gap after each candidate axis; 1 is no gap.
    vectors : numpy.ndarray
        Orthonormal axes that span the factors, with a row for each retained column.
    above_noise : numpy.ndarray of bool
        Whether each retained column loads on the factors more than an unrelated one would.
    map_noise_edge : float
        The noise edge among the result's `raw_eigenvalues`.
    factor_count_range : tuple of int
        The lowest and the highest count that the evidence cannot tell apart.
    evidence : {"correlation", "information"}
        Whether the signed rank correlations or the excess information decided the count.
    effective_rows : float or None
        The number of distinct, complete and independent rows that the table is worth. None in a
        file of format version 1.
    loadings : numpy.ndarray
        The rotated pattern that defines the groups, columns × factors.
    """

    n_factors: int
    alternative_factor_counts: tuple[int, ...]
    eigenvalues: FloatArray
    noise_edge: float
    gap_clarities: FloatArray
    vectors: FloatArray
    above_noise: NDArray[np.bool_]
    map_noise_edge: float
    factor_count_range: tuple[int, int] = (0, 0)
    evidence: Evidence = "information"
    effective_rows: float | None = None
    loadings: FloatArray | None = None

    def __post_init__(self) -> None:
        if self.loadings is None:  # Format version 1 stores neither the range nor the loadings.
            counts = self.n_factors, *self.alternative_factor_counts
            object.__setattr__(self, "factor_count_range", (min(counts), max(counts)))
            strengths = np.sqrt(np.abs(self.eigenvalues[: self.n_factors]))
            object.__setattr__(self, "loadings", rotate_loadings(self.vectors * strengths))
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __reduce__(self) -> tuple[type[Calibration], tuple[object, ...]]:
        # Through the constructor, so that a copy is read-only too.
        return Calibration, tuple(vars(self).values())

    @property
    def gap_clarity(self) -> float:
        """The ratio across the gap after axis `n_factors`; 1 where that axis is no candidate."""
        is_candidate = 0 < self.n_factors <= len(self.gap_clarities)
        return float(self.gap_clarities[self.n_factors - 1]) if is_candidate else 1.0


def select_ranks(
    calibration: Calibration, raw_eigenvalues: FloatArray, k_triple_tap: int | None
) -> tuple[int, int]:
    """`k_roots` and `k_extended`, from at least the first `n_factors` + 2 centred eigenvalues.

    Centring takes one axis from the factors, and differences of strength and of type may each add
    one. The largest log gap decides.
    """
    n_factors = calibration.n_factors
    if n_factors == 0:
        return 1, 1
    signal_count = int((raw_eigenvalues > calibration.map_noise_edge).sum())
    lowest = max(1, n_factors - 1)
    highest = max(lowest, min(n_factors + 1, signal_count, len(raw_eigenvalues) - 1))
    window = np.maximum(raw_eigenvalues[lowest - 1 : highest + 1], np.finfo(np.float64).tiny ** 0.5)
    k_roots = lowest + int(np.argmax(window[:-1] / window[1:]))
    return k_roots, max(k_roots, min(signal_count, k_triple_tap or signal_count))
