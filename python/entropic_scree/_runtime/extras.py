"""Optional dependencies, imported on first use."""

import importlib
from types import ModuleType


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This feature requires {module.partition('.')[0]}. "
            f"Install the package with its extra: entropic-scree[{extra}]."
        ) from error
