"""Aligning labelled arguments with a cloud, and labelling results."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from entropic_scree._arrays import FloatArray, freeze_array


@dataclass(frozen=True, eq=False)
class OptionalIndex:
    """The rows or columns of a matrix. `labels` is None if the input had none."""

    size: int
    labels: pd.Index | None = None

    @classmethod
    def from_index(cls, index: pd.Index) -> Self:
        return cls(len(index), index.copy())

    def to_index(self) -> pd.Index:
        # A copy, because the name of an index is mutable.
        return pd.RangeIndex(self.size) if self.labels is None else self.labels.copy()

    def format_label(self, index: int) -> str:
        return repr(self.to_index()[index : index + 1].tolist()[0])

    def find_indexer(
        self, other: OptionalIndex, argument: str, noun: str
    ) -> NDArray[np.intp] | slice:
        """Return the indices in `other` of these labels, or all in order if either has none."""
        if other.size != self.size:
            raise ValueError(
                f"{argument} has {other.size} values for {self.size} {noun}s; "
                f"pass one for each {noun}."
            )
        expected, actual = self.to_index(), other.labels
        if actual is None or actual.equals(expected):
            return slice(None)
        if actual.equals(pd.RangeIndex(self.size)) and expected.dtype.kind not in "iu":
            return slice(None)  # pandas's default index counts as no labels
        if self.labels is None:
            if actual.dtype.kind in "iu" and actual.sort_values().equals(expected):
                raise ValueError(
                    f"{argument} has an unsorted integer index and the {noun}s have no labels; use "
                    ".to_numpy() to match by position or .sort_index() to match by index."
                )
            return slice(None)
        remedy = "use the same labels, or .to_numpy() to match by position."
        if not (expected.is_unique and actual.is_unique):
            raise ValueError(
                f"{argument} cannot be matched to {noun}s by duplicate labels; {remedy}"
            )
        indices = actual.get_indexer(expected)
        if (indices < 0).any():
            missing_label = self.format_label(int(indices.argmin()))
            raise ValueError(f"{argument} has no value for {noun} {missing_label}; {remedy}")
        return indices


def make_series(
    values: FloatArray, index: OptionalIndex, name: str | None = None
) -> pd.Series[float]:
    return pd.Series(values, index=index.to_index(), name=name, copy=True)


def make_frame(values: FloatArray, rows: OptionalIndex, columns: OptionalIndex) -> pd.DataFrame:
    """Wrap `values` without a copy. The frame takes ownership of the array."""
    return pd.DataFrame(values, index=rows.to_index(), columns=columns.to_index(), copy=False)


def make_read_only_frame(
    values: FloatArray, rows: OptionalIndex, columns: OptionalIndex
) -> pd.DataFrame:
    """Wrap a shared array without a copy."""
    return make_frame(freeze_array(values), rows, columns)
