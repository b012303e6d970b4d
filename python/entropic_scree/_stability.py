"""How much the factor count and the groups depend on the rows that were sampled."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from entropic_scree._grouping import assign_groups
from entropic_scree._options import Options
from entropic_scree._pipeline import fit_scree, fit_scree_with_k_roots
from entropic_scree._runtime import create_execution_context
from entropic_scree._runtime.memory import get_available_bytes
from entropic_scree._tables import Mask, open_table, resolve_columns
from entropic_scree._validation import validate_fraction, validate_integer

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Subsamples of up to this size run side by side, which overlaps their serial steps.
_MAX_CONCURRENT_CELLS, _MAX_CONCURRENT_COLUMNS = 2**24, 4096
_BYTES_PER_SUBSAMPLE = 2**30


@dataclass(frozen=True, repr=False)
class Stability:
    """The result of `stability`.

    Attributes
    ----------
    n_factors : tuple of int or None
        The factor count of each subsample. None with ``rank_rule="published"``.
    k_roots : tuple of int
        The number of primary axes of each subsample.
    subsample_rows : int
        The number of rows in each subsample.
    column_stability : pandas.Series or None
        For each retained column, the share of subsamples in which it stays with the group that
        it has on all rows, and 0 if it has none. None with ``rank_rule="published"``.
    """

    n_factors: tuple[int, ...] | None
    k_roots: tuple[int, ...]
    subsample_rows: int
    column_stability: pd.Series[float] | None = field(default=None, compare=False)

    @property
    def distribution(self) -> pd.DataFrame:
        """The share of subsamples that gave each count, with a column for each kind of count."""
        counts = {"n_factors": self.n_factors, "k_roots": self.k_roots}
        shares = {
            name: pd.Series(values).value_counts(normalize=True)
            for name, values in counts.items()
            if values
        }
        return pd.DataFrame(shares).fillna(0.0).sort_index().rename_axis("count")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw `distribution` as bars.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.

        Examples
        --------
        >>> import pandas as pd
        >>> import entropic_scree as es
        >>> ax = es.stability(pd.read_csv("examples/survey.csv"), n_subsamples=3).plot()
        """
        from entropic_scree._report import plots

        return plots.plot_stability(self.distribution, len(self.k_roots), ax)

    def __repr__(self) -> str:
        shares = self.distribution
        modes = (f"{name}={shares[name].idxmax()} in {shares[name].max():.0%}" for name in shares)
        subsamples = f"{len(self.k_roots)} subsamples of {self.subsample_rows:,} rows"
        return f"Stability({', '.join(modes)} of {subsamples})"


def stability(
    data: Any, *, n_subsamples: int = 20, fraction: float = 0.8, **options: Any
) -> Stability:
    """Repeat the analysis on random subsets of the rows.

    Rows are drawn without replacement and keep their order. Input errors and collinear columns
    are determined once, on all rows.

    Parameters
    ----------
    data : table
        Any table that `scree` takes.
    n_subsamples : int, default 20
        The number of subsamples.
    fraction : float, default 0.8
        The share of the rows in each subsample, strictly between 0 and 1.
    **options
        The options of `scree`. Its `random_state` also seeds the subsamples.

    Returns
    -------
    Stability
        Each subsample's counts, and how often each column stays with its group.

    Examples
    --------
    >>> import pandas as pd
    >>> import entropic_scree as es
    >>> result = es.stability(pd.read_csv("examples/survey.csv"), n_subsamples=5)
    >>> result.n_factors
    (4, 4, 4, 4, 4)
    >>> float(result.column_stability["sleep_1"])
    1.0
    """
    n_subsamples = validate_integer("n_subsamples", n_subsamples, minimum=1)
    fraction = validate_fraction("fraction", fraction)
    client, covariates = options.pop("client", None), options.pop("covariates", None)
    settings = replace(Options(**options), return_processed_data=False)
    table = open_table(data)
    if covariates is not None:
        table, covariates = resolve_columns(table, covariates, "covariates")
    reference = fit_scree(table, settings, client, covariates)
    reference_groups = assign_groups(reference, None) if reference.calibration else None
    info = reference.preparation_info
    del reference  # Under the published rule, it holds a matrix.

    is_analysed = np.ones(table.n_rows, bool)
    for start, stop in info.blank_rows:
        is_analysed[start:stop] = False
    row_count = min(round(fraction * info.analyzed_rows), info.analyzed_rows - 1)
    if row_count < 2:
        raise ValueError(
            f"fraction={fraction} leaves {row_count} of {info.analyzed_rows} rows, and an analysis "
            "needs two. Raise fraction or add rows."
        )
    table = table.select(np.flatnonzero(~table.labels.isin(info.exclusions.collinear)))
    labels = [*table.labels, *(() if covariates is None else covariates.labels)]
    subsample_settings = replace(
        settings.restrict_to_columns(labels),
        check_collinearity=False,
        progress=False,
    )
    if settings.missing_values is None:
        subsample_settings = replace(subsample_settings, missing_values=())

    def analyze_subsample(number: int, options: Options) -> tuple[int, int, Mask]:
        """Return `k_roots`, the factor count, and which columns stayed with their groups."""
        rows = subsamples[number - 1]
        covariate_rows = None if covariates is None else covariates.select_rows(rows)
        try:
            fit, k_roots = fit_scree_with_k_roots(
                table.select_rows(rows), options, client, covariate_rows
            )
        except ValueError as error:
            raise ValueError(f"In subsample {number}, of {row_count:,} rows: {error}") from error
        if reference_groups is None or fit.calibration is None:
            return k_roots, 0, np.empty(0, bool)
        agreement = _match_groups(reference_groups, assign_groups(fit, None))
        return k_roots, fit.calibration.n_factors, agreement

    rng = np.random.default_rng(settings.random_state)
    subsamples = [
        np.sort(rng.choice(np.flatnonzero(is_analysed), row_count, replace=False))
        for _ in range(n_subsamples)
    ]
    outcomes = []
    with (
        create_execution_context(settings.num_cores, settings.progress) as context,
        context.track_stage("Subsampling") as report,
        ExitStack() as stack,
    ):
        map_subsamples: Callable[..., Iterator[tuple[int, int, Mask]]] = map
        worker_count = min(
            context.thread_count, n_subsamples, _count_max_workers(row_count, len(table.labels))
        )
        if client is None and worker_count > 1:
            executor = ThreadPoolExecutor(worker_count)
            # Ctrl-C does not wait for the running subsamples, which take a few seconds at most.
            stack.callback(executor.shutdown, wait=False, cancel_futures=True)
            map_subsamples = executor.map
            subsample_settings = replace(
                subsample_settings, num_cores=context.thread_count // worker_count
            )
        analyze = partial(analyze_subsample, options=subsample_settings)
        for outcome in map_subsamples(analyze, range(1, n_subsamples + 1)):
            outcomes.append(outcome)
            report(len(outcomes) / n_subsamples)
    ranks, factor_counts, agreements = zip(*outcomes, strict=True)
    if reference_groups is None:
        return Stability(None, ranks, row_count)
    shares = pd.Series(np.mean(agreements, axis=0), reference_groups.index, name="column_stability")
    return Stability(factor_counts, ranks, row_count, shares)


def _count_max_workers(row_count: int, column_count: int) -> int:
    if row_count * column_count > _MAX_CONCURRENT_CELLS or column_count > _MAX_CONCURRENT_COLUMNS:
        return 1
    return get_available_bytes() // _BYTES_PER_SUBSAMPLE


def _match_groups(reference: pd.Series[int], groups: pd.Series[int]) -> NDArray[np.bool_]:
    """Whether each column is in the group that best matches its reference group, one to one."""
    from scipy.optimize import linear_sum_assignment

    expected, actual = (
        each.reindex(reference.index).fillna(0).to_numpy(np.intp) for each in (reference, groups)
    )
    overlaps = np.zeros((expected.max() + 1, actual.max() + 1), np.intp)
    np.add.at(overlaps, (expected, actual), 1)
    is_match = np.zeros(overlaps.shape, bool)
    is_match[1:, 1:][linear_sum_assignment(overlaps[1:, 1:], maximize=True)] = True
    return np.asarray(is_match[expected, actual])
