"""The published boundary detectors: macro gap, Log-Gap and Triple-Tap."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from entropic_scree import _native
from entropic_scree._arrays import FloatArray
from entropic_scree._options import Options


@dataclass(frozen=True)
class Boundaries:
    """What the published detectors find in a spectrum. Ranks count from 1.

    Attributes
    ----------
    k_log_gap : int
        The primary rank, by the Log-Gap detector.
    k_triple_tap : int
        The extended boundary, by the Triple-Tap detector.
    macro_boundary_index : int or None
        The first axis after the macro gap, if there is one.
    triple_tap_multiplier : float or None
        The Triple-Tap threshold, in residual standard deviations. None if it did not run.
    primary_method : str
        The rule that gave `k_log_gap`: ``"secondary_log_gap"``, ``"low_rank_secondary_gap"``,
        ``"boundary_fallback"`` or ``"short_spectrum_fallback"``.
    extended_fallback : bool
        Whether Triple-Tap found no boundary, so that `k_triple_tap` is `k_log_gap`.
    search_endpoint : int
        The last axis that the detectors searched.
    local_window : int
        The number of eigenvalues to which Triple-Tap fitted each line.
    stitch_applied : bool
        Whether Triple-Tap closed half of the macro gap before fitting.
    mean_raw_eigenvalue : float
        The mean of the eigenvalues.
    mean_raw_eigenvalue_count : int
        The number of eigenvalues above that mean.
    """

    k_log_gap: int
    k_triple_tap: int
    macro_boundary_index: int | None
    triple_tap_multiplier: float | None
    primary_method: str
    extended_fallback: bool
    search_endpoint: int
    local_window: int
    stitch_applied: bool
    mean_raw_eigenvalue: float
    mean_raw_eigenvalue_count: int


def detect_boundaries(
    raw_eigenvalues: ArrayLike, triple_tap_window: int = 20, fwer_alpha: float = 0.01
) -> Boundaries:
    """Run the published detectors on a spectrum.

    Parameters
    ----------
    raw_eigenvalues : array_like
        Every eigenvalue of a double-centred matrix, in any order.
    triple_tap_window : int, default 20
        The most eigenvalues to which the Triple-Tap detector fits a line.
    fwer_alpha : float, default 0.01
        That detector's nominal family-wise error rate, strictly between 0 and 1.

    Returns
    -------
    Boundaries
        Both ranks, and how they were found.

    Examples
    --------
    >>> import entropic_scree as es
    >>> es.detect_boundaries([5, 4, 3, 0.5, 0.49, 0.48, 0.47, 0]).k_log_gap
    3
    """
    options = Options(triple_tap_window=triple_tap_window, fwer_alpha=fwer_alpha)
    values = np.asarray(raw_eigenvalues)
    if values.dtype.kind not in "iuf":
        raise TypeError(f"raw_eigenvalues must be real numbers, not {values.dtype} values.")
    if values.ndim != 1 or len(values) < 2 or not np.isfinite(values).all():
        raise ValueError("raw_eigenvalues must be a flat sequence of at least two finite numbers.")
    descending = np.sort(values.astype(np.float64))[::-1]
    require_positive_axis(descending, len(descending))
    window = min(options.triple_tap_window, len(descending))
    return Boundaries(**_native.detect_boundaries(descending, window, options.fwer_alpha))


def require_positive_axis(raw_eigenvalues: FloatArray, size: int) -> None:
    if np.max(raw_eigenvalues) <= compute_positivity_tolerance(raw_eigenvalues, size):
        raise ValueError(
            "The spectrum has no positive axis, so the measurements cannot be told apart. "
            "Add columns that are not copies of each other."
        )


def compute_positivity_tolerance(raw_eigenvalues: FloatArray, size: int) -> float:
    """An eigenvalue above this is positive beyond rounding."""
    return float(size * np.finfo(np.float64).eps * max(1.0, np.abs(raw_eigenvalues).max()))
