"""The design matrix of covariates, on the fitted rows and on new ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from entropic_scree._covariates import fit_covariate_basis
from entropic_scree._options import Options
from entropic_scree._tables import open_table

RNG = np.random.default_rng(0)
COVARIATES = pd.DataFrame(
    {
        "depth": RNG.lognormal(size=600),
        "batch": RNG.choice(list("abc"), 600),
        "day": pd.Timestamp(2024, 1, 1) + pd.to_timedelta(RNG.integers(300, size=600), "D"),
        "subject": [f"person {index // 3}" for index in range(600)],
    }
)
BASIS = fit_covariate_basis(open_table(COVARIATES), Options())


def compute_design(covariates):
    return BASIS.compute_design(open_table(covariates, min_rows=1), Options())


def test_design_spans_polynomials_and_levels():
    design = compute_design(COVARIATES)
    target = COVARIATES["depth"] ** 2 + (COVARIATES["batch"] == "b")
    assert_allclose(design @ np.linalg.lstsq(design, target)[0], target, atol=1e-8)


def test_design_of_a_row_is_independent_of_other_rows():
    assert_allclose(compute_design(COVARIATES.iloc[[7], ::-1]), compute_design(COVARIATES)[[7]])


def test_basis_holds_no_identifier_value():
    assert BASIS.identifiers == ("subject",)
    assert "person" not in repr(BASIS)


def test_unseen_level_is_rejected():
    with pytest.raises(ValueError, match="'batch' has a missing value or a new level"):
        compute_design(COVARIATES.assign(batch="d"))
