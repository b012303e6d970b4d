"""The positive and negative poles of an axis."""

# pandas.Series cannot be subscripted at run time, which inspect.signature would do.
from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Poles:
    """The loadings on one axis, split by sign.

    Attributes
    ----------
    positive_anchor : pandas.Series
        The positive loadings by measurement, largest first.
    negative_anchor : pandas.Series
        The negative loadings by measurement, largest in magnitude first.
    """

    positive_anchor: pd.Series[float]
    negative_anchor: pd.Series[float]


def compute_poles(loadings: pd.Series[float], top_n: float | None) -> Poles:
    if top_n is None:
        max_count = len(loadings)
    else:
        max_count = int(top_n) if top_n >= 1 else max(1, math.floor(top_n * len(loadings)))

    def select_pole(sign: int) -> pd.Series[float]:
        strengths = sign * loadings.to_numpy()
        order = np.argsort(-strengths, kind="stable")
        return loadings.take(order[: min(max_count, int((strengths > 0).sum()))])

    return Poles(select_pole(1), select_pole(-1))
