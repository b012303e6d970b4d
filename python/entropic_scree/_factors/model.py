"""The public factor model."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import pandas as pd

from entropic_scree._factors.parameters import MODEL_RECORDS, ModelParameters
from entropic_scree._names import ColumnLabels
from entropic_scree._runtime import FilePath
from entropic_scree._serialization import FileLayout, save_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class FactorModel:
    """Loadings for each column and scores for each row, from `ScreeResult.fit_factors`.

    The factors are named ``Factor_1``, ``Factor_2``, ... and numbered as `ScreeResult.groups`
    numbers its groups. They may be correlated. Each is oriented so that most of its ordered
    members rise with it. The model is an addition to the published Entropic Scree.

    Parameters
    ----------
    parameters : object
        Internal. Get a model from `ScreeResult.fit_factors` or `load`.
    scores : pandas.DataFrame, optional
        Internal.

    Examples
    --------
    >>> import entropic_scree as es
    >>> data = es.datasets.make_roots(500, 40, 3)
    >>> model = es.scree(data).fit_factors(data, n_factors=3)
    >>> model.loadings.shape, model.scores.shape
    ((40, 3), (500, 3))
    """

    def __init__(self, parameters: ModelParameters, scores: pd.DataFrame | None = None) -> None:
        self._parameters = parameters
        self._scores = scores

    @property
    def n_factors(self) -> int:
        """The number of factors."""
        return self._parameters.loadings.shape[1]

    @property
    def loadings(self) -> pd.DataFrame:
        """Standardised pattern coefficients, as columns × factors.

        They are signed for ordered columns. The main loading of a nominal or non-monotone column
        is positive. A constant or an identifier has zeros.
        """
        return self._parameters.loadings.copy(deep=False)

    @property
    def membership(self) -> pd.DataFrame:
        """How each input column relates to its factor, in input order.

        ``factor`` is the column's group, and is missing if it has none; the other fields then
        describe its largest loading. ``strength`` is the size of the loading, from 0 to 1.
        ``direction`` is ``"increasing"``, ``"decreasing"``, ``"non_monotone"`` or ``"nominal"``.
        ``second_factor`` and ``second_strength`` give the largest cross-loading. A column that
        was dropped as a duplicate takes its source's factor.
        """
        return self._parameters.membership.copy(deep=False)

    @property
    def scores(self) -> pd.DataFrame:
        """The fitted table's scores, as rows × factors, with mean 0 and variance 1.

        A loaded model has none: accessing them raises AttributeError.
        """
        if self._scores is None:
            raise AttributeError("A saved model holds no scores. Use model.transform(data).")
        return self._scores.copy(deep=False)

    @property
    def factor_correlations(self) -> pd.DataFrame:
        """The factors' correlations, corrected for the unreliability of the scores."""
        labels = self._parameters.loadings.columns
        correlations = self._parameters.transformer.scorer.correlations
        return pd.DataFrame(correlations, labels.copy(), labels.copy(), copy=True)

    @property
    def reliability(self) -> pd.Series[float]:
        """For each factor, the estimated squared correlation of its score with the factor."""
        labels = self._parameters.loadings.columns.copy()
        return pd.Series(self._parameters.reliability, labels, name="reliability", copy=True)

    def transform(self, new_rows: Any, *, covariates: Any = None) -> pd.DataFrame:
        """Score any rows on the scale of `scores`.

        Missing values and unseen categories carry no evidence, and a value outside the fitted
        range counts as its end.

        Parameters
        ----------
        new_rows : table
            Any table that `scree` accepts, or one row as a Series or a dict. Columns are matched
            by name, and other columns are ignored.
        covariates : table, optional
            The covariates of these rows, if the analysis had any and `new_rows` lacks them.

        Returns
        -------
        pandas.DataFrame
            Rows × factors, with the index of `new_rows`.

        Raises
        ------
        ValueError
            If a fitted column is absent, or holds values of another type.

        Examples
        --------
        >>> import entropic_scree as es
        >>> data = es.datasets.make_roots(600, 40, 3)
        >>> model = es.scree(data[:500]).fit_factors(data[:500], n_factors=3)
        >>> model.transform(data[500:]).shape
        (100, 3)
        """
        scores, index = self._parameters.transformer.transform(new_rows, covariates)
        labels = self._parameters.loadings.columns
        return pd.DataFrame(scores.T, index.copy(), labels.copy(), copy=False)

    def plot_loadings(self, *, labels: ColumnLabels | None = None, ax: Axes | None = None) -> Axes:
        """Draw the loadings as a heat map, sorted by factor and then by strength.

        Of a table with more than 80 columns, it shows the strongest of each factor.

        Parameters
        ----------
        labels : mapping or pandas.Series, optional
            Texts to show instead of column names, such as a questionnaire's questions.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes of the plot.

        Examples
        --------
        >>> import entropic_scree as es
        >>> data = es.datasets.make_roots(500, 40, 3)
        >>> ax = es.scree(data).fit_factors(data, n_factors=3).plot_loadings()
        """
        from entropic_scree._factors.plots import plot_loadings

        return plot_loadings(self._parameters, labels, ax)

    def plot_response(
        self, column: Hashable, *, labels: ColumnLabels | None = None, ax: Axes | None = None
    ) -> Axes:
        """Draw how a column changes along its factor, in eight equal parts of the rows.

        A column with many values shows its median and quartiles. Any other shows the share of
        each value.

        Parameters
        ----------
        column : hashable
            The name of an input column.
        labels : mapping or pandas.Series, optional
            Texts to show instead of column names.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes of the plot.

        Examples
        --------
        >>> import entropic_scree as es
        >>> data = es.datasets.make_roots(500, 40, 3)
        >>> ax = es.scree(data).fit_factors(data, n_factors=3).plot_response("V1")
        """
        from entropic_scree._factors.plots import plot_response

        return plot_response(self._parameters, column, labels, ax)

    def save(self, path: FilePath) -> None:
        """Write the model to one file for `load`, without any row of the table or `scores`.

        Parameters
        ----------
        path : str or os.PathLike
            The file to write. If writing fails, an existing file is unchanged.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> import entropic_scree as es
        >>> data = es.datasets.make_roots(500, 40, 3)
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     path = pathlib.Path(directory, "factors.scree")
        ...     es.scree(data).fit_factors(data, n_factors=3).save(path)
        ...     es.load(path).transform(data[:2]).shape
        (2, 3)
        """
        save_file(path, MODEL_LAYOUT, {"parameters": self._parameters})

    def __repr__(self) -> str:
        membership, reliability = self._parameters.membership, self.reliability
        sizes = membership["factor"].value_counts().reindex(range(1, self.n_factors + 1))
        summary = pd.DataFrame(
            {"columns": sizes.fillna(0).to_numpy(int), "reliability": reliability.round(2)}
        )
        return f"FactorModel of {len(membership):,} columns\n{summary.to_string(max_rows=20)}"


def _restore_model(fields: dict[str, Any], _version: int) -> FactorModel:
    fields["parameters"].validate_shapes()
    return FactorModel(fields["parameters"])


MODEL_LAYOUT = FileLayout("factor_model", MODEL_RECORDS, _restore_model)
