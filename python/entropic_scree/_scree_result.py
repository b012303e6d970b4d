"""The result of `scree`: its attributes, and the methods that continue from it."""

# inspect.signature() cannot evaluate annotations that name optional dependencies.
from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd

from entropic_scree import _embedding
from entropic_scree._arrays import FloatArray, freeze_array
from entropic_scree._covariates import CovariateInfo
from entropic_scree._embedding import AxisChoice, Scaling
from entropic_scree._factors.model import FactorModel
from entropic_scree._geometry import Cloud
from entropic_scree._grouping import assign_groups, compute_linkage, select_representatives
from entropic_scree._names import ColumnLabels, make_axis_labels
from entropic_scree._options import CategoricalMissing, NumericMissing, Options
from entropic_scree._preprocessing import PreparationInfo, ProcessedDataStatus
from entropic_scree._rank import Calibration
from entropic_scree._report import (
    DEFAULT_LABEL_COUNT,
    GroupChoice,
    Summary,
    build_summary,
    format_printout,
    format_printout_html,
    print_rank_change,
    review_ranks,
    write_report,
)
from entropic_scree._result import Fit, diagnostics
from entropic_scree._result.poles import Poles, compute_poles
from entropic_scree._result.shuffled import estimate_shuffled_signal_volume
from entropic_scree._result.storage import RESULT_RECORDS, export_fit, restore_fit
from entropic_scree._result.volumes import (
    StandardErrors,
    compute_gravity,
    compute_standard_errors,
    compute_volumes,
)
from entropic_scree._runtime import FilePath, validate_path
from entropic_scree._serialization import FileLayout, save_file
from entropic_scree._validation import validate_optional_integer

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class ScreeResult:
    """The immutable result of `scree`.

    Each attribute is a new or read-only object, so modifying it never changes the result.

    Under the calibrated rule, the factor count, the groups and the factor model need no spectrum.
    The spectrum is computed once, when the ranks, eigenvalues, volumes or axes are first read.
    That read shows progress, obeys `num_cores`, and can raise MemoryError.

    Examples
    --------
    >>> import entropic_scree as es
    >>> result = es.scree(es.datasets.make_roots(500, 40, 3))
    >>> result.n_factors
    3
    """

    _fit: Fit
    _bipolar_top_n: float | None
    _selection: diagnostics.Selection = "automatic"
    _selected_ranks: tuple[int, int] | None = None
    """`k_roots` and `k_extended`, or None for the automatic ranks."""

    # The factor count

    @property
    def n_factors(self) -> int | None:
        """The number of factors.

        Returns
        -------
        int or None
            The count given to `update`, or else the estimate. There is no estimate with
            ``rank_rule="published"``.
        """
        return self._fit.n_factors

    @property
    def factor_count_range(self) -> tuple[int, int] | None:
        """The lowest and highest factor counts that the evidence cannot tell apart.

        Returns
        -------
        tuple of (int, int) or None
            It contains `n_factors`, and is None if that is. Its ends are equal if the count is
            clear, or was given to `update`.
        """
        if (count := self._fit.selected_factor_count) is not None:
            return count, count
        return self.calibration.factor_count_range if self.calibration else None

    @property
    def alternative_factor_counts(self) -> tuple[int, ...]:
        """Other factor counts with nearly as much evidence as the estimate.

        Returns
        -------
        tuple of int
            Best first. It may be empty.
        """
        return self.calibration.alternative_factor_counts if self.calibration else ()

    @property
    def calibration(self) -> Calibration | None:
        """The evidence for the estimated factor count.

        Returns
        -------
        Calibration or None
            None with ``rank_rule="published"``.
        """
        return self._fit.calibration

    # Ranks

    @property
    def k_roots(self) -> int:
        """The number of primary axes of the map.

        Returns
        -------
        int
            At least 1.
        """
        return (self._selected_ranks or self._fit.automatic_ranks)[0]

    @property
    def k_extended(self) -> int:
        """The last axis that counts as signal.

        Returns
        -------
        int
            At least `k_roots`.
        """
        return (self._selected_ranks or self._fit.automatic_ranks)[1]

    @property
    def k_log_gap(self) -> int | None:
        """The primary rank from the published Log-Gap detector.

        Returns
        -------
        int or None
            None with ``spectrum="leading"``.
        """
        return self._fit.boundaries.k_log_gap if self._fit.boundaries else None

    @property
    def k_triple_tap(self) -> int | None:
        """The extended boundary from the published Triple-Tap detector.

        Returns
        -------
        int or None
            None with ``spectrum="leading"``.
        """
        return self._fit.boundaries.k_triple_tap if self._fit.boundaries else None

    @property
    def triple_tap_multiplier(self) -> float | None:
        """The Student t multiplier of the Triple-Tap detector.

        Returns
        -------
        float or None
            None if the spectrum is too short for the detector, or with ``spectrum="leading"``.
        """
        return self._fit.boundaries.triple_tap_multiplier if self._fit.boundaries else None

    @property
    def rank_diagnostics(self) -> diagnostics.RankDiagnostics:
        """How the ranks were selected.

        Returns
        -------
        RankDiagnostics
            The automatic ranks, and details of the published detectors.
        """
        return diagnostics.compute_rank_diagnostics(self._fit, self._selection)

    # The spectrum

    @property
    def raw_eigenvalues(self) -> FloatArray:
        """The eigenvalues of the centred similarity matrix.

        Returns
        -------
        numpy.ndarray
            In descending order. Only the leading ones with ``spectrum="leading"``.
        """
        return freeze_array(self._fit.spectrum.eigenvalues)

    @property
    def eigenvalues(self) -> FloatArray:
        """The working weights of the axes.

        Returns
        -------
        numpy.ndarray
            `raw_eigenvalues`, raised to at least 1e-9.
        """
        return freeze_array(self._fit.weights)

    @property
    def centered_trace(self) -> float:
        """The trace of the centred similarity matrix.

        Returns
        -------
        float
            The sum of all its eigenvalues.
        """
        return float(self._fit.diagonal.sum())

    @property
    def nsmr(self) -> float:
        """The negative spectral mass ratio.

        Returns
        -------
        float
            The magnitude of the negative eigenvalues' sum, divided by the positive ones' sum.
        """
        return self._fit.sums.nsmr.value

    @property
    def nsmr_percent(self) -> float:
        """The negative spectral mass ratio, as a percentage.

        Returns
        -------
        float
            100 times `nsmr`.
        """
        return 100 * self.nsmr

    @property
    def r_eff(self) -> float:
        """The effective rank.

        Returns
        -------
        float
            The exponential of the entropy of the normalised working weights.
        """
        return self._fit.sums.r_eff.value

    @property
    def positive_axis_diagnostics(self) -> diagnostics.PositiveAxisDiagnostics:
        """Whether the primary axes have positive eigenvalues.

        Returns
        -------
        PositiveAxisDiagnostics
            The number of positive axes, and the effect of the floor on the weights.
        """
        return diagnostics.compute_positive_axis_diagnostics(self._fit, self.k_roots)

    @property
    def similarity_matrix(self) -> pd.DataFrame:
        """The double-centred matrix of I / H(X, Y).

        With ``spectrum="leading"``, each use computes it again.

        Returns
        -------
        pandas.DataFrame
            A row and a column for each retained measurement.
        """
        return self._create_frame(self._fit.spectrum.compute_matrix(), self.retained_features)

    # Volumes and gravity

    @property
    def total_signal_volume(self) -> float:
        """The shared volume, in measurements.

        Returns
        -------
        float
            The sum of `redundant_signal_volume` and `unique_signal_volume`.
        """
        return compute_volumes(self._fit, self.k_extended).shared

    @property
    def unique_signal_volume(self) -> float:
        """The part of the effective rank that lies on the signal axes.

        Returns
        -------
        float
            `r_eff` times the fraction of the weight on the first `k_extended` axes.
        """
        return compute_volumes(self._fit, self.k_extended).unique

    @property
    def redundant_signal_volume(self) -> float:
        """The volume that the measurements duplicate.

        Returns
        -------
        float
            The number of retained measurements, minus `r_eff`.
        """
        return compute_volumes(self._fit, self.k_extended).redundant

    @property
    def idiosyncratic_volume(self) -> float:
        """The part of the effective rank that lies beyond the signal axes.

        Returns
        -------
        float
            `r_eff` minus `unique_signal_volume`.
        """
        return compute_volumes(self._fit, self.k_extended).idiosyncratic

    @property
    def standard_errors(self) -> StandardErrors | None:
        """The standard errors of the values that ``spectrum="leading"`` estimates.

        Returns
        -------
        StandardErrors or None
            None with ``spectrum="full"``, where those values are exact.
        """
        if self._fit.spectrum.is_complete:
            return None
        return compute_standard_errors(self._fit, self.k_extended)

    @property
    def aig(self) -> float:
        """The average informational gravity.

        Returns
        -------
        float
            `total_signal_volume` divided by `k_roots`.
        """
        return self.total_signal_volume / self.k_roots

    @property
    def fsig_final(self) -> FloatArray:
        """The gravity of each primary axis.

        Returns
        -------
        numpy.ndarray
            `total_signal_volume`, distributed over the primary axes by weight.
        """
        return self._compute_gravity(self.k_extended)

    @property
    def structural_topology_profile(self) -> FloatArray:
        """The relative weight of each primary axis.

        Returns
        -------
        numpy.ndarray
            The first `k_roots` of `eigenvalues`, divided by the first.
        """
        weights = self._fit.weights
        return freeze_array(weights[: self.k_roots] / float(weights[0]))

    @property
    def fsig_auxiliary_bulk(self) -> FloatArray | None:
        """The gravity of each primary axis, with signal up to the macro gap.

        Returns
        -------
        numpy.ndarray or None
            None with ``spectrum="leading"``.
        """
        auxiliary = self.auxiliary_diagnostics
        return self._compute_gravity(auxiliary.bulk_allocation_cutoff) if auxiliary else None

    @property
    def fsig_auxiliary_mean_reference(self) -> FloatArray | None:
        """The gravity of each primary axis, with signal down to the mean eigenvalue.

        Returns
        -------
        numpy.ndarray or None
            None with ``spectrum="leading"``.
        """
        auxiliary = self.auxiliary_diagnostics
        return (
            self._compute_gravity(auxiliary.mean_reference_allocation_cutoff) if auxiliary else None
        )

    @property
    def auxiliary_diagnostics(self) -> diagnostics.AuxiliaryDiagnostics | None:
        """The cutoffs of the two auxiliary allocations.

        Returns
        -------
        AuxiliaryDiagnostics or None
            None with ``spectrum="leading"``.
        """
        if not (boundaries := self._fit.boundaries):
            return None
        return diagnostics.compute_auxiliary_diagnostics(boundaries, self.k_extended)

    # Axes

    @property
    def measurement_loadings(self) -> pd.DataFrame | None:
        """The eigenvectors of the primary axes: contrasts on the centred map.

        These are not factor loadings. An axis opposes one set of measurements to another, and a
        sign does not say whether a column rises or falls with a factor. For factor loadings, use
        ``fit_factors(data).loadings``.

        Returns
        -------
        pandas.DataFrame or None
            Measurements by `k_roots` axes. None if `extract_eigenvectors` and
            `extract_bipolar_modules` are both False.
        """
        return self._compute_axes(self.k_roots) if self._has_vectors else None

    @property
    def eigenvectors(self) -> pd.DataFrame | None:
        """An eigenvector for each of `raw_eigenvalues`, computed on first use.

        Returns
        -------
        pandas.DataFrame or None
            Measurements by axes. None if `extract_eigenvectors` and `extract_bipolar_modules` are
            both False.
        """
        return self._compute_axes(len(self.raw_eigenvalues)) if self._has_vectors else None

    @property
    def bipolar_modules(self) -> dict[str, Poles] | None:
        """The two poles of each primary axis.

        Returns
        -------
        dict of str to Poles, or None
            By axis name. None if `extract_bipolar_modules` is False.
        """
        if not self._fit.options.extract_bipolar_modules:
            return None
        return {
            str(axis): compute_poles(loadings, self._bipolar_top_n)
            for axis, loadings in self._compute_axes(self.k_roots).items()
        }

    # Preprocessing

    @property
    def retained_features(self) -> pd.Index[Any]:
        """The names of the measurements that were analysed.

        Returns
        -------
        pandas.Index
            The retained columns in input order, followed by any missingness indicators.
        """
        return self._fit.labels.copy(deep=True)

    @property
    def bin_distributions(self) -> pd.Series[Any]:
        """The number of rows in each state of each retained measurement.

        Returns
        -------
        pandas.Series
            An integer array for each measurement.
        """
        return self._fit.bin_distributions.map(freeze_array).set_axis(self.retained_features)

    @property
    def preparation_info(self) -> PreparationInfo:
        """The record of preprocessing.

        Returns
        -------
        PreparationInfo
            The bin count, the missing-value policies, and each column that was changed or dropped.
        """
        return self._fit.preparation_info

    @property
    def covariate_info(self) -> CovariateInfo | None:
        """The covariates whose effects were removed.

        Returns
        -------
        CovariateInfo or None
            None if `scree` was called without `covariates`.
        """
        return self._fit.covariate_info

    @property
    def processed_data(self) -> pd.DataFrame | None:
        """The retained table, in its original units.

        Returns
        -------
        pandas.DataFrame or None
            None unless `return_processed_data` is True and preprocessing changed the table.
        """
        return None if (table := self._fit.processed_data) is None else table.copy()

    @property
    def processed_data_status(self) -> ProcessedDataStatus:
        """How the analysed table differs from the input.

        Returns
        -------
        ProcessedDataStatus
            The changed, added and dropped columns, if `return_processed_data` is True.
        """
        return self._fit.processed_data_status

    @property
    def missingness_indicators(self) -> pd.DataFrame | None:
        """The retained missingness indicators.

        Returns
        -------
        pandas.DataFrame or None
            The indicator columns of `processed_data`, or None if there are none.
        """
        return None if (table := self._fit.missingness_indicators) is None else table.copy()

    # Methods

    def update(
        self,
        k_roots: int | None = None,
        k_extended: int | None = None,
        *,
        n_factors: int | None = None,
        bipolar_top_n: float | None = None,
        interactive_mode: bool = False,
    ) -> Self:
        """Return the same analysis with other ranks, or with another factor count.

        The new result shares this one's spectrum. An omitted rank or count keeps its value.

        Parameters
        ----------
        k_roots : int, optional
            The number of primary axes, from 1 to `k_extended`.
        k_extended : int, optional
            The last axis that counts as signal, up to the number of retained measurements.
        n_factors : int, optional
            The number of factors, from 0 to the number of retained measurements. The groups, the
            factor model, the plots and the report follow it. The ranks do not.
        bipolar_top_n : int or float, optional
            The number of measurements to keep in each pole, or a fraction of all measurements.
            By default, the poles are complete.
        interactive_mode : bool, default False
            Whether to print the metrics before and after.

        Returns
        -------
        ScreeResult
            A new result. This one is unchanged.

        Examples
        --------
        >>> import entropic_scree as es
        >>> result = es.scree(es.datasets.make_roots(500, 40, 3))
        >>> result.update(n_factors=2).groups().nunique()
        2
        >>> result.update(k_roots=4, k_extended=6).measurement_loadings.shape[1]
        4
        """
        options = Options(bipolar_top_n=bipolar_top_n, interactive_mode=interactive_mode)
        k_roots = validate_optional_integer("k_roots", k_roots, minimum=1)
        k_extended = validate_optional_integer("k_extended", k_extended, minimum=1)
        n_factors = validate_optional_integer("n_factors", n_factors, minimum=0)
        updated = replace(self, _bipolar_top_n=options.bipolar_top_n)
        if n_factors is not None:
            if n_factors > self._fit.column_count:
                raise ValueError(
                    f"n_factors must be at most {self._fit.column_count}, the number of retained "
                    f"measurements, not {n_factors}."
                )
            updated = replace(updated, _fit=replace(self._fit, selected_factor_count=n_factors))
        if k_roots or k_extended or n_factors is None:
            updated = replace(updated, _selection="posthoc_user_selection")
        if k_roots or k_extended:
            ranks = self._validate_ranks(k_roots or self.k_roots, k_extended or self.k_extended)
            updated = replace(updated, _selected_ranks=ranks)
        if options.interactive_mode:
            print_rank_change(self, updated)
        return updated

    def save(self, path: FilePath) -> None:
        """Write the whole result to one file, which `load` reads.

        This computes the spectrum if it has not been read yet. The write is atomic.

        Parameters
        ----------
        path : str or os.PathLike
            The file to write. An existing file is replaced, unless it is read-only.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> import entropic_scree as es
        >>> result = es.scree(es.datasets.make_roots(500, 40, 3))
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     result.save(path := pathlib.Path(directory, "study.scree"))
        ...     es.load(path).n_factors
        3
        """
        validate_path(path)
        if self._has_vectors:
            self._fit.spectrum.compute_leading_vectors(self.k_roots)
        fields = {
            "k_roots": self.k_roots,
            "k_extended": self.k_extended,
            "selection": self._selection,
            "bipolar_top_n": self._bipolar_top_n,
        }
        save_file(path, RESULT_LAYOUT, fields | export_fit(self._fit))

    def measurement_map(
        self, axes: AxisChoice | None = None, scaling: Scaling = "eigenvalue"
    ) -> Cloud:
        """Return the measurements as a cloud, in which near points share information.

        Parameters
        ----------
        axes : int, str or list, optional
            The number of leading axes, or a list of axes by one-based number or by name. The
            default is the `k_roots` primary axes.
        scaling : {"eigenvalue", "equal"}, default "eigenvalue"
            "eigenvalue" multiplies each axis by the square root of its eigenvalue, which must be
            positive, so that distances approximate √(2 − 2 × similarity). "equal" gives the
            loadings.

        Returns
        -------
        Cloud
            One point for each retained measurement.

        Examples
        --------
        >>> import entropic_scree as es
        >>> table = es.datasets.make_roots(500, 40, 3)
        >>> es.scree(table).measurement_map(2)
        Cloud(n_points=40, n_dimensions=2)
        """
        axes = self.k_roots if axes is None else axes
        return _embedding.compute_measurement_map(self._fit, axes, scaling)

    def axis_table(self, axis: int | str = 1) -> pd.DataFrame:
        """Return the measurements' statistics on one axis, largest contribution first.

        Parameters
        ----------
        axis : int or str, default 1
            The axis's one-based number, or its name, such as "Axis_1".

        Returns
        -------
        pandas.DataFrame
            Each measurement's `loading`, `coordinate` on the map, `contribution` (its share of the
            axis) and `cos2` (the axis's share of its squared distance from the barycenter).

        Examples
        --------
        >>> import entropic_scree as es
        >>> table = es.datasets.make_roots(500, 40, 3)
        >>> list(es.scree(table).axis_table(1).columns)
        ['loading', 'coordinate', 'contribution', 'cos2']
        """
        return _embedding.compute_axis_table(self._fit, axis)

    def place(
        self,
        data: Any,
        new_columns: Any,
        axes: AxisChoice | None = None,
        scaling: Scaling = "eigenvalue",
        *,
        covariates: Any = None,
        numeric_missing: NumericMissing | None = None,
        categorical_missing: CategoricalMissing | None = None,
        categorical: Iterable[Hashable] | None = None,
        missing_values: Any = None,
    ) -> pd.DataFrame:
        """Compute the coordinates of further columns on `measurement_map`, which does not change.

        Parameters
        ----------
        data : table
            The table that was analysed. It may hold other columns too.
        new_columns : name, list of names, table, series or array
            Columns of `data`, or values for its rows.
        axes : int, str or list, optional
            The number of leading axes, or a list of axes by one-based number or by name. The
            default is the `k_roots` primary axes.
        scaling : {"eigenvalue", "equal"}, default "eigenvalue"
            "eigenvalue" multiplies each axis by the square root of its eigenvalue, which must be
            positive, so that distances approximate √(2 − 2 × similarity). "equal" gives the
            loadings.
        covariates : table, series or array, optional
            The covariates of the analysis, if they are not columns of `data`. The new columns are
            adjusted for them.
        numeric_missing : {"pairwise", "median_indicator", "error"}, optional
            The policy for the new numeric columns; by default, that of the analysis. No indicator
            is added.
        categorical_missing : {"pairwise", "category", "error"}, optional
            The policy for the new categorical columns; by default, that of the analysis.
        categorical : list of names, optional
            The new columns whose numbers are codes for categories.
        missing_values : list or mapping, optional
            The values that stand for a missing value in the new columns; by default, those of the
            analysis.

        Returns
        -------
        pandas.DataFrame
            One row for each new column, and one column for each axis.

        Examples
        --------
        >>> import entropic_scree as es
        >>> table = es.datasets.make_roots(500, 40, 3)
        >>> result = es.scree(table.drop(columns="V1"))
        >>> result.place(table, "V1", axes=2).shape
        (1, 2)
        """
        return _embedding.place_columns(
            self._fit,
            data,
            new_columns,
            self.k_roots if axes is None else axes,
            scaling,
            covariates,
            numeric_missing=numeric_missing,
            categorical_missing=categorical_missing,
            categorical=categorical,
            missing_values=missing_values,
        )

    def neighbours(self, name: Hashable | Iterable[Hashable], n: int = 10) -> pd.Series[float]:
        """Find the measurements that are most similar to one or several. It needs no spectrum.

        Parameters
        ----------
        name : name or list of names
            One retained measurement, or several.
        n : int, default 10
            The number of neighbours of each.

        Returns
        -------
        pandas.Series
            The similarities I / H(X, Y), highest first, indexed by neighbour. For a list of names,
            the index has the two levels `column` and `neighbour`.

        Examples
        --------
        >>> import entropic_scree as es
        >>> table = es.datasets.make_roots(500, 40, 3)
        >>> neighbours = es.scree(table).neighbours(["V1", "V2"], n=3)
        >>> len(neighbours), len(neighbours["V2"])
        (6, 3)
        """
        return _embedding.find_neighbours(self._fit, name, n)

    def groups(self, n: int | None = None) -> pd.Series[int]:
        """Assign the measurements to groups.

        Parameters
        ----------
        n : int, optional
            The number of groups. By default `n_factors`, which ``rank_rule="published"`` does not
            estimate. At the estimated count, each measurement joins the factor on which it loads
            most. Any other count cuts an average-linkage tree.

        Returns
        -------
        pandas.Series
            Each retained measurement's group, numbered from 1 by size. It is missing for a
            measurement that shares only noise with the others.

        Examples
        --------
        >>> import entropic_scree as es
        >>> result = es.scree(es.datasets.make_roots(500, 40, 3))
        >>> result.groups().nunique(), result.groups(2).nunique()
        (3, 2)
        """
        return assign_groups(self._fit, n)

    def representatives(self, per_group: int = 1, n: int | None = None) -> pd.Series[Any]:
        """Select the most central measurements of each group.

        Parameters
        ----------
        per_group : int, default 1
            The maximum number of measurements to select from each group.
        n : int, optional
            The number of groups, as for `groups`.

        Returns
        -------
        pandas.Series
            Measurement names, indexed by group, with each group's most central one first. A
            missingness indicator can be selected, although the input lacks it.

        Examples
        --------
        >>> import entropic_scree as es
        >>> table = es.datasets.make_roots(500, 40, 3)
        >>> table[es.scree(table).representatives(2)].shape
        (500, 6)
        """
        return select_representatives(self._fit, n, per_group)

    def linkage(self) -> FloatArray:
        """Cluster the measurements hierarchically.

        This is average linkage on one minus the chance-corrected association, which is about one
        minus the absolute correlation. It takes 8 m² bytes for m measurements.

        Returns
        -------
        numpy.ndarray
            A SciPy linkage matrix whose leaves are `retained_features`, in order.

        Examples
        --------
        >>> import entropic_scree as es
        >>> from scipy.cluster.hierarchy import leaves_list
        >>> result = es.scree(es.datasets.make_roots(500, 40, 3))
        >>> ordered_columns = result.retained_features[leaves_list(result.linkage())]
        >>> len(ordered_columns) == len(result.retained_features)
        True
        """
        return compute_linkage(self._fit)

    def fit_factors(
        self, data: Any, n_factors: int | None = None, *, covariates: Any = None
    ) -> FactorModel:
        """Fit a factor model: signed loadings for each column, and scores for each row.

        It takes continuous, ordinal, binary, count, nominal and non-monotone columns together,
        with missing values, and needs no scaling or encoding first.

        Parameters
        ----------
        data : table
            The table that was analysed. It may hold other columns too.
        n_factors : int, optional
            The number of factors. By default `n_factors`; the published rule needs it given.
        covariates : table, optional
            The covariates of the analysis, if it had any and `data` lacks them.

        Returns
        -------
        FactorModel
            Its factors are numbered as ``groups(n_factors)`` numbers the groups.

        Raises
        ------
        ValueError
            If `data` is not the analysed table, or there is no factor and no count is given.

        Examples
        --------
        >>> import entropic_scree as es
        >>> data = es.datasets.make_roots(500, 40, 3)
        >>> model = es.scree(data).fit_factors(data, n_factors=3)
        >>> model.scores.columns.tolist()
        ['Factor_1', 'Factor_2', 'Factor_3']
        """
        from entropic_scree._factors.fitting import fit_factor_model

        return fit_factor_model(self._fit, data, n_factors, covariates)

    def __repr__(self) -> str:
        return format_printout(self)

    def _repr_html_(self) -> str:
        return format_printout_html(self)

    def summary(self) -> Summary:
        """Collect the groups, the published method's results and all diagnostics.

        Returns
        -------
        Summary
            An object that displays as text through `print`, and as HTML in a notebook.

        Examples
        --------
        >>> import entropic_scree as es
        >>> result = es.scree(es.datasets.make_roots(300, 12, 2, "low"))
        >>> "Shared signal" in str(result.summary())
        True
        """
        return build_summary(self)

    def to_html(
        self,
        path: FilePath,
        data: Any = None,
        labels: ColumnLabels | None = None,
        *,
        covariates: Any = None,
    ) -> None:
        """Write a report as one HTML file that loads nothing from the network.

        The report holds column names and statistics, and no row of the table. A failed write
        leaves an existing file unchanged. It needs matplotlib.

        Parameters
        ----------
        path : str or path-like
            The file to write.
        data : table, optional
            The table that was analysed. With it, the report adds the loadings, reliabilities and
            factor correlations of `fit_factors`, and the most redundant pairs of columns.
        labels : mapping or pandas.Series, optional
            A display text, such as the question, for each column name.
        covariates : table, series or array, optional
            The values of the analysis's covariates, if they are not columns of `data`.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> import entropic_scree as es
        >>> data = es.datasets.make_roots(300, 12, 2, "low")
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     es.scree(data).to_html(path := pathlib.Path(directory, "report.html"), data)
        ...     path.read_text("utf-8").splitlines()[0]
        '<!DOCTYPE html>'
        """
        write_report(self, path, data, labels, covariates)

    # Each plot method imports `plots`, and so matplotlib, on first use.

    def plot_scree(self, ax: Axes | None = None) -> Axes:
        """Plot the leading eigenvalues with both boundaries, and all of them in an inset.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import entropic_scree as es
        >>> result = es.scree(es.datasets.make_roots(300, 12, 2, "low"))
        >>> result.plot_scree().get_title()
        'Scree'
        """
        from entropic_scree._report import plots

        return plots.plot_scree(self, ax)

    def plot_calibration(self, ax: Axes | None = None) -> Axes:
        """Plot the eigenvalues that gave `n_factors`, with the noise edge and the chosen gap.

        Under ``rank_rule="published"`` there is no calibration, and this raises ValueError.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import entropic_scree as es
        >>> result = es.scree(es.datasets.make_roots(300, 12, 2, "low"))
        >>> result.plot_calibration().get_xlabel()
        'Component'
        """
        from entropic_scree._report import plots

        return plots.plot_calibration(self, ax)

    def plot_map(
        self,
        axes: AxisChoice | None = None,
        *,
        groups: GroupChoice = None,
        labels: int | ColumnLabels | None = DEFAULT_LABEL_COUNT,
        ax: Axes | None = None,
    ) -> Axes:
        """Plot the columns as points, colored by group.

        Parameters
        ----------
        axes : int, str or list, optional
            Up to three axes, as for `measurement_map`, on which to plot exact coordinates. By
            default each group is drawn in its own disc, so that none overlap; distances are then
            not to scale. With fewer than two discs the default is 2, and on 3-D axes it is 3.
        groups : int, mapping or pandas.Series, optional
            A number of groups, or your own group for each column name. By default `groups()`, or
            none if there is no factor count.
        labels : int, mapping or pandas.Series, default 25
            How many columns to label, or a display text for each column name, which labels 15.
            They are the most central in each disc, or the outermost on `axes`.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import entropic_scree as es
        >>> result = es.scree(es.datasets.make_roots(300, 12, 2, "low"))
        >>> result.plot_map(2, labels=5).get_xlabel()
        'Axis 1'
        """
        from entropic_scree._report import plots

        return plots.plot_map(self, axes, groups, labels, ax)

    def plot_poles(
        self,
        axis: int | str = 1,
        *,
        top_n: int = 10,
        labels: ColumnLabels | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Plot the largest `measurement_loadings` at each end of an axis.

        These are contrasts on the centred map. For factor loadings, use `fit_factors`.

        Parameters
        ----------
        axis : int or str, default 1
            The axis, by number from 1 or by a name such as ``"Axis_1"``.
        top_n : int, default 10
            The maximum number of columns at each end.
        labels : mapping or pandas.Series, optional
            A display text, such as the question, for each column name.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import entropic_scree as es
        >>> result = es.scree(es.datasets.make_roots(300, 12, 2, "low"))
        >>> result.plot_poles(1, top_n=3).get_title()
        'Poles of axis 1'
        """
        from entropic_scree._report import plots

        return plots.plot_poles(self._fit, axis, top_n, labels, ax)

    def plot_volumes(self, ax: Axes | None = None) -> Axes:
        """Plot the three volumes, and the gravity of each primary axis.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import entropic_scree as es
        >>> result = es.scree(es.datasets.make_roots(300, 12, 2, "low"))
        >>> result.plot_volumes().get_title()
        'Volumes and gravity'
        """
        from entropic_scree._report import plots

        return plots.plot_volumes(self, ax)

    def plot_similarity(
        self,
        ax: Axes | None = None,
        *,
        groups: GroupChoice = None,
        order: Literal["group", "input"] = "group",
        columns: Iterable[Hashable] | None = None,
        labels: ColumnLabels | None = None,
    ) -> Axes:
        """Plot I / H(X, Y) for each pair of columns as a heat map, with names where they fit.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.
        groups : int, mapping or pandas.Series, optional
            A number of groups, or your own group for each column name. By default `groups()`, or
            none if there is no factor count.
        order : {"group", "input"}, default "group"
            "group" sorts the columns by group, and shows at most 400. "input" keeps the table's
            order, as suits a genome or a spectrum, and shows at most 1,000. Past that limit the
            columns are sampled evenly.
        columns : list of names, optional
            The columns to show, such as one region of a genome. By default, all.
        labels : mapping or pandas.Series, optional
            A display text, such as the question, for each column name.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import entropic_scree as es
        >>> result = es.scree(es.datasets.make_roots(300, 12, 2, "low"))
        >>> result.plot_similarity(order="input").get_title()
        'Similarity in input order'
        """
        from entropic_scree._report import plots

        return plots.plot_similarity(self, groups, order, columns, labels, ax)

    def plot_dendrogram(
        self,
        ax: Axes | None = None,
        *,
        groups: GroupChoice = None,
        labels: ColumnLabels | None = None,
    ) -> Axes:
        """Plot `linkage()` as a tree, colored by group, with names where they fit.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.
        groups : int, mapping or pandas.Series, optional
            A number of groups, or your own group for each column name. By default `groups()`, or
            none if there is no factor count.
        labels : mapping or pandas.Series, optional
            A display text, such as the question, for each column name.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import entropic_scree as es
        >>> result = es.scree(es.datasets.make_roots(300, 12, 2, "low"))
        >>> result.plot_dendrogram().get_title()
        'Dendrogram'
        """
        from entropic_scree._report import plots

        return plots.plot_dendrogram(self._fit, groups, labels, ax)

    def _review_ranks(self) -> ScreeResult:
        """Return the result at the ranks that the user confirms interactively."""

        def update_ranks(k_roots: int, k_extended: int) -> ScreeResult:
            updated = self.update(k_roots, k_extended, bipolar_top_n=self._bipolar_top_n)
            return replace(updated, _selection="user_confirmed")

        return review_ranks(self, update_ranks)

    def _compute_shuffled_signal_volume(self) -> float:
        return estimate_shuffled_signal_volume(self._fit, self.k_extended)

    def _validate_ranks(self, k_roots: int, k_extended: int) -> tuple[int, int]:
        if not k_roots <= k_extended <= self._fit.column_count:
            raise ValueError(
                f"The ranks must satisfy 1 <= k_roots <= k_extended <= {self._fit.column_count}, "
                f"but k_roots is {k_roots} and k_extended is {k_extended}. Pass both."
            )
        self._fit.spectrum.check_axis_count(k_extended)
        diagnostics.warn_about_degenerate_axes(self._fit.spectral_analysis.get(), k_roots)
        return k_roots, k_extended

    @property
    def _has_vectors(self) -> bool:
        return self._fit.options.extract_eigenvectors or self._fit.options.extract_bipolar_modules

    def _compute_gravity(self, cutoff: int) -> FloatArray:
        return freeze_array(compute_gravity(self._fit, self.k_roots, cutoff))

    def _compute_axes(self, count: int) -> pd.DataFrame:
        vectors = self._fit.spectrum.compute_leading_vectors(count)
        return self._create_frame(vectors, make_axis_labels(count))

    def _create_frame(self, cells: FloatArray, columns: pd.Index[Any]) -> pd.DataFrame:
        return pd.DataFrame(freeze_array(cells), self.retained_features, columns, copy=False)


def _restore_result(fields: dict[str, Any], version: int) -> ScreeResult:
    fit, ranks = restore_fit(fields, version), (fields["k_roots"], fields["k_extended"])
    return ScreeResult(fit, fields["bipolar_top_n"], fields["selection"], ranks)


RESULT_LAYOUT = FileLayout("result", RESULT_RECORDS, _restore_result)
