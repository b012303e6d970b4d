"""`interactive_mode`: print the evidence, and prompt for the ranks on stdin."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from entropic_scree._report.content import DisplayTable, Section, format_number
from entropic_scree._report.printout import describe_factor_count
from entropic_scree._report.protocol import ReportableResult
from entropic_scree._report.published import describe_axes, describe_ranks, describe_volumes
from entropic_scree._report.summary import describe_rank_evidence
from entropic_scree._report.text import render_text
from entropic_scree._runtime import is_notebook, is_stdin_interactive

_MAX_BAR_WIDTH = 36
_SHOWN_AXIS_COUNT = 10
"""The number of leading axes shown, and of the axes shown before each boundary."""
_COMPARED_ATTRIBUTES = (
    "k_roots",
    "k_extended",
    "total_signal_volume",
    "unique_signal_volume",
    "redundant_signal_volume",
    "idiosyncratic_volume",
    "aig",
)


def review_ranks[Result: ReportableResult](
    result: Result, update_ranks: Callable[[int, int], Result]
) -> Result:
    """Return the result at the confirmed ranks, or `result` if stdin gives no answer.

    `update_ranks(k_roots, k_extended)` raises ValueError for an invalid pair.
    """
    sections = [] if result.n_factors is None else [describe_factor_count(result)]
    sections += [
        describe_ranks(result),
        describe_volumes(result, with_shuffled=False),
        describe_axes(result, _SHOWN_AXIS_COUNT),
        *describe_rank_evidence(result),
        _describe_scree(result),
    ]
    print(render_text(sections), flush=True)
    if is_stdin_interactive():
        try:
            with _show_scree_plot(result):
                return _prompt_for_ranks(result, update_ranks)
        # In a notebook that runs as a batch, input() raises a NotImplementedError.
        except EOFError, NotImplementedError:
            pass
    ranks = f"k_roots={result.k_roots}, k_extended={result.k_extended}"
    print(f"\ninteractive_mode=True, but stdin gives no input; using {ranks}.", flush=True)
    return result


def print_rank_change(before: ReportableResult, after: ReportableResult) -> None:
    results = (before, after)
    rows = [
        [name, *(format_number(getattr(result, name)) for result in results)]
        for name in _COMPARED_ATTRIBUTES
    ]
    gravities = [result.fsig_final[:_SHOWN_AXIS_COUNT] for result in results]
    for index in range(max(map(len, gravities))):
        cells = [
            format_number(values[index]) if index < len(values) else "" for values in gravities
        ]
        rows.append([f"gravity of axis {index + 1}", *cells])
    table = DisplayTable("<>>", rows, ["", "Before", "After"])
    print(render_text([Section("Metrics at the new ranks", [table])]), flush=True)


def _prompt_for_ranks[Result: ReportableResult](
    automatic: Result, update_ranks: Callable[[int, int], Result]
) -> Result:
    print("\nType each rank, or press Enter to keep the one in brackets.")
    selected = automatic
    while True:
        try:
            k_roots = _prompt_for_rank("k_roots, the number of primary axes", selected.k_roots)
            default = max(k_roots, selected.k_extended)
            k_extended = _prompt_for_rank("k_extended, the last signal axis", default)
            selected = update_ranks(k_roots, k_extended)
        except ValueError as error:
            print(error, "Try again.")
            continue
        print_rank_change(automatic, selected)
        if _prompt_for_confirmation():
            return selected


def _prompt_for_rank(prompt: str, default: int) -> int:
    response = input(f"{prompt} [{default}]: ").strip() or str(default)
    if not response.isdecimal():
        raise ValueError(f"A rank must be an integer of at least 1; got {response!a}.")
    return int(response)


def _prompt_for_confirmation() -> bool:
    responses = {"": True, "y": True, "yes": True, "n": False, "no": False}
    while (response := input("Keep these ranks? [Y/n]: ").strip().lower()) not in responses:
        print("Type y or n.")
    return responses[response]


def _describe_scree(result: ReportableResult) -> Section:
    """Return a text bar chart of the leading eigenvalues and of those around each boundary."""
    eigenvalues = result.eigenvalues[: max(result._fit.positive_axis_count, 1)]
    boundaries = {"k_roots": result.k_roots, "k_extended": result.k_extended}
    offsets = range(-_SHOWN_AXIS_COUNT, _SHOWN_AXIS_COUNT // 2)
    candidates = {rank + offset for rank in boundaries.values() for offset in offsets}
    candidates |= set(range(1, _SHOWN_AXIS_COUNT + 1))
    numbers = np.array(sorted(number for number in candidates if 1 <= number <= len(eigenvalues)))
    log_ratios = np.log(eigenvalues[numbers - 1] / eigenvalues[numbers[-1] - 1])
    widths = 1 + np.round((_MAX_BAR_WIDTH - 1) * log_ratios / (log_ratios[0] or 1)).astype(int)
    rows = [
        (
            str(number),
            format_number(eigenvalues[number - 1]),
            "#" * width,
            ", ".join(name for name, rank in boundaries.items() if rank == number),
        )
        for number, width in zip(numbers, widths, strict=True)
    ]
    return Section("Scree", [DisplayTable(">><<", rows, ["Axis", "Eigenvalue", "Log scale", ""])])


@contextmanager
def _show_scree_plot(result: ReportableResult) -> Iterator[None]:
    """Show the scree plot inside the block, if matplotlib and a display are available."""
    try:
        from matplotlib import pyplot

        from entropic_scree._report.plots import plot_scree
    except ImportError:
        yield
        return
    figure, ax = pyplot.subplots(layout="constrained")
    try:
        plot_scree(result, ax)
        if is_notebook():
            pyplot.show()
        elif figure.canvas.required_interactive_framework:
            pyplot.pause(0.1)
        yield
    finally:
        pyplot.close(figure)
