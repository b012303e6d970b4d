"""The interface that a full and a leading spectrum share."""

from typing import Any, Protocol

from entropic_scree._arrays import FloatArray
from entropic_scree._spectrum.sums import SpectralSums
from entropic_scree._tables import Indices


class Spectrum(Protocol):
    """The eigenpairs of the double-centred similarity matrix."""

    @property
    def is_complete(self) -> bool:
        """Whether every eigenvalue is known, so that `sums` is exact."""

    @property
    def eigenvalues(self) -> FloatArray:
        """In descending order."""

    @property
    def diagonal(self) -> FloatArray:
        """Of the centred matrix: each measurement's squared distance from the barycenter."""

    @property
    def sums(self) -> SpectralSums: ...

    def check_axis_count(self, count: int) -> None:
        """Raise ValueError unless the spectrum has `count` axes."""

    def compute_leading_vectors(self, count: int) -> FloatArray:
        """Return the first `count` oriented eigenvectors, as columns."""

    def compute_matrix(self) -> FloatArray:
        """Return the centred matrix."""

    def compute_similarities(self, rows: Indices, columns: Indices) -> FloatArray:
        """Return I / H(X, Y) for these pairs: a block of the matrix before centring."""

    def export_fields(self) -> dict[str, Any]:
        """Return the fields that a saved result stores for the spectrum."""
