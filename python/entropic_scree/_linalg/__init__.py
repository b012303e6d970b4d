"""Symmetric eigenproblems: Lanczos, quadrature and LAPACK. Independent of the method."""

from entropic_scree._linalg.lanczos import BlockLanczos, SymmetricOperator
from entropic_scree._linalg.signs import orient_vectors

__all__ = ["BlockLanczos", "SymmetricOperator", "orient_vectors"]
