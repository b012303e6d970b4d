"""A scikit-learn transformer from a mixed table to factor scores."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted

from entropic_scree._api import scree
from entropic_scree._options import (
    Binning,
    CategoricalMissing,
    NumericMissing,
    Options,
    RankRule,
    SpectrumKind,
)
from entropic_scree._sklearn.frames import validate_input
from entropic_scree._tables import open_table
from entropic_scree._validation import validate_optional_integer

__all__ = ["ScreeFactors"]


class ScreeFactors(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Replace the columns of a table by scores on the factors that `scree` finds.

    It takes numbers, text, categories and missing values without scaling or encoding. If there
    is no factor, it warns and gives one score.

    Parameters
    ----------
    n_factors : int, optional
        The number of scores. By default, the number of factors found.
    low_entropy_thresh : float, default 0.05
        As for `scree`, like all the following parameters.
    num_bins : int, optional
        The maximum number of states of a numeric column in the analysis.
    bin_multiplier : float, default 1.0
        Scales the default `num_bins`.
    num_cores : int, optional
        The maximum number of threads.
    purge_constants : bool, default True
        Whether to drop constant and identical columns.
    check_collinearity : bool, default True
        Whether to drop linear combinations of other columns.
    categorical_missing, numeric_missing : str, default "pairwise"
        How the analysis treats missing values.
    categorical : iterable of hashable, optional
        The columns whose numbers are codes for categories.
    missing_values : list or mapping, optional
        The values that stand for a missing value.
    binning : {"tie_aware", "published"}, optional
        How the analysis cuts a numeric column.
    rank_rule : {"calibrated", "published"}, default "calibrated"
        ``"published"`` requires `n_factors`.
    random_state : int, default 0
        The seed of the analysis.
    spectrum : {"full", "leading"}, default "full"
        Use ``"leading"`` for a very wide table.

    Attributes
    ----------
    result_ : ScreeResult
        The analysis of the training table.
    model_ : FactorModel
        The fitted model, with its loadings and reliability.

    Examples
    --------
    >>> import entropic_scree as es
    >>> from entropic_scree.sklearn import ScreeFactors
    >>> data = es.datasets.make_roots(500, 40, 3)
    >>> ScreeFactors(n_factors=3).fit_transform(data).shape
    (500, 3)
    """

    def __init__(
        self,
        n_factors: int | None = None,
        *,
        low_entropy_thresh: float = Options.low_entropy_thresh,
        num_bins: int | None = Options.num_bins,
        bin_multiplier: float = Options.bin_multiplier,
        num_cores: int | None = Options.num_cores,
        purge_constants: bool = Options.purge_constants,
        check_collinearity: bool = Options.check_collinearity,
        categorical_missing: CategoricalMissing = Options.categorical_missing,
        numeric_missing: NumericMissing = Options.numeric_missing,
        categorical: Iterable[Hashable] | None = Options.categorical,
        missing_values: Any = Options.missing_values,
        binning: Binning | None = Options.binning,
        rank_rule: RankRule = Options.rank_rule,
        random_state: int = Options.random_state,
        spectrum: SpectrumKind = Options.spectrum,
    ) -> None:
        self.n_factors = n_factors
        self.low_entropy_thresh = low_entropy_thresh
        self.num_bins = num_bins
        self.bin_multiplier = bin_multiplier
        self.num_cores = num_cores
        self.purge_constants = purge_constants
        self.check_collinearity = check_collinearity
        self.categorical_missing = categorical_missing
        self.numeric_missing = numeric_missing
        self.categorical = categorical
        self.missing_values = missing_values
        self.binning = binning
        self.rank_rule = rank_rule
        self.random_state = random_state
        self.spectrum = spectrum

    def fit(self, X: Any, y: Any = None) -> Self:
        """Analyse `X` and fit its factor model.

        Parameters
        ----------
        X : table
            Any table that `scree` accepts.
        y : object, optional
            Ignored.

        Returns
        -------
        ScreeFactors
            This estimator.

        Examples
        --------
        >>> import entropic_scree as es
        >>> from entropic_scree.sklearn import ScreeFactors
        >>> ScreeFactors(3).fit(es.datasets.make_roots(500, 40, 3)).model_.loadings.shape
        (40, 3)
        """
        options = self.get_params()
        n_factors = validate_optional_integer("n_factors", options.pop("n_factors"), minimum=1)
        table = open_table(validate_input(self, X, reset=True, min_columns=2))
        result = scree(table, **options)
        if n_factors is None and result.n_factors == 0:
            message = "No factor is above the noise, so ScreeFactors gives one, unreliable score."
            warnings.warn(message, UserWarning, stacklevel=2)
            n_factors = 1
        self.result_, self.model_ = result, result.fit_factors(table, n_factors)
        self._column_labels = table.labels.copy()
        return self

    def transform(self, X: Any) -> Any:
        """Score the rows of `X`.

        Parameters
        ----------
        X : table
            Rows with the columns of the training table, in the same order.

        Returns
        -------
        numpy.ndarray
            Rows × factors, or the container that `set_output` selected.

        Examples
        --------
        >>> import entropic_scree as es
        >>> from entropic_scree.sklearn import ScreeFactors
        >>> data = es.datasets.make_roots(500, 40, 3)
        >>> ScreeFactors(3).fit(data).transform(data[:2]).shape
        (2, 3)
        """
        check_is_fitted(self)
        table = open_table(validate_input(self, X, reset=False), "X", min_rows=1)
        # scikit-learn matches columns by position where either table has no names.
        table.labels = self._column_labels
        return self.model_.transform(table).to_numpy(copy=True)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the names of the scores.

        Parameters
        ----------
        input_features : array-like of str, optional
            If given, it must equal the names of the training table's columns.

        Returns
        -------
        numpy.ndarray
            ``Factor_1``, ``Factor_2``, ...

        Examples
        --------
        >>> import entropic_scree as es
        >>> from entropic_scree.sklearn import ScreeFactors
        >>> data = es.datasets.make_roots(500, 40, 3)
        >>> ScreeFactors(2).fit(data).get_feature_names_out().tolist()
        ['Factor_1', 'Factor_2']
        """
        check_is_fitted(self)
        _check_feature_names_in(self, input_features, generate_names=False)
        return np.array(self.model_.loadings.columns, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = True
        tags.input_tags.allow_nan = {self.numeric_missing, self.categorical_missing} != {"error"}
        return tags
