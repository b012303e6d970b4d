"""The entry points that return a result: `scree` and `load`."""

# inspect.signature() cannot evaluate annotations that name optional dependencies.
from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

from entropic_scree._factors.model import MODEL_LAYOUT
from entropic_scree._options import (
    Binning,
    CategoricalMissing,
    NumericMissing,
    Options,
    RankRule,
    SpectrumKind,
)
from entropic_scree._pipeline import fit_scree
from entropic_scree._runtime import FilePath
from entropic_scree._scree_result import RESULT_LAYOUT, ScreeResult
from entropic_scree._serialization import load_file
from entropic_scree._tables import open_table, resolve_columns

if TYPE_CHECKING:
    from distributed import Client


def scree(
    data: Any,
    *,
    covariates: Any = None,
    low_entropy_thresh: float = Options.low_entropy_thresh,
    num_bins: int | None = Options.num_bins,
    bin_multiplier: float = Options.bin_multiplier,
    num_cores: int | None = Options.num_cores,
    interactive_mode: bool = Options.interactive_mode,
    purge_constants: bool = Options.purge_constants,
    check_collinearity: bool = Options.check_collinearity,
    triple_tap_window: int = Options.triple_tap_window,
    fwer_alpha: float = Options.fwer_alpha,
    extract_eigenvectors: bool = Options.extract_eigenvectors,
    extract_bipolar_modules: bool = Options.extract_bipolar_modules,
    bipolar_top_n: float | None = Options.bipolar_top_n,
    return_processed_data: bool = Options.return_processed_data,
    categorical_missing: CategoricalMissing = Options.categorical_missing,
    numeric_missing: NumericMissing = Options.numeric_missing,
    categorical: Iterable[Hashable] | None = Options.categorical,
    missing_values: Any = Options.missing_values,
    binning: Binning | None = Options.binning,
    rank_rule: RankRule = Options.rank_rule,
    random_state: int = Options.random_state,
    spectrum: SpectrumKind = Options.spectrum,
    progress: bool | None = Options.progress,
    client: Client | None = None,
) -> ScreeResult:
    """Count the factors that the columns of a table measure, and group and map the columns.

    Parameters
    ----------
    data : table
        A 2-D array, a pandas, Polars or Arrow table, any object with ``__arrow_c_stream__``, a
        SciPy sparse matrix, an AnnData object, a dict of columns, or the path of a Parquet file or
        directory. Each row is one observation. It is not modified, and changing it after the call
        does not change the result.
    covariates : name, list of names, table, series or array, optional
        Variables such as sequencing depth, batch, age or subject, whose effects are removed from
        every column: names of columns of `data`, or values with the same rows. They are not
        measurements.
    low_entropy_thresh : float, default 0.05
        Columns with less entropy than this, in nats, are dropped.
    num_bins : int, optional
        The maximum number of states of a numeric column, at least 2. By default, the cube root of
        the row count times `bin_multiplier`, rounded up.
    bin_multiplier : float, default 1.0
        A positive factor on the default `num_bins`.
    num_cores : int, optional
        The maximum number of threads. By default, every core available to the process, limited by
        the environment variables ``OMP_NUM_THREADS`` and ``PYTHON_CPU_COUNT``.
    interactive_mode : bool, default False
        Whether to show the scree and prompt for `k_roots` and `k_extended`.
    purge_constants : bool, default True
        Whether to drop constant columns, and columns equal to an earlier one.
    check_collinearity : bool, default True
        Whether to drop numeric columns that are linear combinations of earlier ones.
    triple_tap_window : int, default 20
        The number of eigenvalues to which the published Triple-Tap detector fits a line.
    fwer_alpha : float, default 0.01
        That detector's nominal error rate, strictly between 0 and 1.
    extract_eigenvectors : bool, default True
        Whether the result provides `eigenvectors` and `measurement_loadings`.
    extract_bipolar_modules : bool, default True
        Whether the result provides those two and `bipolar_modules`.
    bipolar_top_n : int or float, optional
        The number of measurements to keep in each pole, or a fraction of all measurements. By
        default, the poles are complete.
    return_processed_data : bool, default False
        Whether to keep the table as it was analysed, if that differs from `data`.
    categorical_missing : {"pairwise", "category", "error"}, default "pairwise"
        For missing values in categorical columns: count each pair of columns on the rows where
        both are observed, treat them as one more category, or raise ValueError.
    numeric_missing : {"pairwise", "median_indicator", "error"}, default "pairwise"
        For missing values in numeric columns: count each pair of columns on the rows where both
        are observed, fill in the median and add an indicator column, or raise ValueError.
    categorical : label or list of labels, optional
        The columns whose numbers are category codes.
    missing_values : list or mapping, optional
        Numbers or strings that stand for a missing value: a list for all columns, or a mapping
        from column name to a list. By default, a conventional code such as -99 or 999 that lies
        far outside the other values in several columns raises ValueError. ``[]`` declares that
        there are none.
    binning : {"tie_aware", "published"}, optional
        How a numeric column with more distinct values than bins is cut. "tie_aware" gives a
        heavily tied value its own state, and "published" uses the R package's equal-frequency
        cuts. The default is "tie_aware", or "published" with ``rank_rule="published"``.
    rank_rule : {"calibrated", "published"}, default "calibrated"
        "calibrated" counts factors against a null model of the table, and computes the spectrum
        on first use. "published" selects the ranks with the Log-Gap and Triple-Tap detectors, and
        estimates no factor count.
    random_state : int, default 0
        The non-negative seed of the null model and of the iterative solvers.
    spectrum : {"full", "leading"}, default "full"
        Whether the spectrum has every eigenvalue or only the leading ones. "leading" needs less
        time and memory on wide tables, estimates the volumes, and requires the calibrated rule.
    progress : bool, optional
        Whether to show progress bars. By default, long calls do in a terminal or a notebook.
    client : dask.distributed.Client, optional
        A cluster whose workers count the pairs of columns. With ``spectrum="leading"``, they also
        compute the spectrum, during this call.

    Returns
    -------
    ScreeResult
        The factor count, the groups, the map of the columns and the record of preprocessing.

    Raises
    ------
    ValueError, TypeError
        If a column or an option is invalid. The message names it, and the remedy.
    MemoryError
        If the analysis would not fit in memory. This is checked before the pairs are counted.

    References
    ----------
    T. J. Lee-St. John, the Entropic Scree (R package ``Entropic.Scree``). The calibrated rule is
    this package's addition.

    Examples
    --------
    >>> import entropic_scree as es
    >>> result = es.scree(es.datasets.make_roots(500, 40, 3))
    >>> result.n_factors
    3
    >>> result.groups().nunique()
    3
    """
    options = Options.from_arguments(locals())
    table, covariate_table = open_table(data), None
    if covariates is not None:
        table, covariate_table = resolve_columns(table, covariates, "covariates")
    result = ScreeResult(fit_scree(table, options, client, covariate_table), options.bipolar_top_n)
    return result._review_ranks() if options.interactive_mode else result


def load(path: FilePath) -> Any:
    """Read a file that `ScreeResult.save` or `FactorModel.save` wrote.

    Nothing in the file is executed.

    Parameters
    ----------
    path : str or os.PathLike
        The file, from this release or an earlier one.

    Returns
    -------
    ScreeResult or FactorModel
        The object that was saved.

    Raises
    ------
    ValueError
        If the file is of another kind, is damaged, or is from a newer release.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import entropic_scree as es
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "study.scree")
    ...     es.scree(es.datasets.make_roots(500, 40, 3)).save(path)
    ...     es.load(path).n_factors
    3
    """
    return load_file(path, [RESULT_LAYOUT, MODEL_LAYOUT])
