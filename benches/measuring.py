"""Timing, peak memory and Markdown tables, for every benchmark."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

# A forced kernel or cache size would slow BLAS, for this package and for its peers.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)

DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"

_REMOTE_CALL = """
import importlib, pickle, sys
module, name, arguments = pickle.load(sys.stdin.buffer)
output, sys.stdout = sys.stdout.buffer, sys.stderr
pickle.dump(getattr(importlib.import_module(module), name)(*arguments), output)
"""


def measure_best_time(call, seconds=1.5, repeats=15):
    """Return the fastest time of as many runs as fit in `seconds`, and the last run's output."""
    times, output = [], None
    while len(times) < repeats and sum(times) < seconds:
        del output
        start = time.perf_counter()
        output = call()
        times.append(time.perf_counter() - start)
    return min(times), output


def record_call_times(owner, name, times):
    """Return a patch under which each call of `owner.name` appends its seconds to `times`."""
    function = getattr(owner, name)

    def call_timed(*arguments, **options):
        seconds, output = measure_best_time(lambda: function(*arguments, **options), repeats=1)
        times.append(seconds)
        return output

    return mock.patch.object(owner, name, call_timed)


def run_in_environment(python, function, *arguments):
    """Call a module-level function of a benchmark under the interpreter `python`.

    The arguments and the output are pickled, so they should be built-in types.
    """
    path = Path(sys.modules[function.__module__].__file__).resolve()
    environment = dict(os.environ)
    if python != sys.executable:
        environment.pop("PYTHONPATH", None)  # it could shadow that environment's package
    process = subprocess.run(
        [Path(python).absolute(), "-c", _REMOTE_CALL],
        input=pickle.dumps((path.stem, function.__name__, arguments)),
        stdout=subprocess.PIPE,
        cwd=path.parent,
        env=environment,
        check=True,
    )
    return pickle.loads(process.stdout)


def run_in_new_process(function, *arguments):
    """Return the function's output, and the peak memory in GB of a process that ran only it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call_and_read_peak, function, *arguments).result()


def _call_and_read_peak(function, *arguments):
    output = function(*arguments)
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return output, int(status["VmHWM"].split()[0]) * 1024 / 1e9


def print_heading(title, *columns):
    print(f"\n{title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def format_duration(seconds):
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def format_ratio(numerator, denominator):
    return f"{numerator / denominator:.3g}×"


def format_shape(table):
    return f"{table.shape[0]:,} × {table.shape[1]:,}"
