from collections.abc import Callable, Sequence
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

type _Indices = Sequence[int] | NDArray[np.integer[Any]]
type _ProgressCallback = Callable[[float], None] | None
type _Integers = NDArray[np.int64]

VERSION: str
FLOOR: float
"""The minimum weight that replaces a smaller eigenvalue."""

def count_available_cores() -> int:
    """The CPUs that this process may use, after affinity and container quotas."""

@final
class Codes:
    """Immutable encoded columns. A missing value has the code after a column's last state."""

    @property
    def n_rows(self) -> int: ...
    def __new__(
        cls, n_rows: int, state_counts: _Integers, byte_counts: _Integers, data: NDArray[np.uint8]
    ) -> Self:
        """Each column takes its byte count of `data`, as uint8 or little-endian uint32 codes."""
    def __getnewargs__(self) -> tuple[int, _Integers, _Integers, NDArray[np.uint8]]: ...
    def __len__(self) -> int: ...
    @staticmethod
    def concatenate(parts: Sequence[Codes]) -> Codes: ...
    def take(self, indices: _Indices) -> Codes:
        """Some of the columns, without a copy."""
    def count_states(self) -> _Integers: ...
    def count_missing(self) -> _Integers: ...
    def compute_entropies(self) -> NDArray[np.float64]:
        """In nats, over the observed rows."""
    def compute_match_probabilities(self) -> NDArray[np.float64]:
        """For each column, the probability that two random rows have the same code."""
    def hash_rows(self, thread_count: int) -> NDArray[np.uint64]:
        """Equal for rows with the same codes, and almost surely different for others."""
    def get_state_counts(self) -> list[_Integers]:
        """The rows in each observed state, in order of value."""
    def get_column(self, index: int) -> NDArray[np.uint32]:
        """One column's code for each row."""
    def compute_partition_fingerprints(self, thread_count: int) -> NDArray[np.uint64]:
        """(m, 2): equal for columns that split the rows into the same groups."""
    def take_rows(self, rows: _Indices, thread_count: int) -> Codes:
        """Only these rows, without the states that they lack."""
    def shuffle_columns(self, seeds: Sequence[int], thread_count: int) -> Codes:
        """Each column's observed values in the random order of its own seed."""

def encode_columns(
    blocks: Sequence[tuple[NDArray[Any], NDArray[np.uint8] | None, bool]],
    *,
    n_rows: int,
    bins: int,
    fingerprints: bool,
    thread_count: int,
    isolate_ties: bool = False,
    report: _ProgressCallback = None,
) -> tuple[Codes, NDArray[np.float64], NDArray[np.uint64]]:
    """Encode blocks of (values, missing mask, categorical), one or two dimensions each.

    Values are aligned native integers, float32 or float64 with any strides; NaN is missing. A
    categorical column gets one state for each value. With `isolate_ties`, so does a numeric
    value that has at least 1 / `bins` of the rows. Also returns, as (m, 2) arrays, each
    column's minimum and maximum (of its ranks, for integers that float64 would round) and,
    if requested, a fingerprint that is equal for equal values of any type.
    """

def compute_centres_and_spreads(
    values: NDArray[np.float64], thread_count: int
) -> NDArray[np.float64]:
    """(m, 2): each column's median, and its median non-zero distance from that (0 if none)."""

def list_instruction_sets() -> list[str]:
    """The instruction sets that this CPU has, fastest first."""

def count_pairs(
    left: Codes,
    right: Codes | None = None,
    *,
    information: NDArray[np.float64] | None = None,
    similarity: NDArray[np.float64] | None = None,
    compact_similarity: NDArray[np.float32] | None = None,
    excess: NDArray[np.float16] | None = None,
    sparse_value: float = 0.0,
    instruction_set: str,
    thread_count: int,
    report: _ProgressCallback = None,
) -> int:
    """Fill the given matrices for `left` against `right`, or against itself.

    Returns the number of pairs with too few common rows. Their information and similarity
    are `sparse_value`.
    """

def centre_matrix(matrix: NDArray[np.float64], thread_count: int) -> None:
    """Double-centre a symmetric matrix in place."""

def multiply_tiles(
    tiles: Sequence[tuple[int, int, NDArray[np.float16] | NDArray[np.float32]]],
    block: NDArray[np.float64],
    thread_count: int,
) -> NDArray[np.float64]:
    """A symmetric matrix, as (first row, first column, tile) of one triangle, times `block`.

    Tiles are float16 or float32. If all are float16, the arithmetic is in float32.
    """

def detect_boundaries(raw: NDArray[np.float64], window: int, alpha: float) -> dict[str, Any]:
    """The published detectors' results on a finite, descending spectrum."""
