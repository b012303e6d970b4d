import io
import re
import sys
import threading
import time

import numpy as np
import pytest

import entropic_scree as es
from entropic_scree._runtime import context, create_execution_context

TABLE = np.random.default_rng(0).normal(size=(100, 6))


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


def wait_for_output(pattern, stream):
    deadline = time.monotonic() + 30
    while not re.search(pattern, stream.getvalue()):
        assert time.monotonic() < deadline, stream.getvalue()
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("stream", "progress", "delay_seconds", "is_shown"),
    [
        (Terminal, None, 0, True),
        (Notebook, None, 0, True),
        (io.StringIO, None, 0, False),
        (Terminal, None, 1000, False),
        (Terminal, False, 0, False),
        (io.StringIO, True, 1000, True),
    ],
)
def test_progress_depends_on_the_option_and_the_stream(
    monkeypatch, stream, progress, delay_seconds, is_shown
):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(context, "PROGRESS_DELAY_SECONDS", delay_seconds)
    es.scree(TABLE, progress=progress)
    written = sys.stderr.getvalue()
    assert re.search("Encoding.*Counting factors", written) if is_shown else written == ""


def test_stage_shows_elapsed_time_then_remaining_time(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(context, "PROGRESS_DELAY_SECONDS", 0.05)
    with (
        create_execution_context(1, None) as execution,
        execution.track_stage("Sorting") as report_progress,
    ):
        wait_for_output(r"Sorting \d\d:\d\d", sys.stderr)
        report_progress(0.25)
        wait_for_output(r"Sorting  25%.*\d\d:\d\d left", sys.stderr)


def test_error_clears_the_bar_and_stops_its_thread(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    initial_threads = set(threading.enumerate())
    with (
        pytest.raises(KeyboardInterrupt),
        create_execution_context(1, True) as execution,
        execution.track_stage("Sorting"),
    ):
        raise KeyboardInterrupt
    assert re.search(r"Sorting[^\r]*\r +\r$", sys.stderr.getvalue())
    assert set(threading.enumerate()) <= initial_threads


def test_call_works_without_stderr(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert [es.scree(TABLE, progress=progress).n_factors for progress in (None, True)] == [0, 0]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_terminal_of_size_zero_shows_progress():
    script = """
from entropic_scree._runtime import context
context.PROGRESS_DELAY_SECONDS = 0.05
with context.create_execution_context(1, None) as execution:
    with execution.track_stage("Sorting") as report_progress:
        report_progress(0.5)
        input()
"""
    spawn = pytest.importorskip("pexpect").spawn
    with spawn(sys.executable, ["-c", script], encoding="utf-8", dimensions=(0, 0)) as child:
        child.expect(r"Sorting  50%.*\d\d:\d\d left")
