"""How many things do the columns of a table measure, and which go together?"""

from entropic_scree import datasets
from entropic_scree._api import load, scree
from entropic_scree._covariates import CovariateInfo
from entropic_scree._factors import FactorModel
from entropic_scree._geometry import Cloud, Decomposition, Partition, PrincipalAxes, Subspace
from entropic_scree._inflation import DimensionalInflation, dimensional_inflation
from entropic_scree._native import VERSION as __version__
from entropic_scree._pairs import find_pairs, mutual_information, prune_columns, select_features
from entropic_scree._preprocessing import (
    ColumnChange,
    Exclusions,
    Fill,
    Indicator,
    PreparationInfo,
    ProcessedDataStatus,
    Redundancy,
)
from entropic_scree._rank import Boundaries, Calibration, detect_boundaries
from entropic_scree._report import Summary
from entropic_scree._result.diagnostics import (
    AuxiliaryDiagnostics,
    PositiveAxisDiagnostics,
    RankDiagnostics,
)
from entropic_scree._result.poles import Poles
from entropic_scree._result.volumes import StandardErrors
from entropic_scree._scree_result import ScreeResult
from entropic_scree._stability import Stability, stability

__all__ = [
    "AuxiliaryDiagnostics",
    "Boundaries",
    "Calibration",
    "Cloud",
    "ColumnChange",
    "CovariateInfo",
    "Decomposition",
    "DimensionalInflation",
    "Exclusions",
    "FactorModel",
    "Fill",
    "Indicator",
    "Partition",
    "Poles",
    "PositiveAxisDiagnostics",
    "PreparationInfo",
    "PrincipalAxes",
    "ProcessedDataStatus",
    "RankDiagnostics",
    "Redundancy",
    "ScreeResult",
    "Stability",
    "StandardErrors",
    "Subspace",
    "Summary",
    "__version__",
    "datasets",
    "detect_boundaries",
    "dimensional_inflation",
    "find_pairs",
    "load",
    "mutual_information",
    "prune_columns",
    "scree",
    "select_features",
    "stability",
]
