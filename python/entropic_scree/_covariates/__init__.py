"""Removing the structure that covariates explain from a table's state codes."""

from entropic_scree._covariates.adjustment import CovariateInfo, adjust_codes, adjust_for_covariates
from entropic_scree._covariates.basis import CovariateBasis, CovariateTerm, fit_covariate_basis

__all__ = [
    "CovariateBasis",
    "CovariateInfo",
    "CovariateTerm",
    "adjust_codes",
    "adjust_for_covariates",
    "fit_covariate_basis",
]
