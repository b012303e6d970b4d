"""The sign rule that makes eigenvectors reproducible."""

import numpy as np

from entropic_scree._arrays import FloatArray

_TIE_TOLERANCE = 1e-9
_CELLS_PER_BLOCK = 1 << 20


def orient_vectors(vectors: FloatArray) -> FloatArray:
    """Flip each column in place so that its largest coefficient, in magnitude, is positive.

    Magnitudes within a relative 1e-9 are equal, and the first of them decides.
    """
    if vectors.size == 0:
        return vectors
    step = max(1, _CELLS_PER_BLOCK // len(vectors))
    for start in range(0, vectors.shape[1], step):
        block = vectors[:, start : start + step]
        magnitudes = np.abs(block)
        largest_rows = (magnitudes >= magnitudes.max(axis=0) * (1 - _TIE_TOLERANCE)).argmax(axis=0)
        block *= np.where(block[largest_rows, np.arange(len(largest_rows))] < 0, -1.0, 1.0)
    return vectors
