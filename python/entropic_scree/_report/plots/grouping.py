"""The `groups` argument of a plot, resolved to a code, a name and a color for each group."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from entropic_scree._plotting import style
from entropic_scree._plotting.text import format_label
from entropic_scree._report.groups import GroupChoice, RankedGroups, rank_group_members
from entropic_scree._result import Fit
from entropic_scree._tables import Indices


@dataclass(frozen=True)
class GroupColoring:
    codes: Indices
    """Each column's index in `names`, or -1 if it is ungrouped."""
    names: list[str]
    ranked: RankedGroups | None
    """None if the groups are the user's own."""

    def get_color(self, code: int) -> str:
        if code < 0:
            return style.LIGHT_GREY if self.names else style.BLUE
        return style.get_group_color(code)

    def list_colors(self, codes: Indices) -> list[str]:
        colors = {code: self.get_color(code) for code in range(-1, len(self.names))}
        return [colors[code] for code in codes]

    def format_name(self, code: int) -> str:
        if code < 0:
            return "No group"
        return f"Group {self.names[code]}" if self.names[code].isdecimal() else self.names[code]


def resolve_groups(fit: Fit, groups: GroupChoice) -> GroupColoring:
    if isinstance(groups, Mapping):
        groups = pd.Series(dict(groups))
    if isinstance(groups, pd.Series):
        if not (groups.index.is_unique and fit.labels.isin(groups.index).any()):
            raise ValueError("groups must be indexed by the names of the columns, each once.")
        codes, names = pd.factorize(groups.reindex(fit.labels), sort=True)
        return GroupColoring(codes, [format_label(name) for name in names], None)
    ranked = rank_group_members(fit, groups)
    codes = np.full(len(fit.labels), -1)
    for code, members in enumerate(ranked.members):
        codes[members] = code
    return GroupColoring(codes, [str(code + 1) for code in range(len(ranked.members))], ranked)
