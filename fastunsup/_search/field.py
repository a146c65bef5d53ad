"""An index as a saved field: its rows, metric, coding and recall. All else is built again."""

import math
from typing import Any

import numpy as np

from .._base.fields import COUNT, SHARE, TEXT, Field, Of, OrNone, Record, Sizes, Whole, require
from .._data.fields import ValidatedRows
from .._data.validation import Halves
from .._distance.gower import SAVED_CODING
from .._distance.metric import resolve_metric
from .approximation import MIN_ROWS
from .index import Index

# How an index searches, with the value for a file that lacks the key.
_SEARCH = {"recall": 1.0, "seed": 0, "min_approximated": 2**15}


class SavedIndex(Field):
    """Of as many rows as the shape term `rows` says."""

    def __init__(self, rows: str) -> None:
        self._parts = Record(
            dict,
            rows=ValidatedRows(f"{rows} w?"),
            metric=TEXT,
            options=Of(dict),
            recall=SHARE,
            seed=COUNT,
            min_approximated=Whole(least=MIN_ROWS),
            coding=OrNone(SAVED_CODING),
        )

    def dump(self, value: Any) -> Any:
        metric = value.metric
        rows = value.rows
        X = rows.X.astype(np.float16) if isinstance(rows, Halves) else rows.X
        parts = {"rows": X, "metric": metric.given, "options": metric.options}
        if metric.coding:
            parts["coding"] = SAVED_CODING.dump(metric.coding)
        return parts | {key: getattr(value, key) for key in _SEARCH}

    def load(self, value: Any, sizes: Sizes) -> Any:
        optional = _SEARCH | {"coding": None}
        parts = self._parts.load(optional | Of(dict).load(value, sizes), sizes)
        metric = resolve_metric(parts["metric"], parts["options"])
        fits = sizes["w"] == sizes["d"] or (metric.precomputed and not sizes["w"])
        require(fits, "indexes other features.")
        rows = parts["rows"]
        require(metric.gower == bool(parts["coding"]), "has no coding that suits its metric.")
        if metric.gower:
            coded = isinstance(rows.X, np.ndarray) and rows.X.dtype == np.float64
            require(coded, "holds rows that are not coded.")
            rows = parts["coding"].holding(rows.X)
        require(metric.allows_nan or not math.isnan(rows.largest), "holds NaN.")
        return Index(rows, metric, **{key: parts[key] for key in _SEARCH})
