"""Weighted point clouds, after chapter 3 of Le Roux and Rouanet, Geometric Data Analysis."""

# Without this, inspect.signature fails on annotations that only type checkers can evaluate.
from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import pandas as pd

from entropic_scree._arrays import FloatArray
from entropic_scree._geometry.arrays import EPSILON, compute_norm, compute_row_norms, divide_or_zero
from entropic_scree._geometry.labels import (
    OptionalIndex,
    make_frame,
    make_read_only_frame,
    make_series,
)
from entropic_scree._geometry.moments import WeightedPoints
from entropic_scree._geometry.principal import PrincipalAxes
from entropic_scree._geometry.reading import read_aligned_vector, read_groups, read_matrix
from entropic_scree._geometry.subspace import (
    Subspace,
    compute_span,
    get_origin_and_basis,
    validate_direction,
)
from entropic_scree._validation import validate_choice, validate_integer

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CoordinateKind = Literal["covariant", "calibrated", "standard", "axial"]


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition:
    """A cloud split by a subspace, from `Cloud.decompose`.

    The variances of `fitted` and `residual` sum to the cloud's.

    Attributes
    ----------
    fitted : Cloud
        The projection on the subspace.
    residual : Cloud
        The deviations, translated so that they have the original cloud's barycenter.
    deviations : pandas.DataFrame
        The vector from each fitted point to its original point.
    """

    fitted: Cloud
    residual: Cloud
    deviations: pd.DataFrame

    def __repr__(self) -> str:
        return f"Decomposition(fitted={self.fitted}, residual={self.residual})"


@dataclass(frozen=True, eq=False)
class Partition:
    """A cloud split by groups, from `Cloud.partition`.

    The variances of `between` and `within` sum to the cloud's.

    Attributes
    ----------
    between : Cloud
        The groups' barycenters, each with its group's total weight.
    within : Cloud
        The points, with each group translated to the original cloud's barycenter.
    within_variance : float
        The weighted mean of the groups' variances.
    eta2 : float
        The share of the variance that is between groups, or 0 if there is no variance.
    """

    between: Cloud
    within: Cloud
    within_variance: float
    eta2: float


class Cloud:
    """An immutable set of weighted points in a Euclidean space.

    Labelled arguments of the methods are aligned with the cloud by label.

    Parameters
    ----------
    points : array-like or table
        One row for each point: an array, a dict of columns, or a pandas, Polars or Arrow table of
        finite numbers. It is copied.
    weights : array-like, optional
        The non-negative weight ω of each point; 1 by default. The frequencies are f = ω / Σω. A
        point of weight 0 is supplementary: it has coordinates, and affects no statistic.

    Examples
    --------
    >>> import entropic_scree as es
    >>> cloud = es.Cloud([[0, 0], [4, 0], [0, 2], [4, 2]])
    >>> cloud.barycenter.tolist(), cloud.variance
    ([2.0, 1.0], 5.0)
    """

    def __init__(self, points: Any, weights: Any = None) -> None:
        values, self._points, self._dimensions = read_matrix(points, "points")
        if len(values) == 0:
            raise ValueError("points is empty; pass at least one point.")
        self._data = WeightedPoints(values, self._read_weights(weights))

    def __len__(self) -> int:
        return self._points.size

    def __repr__(self) -> str:
        return f"Cloud(n_points={len(self)}, n_dimensions={self._dimensions.size})"

    @property
    def points(self) -> pd.DataFrame:
        """The coordinates, one point a row."""
        return make_read_only_frame(self._data.values, self._points, self._dimensions)

    @property
    def weights(self) -> pd.Series[float]:
        """The weights ω, as given."""
        return make_series(self._data.weights, self._points, "weight")

    @property
    def barycenter(self) -> pd.Series[float]:
        """The weighted mean point."""
        return make_series(self._data.barycenter, self._dimensions, "barycenter")

    @property
    def variance(self) -> float:
        """The mean of squares about the barycenter."""
        return self.mean_of_squares()

    def inertia(self, point: Any = None) -> float:
        """Compute the sum of ω × squared distance to `point`.

        Parameters
        ----------
        point : array-like, optional
            The reference point, with one value for each dimension. The default is the barycenter.

        Returns
        -------
        float
            The inertia.

        Examples
        --------
        >>> import entropic_scree as es
        >>> cloud = es.Cloud([[0, 0], [4, 0], [0, 2], [4, 2]])
        >>> cloud.inertia([0, 0])
        40.0
        """
        return _sum_squares(self._compute_vectors(point), self._data.weights)

    def mean_of_squares(self, point: Any = None) -> float:
        """Compute the sum of f × squared distance to `point`.

        Parameters
        ----------
        point : array-like, optional
            The reference point, with one value for each dimension. The default is the barycenter.

        Returns
        -------
        float
            The variance plus the squared distance from the barycenter to `point`.

        Examples
        --------
        >>> import entropic_scree as es
        >>> cloud = es.Cloud([[0, 0], [4, 0], [0, 2], [4, 2]])
        >>> cloud.mean_of_squares([0, 0])
        10.0
        """
        return self._compute_mean_square(self._compute_vectors(point))

    def contributions(self, relative: bool = False) -> pd.Series[float]:
        """Compute each point's term of the variance.

        Parameters
        ----------
        relative : bool, default False
            Divide by the variance, so that the terms sum to 1.

        Returns
        -------
        pandas.Series
            One value for each point.

        Examples
        --------
        >>> import entropic_scree as es
        >>> cloud = es.Cloud([[0, 0], [4, 0], [0, 2], [4, 2]])
        >>> cloud.contributions(relative=True).round(2).tolist()
        [0.25, 0.25, 0.25, 0.25]
        """
        norms = self._compute_weighted_norms(self._compute_vectors())
        if relative:
            norms = divide_or_zero(norms, compute_norm(norms))
        return make_series(norms**2, self._points, "contribution")

    def project(self, subspace: Subspace) -> Cloud:
        """Project the points orthogonally on a subspace.

        Parameters
        ----------
        subspace : Subspace
            A subspace with the cloud's dimensions.

        Returns
        -------
        Cloud
            The projections, with the same labels and weights.

        Examples
        --------
        >>> import entropic_scree as es
        >>> cloud = es.Cloud([[0, 0], [4, 0], [0, 2], [4, 2]])
        >>> cloud.project(es.Subspace([0, 0], [1, 0])).barycenter.tolist()
        [2.0, 0.0]
        """
        along, _, offset = self._split_deviations(subspace)
        return self._create_centred_cloud(along - offset)

    def variance_along(self, directions: Any) -> float:
        """Compute the variance of the projection on one or more directions.

        Parameters
        ----------
        directions : array-like or Subspace
            One vector, a matrix whose rows span the directions, or a subspace.

        Returns
        -------
        float
            The variance of the projected cloud.

        Examples
        --------
        >>> import entropic_scree as es
        >>> cloud = es.Cloud([[0, 0], [4, 0], [0, 2], [4, 2]])
        >>> cloud.variance_along([1, 0])
        4.0
        """
        if isinstance(directions, Subspace):
            _, basis = get_origin_and_basis(directions, self._dimensions)
        else:
            values, _, columns = read_matrix(directions, "directions", allow_vector=True)
            basis = compute_span(
                values[:, self._dimensions.find_indexer(columns, "A direction", "dimension")]
            )
        return self._compute_mean_square(self._data.compute_coordinates(self._data.values, basis))

    def residual_square_mean(self, subspace: Subspace) -> float:
        """Compute the sum of f × squared distance to a subspace.

        Parameters
        ----------
        subspace : Subspace
            A subspace with the cloud's dimensions.

        Returns
        -------
        float
            The mean squared residual.

        Examples
        --------
        >>> import entropic_scree as es
        >>> cloud = es.Cloud([[0, 0], [4, 0], [0, 2], [4, 2]])
        >>> cloud.residual_square_mean(es.Subspace([0, 0], [1, 0]))
        2.0
        """
        _, across, offset = self._split_deviations(subspace)
        return self._compute_mean_square(across + offset)

    def decompose(self, subspace: Subspace) -> Decomposition:
        """Split the cloud into its projection on a subspace and the residual.

        Parameters
        ----------
        subspace : Subspace
            A subspace with the cloud's dimensions.

        Returns
        -------
        Decomposition
            The fitted cloud, the residual cloud and the deviations.

        Examples
        --------
        >>> import entropic_scree as es
        >>> cloud = es.Cloud([[0, 0], [4, 0], [0, 2], [4, 2]])
        >>> parts = cloud.decompose(es.Subspace([0, 0], [1, 0]))
        >>> parts.fitted.variance, parts.residual.variance
        (4.0, 1.0)
        """
        along, across, offset = self._split_deviations(subspace)
        return Decomposition(
            fitted=self._create_centred_cloud(along - offset),
            residual=self._create_centred_cloud(across),
            deviations=make_frame(across + offset, self._points, self._dimensions),
        )

    def axis_coordinates(
        self, direction: Any, kind: CoordinateKind = "calibrated"
    ) -> pd.Series[float]:
        """Compute the points' coordinates on an axis through the barycenter.

        Parameters
        ----------
        direction : array-like
            The axis's direction α, with one value for each dimension.
        kind : {"calibrated", "covariant", "standard", "axial"}, default "calibrated"
            "covariant" is the dot product with α. "calibrated" divides it by ‖α‖, "axial" by ‖α‖²,
            and "standard" by its standard deviation.

        Returns
        -------
        pandas.Series
            One value for each point.

        Examples
        --------
        >>> import entropic_scree as es
        >>> cloud = es.Cloud([[0, 0], [4, 0], [0, 2], [4, 2]])
        >>> cloud.axis_coordinates([3, 0], kind="standard").tolist()
        [-1.0, 1.0, -1.0, 1.0]
        """
        validate_choice("kind", kind, get_args(CoordinateKind))
        alpha = self._read_vector(direction, "direction")
        validate_direction(alpha)
        vectors, norm = self._compute_vectors(), compute_norm(alpha)
        coordinates = vectors @ (alpha if kind == "covariant" else alpha / norm)
        if kind == "axial":
            coordinates /= norm
        elif kind == "standard":
            root_frequencies = np.sqrt(self._data.frequencies)
            deviation = compute_norm(root_frequencies * coordinates)
            noise = (
                EPSILON
                * (4 * np.abs(vectors) + np.abs(self._data.reference))
                @ np.abs(alpha / norm)
            )
            if deviation <= compute_norm(root_frequencies * noise):
                raise ValueError(
                    "The cloud has no variance along this direction, so it has no standard "
                    "coordinates; use kind='calibrated'."
                )
            coordinates /= deviation
        return make_series(coordinates, self._points, kind)

    def vac(self, direction: Any, point: Any = None) -> pd.Series[float]:
        """Apply Vac: the dot product of `direction` with the vector from `point` to each point.

        Parameters
        ----------
        direction : array-like
            A vector with one value for each dimension.
        point : array-like, optional
            The reference point, with one value for each dimension. The default is the barycenter.

        Returns
        -------
        pandas.Series
            One value for each point.

        Examples
        --------
        >>> import entropic_scree as es
        >>> cloud = es.Cloud([[0, 0], [4, 0], [0, 2], [4, 2]])
        >>> cloud.vac([1, 1]).tolist()
        [-3.0, 1.0, -1.0, 3.0]
        """
        return make_series(
            self._compute_vectors(point) @ self._read_vector(direction, "direction"), self._points
        )

    def eff(self, measure: Any, point: Any = None) -> pd.Series[float]:
        """Apply Eff: the sum of the vectors from `point` to each point, weighted by `measure`.

        Parameters
        ----------
        measure : array-like
            A mass of any sign for each point.
        point : array-like, optional
            The reference point, with one value for each dimension. The default is the barycenter.

        Returns
        -------
        pandas.Series
            One value for each dimension.

        Examples
        --------
        >>> import entropic_scree as es
        >>> cloud = es.Cloud([[0, 0], [4, 0], [0, 2], [4, 2]])
        >>> cloud.eff([0, 1, 0, 1]).tolist()
        [4.0, 0.0]
        """
        masses = read_aligned_vector(measure, "measure", self._points, "point")
        return make_series(masses @ self._compute_vectors(point), self._dimensions)

    def som(self, direction: Any, point: Any = None) -> pd.Series[float]:
        """Apply Som, Eff(f × Vac(`direction`)), whose eigenvectors are the principal directions.

        Parameters
        ----------
        direction : array-like
            A vector with one value for each dimension.
        point : array-like, optional
            The reference point, with one value for each dimension. The default is the barycenter.

        Returns
        -------
        pandas.Series
            One value for each dimension.

        Examples
        --------
        >>> import entropic_scree as es
        >>> cloud = es.Cloud([[0, 0], [4, 0], [0, 2], [4, 2]])
        >>> cloud.som([1, 0]).tolist()
        [4.0, 0.0]
        """
        vectors = self._compute_vectors(point)
        variable = vectors @ self._read_vector(direction, "direction")
        return make_series((self._data.frequencies * variable) @ vectors, self._dimensions)

    def tom(self, variable: Any, point: Any = None) -> pd.Series[float]:
        """Apply Tom, Vac(Eff(f × `variable`)), whose eigenvectors are the principal variables.

        Parameters
        ----------
        variable : array-like
            A value for each point.
        point : array-like, optional
            The reference point, with one value for each dimension. The default is the barycenter.

        Returns
        -------
        pandas.Series
            One value for each point.

        Examples
        --------
        >>> import entropic_scree as es
        >>> cloud = es.Cloud([[0, 0], [4, 0], [0, 2], [4, 2]])
        >>> cloud.tom([-1, 1, -1, 1]).tolist()
        [-4.0, 4.0, -4.0, 4.0]
        """
        vectors = self._compute_vectors(point)
        values = read_aligned_vector(variable, "variable", self._points, "point")
        return make_series(vectors @ ((self._data.frequencies * values) @ vectors), self._points)

    def principal_axes(self) -> PrincipalAxes:
        """Compute the orthogonal directions of greatest variance.

        Returns
        -------
        PrincipalAxes
            The variances and directions, and the points' coordinates on the axes.

        Examples
        --------
        >>> import entropic_scree as es
        >>> cloud = es.Cloud([[0, 0], [4, 0], [0, 2], [4, 2]])
        >>> cloud.principal_axes()
        PrincipalAxes(n_axes=2, variances=[4, 1])
        """
        return PrincipalAxes(self._data, self._points, self._dimensions)

    def partition(self, groups: Any) -> Partition:
        """Split the variance between and within groups of points.

        A group of supplementary points is a supplementary point of `between`, at their mean.

        Parameters
        ----------
        groups : array-like
            The label of each point's group, with no missing values.

        Returns
        -------
        Partition
            The between-group and within-group clouds.

        Examples
        --------
        >>> import entropic_scree as es
        >>> cloud = es.Cloud([[0, 0], [4, 0], [0, 2], [4, 2]])
        >>> round(cloud.partition(["left", "right", "left", "right"]).eta2, 2)
        0.8
        """
        from scipy.sparse import csr_array

        codes, names = read_groups(groups, self._points)
        weights, vectors = self._data.weights, self._compute_vectors()
        totals = np.bincount(codes, weights).astype(np.float64)
        if not np.isfinite(totals).all():
            raise ValueError("A group's total weight overflows; divide the weights by a constant.")
        masses = np.where(totals[codes] > 0, weights, 1)
        shares = masses / np.bincount(codes, masses)[codes]
        centres = np.asarray(csr_array((shares, (codes, np.arange(len(self))))) @ vectors)
        between = centres[codes]
        within = vectors - between
        deviations = np.array(
            [compute_norm(self._compute_weighted_norms(part)) for part in (between, within)]
        )
        return Partition(
            between=self._create_centred_cloud(centres, totals, names),
            within=self._create_centred_cloud(within),
            within_variance=self._compute_mean_square(within),
            eta2=float(divide_or_zero(deviations, compute_norm(deviations))[0]) ** 2,
        )

    def plot(
        self, ax: Axes | None = None, *, onto: Subspace | None = None, labels: int = 20
    ) -> Axes:
        """Plot the points, barycenter, principal axes and concentration ellipse.

        A cloud in more than two dimensions is projected on its first principal plane.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. The default is a new figure.
        onto : Subspace, optional
            Where the dotted projection lines end. The default is the first principal axis.
        labels : int, default 20
            The number of points to label, starting with the farthest from the barycenter.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import entropic_scree as es
        >>> cloud = es.Cloud([[0, 0], [4, 0], [0, 2], [4, 2]])
        >>> cloud.plot().get_title()
        'Cloud of 4 points'
        """
        from entropic_scree._geometry.plot import plot_cloud

        label_count = validate_integer("labels", labels, minimum=0)
        projections = None if onto is None else self.project(onto)._data.values
        return plot_cloud(
            ax,
            self._data,
            self.principal_axes(),
            self._points.to_index(),
            label_count,
            projections=projections,
            is_line=onto is not None and onto.dimension == 1,
        )

    def _read_weights(self, weights: Any) -> FloatArray:
        if weights is None:
            return np.ones(len(self))
        values = read_aligned_vector(weights, "weights", self._points, "point")
        min_index = int(values.argmin())
        if values[min_index] < 0:
            raise ValueError(
                f"weights is negative ({values[min_index]}) for point "
                f"{self._points.format_label(min_index)}; pass weights of 0 or more."
            )
        if not values.any():
            raise ValueError("All weights are zero; pass at least one point a positive weight.")
        return values

    def _read_vector(self, data: Any, argument: str) -> FloatArray:
        return read_aligned_vector(data, argument, self._dimensions, "dimension")

    def _compute_vectors(self, point: Any = None) -> FloatArray:
        """Return the vectors from `point` to each point."""
        if point is None:
            return self._data.compute_deviations(self._data.values)
        return self._data.values - self._read_vector(point, "point")

    def _compute_mean_square(self, vectors: FloatArray) -> float:
        return _sum_squares(vectors, self._data.frequencies)

    def _compute_weighted_norms(self, vectors: FloatArray) -> FloatArray:
        return compute_row_norms(vectors) * np.sqrt(self._data.frequencies)

    def _split_deviations(self, subspace: Subspace) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the deviations along and across `subspace`, and its offset to the barycenter."""
        origin, basis = get_origin_and_basis(subspace, self._dimensions)
        vectors, offset = self._compute_vectors(), -self._data.compute_deviations(origin)
        if len(basis) == len(origin):
            return vectors, np.zeros_like(vectors), np.zeros_like(offset)
        along = (vectors @ basis.T) @ basis
        return along, vectors - along, offset - (basis @ offset) @ basis

    def _create_centred_cloud(
        self,
        vectors: FloatArray,
        weights: FloatArray | None = None,
        points: OptionalIndex | None = None,
    ) -> Cloud:
        """Create a cloud at barycenter + `vectors`, by default with these weights and labels."""
        data = self._data
        values = vectors + data.shift + data.reference
        cloud = Cloud(values, data.weights if weights is None else weights)
        cloud._points, cloud._dimensions = points or self._points, self._dimensions
        return cloud


def _sum_squares(vectors: FloatArray, weights: FloatArray) -> float:
    # Weighting first keeps a distant point of weight 0 from giving 0 × ∞.
    weighted = vectors * np.sqrt(weights)[:, None]
    return float(np.einsum("ij,ij->i", weighted, weighted).sum())
