"""The options of an analysis, validated once."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Literal, Self, cast, get_args

from entropic_scree._validation import (
    validate_bool,
    validate_choice,
    validate_column_names,
    validate_fraction,
    validate_integer,
    validate_optional_integer,
    validate_real,
)

NumericMissing = Literal["error", "median_indicator", "pairwise"]
CategoricalMissing = Literal["error", "category", "pairwise"]
RankRule = Literal["calibrated", "published"]
SpectrumKind = Literal["full", "leading"]
Binning = Literal["tie_aware", "published"]

type MissingCodes = tuple[float | str, ...]
type MissingValues = Iterable[float | str] | Mapping[Any, Iterable[float | str]]
type _Validator = Callable[[str, Any], Any]


def _allow_none(validate: _Validator) -> _Validator:
    return lambda name, value: None if value is None else validate(name, value)


def _validate_missing_codes(name: str, value: object) -> MissingCodes:
    codes = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if isinstance(value, Mapping | bytes) or not all(
        isinstance(code, str | Real) and not isinstance(code, bool) for code in codes
    ):
        raise TypeError(
            f"{name} must be a list of numbers or strings, or a mapping from column names to "
            f"such lists, not {value!r}."
        )
    return tuple(
        str(code)
        if isinstance(code, str)
        else int(code)
        if isinstance(code, Integral)
        else float(code)
        for code in codes
    )


def _validate_missing_values(
    name: str, value: object
) -> MissingCodes | dict[Hashable, MissingCodes]:
    if isinstance(value, Mapping):
        return {label: _validate_missing_codes(name, codes) for label, codes in value.items()}
    return _validate_missing_codes(name, value)


# An option that is not listed is a boolean.
_VALIDATORS: dict[str, _Validator] = {
    "low_entropy_thresh": partial(
        validate_real, requirement="a number of nats, at least 0", is_valid=lambda x: x >= 0
    ),
    "num_bins": partial(validate_optional_integer, minimum=2),
    "bin_multiplier": partial(
        validate_real, requirement="a number above 0", is_valid=lambda x: x > 0
    ),
    "num_cores": partial(validate_optional_integer, minimum=1),
    "triple_tap_window": partial(validate_integer, minimum=1),
    "fwer_alpha": validate_fraction,
    "bipolar_top_n": _allow_none(
        partial(
            validate_real,
            requirement="None, an integer of at least 1, or a fraction between 0 and 1",
            is_valid=lambda x: 0 < x < 1 or (x >= 1 and x == int(x)),
        )
    ),
    "categorical_missing": partial(validate_choice, choices=get_args(CategoricalMissing)),
    "numeric_missing": partial(validate_choice, choices=get_args(NumericMissing)),
    "categorical": validate_column_names,
    "rank_rule": partial(validate_choice, choices=get_args(RankRule)),
    "random_state": partial(validate_integer, minimum=0),
    "spectrum": partial(validate_choice, choices=get_args(SpectrumKind)),
    "progress": _allow_none(validate_bool),
    "missing_values": _allow_none(_validate_missing_values),
    "binning": _allow_none(partial(validate_choice, choices=get_args(Binning))),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `scree` for the meaning of each."""

    low_entropy_thresh: float = 0.05
    num_bins: int | None = None
    bin_multiplier: float = 1.0
    num_cores: int | None = None
    interactive_mode: bool = False
    purge_constants: bool = True
    check_collinearity: bool = True
    triple_tap_window: int = 20
    fwer_alpha: float = 0.01
    extract_eigenvectors: bool = True
    extract_bipolar_modules: bool = True
    bipolar_top_n: float | None = None
    return_processed_data: bool = False
    categorical_missing: CategoricalMissing = "pairwise"
    numeric_missing: NumericMissing = "pairwise"
    categorical: Iterable[Hashable] | None = None
    """A tuple, after validation."""
    rank_rule: RankRule = "calibrated"
    random_state: int = 0
    spectrum: SpectrumKind = "full"
    progress: bool | None = None
    missing_values: MissingValues | None = None
    """A tuple, or a dict of tuples, after validation."""
    binning: Binning | None = None

    @classmethod
    def from_arguments(cls, arguments: dict[str, Any]) -> Self:
        """Build from the entries of a public function's `locals()` that are options."""
        return cls(
            **{name: arguments[name] for name in arguments.keys() & cls.__dataclass_fields__}
        )

    def __post_init__(self) -> None:
        for field in fields(self):
            validate = _VALIDATORS.get(field.name, validate_bool)
            object.__setattr__(self, field.name, validate(field.name, getattr(self, field.name)))
        if self.spectrum == "leading" and self.rank_rule == "published":
            raise ValueError(
                'rank_rule="published" needs every eigenvalue. '
                'Use spectrum="full" or rank_rule="calibrated".'
            )

    def get_binning(self) -> Binning:
        return self.binning or ("published" if self.rank_rule == "published" else "tie_aware")

    def get_missing_codes(self, label: Hashable) -> MissingCodes | None:
        """Return the codes that `missing_values` declares for a column, or None if it is silent."""
        codes = self.missing_values
        return cast(MissingCodes | None, codes.get(label) if isinstance(codes, dict) else codes)

    def restrict_to_columns(self, labels: Iterable[Hashable]) -> Self:
        """Remove all but `labels` from the options that name columns."""
        allowed, codes = set(labels), self.missing_values
        if isinstance(codes, dict):
            codes = {label: values for label, values in codes.items() if label in allowed}
        categorical = [label for label in self.categorical or () if label in allowed]
        return replace(self, categorical=categorical, missing_values=codes)

    def compute_bin_count(self, n_rows: int) -> int:
        """Return B, the maximum number of states of a numeric column."""
        bin_count = min(self.bin_multiplier * math.pow(n_rows, 1 / 3), 2**62)
        return min(self.num_bins or max(2, math.ceil(bin_count)), 2**62)
