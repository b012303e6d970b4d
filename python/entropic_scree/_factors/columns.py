"""The role of each input column in the model, and the labelled tables that describe them."""

from collections.abc import Hashable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from entropic_scree._factors.estimation import ModelEstimate
from entropic_scree._grouping import assign_groups
from entropic_scree._result import Fit
from entropic_scree._tables import Indices, Mask, Table
from entropic_scree._validation import validate_optional_integer


@dataclass(frozen=True)
class ColumnRoles:
    """The model's columns are the retained ones, then indicators, then the dropped ones."""

    retained: Indices
    """Increasing indices into the table, as is `dropped`."""
    indicator_parents: Indices
    """Indices into `retained`."""
    dropped: Indices
    labels: list[Hashable]
    groups: Indices
    """Each column's factor index, or -1."""
    originals: dict[int, int]
    """For each dropped copy of one retained column, the index of that column."""
    input_labels: pd.Index[Any]


def assign_roles(fit: Fit, table: Table, n_factors: int | None) -> ColumnRoles:
    """Group the retained columns, and find those of `table` that preprocessing dropped."""
    info, exclusions = fit.preparation_info, fit.preparation_info.exclusions
    group_of = dict(zip(fit.labels.tolist(), _compute_groups(fit, n_factors).tolist(), strict=True))
    indicators = {each.name: each for each in info.indicators}
    excluded = [
        label
        for field in fields(exclusions)
        if field.name != "redundancies"
        for label in getattr(exclusions, field.name)
        if label not in indicators
    ]
    index_of = {label: index for index, label in enumerate(table.labels.tolist())}
    # Missingness is evidence only for a factor that its indicators define.
    balance = np.zeros(max(group_of.values()) + 2)
    np.add.at(balance, list(group_of.values()), [1 if x in indicators else -1 for x in group_of])
    parent_of = {
        name: (indicator.surviving_parents or indicator.parents)[0]
        for name, indicator in indicators.items()
        if group_of.get(name, -1) >= 0 and balance[group_of[name]] >= 0
    }
    used = {*(label for label in group_of if label not in indicators), *parent_of.values()}
    uninformative = {*exclusions.constants, *exclusions.identifiers, *exclusions.blank}
    retained = sorted(used, key=index_of.__getitem__)
    dropped = sorted(index_of.keys() & {*excluded} - uninformative - used, key=index_of.__getitem__)
    labels = [*retained, *parent_of, *dropped]
    position_of = {label: position for position, label in enumerate(labels)}

    sources_of = {each.column: each.sources for each in exclusions.redundancies}

    def find_sources(label: Hashable) -> set[Hashable]:
        if label not in sources_of:
            return {label}
        return {found for source in sources_of[label] for found in find_sources(source)}

    originals = {}
    for label in dropped:
        sources = find_sources(label)
        source_groups = {group_of.get(source, -1) for source in sources}
        group_of[label] = source_groups.pop() if len(source_groups) == 1 else -1
        if len(sources) == 1 and (source := sources.pop()) in used:
            originals[position_of[label]] = position_of[source]

    input_labels = table.labels[sorted(index_of[x] for x in index_of.keys() & {*used, *excluded})]
    if absent := [label for label in excluded if label not in index_of]:
        input_labels = input_labels.append(pd.Index(absent, tupleize_cols=False))
    return ColumnRoles(
        retained=np.array([index_of[label] for label in retained], np.intp),
        indicator_parents=np.array([position_of[x] for x in parent_of.values()], np.intp),
        dropped=np.array([index_of[label] for label in dropped], np.intp),
        labels=labels,
        groups=np.array([group_of.get(label, -1) for label in labels], np.intp),
        originals=originals,
        input_labels=input_labels,
    )


def _compute_groups(fit: Fit, n_factors: int | None) -> Indices:
    requested = validate_optional_integer("n_factors", n_factors, minimum=1)
    count = requested or fit.n_factors
    if count is None:
        raise ValueError(
            'rank_rule="published" gives no number of factors. Pass one, as in n_factors=3.'
        )
    if count == 0:
        raise ValueError(
            "The analysis found no factor (n_factors is 0), so there is nothing to score. "
            "Pass n_factors=1 or more to fit a model anyway."
        )
    if count > fit.column_count:
        raise ValueError(
            f"n_factors must be at most the {fit.column_count} analysed columns; got {count}."
        )
    return np.asarray(assign_groups(fit, requested, is_required=True).fillna(0) - 1, np.intp)


def make_factor_labels(factor_count: int) -> pd.Index[str]:
    return pd.Index([f"Factor_{number}" for number in range(1, factor_count + 1)])


def describe_columns(
    roles: ColumnRoles, estimate: ModelEstimate, is_ordered: Mask
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the loadings, in which indicators follow the input columns, and the membership."""
    loadings, closest = estimate.loadings, estimate.closest_factors
    main_entries = np.arange(len(loadings)), closest
    others = np.abs(loadings)
    others[main_entries] = -1
    has_second = loadings.shape[1] > 1
    membership = pd.DataFrame(
        {
            "factor": pd.arrays.IntegerArray(roles.groups + 1, roles.groups < 0),
            "strength": np.abs(loadings[main_entries]).clip(0, 1),
            "direction": np.select(
                [~is_ordered, estimate.is_non_monotone, loadings[main_entries] < 0],
                ["nominal", "non_monotone", "decreasing"],
                "increasing",
            ),
            "second_factor": pd.arrays.IntegerArray(
                others.argmax(axis=1) + 1, np.full(len(others), not has_second)
            ),
            "second_strength": others.max(axis=1).clip(0, 1),
        }
    )
    position_of = {label: position for position, label in enumerate(roles.labels)}
    positions = [position_of.get(label, -1) for label in roles.input_labels.tolist()]
    membership = membership.reindex(positions).set_axis(roles.input_labels)
    indicators = range(len(roles.retained), len(roles.retained) + len(roles.indicator_parents))
    labels = roles.input_labels
    if indicators:
        labels = labels.append(pd.Index([roles.labels[position] for position in indicators]))
    # Position -1, of a constant or an identifier, selects the appended zeros.
    loadings = np.pad(loadings, ((0, 1), (0, 0)))[[*positions, *indicators]]
    return (
        pd.DataFrame(loadings, labels, make_factor_labels(loadings.shape[1])),
        membership.fillna({"strength": 0.0, "second_strength": 0.0}),
    )
