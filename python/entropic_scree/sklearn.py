"""Estimators for scikit-learn pipelines."""

from entropic_scree._sklearn.factors import ScreeFactors
from entropic_scree._sklearn.selectors import InformationSelector, ScreeSelector

__all__ = ["InformationSelector", "ScreeFactors", "ScreeSelector"]
