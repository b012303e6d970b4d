"""The measurements that are most similar to given ones."""

from collections.abc import Hashable, Iterable
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from entropic_scree._result import Fit
from entropic_scree._validation import format_list, validate_integer

# The number of similarities that are held at once.
_BLOCK_CELLS = 2**22


def find_neighbours(fit: Fit, name: Hashable | Iterable[Hashable], n: int) -> pd.Series[float]:
    neighbour_count = min(validate_integer("n", n, minimum=1), fit.column_count - 1)
    index_of = {label: index for index, label in enumerate(fit.labels.tolist())}
    # A tuple is one name if a measurement has it, and otherwise a list of names.
    is_single = not pd.api.types.is_list_like(name) or (
        isinstance(name, tuple) and name in index_of
    )
    names: list[Any] = [name] if is_single else list(name)  # type: ignore[arg-type]
    if not names:
        raise ValueError("name is empty. Pass the name of a measurement, or a list of names.")
    for label in names:
        if not pd.api.types.is_hashable(label):
            raise TypeError(f"name must be a measurement's name or a list of names, not {name!r}.")
        if label not in index_of:
            raise _make_unknown_name_error(fit, label)
    sources = np.array([index_of[label] for label in dict.fromkeys(names)])

    neighbours, similarities = [], []
    step = max(1, _BLOCK_CELLS // fit.column_count)
    for rows in np.split(sources, range(step, len(sources), step)):
        block = np.array(fit.compute_similarities(rows, np.arange(fit.column_count)))
        block[np.arange(len(rows)), rows] = -np.inf
        nearest = np.argsort(-block, axis=1, kind="stable")[:, :neighbour_count]
        neighbours.append(nearest.flatten())
        similarities.append(np.take_along_axis(block, nearest, axis=1).ravel())
    index = fit.labels[np.concatenate(neighbours)]
    if not is_single:
        levels = [fit.labels[sources.repeat(neighbour_count)], index]
        index = pd.MultiIndex.from_arrays(
            [level.to_flat_index() for level in levels], names=["column", "neighbour"]
        )
    return pd.Series(np.concatenate(similarities), index, name="similarity")


def _make_unknown_name_error(fit: Fit, name: Hashable) -> ValueError:
    if fit.covariate_info is not None and name in fit.covariate_info.names:
        return ValueError(f"{name!r} is a covariate, not a measurement.")
    for reason, columns in vars(fit.preparation_info.exclusions).items():
        if name in columns:
            return ValueError(
                f"{name!r} is not on the map: preprocessing dropped it as {reason!r}. "
                "See preparation_info.exclusions."
            )
    choices = [repr(label) for label in fit.labels.tolist()]
    return ValueError(
        f"There is no measurement {name!r}. "
        f"Choose from {format_list(get_close_matches(repr(name), choices) or choices)}."
    )
