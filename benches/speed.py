"""This version's speed against an earlier release's, both timed in the same run.

Usage: python benches/speed.py --release PYTHON [part ...]
PYTHON is the interpreter of an environment that has release 0.1.0 and pyarrow. On two cores,
the parts take about a quarter of an hour in all. whole_call.py, shapes.py and scaling.py hold the
other tables.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import (
    format_duration,
    format_ratio,
    format_shape,
    print_heading,
    print_row,
    run_in_environment,
    run_in_new_process,
)

import timed_calls
from workloads import ROOT_COUNT, list_available, load_workload

COMPARISON_COLUMNS = ("This version", "Release", "Speed-up", "Target")
ANSWER_TARGETS = {"study": "≥ 4×", "mice": "≥ 5×", "mid": "≥ 1.5×", "tall": "≥ 1×", "small": ""}
EIGENVALUE_MATRIX_SIZE = 9_000
IMPORT_ROUND_COUNT = 15


class Comparison:
    def __init__(self, release_python, directory, shrink):
        self.release_python = release_python
        self.directory = directory
        self.shrink = shrink
        self.shapes = {}

    def get_path(self, name):
        """Write the workload once, so that both versions read the same values."""
        path = self.directory / f"{name}.pickle"
        if not path.exists():
            (table := load_workload(name, self.shrink)).to_pickle(path)
            self.shapes[name] = format_shape(table)
        return str(path)

    def measure_both(self, function, name, *arguments):
        """Return the function's output under this version and under the release."""
        return [
            run_in_environment(python, function, self.get_path(name), *arguments)
            for python in (sys.executable, self.release_python)
        ]


def format_comparison(seconds, release_seconds):
    durations = map(format_duration, (seconds, release_seconds))
    return *durations, format_ratio(release_seconds, seconds)


def print_kernel(comparison):
    import kernel  # late, because it loads the peers

    kernel.main(comparison.release_python)


def print_calls(comparison):
    print_heading(
        "es.scree(table), groups() and print. The release also computes the spectrum, so the last "
        "two columns add every eigenvalue, the volumes and the primary axes to this version's time",
        *("Workload", *COMPARISON_COLUMNS, "With the spectrum", "Like-for-like speed-up"),
    )

    def print_call(name, label, target, options):
        is_study = name == "study"
        times, release = comparison.measure_both(timed_calls.measure_call, name, options, is_study)
        print_row(
            f"{label}, {comparison.shapes[name]}",
            *(*format_comparison(times["answer"], release["answer"]), target),
            format_duration(times["spectrum"]),
            format_ratio(release["spectrum"], times["spectrum"]),
        )
        return times, release

    measured = {
        name: print_call(name, name, ANSWER_TARGETS[name], {})
        for name in list_available(ANSWER_TARGETS)
    }
    for name in list_available(["mice"]):
        print_call(name, 'mice, spectrum="leading"', "≥ 3×", {"spectrum": "leading"})

    print_heading("On study, after the spectrum is computed", "Call", *COMPARISON_COLUMNS)
    times, release = measured["study"]
    for key, label in (
        ("update", f"update to {timed_calls.EXTRA_AXIS_COUNT} more axes, and their loadings"),
        ("inflation", "dimensional_inflation"),
    ):
        print_row(label, *format_comparison(times[key], release[key]), "≥ 3×")


def print_other(comparison):
    print_heading("Other calls", "Call", *COMPARISON_COLUMNS)
    times = comparison.measure_both(timed_calls.measure_published_call, "study")
    print_row('rank_rule="published" on study', *format_comparison(*times), "≥ 0.714×")
    times = comparison.measure_both(timed_calls.measure_stability, "mid")
    print_row("stability on mid", *format_comparison(*times), "≥ 3×")
    times = measure_imports(sys.executable, comparison.release_python)
    print_row("import entropic_scree, with Python's start", *format_comparison(*times), "≥ 1.5×")


def measure_imports(*pythons):
    """Time imports in turn, from bytecode that the first round writes to a temporary directory."""

    def measure_import(python, directory):
        ignored = {"PYTHONDONTWRITEBYTECODE", "" if python == sys.executable else "PYTHONPATH"}
        environment = {name: value for name, value in os.environ.items() if name not in ignored}
        command = [python, "-X", f"pycache_prefix={directory}", "-c", "import entropic_scree"]
        return timed_calls.measure_once(lambda: subprocess.check_call(command, env=environment))[0]

    with tempfile.TemporaryDirectory() as directory:
        rounds = [
            [measure_import(python, directory) for python in pythons]
            for _ in range(IMPORT_ROUND_COUNT)
        ]
    return map(min, zip(*rounds, strict=True))


def print_eigenvalues(comparison):
    size = EIGENVALUE_MATRIX_SIZE // comparison.shrink
    print_heading(
        f"Every eigenvalue of a random symmetric matrix of size {size:,}; the target is ≥ 1.5×",
        *("Solver", "Time", "Speed-up over eigvalsh"),
    )
    times = {}
    for solver, label, python in (
        ("numpy", "numpy.linalg.eigvalsh", sys.executable),
        ("release", "The release's reduction in Rust", comparison.release_python),
        ("band", "Band reduction through BLAS", sys.executable),
    ):
        times[solver] = run_in_environment(python, timed_calls.measure_eigenvalues, size, solver)
        speed_up = format_ratio(times["numpy"], times[solver])
        print_row(label, format_duration(times[solver]), speed_up)


def print_wide(comparison):
    print_heading(
        "The default call, groups() and print on a wide table; the target is under 14 GB",
        *("Shape", "True count", "n_factors", "Time", "Peak memory"),
    )
    path = comparison.get_path("wide")
    (seconds, count), peak = run_in_new_process(timed_calls.measure_factor_count, path)
    shape = comparison.shapes["wide"]
    print_row(shape, ROOT_COUNT, count, format_duration(seconds), f"{peak:.2f} GB")


PARTS = {
    "kernel": print_kernel,
    "calls": print_calls,
    "other": print_other,
    "eigenvalues": print_eigenvalues,
    "wide": print_wide,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--release", required=True, metavar="PYTHON")
    parser.add_argument("--shrink", type=int, default=1, help="divides the column counts")
    parser.add_argument("parts", nargs="*", choices=PARTS, help="by default, all")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        comparison = Comparison(arguments.release, Path(directory), arguments.shrink)
        for name in arguments.parts or PARTS:
            PARTS[name](comparison)


if __name__ == "__main__":
    main()
