"""Resolving and encoding the tables that the calls on pairs take."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from entropic_scree import _native
from entropic_scree._native import Codes
from entropic_scree._options import Options
from entropic_scree._pairwise import ComputeBackend, open_backend
from entropic_scree._preprocessing import EncodedTable, encode_tables
from entropic_scree._tables import Table, open_table, resolve_columns

if TYPE_CHECKING:
    from distributed import Client


def resolve_tables(data: Any, **arguments: Any) -> dict[str, Table]:
    """Return `data` and each argument that is not None, as tables keyed by argument name.

    The columns that an argument names are left out of `data`.
    """
    table = open_table(data)
    tables, is_remaining = {}, np.ones(len(table.labels), bool)
    for argument, value in arguments.items():
        if value is not None:
            remaining, tables[argument] = resolve_columns(table, value, argument)
            if remaining is not table:
                is_remaining &= table.labels.isin(remaining.labels)
    if not is_remaining.any():
        raise ValueError(
            f"Every column of data is named in {' or '.join(tables)}. Leave at least one in data."
        )
    return {
        "data": table if is_remaining.all() else table.select(np.flatnonzero(is_remaining)),
        **tables,
    }


@contextmanager
def open_encoded_tables(
    tables: Mapping[str, Table], options: Options, client: Client | None
) -> Iterator[tuple[ComputeBackend, dict[str, EncodedTable]]]:
    """Yield a backend for `tables`, and their encoded columns."""
    shape = tables["data"].n_rows, sum(len(table.labels) for table in tables.values())
    with open_backend(shape, options, client) as backend:
        yield backend, encode_tables(tables, options, backend.context, backend.map_tasks)


def encode_states(states: NDArray[np.int64], thread_count: int) -> Codes:
    """Encode each column of `states` as categorical. A negative value is missing."""
    codes, *_ = _native.encode_columns(
        [(states, (states < 0).view(np.uint8), True)],
        n_rows=len(states),
        bins=2,
        fingerprints=False,
        thread_count=thread_count,
    )
    return codes


def join_columns(codes: Codes) -> Codes:
    """Return one column of the joint states of `codes`. It is missing where any column is."""
    joint = codes.take([0])
    for index, state_count in enumerate(codes.count_states().tolist()[1:], start=1):
        previous, current = joint.get_column(0).astype(np.int64), codes.get_column(index)
        is_observed = (previous < joint.count_states()[0]) & (current < state_count)
        joint = encode_states(np.where(is_observed, previous * state_count + current, -1), 1)
    return joint
