"""The allocation of the total volume, which is the number of measurements."""

from dataclasses import dataclass

import numpy as np

from entropic_scree._arrays import FloatArray
from entropic_scree._result.fit import Fit
from entropic_scree._spectrum import SpectralSums


@dataclass(frozen=True)
class Volumes:
    """Three parts that sum to the number of measurements."""

    redundant: float
    unique: float
    idiosyncratic: float

    @property
    def shared(self) -> float:
        return self.redundant + self.unique


@dataclass(frozen=True)
class StandardErrors:
    """Standard errors of the values that ``spectrum="leading"`` estimates.

    Attributes
    ----------
    r_eff, nsmr : float
        Of the effective rank, and of the negative spectral mass ratio.
    total_signal_volume, unique_signal_volume : float
        Of the `ScreeResult` attributes with the same names.
    redundant_signal_volume, idiosyncratic_volume : float
        Of the `ScreeResult` attributes with the same names.
    """

    r_eff: float
    nsmr: float
    total_signal_volume: float
    unique_signal_volume: float
    redundant_signal_volume: float
    idiosyncratic_volume: float


def compute_volumes(fit: Fit, cutoff: int) -> Volumes:
    """Allocate the volume with the first `cutoff` axes as signal."""
    return allocate_volume(fit.column_count, fit.sums, fit.weights[:cutoff])


def allocate_volume(column_count: int, sums: SpectralSums, signal_weights: FloatArray) -> Volumes:
    r_eff, signal = sums.r_eff.value, _compute_signal_fraction(sums, signal_weights)
    return Volumes(column_count - r_eff, signal * r_eff, (1 - signal) * r_eff)


def compute_gravity(fit: Fit, k_roots: int, cutoff: int) -> FloatArray:
    """Distribute the shared volume at `cutoff` over the primary axes, by weight."""
    primary_weights = fit.weights[:k_roots]
    return np.asarray(compute_volumes(fit, cutoff).shared * primary_weights / primary_weights.sum())


def compute_standard_errors(fit: Fit, cutoff: int) -> StandardErrors:
    """Propagate errors to first order, as if their two sources were fully correlated."""
    sums, signal = fit.sums, _compute_signal_fraction(fit.sums, fit.weights[:cutoff])
    r_eff_error = sums.r_eff.standard_error
    relative_sum_error = sums.working_sum.standard_error / sums.working_sum.value
    split_error = signal * sums.r_eff.value * relative_sum_error
    return StandardErrors(
        r_eff=r_eff_error,
        nsmr=sums.nsmr.standard_error,
        total_signal_volume=(1 - signal) * r_eff_error + split_error,
        unique_signal_volume=signal * r_eff_error + split_error,
        redundant_signal_volume=r_eff_error,
        idiosyncratic_volume=(1 - signal) * r_eff_error + split_error,
    )


def _compute_signal_fraction(sums: SpectralSums, signal_weights: FloatArray) -> float:
    return min(1.0, float(signal_weights.sum()) / sums.working_sum.value)
