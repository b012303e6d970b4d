"""Detection of terminals and notebooks."""

import os
import sys


def is_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel")


def is_stderr_interactive() -> bool:
    """Return whether standard error is a terminal or a notebook, rather than a log."""
    return is_notebook() or _is_terminal(sys.stderr)


def is_stdin_interactive() -> bool:
    """Return whether a prompt would be displayed, and input could be read."""
    return is_notebook() or (
        _is_terminal(sys.stdin) and _is_terminal(sys.stdout) and _is_foreground_process()
    )


def _is_terminal(stream: object) -> bool:
    return not getattr(stream, "closed", False) and bool(getattr(stream, "isatty", bool)())


def _is_foreground_process() -> bool:
    """The shell suspends a background job that reads from the terminal."""
    try:
        return sys.platform == "win32" or os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:  # an editor's console, or another terminal without job control
        return True
