"""SciPy's BLAS and LAPACK, called through their public C pointers.

Unlike the f2py wrappers, the pointers work on submatrices in place and release the GIL.
"""

import ctypes
import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray
from entropic_scree._runtime import load_scipy_blas

type _Argument = str | int | float | NDArray[Any]

_get_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_get_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def call_blas(name: str, *arguments: _Argument) -> None:
    """Call a routine with its Fortran arguments. An array is passed as its first element."""
    # NumPy rejects an integer that does not fit, so no size can wrap around.
    dtypes: dict[type, Any] = {str: np.bytes_, int: get_integer_type(), float: np.float64}
    arrays = [
        argument if isinstance(argument, np.ndarray) else np.array(argument, dtypes[type(argument)])
        for argument in arguments
    ]
    capsule = _load_capsules()[name]
    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arrays))
    routine = prototype(_get_capsule_pointer(capsule, _get_capsule_name(capsule)))
    routine(*[array.ctypes.data for array in arrays])


def call_lapack(name: str, *arguments: _Argument) -> None:
    """Call a routine like `call_blas`, but append its `info` argument and check it."""
    status = np.zeros((), get_integer_type())
    call_blas(name, *arguments, status)
    if status:
        raise np.linalg.LinAlgError(f"LAPACK's {name} failed with status {status}.")


def call_factorization(name: str, *arguments: _Argument) -> None:
    """Like `call_lapack`, but accept a singular matrix, whose factorisation is still complete."""
    call_blas(name, *arguments, np.zeros((), get_integer_type()))


@functools.cache
def get_integer_type() -> type[np.signedinteger[Any]]:
    # A capsule is named by its C signature, which shows the width of SciPy's integers.
    is_32_bit = _get_capsule_name(_load_capsules()["dsterf"]).startswith(b"void (int *")
    return np.int32 if is_32_bit else np.int64


def estimate_dense_solver_bytes(size: int, count: int) -> int:
    """Return the memory that `compute_dense_eigenvectors` needs besides its matrix."""
    return 8 * (_compute_dsyevd_workspace_length(size, count) or size * (count + 140))


def compute_dense_eigenvectors(matrix: FloatArray, count: int) -> FloatArray:
    """Return the `count` leading eigenvectors, as columns. The contiguous matrix is overwritten."""
    size, integer_type = len(matrix), get_integer_type()
    values = np.empty(size)
    if work_length := _compute_dsyevd_workspace_length(size, count):
        work, integer_work = np.empty(work_length), np.empty(3 + 5 * size, integer_type)
        workspace = (work, len(work), integer_work, len(integer_work))
        call_lapack("dsyevd", "V", "L", size, matrix, size, values, *workspace)
        return matrix[::-1].T

    vectors, solved_count = np.empty((count, size)), np.zeros((), integer_type)
    work, integer_work = np.empty(128 * size), np.empty(10 * size, integer_type)
    selection = (0.0, 0.0, size - count + 1, size, 0.0)
    outputs = (solved_count, values, vectors, size, np.empty(2 * size, integer_type))
    workspace = (work, len(work), integer_work, len(integer_work))
    call_lapack("dsyevr", "V", "I", "L", size, matrix, size, *selection, *outputs, *workspace)
    if solved_count != count:
        raise np.linalg.LinAlgError(f"LAPACK's dsyevr gave {solved_count} of {count} eigenvectors.")
    return vectors[::-1].T


def count_eigenvalues_above(matrix: FloatArray, threshold: float) -> int:
    """Count them by Sylvester's law of inertia, from the lower triangle, which is overwritten."""
    size = len(matrix)
    matrix[np.diag_indices(size)] -= threshold
    pivots, work = np.empty(size, get_integer_type()), np.empty(128 * size)
    call_factorization("dsytrf", "U", size, matrix, size, pivots, work, len(work))
    # Negative pivots mark the 2 × 2 blocks, each of which has one positive eigenvalue.
    return int((matrix.diagonal()[pivots > 0] > 0).sum() + (pivots < 0).sum() // 2)


def _compute_dsyevd_workspace_length(size: int, count: int) -> int | None:
    """Return None unless all vectors are requested and LAPACK's integers can index the array."""
    length = 1 + 128 * size + 2 * size**2
    return length if count == size and length <= np.iinfo(get_integer_type()).max else None


@functools.cache
def _load_capsules() -> dict[str, Any]:
    load_scipy_blas()
    from scipy.linalg import cython_blas, cython_lapack

    return {**vars(cython_blas)["__pyx_capi__"], **vars(cython_lapack)["__pyx_capi__"]}
