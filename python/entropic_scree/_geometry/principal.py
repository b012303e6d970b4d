"""The principal axes of a cloud, and the points' variables on them."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from entropic_scree._arrays import FloatArray
from entropic_scree._geometry.arrays import compute_row_norms, divide_or_zero
from entropic_scree._geometry.labels import (
    OptionalIndex,
    make_frame,
    make_read_only_frame,
    make_series,
)
from entropic_scree._geometry.moments import WeightedPoints
from entropic_scree._geometry.reading import read_matrix
from entropic_scree._geometry.solver import compute_principal_directions
from entropic_scree._names import make_axis_labels


class PrincipalAxes:
    """The principal axes of a cloud, from `Cloud.principal_axes`.

    There is one axis for each dimension that the cloud spans. They are named `Axis_1`, `Axis_2`, …
    in order of decreasing variance.
    """

    def __init__(
        self, data: WeightedPoints, points: OptionalIndex, dimensions: OptionalIndex
    ) -> None:
        self._data, self._points, self._dimensions = data, points, dimensions
        self._sigmas, self._directions = compute_principal_directions(data)
        self._axes = OptionalIndex.from_index(make_axis_labels(len(self._sigmas)))

    def __repr__(self) -> str:
        leading = [f"{variance:.4g}" for variance in self.variances.iloc[:5]]
        listing = ", ".join(leading + ["…"] * (self._axes.size > 5))
        return f"PrincipalAxes(n_axes={self._axes.size}, variances=[{listing}])"

    @property
    def variances(self) -> pd.Series[float]:
        """The variance along each axis. They sum to the cloud's."""
        with np.errstate(over="ignore"):
            return make_series(self._sigmas**2, self._axes, "variance")

    @property
    def directions(self) -> pd.DataFrame:
        """One unit vector in each row, with its largest coefficient positive."""
        return make_read_only_frame(self._directions, self._axes, self._dimensions)

    @property
    def coordinates(self) -> pd.DataFrame:
        """The principal variables: each point's calibrated coordinate on each axis."""
        return make_read_only_frame(self._coordinates, self._points, self._axes)

    @property
    def contributions(self) -> pd.DataFrame:
        """Each point's share of the variance of each axis. A column sums to 1."""
        weighted = self._coordinates * np.sqrt(self._data.frequencies)[:, None]
        return make_frame((weighted / self._sigmas) ** 2, self._points, self._axes)

    @property
    def cos2(self) -> pd.DataFrame:
        """Each axis's share of a point's squared distance to the barycenter (0 if it has none)."""
        distances = compute_row_norms(self._data.compute_deviations(self._data.values))
        cosines = divide_or_zero(self._coordinates, distances[:, None])
        return make_frame(np.minimum(cosines**2, 1), self._points, self._axes)

    def transform(self, points: Any) -> pd.DataFrame:
        """Compute the coordinates of supplementary points.

        Parameters
        ----------
        points : array-like or table
            One point, or one row for each point.

        Returns
        -------
        pandas.DataFrame
            One row for each point, and one column for each axis.

        Examples
        --------
        >>> import entropic_scree as es
        >>> cloud = es.Cloud([[0, 0], [4, 0], [0, 2], [4, 2]])
        >>> cloud.principal_axes().transform([5, 3]).to_numpy().tolist()
        [[3.0, 2.0]]
        """
        values, rows, columns = read_matrix(points, "points", allow_vector=True)
        values = values[
            :, self._dimensions.find_indexer(columns, "Each row of points", "dimension")
        ]
        return make_frame(
            self._data.compute_coordinates(values, self._directions), rows, self._axes
        )

    @cached_property
    def _coordinates(self) -> FloatArray:
        return self._data.compute_coordinates(self._data.values, self._directions)
