"""The factor model: loadings for each column, and scores for each row."""

from entropic_scree._factors.model import FactorModel

__all__ = ["FactorModel"]
