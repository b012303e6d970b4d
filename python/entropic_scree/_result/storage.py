"""The fields of a saved result. The tags and names here are the file format, so they are fixed."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from entropic_scree import _preprocessing
from entropic_scree._covariates import CovariateInfo
from entropic_scree._native import Codes
from entropic_scree._options import Options
from entropic_scree._rank import Calibration
from entropic_scree._rank.published import Boundaries
from entropic_scree._result.fit import Fit, SpectralAnalysis
from entropic_scree._runtime import Lazy, check_memory
from entropic_scree._spectrum import Estimate, FullSpectrum, LeadingSpectrum, SpectralSums, Spectrum

RESULT_RECORDS: dict[str, Any] = {
    "options": Options,
    "boundaries": Boundaries,
    "calibration": Calibration,
    "preparation_info": _preprocessing.PreparationInfo,
    "exclusions": _preprocessing.Exclusions,
    "redundancy": _preprocessing.Redundancy,
    "column_change": _preprocessing.ColumnChange,
    "fill": _preprocessing.Fill,
    "indicator": _preprocessing.Indicator,
    "processed_data_status": _preprocessing.ProcessedDataStatus,
    "covariate_info": CovariateInfo,
    "spectral_sums": SpectralSums,
    "estimate": Estimate,
}

# The attributes of Fit that are stored under their own names.
_FIT_FIELDS = (
    "options",
    "labels",
    "calibration",
    "preparation_info",
    "processed_data",
    "processed_data_status",
    "missingness_indicators",
    "covariate_info",
    "selected_factor_count",
)


def export_fit(fit: Fit) -> dict[str, Any]:
    return {
        **{name: getattr(fit, name) for name in _FIT_FIELDS},
        "automatic_ranks": fit.automatic_ranks,
        "boundaries": fit.boundaries,
        "n_states": np.array([len(counts) for counts in fit.bin_distributions]),
        "state_counts": np.concatenate(fit.bin_distributions.tolist()),
        **fit.spectrum.export_fields(),
    }


def restore_fit(fields: dict[str, Any], version: int) -> Fit:
    if version == 1:
        fields = _migrate_version_1(fields)
    _check_sizes(fields)
    row_count = fields["preparation_info"].analyzed_rows
    values, vectors, diagonal = fields["eigenvalues"], fields["eigenvectors"], fields["diagonal"]
    spectrum: Spectrum
    if "pairs" in fields:
        from scipy.spatial.distance import squareform

        check_memory(8 * len(diagonal) ** 2, "Loading this result", "Free some memory first.")
        matrix = squareform(fields["pairs"], "tomatrix")
        matrix[np.diag_indices(len(matrix))] = diagonal
        codes, spectrum = None, FullSpectrum(matrix, values, vectors, fields["options"])
    else:
        codes = Codes(row_count, fields["n_states"], fields["code_bytes"], fields["codes"])
        spectrum = LeadingSpectrum(
            values, vectors, fields["sums"], diagonal, codes, fields["options"]
        )
    analysis = SpectralAnalysis(spectrum, fields["boundaries"], fields["automatic_ranks"])
    state_counts = np.split(fields["state_counts"], np.cumsum(fields["n_states"])[:-1])
    return Fit(
        **{name: fields[name] for name in _FIT_FIELDS},
        codes=codes,
        spectral_analysis=Lazy.from_value(analysis),
        bin_distributions=pd.Series(np.fromiter(state_counts, object), fields["labels"], object),
    )


def _migrate_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 always used the published binning, and read no value as a missing-value code."""
    options = replace(fields["options"], binning="published", missing_values=())
    return fields | {"options": options, "covariate_info": None, "selected_factor_count": None}


def _check_sizes(fields: dict[str, Any]) -> None:
    """Check every size that determines an allocation against the arrays that the file stores."""
    column_count, axis_count = len(fields["labels"]), len(fields["eigenvalues"])
    expected_shapes = {
        "diagonal": (column_count,),
        "n_states": (column_count,),
        "state_counts": (sum(fields["n_states"].tolist()),),
        "eigenvectors": (column_count, min(fields["eigenvectors"].shape[-1], axis_count)),
        "eigenvalues": (column_count if "pairs" in fields else min(axis_count, column_count),),
        "pairs": (column_count * (column_count - 1) // 2,),
        "code_bytes": (column_count,),
    }
    for name, expected_shape in expected_shapes.items():
        if name in fields and fields[name].shape != expected_shape:
            raise ValueError(f"{name} has shape {fields[name].shape}, not {expected_shape}")
    if fields["n_states"].min() < 0:
        raise ValueError("n_states has a negative value")
    for k_roots, k_extended in fields["automatic_ranks"], (fields["k_roots"], fields["k_extended"]):
        if not 1 <= k_roots <= k_extended <= axis_count:
            raise ValueError(f"the ranks {k_roots} and {k_extended} do not fit {axis_count} axes")
