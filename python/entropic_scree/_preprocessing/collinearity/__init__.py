"""Finding the numeric columns that are a constant plus a linear combination of earlier ones.

`search` proposes relations by LU factorisation of a `sample` of rows. `relations` verifies them on
every row, and the rows that violate one join the sample for another round. Most tables have no
relation, and need only the sample.
"""

from entropic_scree._preprocessing.collinearity.search import (
    check_expected_memory,
    find_collinear_columns,
)

__all__ = ["check_expected_memory", "find_collinear_columns"]
