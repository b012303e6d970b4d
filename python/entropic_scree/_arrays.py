"""Array type aliases and helpers that every layer shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]


def freeze_array[Array: NDArray[Any]](array: Array) -> Array:
    """Make an array that the package owns read-only, and return a view of it."""
    array.flags.writeable = False
    return array.view()
