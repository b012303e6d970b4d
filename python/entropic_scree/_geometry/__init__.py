"""The geometry of weighted point clouds."""

from entropic_scree._geometry.cloud import Cloud, Decomposition, Partition
from entropic_scree._geometry.principal import PrincipalAxes
from entropic_scree._geometry.subspace import Subspace

__all__ = ["Cloud", "Decomposition", "Partition", "PrincipalAxes", "Subspace"]
