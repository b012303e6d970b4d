"""Thread limits, memory checks, progress reporting, atomic writes and optional imports."""

from entropic_scree._runtime.blas import limit_blas_threads, load_scipy_blas
from entropic_scree._runtime.console import is_notebook, is_stdin_interactive
from entropic_scree._runtime.context import ExecutionContext, create_execution_context
from entropic_scree._runtime.extras import import_extra
from entropic_scree._runtime.files import FilePath, open_atomic, validate_path
from entropic_scree._runtime.lazy import Lazy
from entropic_scree._runtime.memory import check_memory
from entropic_scree._runtime.progress import ProgressCallback
from entropic_scree._runtime.threads import map_in_threads

__all__ = [
    "ExecutionContext",
    "FilePath",
    "Lazy",
    "ProgressCallback",
    "check_memory",
    "create_execution_context",
    "import_extra",
    "is_notebook",
    "is_stdin_interactive",
    "limit_blas_threads",
    "load_scipy_blas",
    "map_in_threads",
    "open_atomic",
    "validate_path",
]
