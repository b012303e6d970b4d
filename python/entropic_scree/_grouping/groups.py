"""Which columns go together, and which of them represent each group."""

from typing import Any

import numpy as np
import pandas as pd

from entropic_scree._arrays import FloatArray
from entropic_scree._grouping.hierarchy import cluster_columns
from entropic_scree._rank.solution import MIN_OWN_COLUMNS
from entropic_scree._result import Fit
from entropic_scree._tables import Indices, Mask
from entropic_scree._validation import validate_integer, validate_optional_integer

# With enough rows a negligible loading is significant too, so a member also needs this share of its
# group's largest. Information is not proportional to loadings, so this holds for correlations only.
_MIN_RELATIVE_LOADING = 0.2


def assign_groups(fit: Fit, n: int | None, *, is_required: bool = False) -> pd.Series[int]:
    """With `is_required`, there are `n` groups even if no column stands above the noise."""
    numbers, _ = _number_groups(fit, n, is_required)
    values = pd.arrays.IntegerArray(numbers.astype(np.int64), numbers == 0)
    return pd.Series(values, fit.labels.copy(), name="group")


def select_representatives(fit: Fit, n: int | None, per_group: int) -> pd.Series[Any]:
    per_group = validate_integer("per_group", per_group, minimum=1)
    numbers, centralities = _number_groups(fit, n, is_required=False)
    # Rounded, so that the earlier of two equal columns wins on every machine.
    order = np.lexsort((-centralities.round(6), numbers))
    order = order[numbers[order] > 0]
    chosen = order[_count_predecessors(numbers[order]) < per_group]
    index = pd.Index(numbers[chosen], name="group")
    return pd.Series(fit.labels[chosen].to_flat_index(), index, name="measurement")


def _count_predecessors(sorted_groups: Indices) -> Indices:
    """For each entry, the number of earlier ones in its group."""
    return np.arange(len(sorted_groups)) - sorted_groups.searchsorted(sorted_groups)


def _find_weak_members(groups: Indices, loadings: FloatArray) -> Mask:
    """A group keeps its strongest `MIN_OWN_COLUMNS` members, however weak they are."""
    order = np.lexsort((-loadings, groups))
    ranks, sorted_loadings = _count_predecessors(groups[order]), loadings[order]
    starts = np.arange(len(order)) - ranks
    thresholds = np.minimum(
        _MIN_RELATIVE_LOADING * sorted_loadings[starts],
        sorted_loadings[starts + np.minimum(ranks, MIN_OWN_COLUMNS - 1)],
    )
    is_weak = np.empty(len(groups), bool)
    is_weak[order] = sorted_loadings < thresholds
    return is_weak


def _number_groups(fit: Fit, n: int | None, is_required: bool) -> tuple[Indices, FloatArray]:
    """Each column's group, from 1 by size or 0 for none, and how central it is there."""
    group_count = fit.n_factors if n is None else validate_optional_integer("n", n, minimum=0)
    if group_count is None:
        raise ValueError(
            'rank_rule="published" gives no number of factors, so n is required. '
            "Pass the number of groups, as in groups(n=3)."
        )
    if group_count > fit.column_count:
        raise ValueError(
            f"n is {group_count}, but only {fit.column_count} measurements can be grouped. "
            "Ask for fewer groups."
        )
    calibration, numbers = fit.calibration, np.zeros(fit.column_count, np.intp)
    is_member = calibration.above_noise if calibration else np.ones(fit.column_count, bool)
    if not is_member.any() and (is_required or fit.selected_factor_count):
        is_member = ~is_member
    if group_count == 0 or not is_member.any():
        return numbers, np.zeros(fit.column_count)

    groups, centralities = np.full(fit.column_count, -1), np.zeros(fit.column_count)
    if calibration and group_count <= calibration.n_factors <= 2 * group_count:
        strengths = np.abs(np.asarray(calibration.loadings))
        groups = np.where(is_member, strengths.argmax(axis=1), -1)
        centralities = strengths.max(axis=1)
        if calibration.evidence == "correlation":
            groups[_find_weak_members(groups, centralities)] = -1
    if not calibration or group_count != calibration.n_factors:
        # Near the estimate, fewer groups are unions of the factors' groups: a tree of single
        # columns can follow the information that they share about a row's overall level instead.
        groups, centralities = cluster_columns(fit, group_count, is_member, groups)
    is_grouped = groups >= 0
    _, first_indices, inverse, sizes = np.unique_all(groups[is_grouped])
    numbers[is_grouped] = 1 + np.lexsort((first_indices, -sizes)).argsort()[inverse]
    return numbers, centralities
