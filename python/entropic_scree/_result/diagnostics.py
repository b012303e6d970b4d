"""Diagnostic records and warnings for the selected ranks."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from entropic_scree._native import FLOOR
from entropic_scree._rank.published import Boundaries, compute_positivity_tolerance
from entropic_scree._result.fit import Fit, SpectralAnalysis

type Selection = Literal["automatic", "user_confirmed", "posthoc_user_selection"]

_PACKAGE_PREFIX = f"{Path(__file__).parents[1]}{os.sep}"


@dataclass(frozen=True)
class RankDiagnostics:
    """How the ranks were selected.

    The attributes from `primary_method` on describe the published detectors. They are None with
    ``spectrum="leading"``.

    Attributes
    ----------
    selection : {"automatic", "user_confirmed", "posthoc_user_selection"}
        Whether the ranks come from the rank rule, from `interactive_mode` or from `update`.
    automatic_primary_rank, automatic_extended_boundary : int
        The `k_roots` and `k_extended` that the rank rule selected.
    nominal_alpha : float
        The option `fwer_alpha`.
    primary_method : str or None
        The branch of the Log-Gap detector that gave `k_log_gap`.
    extended_fallback : bool or None
        Whether Triple-Tap detected no boundary, so that `k_triple_tap` is its fallback.
    search_endpoint : int or None
        The last axis that the detectors searched.
    local_window : int or None
        The number of eigenvalues in Triple-Tap's line fit.
    stitch_applied : bool or None
        Whether half of the macro gap was closed before that fit.
    boundary_eigenvalue_ratio : float or None
        The eigenvalue at `k_log_gap`, divided by the next one.
    boundary_drop_percent : float or None
        The same drop, as a percentage of the eigenvalue at `k_log_gap`.
    """

    selection: Selection
    automatic_primary_rank: int
    automatic_extended_boundary: int
    nominal_alpha: float
    primary_method: str | None = None
    extended_fallback: bool | None = None
    search_endpoint: int | None = None
    local_window: int | None = None
    stitch_applied: bool | None = None
    boundary_eigenvalue_ratio: float | None = None
    boundary_drop_percent: float | None = None


@dataclass(frozen=True)
class AuxiliaryDiagnostics:
    """The cutoffs of the two auxiliary gravity allocations.

    Attributes
    ----------
    macro_boundary_index : int or None
        The first axis after the macro gap, if there is one.
    macro_endpoint : int
        The last axis before the macro gap, or else `mean_raw_eigenvalue_count`.
    macro_endpoint_source : {"detected_macro_gap", "mean_raw_eigenvalue_count"}
        Which of the two gave `macro_endpoint`.
    mean_raw_eigenvalue : float
        The mean of `raw_eigenvalues`.
    mean_raw_eigenvalue_count : int
        The number of eigenvalues above that mean.
    bulk_allocation_cutoff : int
        The greater of `k_extended` and `macro_endpoint`.
    mean_reference_allocation_cutoff : int
        The greater of `k_extended` and `mean_raw_eigenvalue_count`.
    """

    macro_boundary_index: int | None
    macro_endpoint: int
    macro_endpoint_source: Literal["detected_macro_gap", "mean_raw_eigenvalue_count"]
    mean_raw_eigenvalue: float
    mean_raw_eigenvalue_count: int
    bulk_allocation_cutoff: int
    mean_reference_allocation_cutoff: int


@dataclass(frozen=True)
class PositiveAxisDiagnostics:
    """Whether the primary axes have positive eigenvalues, as map coordinates require.

    Attributes
    ----------
    tolerance : float
        An eigenvalue above this value is positive beyond rounding.
    positive_axes : int or None
        The number of such eigenvalues. None with ``spectrum="leading"``.
    selected_axes_positive : bool
        Whether all `k_roots` primary axes are positive.
    working_floor_only : bool
        Whether every eigenvalue is at or below the floor of 1e-9.
    floor_weight_fraction : float or None
        The fraction of the total weight that the floor adds. None with ``spectrum="leading"``.
    """

    tolerance: float
    positive_axes: int | None
    selected_axes_positive: bool
    working_floor_only: bool
    floor_weight_fraction: float | None


def compute_rank_diagnostics(fit: Fit, selection: Selection) -> RankDiagnostics:
    common_fields = (selection, *fit.automatic_ranks, fit.options.fwer_alpha)
    if not (boundaries := fit.boundaries):
        return RankDiagnostics(*common_fields)
    # Centring leaves a last eigenvalue of 0, so the boundary always has an axis after it.
    boundary = min(boundaries.k_log_gap, fit.column_count - 1)
    weight_before, weight_after = map(float, fit.weights[boundary - 1 : boundary + 1])
    return RankDiagnostics(
        *common_fields,
        primary_method=boundaries.primary_method,
        extended_fallback=boundaries.extended_fallback,
        search_endpoint=boundaries.search_endpoint,
        local_window=boundaries.local_window,
        stitch_applied=boundaries.stitch_applied,
        boundary_eigenvalue_ratio=weight_before / weight_after,
        boundary_drop_percent=100 * (1 - weight_after / weight_before),
    )


def compute_auxiliary_diagnostics(boundaries: Boundaries, k_extended: int) -> AuxiliaryDiagnostics:
    gap_index, above_mean = boundaries.macro_boundary_index, boundaries.mean_raw_eigenvalue_count
    endpoint = gap_index - 1 if gap_index else above_mean
    return AuxiliaryDiagnostics(
        macro_boundary_index=gap_index,
        macro_endpoint=endpoint,
        macro_endpoint_source="detected_macro_gap" if gap_index else "mean_raw_eigenvalue_count",
        mean_raw_eigenvalue=boundaries.mean_raw_eigenvalue,
        mean_raw_eigenvalue_count=above_mean,
        bulk_allocation_cutoff=max(k_extended, endpoint),
        mean_reference_allocation_cutoff=max(k_extended, above_mean),
    )


def compute_positive_axis_diagnostics(fit: Fit, k_roots: int) -> PositiveAxisDiagnostics:
    values, weights, is_complete = fit.spectrum.eigenvalues, fit.weights, fit.spectrum.is_complete
    floor_fraction = float((weights - np.maximum(values, 0)).sum() / weights.sum())
    return PositiveAxisDiagnostics(
        tolerance=compute_positivity_tolerance(values, fit.column_count),
        positive_axes=fit.positive_axis_count if is_complete else None,
        selected_axes_positive=k_roots <= fit.positive_axis_count,
        working_floor_only=bool(values[0] <= FLOOR),
        floor_weight_fraction=floor_fraction if is_complete else None,
    )


def warn_about_degenerate_axes(analysis: SpectralAnalysis, k_roots: int) -> None:
    """Warn, at the caller's line, if the `k_roots` primary axes do not define a map."""
    messages = []
    if analysis.spectrum.eigenvalues[0] <= FLOOR:
        messages.append(
            "Every eigenvalue is at the floor of 1e-9, so the ranks and gravity are undefined."
        )
    if k_roots > analysis.positive_axis_count:
        messages.append(
            f"Not all of the {k_roots} primary axes have a positive eigenvalue, so their loadings "
            "are not all map coordinates. Lower k_roots."
        )
    for message in messages:
        warnings.warn(message, RuntimeWarning, skip_file_prefixes=(_PACKAGE_PREFIX,))
