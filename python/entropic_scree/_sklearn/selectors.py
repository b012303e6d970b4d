"""The scikit-learn feature selectors."""

from __future__ import annotations  # inspect.signature must not evaluate optional types

import contextlib
import warnings
from collections.abc import Hashable, Iterable
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from entropic_scree._api import scree
from entropic_scree._options import (
    Binning,
    CategoricalMissing,
    MissingValues,
    NumericMissing,
    Options,
    RankRule,
    SpectrumKind,
)
from entropic_scree._pairs import prune_columns, select_features
from entropic_scree._pairs.pruning import DEFAULT_MAX_ASSOCIATION
from entropic_scree._pairs.selection import Criterion
from entropic_scree._scree_result import ScreeResult
from entropic_scree._sklearn.frames import convert_input, format_output, is_frame, validate_input
from entropic_scree._tables import Table, open_table
from entropic_scree._validation import validate_bool, validate_integer, validate_optional_integer

__all__ = ["InformationSelector", "ScreeSelector"]


class _ColumnSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """A selector that accepts mixed tables, and keeps the type of each column."""

    support_: NDArray[np.bool_]

    def transform(self, X: Any) -> Any:
        """Keep the selected columns, with their values unchanged.

        Parameters
        ----------
        X : table
            A table with the columns that `fit` was given.

        Returns
        -------
        array, sparse matrix or frame
            The selected columns in input order, in the container that `set_output` selected.

        Examples
        --------
        >>> from entropic_scree.sklearn import InformationSelector
        >>> X, y = [[0, 5], [1, 5], [0, 7], [1, 7]], [0, 0, 1, 1]
        >>> InformationSelector(1).fit(X, y).transform(X).tolist()
        [[5], [5], [7], [7]]
        """
        check_is_fitted(self)
        if not is_frame(X := convert_input(X)):
            return super().transform(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        # Select first, so that the dropped columns do not affect the type of the output.
        indices = self.get_support(indices=True).tolist()
        if isinstance(X, pd.DataFrame):
            return format_output(self, X.iloc[:, indices])
        return format_output(self, nw.from_native(X, eager_only=True)[:, indices].to_native())

    def _set_support(self, table: Table, kept: Iterable[Hashable]) -> None:
        # An Arrow table's stored index is a feature to scikit-learn, but not a column of `table`.
        labels, kept = getattr(self, "feature_names_in_", table.labels), set(kept)
        self.support_ = np.array([label in kept for label in labels])

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = True
        tags.input_tags.allow_nan = {self.numeric_missing, self.categorical_missing} != {"error"}
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class ScreeSelector(_ColumnSelector):
    """Drop redundant columns, without using the target.

    By default, drop only the columns that a kept column replaces, as `prune_columns` does. With
    `per_group` or `n_groups`, keep instead the most central columns of each group that `scree`
    finds, which discards the information that the other columns do not share with them.

    Parameters
    ----------
    per_group : int, optional
        The number of columns to keep of each group. It is 1 if only `n_groups` is set.
    n_groups : int, optional
        The number of groups. If only `per_group` is set it is `n_factors`, which
        ``rank_rule="published"`` does not provide.
    max_association : float, default 0.95
        As for `prune_columns`. Not used with `per_group` or `n_groups`.
    keep_ungrouped : bool, default False
        With `per_group` or `n_groups`, whether to keep the columns that are in no group too. If
        there is no group, they are kept with a warning.
    low_entropy_thresh, num_bins, bin_multiplier, num_cores, purge_constants : optional
        As for `scree`.
    check_collinearity, categorical_missing, numeric_missing, categorical : optional
        As for `scree`.
    missing_values, binning, rank_rule, random_state, spectrum : optional
        As for `scree`.

    Attributes
    ----------
    result_ : ScreeResult or None
        The analysis of the training table. After pruning, None if `scree` cannot analyse it, as
        when fewer than two distinct columns vary.
    support_ : numpy.ndarray of bool
        Whether each input column is kept.

    Examples
    --------
    >>> import numpy as np
    >>> from entropic_scree.sklearn import ScreeSelector
    >>> a, b, c = np.random.default_rng(0).standard_normal((3, 500))
    >>> ScreeSelector().fit(np.c_[a, b, np.exp(a), c]).get_support().tolist()
    [True, True, False, True]
    """

    def __init__(
        self,
        per_group: int | None = None,
        n_groups: int | None = None,
        *,
        max_association: float = DEFAULT_MAX_ASSOCIATION,
        keep_ungrouped: bool = False,
        low_entropy_thresh: float = Options.low_entropy_thresh,
        num_bins: int | None = Options.num_bins,
        bin_multiplier: float = Options.bin_multiplier,
        num_cores: int | None = Options.num_cores,
        purge_constants: bool = Options.purge_constants,
        check_collinearity: bool = Options.check_collinearity,
        categorical_missing: CategoricalMissing = Options.categorical_missing,
        numeric_missing: NumericMissing = Options.numeric_missing,
        categorical: Iterable[Hashable] | None = Options.categorical,
        missing_values: MissingValues | None = Options.missing_values,
        binning: Binning | None = Options.binning,
        rank_rule: RankRule = Options.rank_rule,
        random_state: int = Options.random_state,
        spectrum: SpectrumKind = Options.spectrum,
    ) -> None:
        self.per_group = per_group
        self.n_groups = n_groups
        self.max_association = max_association
        self.keep_ungrouped = keep_ungrouped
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
        """Analyse `X` and select its columns.

        Parameters
        ----------
        X : table
            The training rows, in any container that `scree` accepts.
        y : None
            Ignored.

        Returns
        -------
        ScreeSelector
            This selector.

        Examples
        --------
        >>> import entropic_scree as es
        >>> from entropic_scree.sklearn import ScreeSelector
        >>> selector = ScreeSelector(per_group=2).fit(es.datasets.make_roots(500, 40, 3))
        >>> len(selector.get_feature_names_out())
        6
        """
        options = self.get_params()
        per_group = validate_optional_integer("per_group", options.pop("per_group"), minimum=1)
        n_groups = validate_optional_integer("n_groups", options.pop("n_groups"), minimum=1)
        keep_ungrouped = validate_bool("keep_ungrouped", options.pop("keep_ungrouped"))
        max_association = options.pop("max_association")
        if per_group and n_groups is None and self.rank_rule == "published":
            raise ValueError('rank_rule="published" gives no number of factors. Pass n_groups.')
        table = open_table(validate_input(self, X, reset=True, min_columns=2))
        result: ScreeResult | None = None
        if per_group or n_groups:
            result = scree(table, **options)
            kept = _list_representatives(result, per_group or 1, n_groups, keep_ungrouped)
        else:
            pruning = prune_columns(
                table,
                max_association=max_association,
                num_bins=self.num_bins,
                bin_multiplier=self.bin_multiplier,
                categorical_missing=self.categorical_missing,
                numeric_missing=self.numeric_missing,
                categorical=self.categorical,
                missing_values=self.missing_values,
                binning=Options(**options).get_binning(),
                num_cores=self.num_cores,
            )
            kept = pruning.index[pruning["keep"]].tolist()
            # The table and the options are valid by now, but screening may leave too few columns.
            with contextlib.suppress(ValueError):
                result = scree(table, **options)
        self.result_ = result
        self._set_support(table, kept)
        return self


def _list_representatives(
    result: ScreeResult, per_group: int, n_groups: int | None, keep_ungrouped: bool
) -> list[Hashable]:
    kept = result.representatives(per_group, n_groups).tolist()
    if not kept and not keep_ungrouped:
        message = "No factor stands above the noise, so every analysed column is kept."
        warnings.warn(message, UserWarning, stacklevel=3)
    if not kept or keep_ungrouped:
        kept += result.retained_features[result.groups(n_groups).isna()].tolist()
    # An indicator is not a column of X, but its parent's missing values hold its information.
    parents: dict[Hashable, Hashable] = {
        indicator.name: (indicator.surviving_parents or indicator.parents)[0]
        for indicator in result.preparation_info.indicators
    }
    return [parents.get(name, name) for name in kept]


class InformationSelector(_ColumnSelector):
    """Keep the columns that carry the most information about the target, as `select_features` does.

    Parameters
    ----------
    n_features : int, default 10
        The number of columns to keep. If `X` has fewer, all are kept, with a warning.
    criterion : {"jmi", "mim", "mrmr", "cmim"}, default "jmi"
        As for `select_features`.
    bias_correction : bool, default True
        As for `select_features`.
    num_bins, bin_multiplier, categorical_missing, numeric_missing : optional
        As for `mutual_information`.
    categorical, missing_values, binning, num_cores : optional
        As for `mutual_information`.

    Attributes
    ----------
    selection_ : pandas.DataFrame
        The result of `select_features`: each kept column's score, in the order chosen.
    support_ : numpy.ndarray of bool
        Whether each input column is kept.

    Examples
    --------
    >>> import numpy as np
    >>> from entropic_scree.sklearn import InformationSelector
    >>> X = np.random.default_rng(0).standard_normal((1000, 5))
    >>> InformationSelector(2).fit(X, X[:, 1] + X[:, 3] ** 2).get_feature_names_out().tolist()
    ['x1', 'x3']
    """

    def __init__(
        self,
        n_features: int = 10,
        criterion: Criterion = "jmi",
        *,
        bias_correction: bool = True,
        num_bins: int | None = Options.num_bins,
        bin_multiplier: float = Options.bin_multiplier,
        categorical_missing: CategoricalMissing = Options.categorical_missing,
        numeric_missing: NumericMissing = Options.numeric_missing,
        categorical: Iterable[Hashable] | None = Options.categorical,
        missing_values: MissingValues | None = Options.missing_values,
        binning: Binning | None = Options.binning,
        num_cores: int | None = Options.num_cores,
    ) -> None:
        self.n_features = n_features
        self.criterion = criterion
        self.bias_correction = bias_correction
        self.num_bins = num_bins
        self.bin_multiplier = bin_multiplier
        self.categorical_missing = categorical_missing
        self.numeric_missing = numeric_missing
        self.categorical = categorical
        self.missing_values = missing_values
        self.binning = binning
        self.num_cores = num_cores

    def fit(self, X: Any, y: Any) -> Self:
        """Select the columns of `X`.

        Parameters
        ----------
        X : table
            The training rows, in any container that `scree` accepts.
        y : array or series
            A class or a number for each row. As everywhere in scikit-learn, rows are matched by
            position.

        Returns
        -------
        InformationSelector
            This selector.

        Examples
        --------
        >>> from entropic_scree.sklearn import InformationSelector
        >>> X, y = [[0, 5], [1, 5], [0, 7], [1, 7]], ["no", "no", "yes", "yes"]
        >>> InformationSelector(1).fit(X, y).get_support().tolist()
        [False, True]
        """
        options = self.get_params()
        n_features = validate_integer("n_features", options.pop("n_features"), minimum=1)
        if y is None:
            raise ValueError("This selector requires y to be passed, but the target y is None.")
        table = open_table(validate_input(self, X, reset=True))
        if n_features > (column_count := len(table.labels)):
            message = f"n_features is {n_features}, but X has {column_count}, so all are kept."
            warnings.warn(message, UserWarning, stacklevel=2)
        values = y.array if isinstance(y, pd.Series) else column_or_1d(y, warn=True)
        self.selection_ = select_features(
            table, {"target": values}, min(n_features, column_count), **options
        )
        self._set_support(table, self.selection_.index)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
