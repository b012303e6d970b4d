"""Progress bars for long calls."""

import functools
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

type ProgressCallback = Callable[[float], None]
"""Receives the completed fraction of a stage."""

_REDRAW_INTERVAL_SECONDS = 0.2
_DETERMINATE_FORMAT = "{desc} {percentage:3.0f}%|{bar:30}| {remaining} left"
_INDETERMINATE_FORMAT = "{desc} {elapsed}"


@functools.cache
def _create_bar_type() -> Any:
    from tqdm import tqdm

    # tqdm's own class permanently starts a monitor thread and creates a multiprocessing lock.
    bar_type: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
    bar_type.set_lock(threading.RLock())
    return bar_type


@contextmanager
def show_progress_bar(name: str, show_at: float | None) -> Iterator[ProgressCallback]:
    """Show a bar from the time `show_at`. A thread redraws it, even if the stage never reports."""
    if show_at is None or sys.stderr is None:
        yield lambda fraction: None
        return
    completed_fraction, finished = 0.0, threading.Event()

    def report_progress(fraction: float) -> None:
        nonlocal completed_fraction
        completed_fraction = min(fraction, 1.0)

    def redraw_bar() -> None:
        while not finished.wait(_REDRAW_INTERVAL_SECONDS):
            bar.bar_format = _DETERMINATE_FORMAT if completed_fraction else _INDETERMINATE_FORMAT
            bar.update(completed_fraction - bar.n)

    terminal_size = shutil.get_terminal_size()  # tqdm hides the bar if a terminal reports size 0
    with _create_bar_type()(
        desc=name,
        total=1.0,
        delay=max(0.0, show_at - time.monotonic()),
        ncols=terminal_size.columns - 1,
        nrows=terminal_size.lines,
        leave=False,
        miniters=0,
        smoothing=0,
        bar_format=_INDETERMINATE_FORMAT,
    ) as bar:
        redraw_thread = threading.Thread(target=redraw_bar, daemon=True)
        redraw_thread.start()
        try:
            yield report_progress
        finally:
            finished.set()
            redraw_thread.join()
