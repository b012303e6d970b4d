"""The outputs of an analysis that do not depend on the selected ranks."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from entropic_scree._arrays import FloatArray
from entropic_scree._covariates import CovariateInfo
from entropic_scree._native import FLOOR, Codes
from entropic_scree._options import Options
from entropic_scree._preprocessing import PreparationInfo, ProcessedDataStatus
from entropic_scree._rank import Calibration
from entropic_scree._rank.published import Boundaries, compute_positivity_tolerance
from entropic_scree._runtime import Lazy
from entropic_scree._spectrum import SpectralSums, Spectrum, count_similarities
from entropic_scree._tables import Indices


class SpectralAnalysis(NamedTuple):
    """The spectrum of the centred matrix, and the ranks selected from it."""

    spectrum: Spectrum
    boundaries: Boundaries | None
    """None unless the spectrum is complete."""
    automatic_ranks: tuple[int, int]

    @property
    def positive_axis_count(self) -> int:
        """The number of known eigenvalues that are positive beyond rounding."""
        values, column_count = self.spectrum.eigenvalues, len(self.spectrum.diagonal)
        return int((values > compute_positivity_tolerance(values, column_count)).sum())


@dataclass(frozen=True, eq=False)
class Fit:
    """The data behind a result. An updated result shares the same lazy spectral analysis."""

    options: Options
    labels: pd.Index[Any]
    codes: Codes | None
    """None after a full-spectrum result is loaded or unpickled."""
    calibration: Calibration | None
    spectral_analysis: Lazy[SpectralAnalysis]
    preparation_info: PreparationInfo
    bin_distributions: pd.Series[Any]
    processed_data: pd.DataFrame | None
    processed_data_status: ProcessedDataStatus
    missingness_indicators: pd.DataFrame | None
    covariate_info: CovariateInfo | None
    selected_factor_count: int | None = None
    """The argument of `update(n_factors=...)`."""

    def __getstate__(self) -> dict[str, Any]:
        # Like a saved file, a pickle holds the computed spectrum and not the rows' state codes.
        return vars(self) | {"codes": None if self.spectrum.is_complete else self.codes}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # A fit is immutable, and copying it through __getstate__ would compute the spectrum.
        return self

    @property
    def column_count(self) -> int:
        return len(self.labels)

    @property
    def n_factors(self) -> int | None:
        if self.selected_factor_count is not None:
            return self.selected_factor_count
        return self.calibration.n_factors if self.calibration else None

    @property
    def has_spectrum(self) -> bool:
        return self.spectral_analysis.is_computed

    def compute_similarities(self, rows: Indices, columns: Indices) -> FloatArray:
        """Return I / H(X, Y) for these pairs of measurements, without computing the spectrum."""
        if self.has_spectrum or self.codes is None:
            return self.spectrum.compute_similarities(rows, columns)
        return count_similarities(self.codes, rows, columns, self.options.num_cores)

    # The remaining properties compute the spectrum on first use.

    @property
    def spectrum(self) -> Spectrum:
        return self.spectral_analysis.get().spectrum

    @property
    def boundaries(self) -> Boundaries | None:
        return self.spectral_analysis.get().boundaries

    @property
    def automatic_ranks(self) -> tuple[int, int]:
        return self.spectral_analysis.get().automatic_ranks

    @property
    def positive_axis_count(self) -> int:
        return self.spectral_analysis.get().positive_axis_count

    @property
    def weights(self) -> FloatArray:
        return np.maximum(self.spectrum.eigenvalues, FLOOR)

    @property
    def sums(self) -> SpectralSums:
        return self.spectrum.sums

    @property
    def diagonal(self) -> FloatArray:
        return self.spectrum.diagonal
