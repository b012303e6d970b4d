"""Argument validation, and the formatting of names in error messages."""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from numbers import Integral, Real

import numpy as np

_MAX_LISTED_ENTRIES = 40


def validate_real(
    name: str, value: object, requirement: str, is_valid: Callable[[float], bool]
) -> float:
    """Return `value` as a finite int or float. `requirement` describes `is_valid` in errors."""
    message = f"{name} must be {requirement}, not {value!r}."
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(message)
    number = int(value) if isinstance(value, Integral) else float(value)
    if not (abs(number) < math.inf and is_valid(number)):
        raise ValueError(message)
    return number


def validate_integer(name: str, value: object, *, minimum: int) -> int:
    requirement = f"an integer of at least {minimum}"
    return int(validate_real(name, value, requirement, lambda x: x >= minimum and x == int(x)))


def validate_optional_integer(name: str, value: object, *, minimum: int) -> int | None:
    return None if value is None else validate_integer(name, value, minimum=minimum)


def validate_fraction(name: str, value: object) -> float:
    return validate_real(name, value, "a number strictly between 0 and 1", lambda x: 0 < x < 1)


def validate_choice(name: str, value: object, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return str(value)
    error_type = ValueError if isinstance(value, str) else TypeError
    raise error_type(f"{name} must be one of {format_labels(choices)}, not {value!r}.")


def validate_bool(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def validate_column_names(name: str, value: object) -> tuple[Hashable, ...]:
    """Accept None, one name or an iterable of names."""
    if value is None:
        return ()
    names = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    if not all(isinstance(label, Hashable) and not isinstance(label, bool) for label in names):
        raise TypeError(f"{name} must be a list of column names, not {value!r}.")
    return names


def format_list(entries: Sequence[str]) -> str:
    """Join the entries with commas, and truncate a long list."""
    omitted_count = len(entries) - _MAX_LISTED_ENTRIES
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(entries[:_MAX_LISTED_ENTRIES]) + suffix


def format_labels(labels: Iterable[Hashable]) -> str:
    return format_list([repr(label) for label in labels])
