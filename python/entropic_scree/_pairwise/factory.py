"""Selection of the compute backend for one call."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from entropic_scree._options import Options
from entropic_scree._pairwise.backend import ComputeBackend
from entropic_scree._pairwise.local_backend import LocalBackend
from entropic_scree._runtime import create_execution_context, import_extra

if TYPE_CHECKING:
    from distributed import Client

# Up to this size, thread synchronisation costs more than a second thread saves.
_MAX_SERIAL_CELLS, _MAX_SERIAL_COLUMNS = 2**16, 256


@contextmanager
def open_backend(
    shape: tuple[int, int], options: Options, client: Client | None
) -> Iterator[ComputeBackend]:
    """Yield the backend for a table of this `shape`, with its thread limits applied."""
    row_count, column_count = shape
    is_small = row_count * column_count <= _MAX_SERIAL_CELLS and column_count <= _MAX_SERIAL_COLUMNS
    with create_execution_context(
        1 if is_small else options.num_cores, options.progress
    ) as context:
        if client is None:
            yield LocalBackend(context)
            return
        if not isinstance(client, import_extra("distributed", "dask").Client):
            raise TypeError(f"client must be a dask.distributed.Client, not {client!r}.")
        from entropic_scree._pairwise.dask_backend import DaskBackend

        with closing(DaskBackend(client, context)) as backend:
            yield backend
