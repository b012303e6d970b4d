"""The map's axes, and the measurements' coordinates on them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from entropic_scree._arrays import FloatArray
from entropic_scree._geometry import Cloud
from entropic_scree._names import make_axis_labels
from entropic_scree._result import Fit
from entropic_scree._validation import validate_choice, validate_integer

Scaling = Literal["eigenvalue", "equal"]
# A number of leading axes, or a list of axes by one-based number or by name.
type AxisChoice = int | str | Iterable[int | str]


@dataclass(frozen=True)
class SelectedAxes:
    labels: pd.Index[str]
    eigenvalues: FloatArray
    vectors: FloatArray

    @property
    def coordinates(self) -> FloatArray:
        return np.asarray(self.vectors * np.sqrt(self.eigenvalues))


def compute_measurement_map(fit: Fit, axes: AxisChoice, scaling: Scaling) -> Cloud:
    is_equal = is_equal_scaling(scaling)
    selected = select_axes(fit, axes, require_positive=not is_equal)
    points = selected.vectors if is_equal else selected.coordinates
    return Cloud(pd.DataFrame(points, fit.labels, selected.labels))


def compute_axis_table(fit: Fit, axis: int | str) -> pd.DataFrame:
    selected = select_axes(fit, [axis], require_positive=True)
    loading, coordinate = selected.vectors[:, 0], selected.coordinates[:, 0]
    # Negative eigenvalues reduce the diagonal, which could otherwise make cos2 exceed 1.
    cos2 = coordinate**2 / np.maximum(np.maximum(fit.diagonal, coordinate**2), 1e-300)
    columns = {
        "loading": loading,
        "coordinate": coordinate,
        "contribution": loading**2,
        "cos2": cos2,
    }
    table = pd.DataFrame(columns, fit.labels.copy())
    return table.sort_values("contribution", ascending=False, kind="stable")


def is_equal_scaling(scaling: Scaling) -> bool:
    return validate_choice("scaling", scaling, get_args(Scaling)) == "equal"


def select_axes(fit: Fit, axes: AxisChoice, *, require_positive: bool) -> SelectedAxes:
    numbers = _parse_axes(axes, fit.column_count)
    max_number = max(numbers)
    vectors = fit.spectrum.compute_leading_vectors(max_number)
    if require_positive and max_number > fit.positive_axis_count:
        raise ValueError(
            f"Axis_{max_number} has no positive eigenvalue, so its coordinates are undefined. "
            f"Choose axes up to Axis_{fit.positive_axis_count}, or use "
            'measurement_map(scaling="equal").'
        )
    indices = np.array(numbers) - 1
    labels = make_axis_labels(max_number)[indices]
    return SelectedAxes(labels, fit.spectrum.eigenvalues[indices], vectors[:, indices])


def _parse_axes(axes: AxisChoice, column_count: int) -> list[int]:
    if isinstance(axes, str):
        return [_parse_axis(axes, column_count)]
    if not isinstance(axes, Iterable):
        return list(range(1, _parse_axis(axes, column_count) + 1))
    numbers = [_parse_axis(axis, column_count) for axis in axes]
    if not numbers or len(set(numbers)) < len(numbers):
        raise ValueError(f"axes must name at least one axis, and each only once, not {numbers}.")
    return numbers


def _parse_axis(axis: Any, column_count: int) -> int:
    if isinstance(axis, str):
        digits = axis.removeprefix("Axis_")
        if digits == axis or not digits.isdecimal():
            raise ValueError(f'There is no axis {axis!r}. Pass a number from 1, or "Axis_1".')
        axis = int(digits)
    number = validate_integer("An axis", axis, minimum=1)
    if number > column_count:
        raise ValueError(
            f"There is no Axis_{number}: {column_count} measurements have {column_count} axes."
        )
    return number
