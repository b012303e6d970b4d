"""The spectrum of the centred similarity matrix, full or leading."""

from entropic_scree._spectrum.full import FullSpectrum, estimate_spectrum_bytes
from entropic_scree._spectrum.leading import LeadingSpectrum, count_similarities
from entropic_scree._spectrum.protocol import Spectrum
from entropic_scree._spectrum.sums import (
    Estimate,
    SpectralSums,
    compute_exact_sums,
    estimate_spectral_sums,
)

__all__ = [
    "Estimate",
    "FullSpectrum",
    "LeadingSpectrum",
    "SpectralSums",
    "Spectrum",
    "compute_exact_sums",
    "count_similarities",
    "estimate_spectral_sums",
    "estimate_spectrum_bytes",
]
