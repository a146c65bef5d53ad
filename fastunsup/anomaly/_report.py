"""The strangest rows, with the features to blame."""

import warnings
from collections import Counter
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
from .._data.columns import column_names, is_missing
from .._data.frames import frame_columns, is_frame, take_rows
from .._data.tables import contrasted, format_table, plain, readable, to_frame
from .._data.validation import check_rows
from ._categories import read_column
from ._tabular import TabularDetector

# Fewer rows than this say nothing of what is typical.
_MIN_ROWS = 7
# A category that this share of the rows have is not strange in itself.
_USUAL_SHARE = 0.1


class Reason(NamedTuple):
    feature: str
    value: Any  # a number or a category; NaN if it is missing
    typical: Any  # the median, or the commonest category; NaN if there were too few rows to tell
    blame: float  # from the detector's `explain`
    usual_alone: bool  # the value is among its column's middle 80%, so only the mix is strange

    def __str__(self) -> str:
        value, typical = contrasted(self.value, self.typical)
        remark = (
            "usual alone, but not with the rest" if self.usual_alone else f"typically {typical}"
        )
        return f"{plain(self.feature)} is {value}" + (
            "" if is_missing(self.typical) else f" ({remark})"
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
        mixed = {"label"} | {
            name for name in ("value", "typical") if set(map(type, columns[name])) - {float}
        }
        return to_frame(
            {
                name: np.fromiter(column, object) if name in mixed else np.array(column)
                for name, column in columns.items()
            },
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


def _read(detector: Any, X: Any, name: str) -> Any:
    if isinstance(detector, TabularDetector) and detector._categories:
        return detector._read_rows(X, name).X
    return check_rows(X, accept_sparse=True, allow="nan", name=name).X


def _categories_of(X: Any, reference: Any, position: int) -> list[tuple[Any, Any, bool]]:
    """Each row's category, the commonest one, and whether the row's is usual."""
    counts = Counter(read_column(reference, position).values.tolist())
    enough = counts.total() >= _MIN_ROWS
    typical = counts.most_common(1)[0][0] if enough else np.nan
    column = read_column(X, position)
    known = iter(column.values.tolist())
    values = [next(known) if has_value else np.nan for has_value in column.known]
    return [(v, typical, enough and counts[v] >= _USUAL_SHARE * counts.total()) for v in values]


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
    detector : estimator
        Any with `score_samples`, `explain` and `offset_`, such as `DetectorEnsemble`.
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
    rows = _read(detector, X, "X")
    usual = rows if reference is None else _read(detector, reference, "reference")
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
    coded = [some.column for some in getattr(detector, "_categories", ())]
    strangest = take_rows(X, worst) if is_frame(X) or coded else rows[worst]
    blames = detector.explain(strangest)
    chosen = np.argsort(-blames, axis=1, kind="stable")[:, :n_reasons]
    deciles = _deciles(usual, np.unique(chosen))
    categories = {
        j: _categories_of(strangest, X if reference is None else reference, j)
        for j in coded
        if j in chosen
    }
    items: list[Anomaly] = []
    labels = X.index[worst].tolist() if nw.dependencies.is_pandas_dataframe(X) else worst.tolist()
    for row, label, blame, features in zip(worst.tolist(), labels, blames, chosen, strict=True):
        kept = [j for j in features if j == features[0] or blame[j] > blame[features[0]] / 10 > 0]
        reasons = []
        for j in kept:
            if j in categories:
                value, typical, usual_alone = categories[j][len(items)]
            else:
                value = float(rows[row, j])
                low, typical, high = deciles[j]
                usual_alone = low <= value <= high
            reasons.append(Reason(names[j], value, typical, float(blame[j]), usual_alone))
        items.append(
            Anomaly(row, label, float(scores[row]), bool(scores[row] < detector.offset_), reasons)
        )
    return Anomalies(items)
