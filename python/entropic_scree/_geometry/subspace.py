"""Affine subspaces."""

from typing import Any, Self

import numpy as np
import pandas as pd

from entropic_scree._arrays import FloatArray
from entropic_scree._geometry.arrays import EPSILON, divide_or_zero
from entropic_scree._geometry.labels import OptionalIndex, make_read_only_frame, make_series
from entropic_scree._geometry.reading import read_matrix, read_vector
from entropic_scree._linalg import orient_vectors


class Subspace:
    """An affine subspace: a point, a line, a plane or a larger flat.

    Parameters
    ----------
    origin : array-like
        A point of the subspace.
    directions : array-like or table
        One vector, or one row for each direction. They need not be orthogonal or independent.
        With an empty list, the subspace is a point.

    Examples
    --------
    >>> import entropic_scree as es
    >>> es.Subspace([0, 0, 0], [[1, 0, 0], [1, 1, 0], [0, 2, 0]]).dimension
    2
    """

    def __init__(self, origin: Any, directions: Any) -> None:
        self._origin, self._dimensions = read_vector(origin, "origin")
        if isinstance(directions, list | tuple) and not directions:
            directions = np.empty((0, len(self._origin)))
        values, self._rows, columns = read_matrix(directions, "directions", allow_vector=True)
        self._directions = values[
            :, self._dimensions.find_indexer(columns, "A direction", "dimension")
        ]
        if self._dimensions.labels is None:
            self._dimensions = columns
        self._basis = compute_span(self._directions)

    @classmethod
    def through(cls, points: Any) -> Self:
        """Create the smallest subspace that contains the given points.

        Parameters
        ----------
        points : array-like or table
            One row for each point.

        Returns
        -------
        Subspace
            The affine hull of the points.

        Examples
        --------
        >>> import entropic_scree as es
        >>> es.Subspace.through([[0, 1], [1, 2], [2, 3]]).dimension
        1
        """
        values, _, columns = read_matrix(points, "points")
        if len(values) == 0:
            raise ValueError("points is empty; pass at least one point.")
        # A difference is only as accurate as the larger of its two points.
        magnitudes = np.abs(values).max(axis=1)
        differences = values - values[magnitudes.argmin()]
        subspace = cls(values[0], _orthonormalize(divide_or_zero(differences, magnitudes[:, None])))
        subspace._dimensions = columns
        return subspace

    def __repr__(self) -> str:
        return f"Subspace(dimension={self.dimension}, in a space of {self._dimensions.size})"

    @property
    def origin(self) -> pd.Series[float]:
        """The point of the subspace that it was created with."""
        return make_series(self._origin, self._dimensions, "origin")

    @property
    def directions(self) -> pd.DataFrame:
        """The directions as given, one in each row."""
        return make_read_only_frame(self._directions, self._rows, self._dimensions)

    @property
    def basis(self) -> pd.DataFrame:
        """Orthonormal directions with the same span, one in each row."""
        return make_read_only_frame(self._basis, OptionalIndex(self.dimension), self._dimensions)

    @property
    def dimension(self) -> int:
        """The number of independent directions."""
        return len(self._basis)


def get_origin_and_basis(
    subspace: Subspace, dimensions: OptionalIndex
) -> tuple[FloatArray, FloatArray]:
    """Return a subspace's origin and orthonormal basis, in the order of a cloud's `dimensions`."""
    if not isinstance(subspace, Subspace):
        raise TypeError(
            f"subspace is a {type(subspace).__name__}; "
            "use Subspace(origin, directions) or Subspace.through(points)."
        )
    order = dimensions.find_indexer(subspace._dimensions, "The subspace's origin", "dimension")
    return subspace._origin[order], subspace._basis[:, order]


def compute_span(directions: FloatArray) -> FloatArray:
    """Return an orthonormal basis, as rows, of the span of `directions` of any norms."""
    if len(directions):
        validate_direction(directions)
    return _orthonormalize(
        divide_or_zero(directions, np.abs(directions).max(axis=1, keepdims=True))
    )


def validate_direction(directions: FloatArray) -> None:
    if not directions.any():
        raise ValueError("The direction is zero; pass a vector with a non-zero coefficient.")


def _orthonormalize(vectors: FloatArray) -> FloatArray:
    """Return a basis of the rows of `vectors`, whose entries are accurate to about EPSILON."""
    _, singular, basis = np.linalg.svd(vectors, full_matrices=False)
    noise = 8 * EPSILON * max(vectors.shape) * singular.max(initial=1)
    return orient_vectors(basis[singular > noise].T).T
