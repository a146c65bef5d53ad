"""The strangest rows, with the features to blame."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from fastunsup_kernels.runtime import Array

from .._base.sklearn_internals import HasMethods, Interval, validate_params
from .._base.warm_up import warmed_up
from .._data.columns import column_names
from .._data.frames import frame_columns, is_frame, take_rows
from .._data.tables import contrasted, format_table, plain, readable, to_frame
from .._data.validation import check_rows

# Fewer rows than this say nothing of what is typical.
_MIN_ROWS = 7


class Reason(NamedTuple):
    feature: str
    value: float
    typical: float  # the median; NaN if there were too few rows to tell
    blame: float  # from the detector's `explain`
    usual_alone: bool  # the value is among its column's middle 80%, so only the mix is strange

    def __str__(self) -> str:
        value, typical = contrasted(self.value, self.typical)
        remark = (
            "usual alone, but not with the rest" if self.usual_alone else f"typically {typical}"
        )
        return f"{plain(self.feature)} is {value}" + (
            "" if np.isnan(self.typical) else f" ({remark})"
        )


class Anomaly(NamedTuple):
    row: int  # its position
    label: Any  # in a pandas frame's index, or else the position again
    score: float
    flagged: bool
    reasons: list[Reason]


@dataclass(frozen=True, repr=False)
class Anomalies:
    """What `top_anomalies` returns: a sequence, strangest first, that prints as a table.

    Each item has `row` (a position), `label` (from a pandas index), `score`, `flagged` and
    `reasons`. Each reason has `feature`, `value`, `typical`, `blame` and `usual_alone`.

    See Also
    --------
    top_anomalies : Makes one.
    """

    _uses = ("top_anomalies",)

    _items: list[Anomaly]

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Anomaly]:
        return iter(self._items)

    def __getitem__(self, rank: int) -> Anomaly:
        return self._items[rank]

    def __contains__(self, item: Any) -> bool:
        if not isinstance(item, Anomaly):
            raise TypeError(
                f"{item!r} could be a position or a label: look for it in "
                "[item.row for item in report] or [item.label for item in report]."
            )
        return item in self._items

    def to_frame(self, backend: str = "pandas") -> Any:
        """Return a pandas or polars frame, with a line for each row and reason.

        Returns
        -------
        frame : pandas.DataFrame or polars.DataFrame
        """
        lines = [(*item[:-1], *reason) for item in self for reason in item.reasons]
        names = *Anomaly._fields[:-1], *Reason._fields
        columns = {name: [line[at] for line in lines] for at, name in enumerate(names)}
        labels = np.fromiter(columns["label"], object)
        return to_frame(
            {name: labels if name == "label" else np.array(c) for name, c in columns.items()},
            backend,
        )

    def __repr__(self) -> str:
        lines = [
            (
                plain(a.label),
                readable(a.score),
                "yes" if a.flagged else "no",
                "; ".join(map(str, a.reasons)),
            )
            for a in self
        ]
        return format_table("The strangest rows", ("row", "score", "flagged", "why"), lines)


def _deciles(X: Any, columns: Array) -> dict[int, list[float]]:
    """Each column's first decile, median and last decile."""
    if X.shape[0] < _MIN_ROWS:
        return {j: [np.nan] * 3 for j in columns}
    table = X.tocsc() if sparse.issparse(X) else X
    values = (table[:, [j]].toarray() if sparse.issparse(X) else table[:, j] for j in columns)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all may be NaN
        return {
            j: np.nanpercentile(some, [10, 50, 90]).tolist()
            for j, some in zip(columns, values, strict=True)
        }


@warmed_up(uses=("DetectorEnsemble",))
@validate_params(
    {
        "detector": [HasMethods(["score_samples", "explain"])],
        "n": [Interval(Integral, 1, None, closed="left")],
        "n_reasons": [Interval(Integral, 1, None, closed="left")],
    },
    prefer_skip_nested_validation=True,
)
def top_anomalies(
    detector: Any,
    X: Any,
    n: int = 10,
    *,
    n_reasons: int = 3,
    reference: Any = None,
    feature_names: Any = None,
) -> Anomalies:
    """List the `n` rows that a fitted detector finds strangest, and why.

    Parameters
    ----------
    detector : IsolationForest, DensityDetector, ReconstructionDetector or DetectorEnsemble
    X : array-like or sparse matrix of shape (n_samples, n_features)
    n : int, default=10
    n_reasons : int, default=3
        The most features to blame for a row. Those under a tenth of the first are left out.
    reference : array-like, optional
        The rows whose medians are the typical values; by default `X`. Give the fitted rows if `X`
        has only a few: with under seven, no typical values are reported.
    feature_names : sequence of str, optional
        By default, a frame's own.

    Returns
    -------
    anomalies : Anomalies

    Examples
    --------
    >>> from fastunsup import DensityDetector
    >>> X = [[1, 20], [2, 21], [3, 19], [2, 20], [1, 21], [3, 20], [2, 90]]
    >>> report = top_anomalies(DensityDetector().fit(X), X, feature_names=["items", "total"])
    >>> report[0].reasons[0][:3]
    ('total', 90.0, 20.0)
    """
    scores = detector.score_samples(X)
    rows = check_rows(X, accept_sparse=True, allow="nan").X
    usual = (
        rows
        if reference is None
        else check_rows(reference, accept_sparse=True, allow="nan", name="reference").X
    )
    names = column_names(X, rows.shape[1], feature_names)
    if usual.shape[1] != len(names) or (
        is_frame(X)
        and is_frame(reference)
        and list(frame_columns(reference)) != list(frame_columns(X))
    ):
        raise ValueError("reference must have the same columns as X, in the same order.")
    some = np.flatnonzero(
        scores <= np.partition(scores, min(n, len(scores)) - 1)[min(n, len(scores)) - 1]
    )
    worst = some[scores[some].argsort(kind="stable")[:n]]
    blames = detector.explain(take_rows(X, worst) if is_frame(X) else rows[worst])
    chosen = np.argsort(-blames, axis=1, kind="stable")[:, :n_reasons]
    deciles = _deciles(usual, np.unique(chosen))
    items = []
    labels = X.index[worst].tolist() if nw.dependencies.is_pandas_dataframe(X) else worst.tolist()
    for row, label, blame, features in zip(worst.tolist(), labels, blames, chosen, strict=True):
        kept = [j for j in features if j == features[0] or blame[j] > blame[features[0]] / 10 > 0]
        reasons = []
        for j in kept:
            value = float(rows[row, j])
            low, median, high = deciles[j]
            reasons.append(Reason(names[j], value, median, float(blame[j]), low <= value <= high))
        items.append(
            Anomaly(row, label, float(scores[row]), bool(scores[row] < detector.offset_), reasons)
        )
    return Anomalies(items)
