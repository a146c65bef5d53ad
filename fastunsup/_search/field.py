"""An index as a saved field: its rows and its metric. The tree is built again."""

import math
from typing import Any

from .._base.fields import TEXT, Field, Of, Record, Sizes, require
from .._data.fields import ValidatedRows
from .._distance.metric import resolve_metric
from .index import Index


class SavedIndex(Field):
    """Of as many rows as the shape term `rows` says."""

    def __init__(self, rows: str) -> None:
        self._parts = Record(dict, rows=ValidatedRows(f"{rows} w?"), metric=TEXT, options=Of(dict))

    def dump(self, value: Any) -> Any:
        return {"rows": value.rows.X, "metric": value.metric.given, "options": value.metric.options}

    def load(self, value: Any, sizes: Sizes) -> Any:
        parts = self._parts.load(value, sizes)
        metric = resolve_metric(parts["metric"], parts["options"])
        fits = sizes["w"] == sizes["d"] or (metric.precomputed and not sizes["w"])
        require(fits, "indexes other features.")
        require(metric.allows_nan or not math.isnan(parts["rows"].largest), "holds NaN.")
        return Index(parts["rows"], metric)
