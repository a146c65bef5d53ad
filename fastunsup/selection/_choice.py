"""The criteria for a number of clusters, and what they say together."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastunsup_kernels.runtime import Array

from .._data.tables import format_table, readable, to_frame

# 1 where higher is better, and -1 where lower is. Inertia always falls, so its elbow stands for it.
DIRECTIONS = {
    "elbow": 1,
    "silhouette": 1,
    "calinski_harabasz": 1,
    "davies_bouldin": -1,
    "bic": -1,
    "aic": -1,
    "stability": 1,
}
# Stability is often near 1 for many counts: it objects only to one that is this much less stable.
_STABILITY_MARGIN = 0.1
# Silhouettes under this differ between counts by about as much as between starts.
_FAINT_SILHOUETTE = 0.05


def elbow_depths(candidates: Array, inertias: Array) -> Array:
    """How far each point lies under the line from the first to the last, both axes running 0 to 1.

    Satopää, Albrecht, Irwin and Raghavan, "Finding a kneedle in a haystack", 2011.
    """
    if len(candidates) < 3 or inertias[0] <= inertias[-1]:
        return np.full(len(candidates), np.nan)
    along = (candidates - candidates[0]) / (candidates[-1] - candidates[0])
    return (inertias[0] - inertias) / (inertias[0] - inertias[-1]) - along


def preferred(table: dict[str, Array], eligible: Any = True) -> dict[str, int]:
    """The best count by each criterion that has a value. Of equally good counts, the least.

    It is an `eligible` one, if any of those has a value.
    """
    votes = {}
    for name, direction in DIRECTIONS.items():
        if name in table and (known := ~np.isnan(table[name])).any():
            among = known & eligible if (known & eligible).any() else known
            votes[name] = int(table["k"][among][np.argmax(direction * table[name][among])])
    return votes


def caveats(
    table: dict[str, Array],
    criterion: str,
    eligible: Array,
    clustered: bool | None,
    n_rows: int,
    possible: range,
) -> list[str]:
    votes = preferred(table, eligible)
    counts = table["k"]
    notes = []
    best = votes[criterion]
    if clustered is None:
        notes.append("Whether the rows form clusters at all is not tested for a graph.")
    elif not clustered:
        notes.append(
            "The rows show no clusters: they split no better than structureless rows of the same "
            "shape. Segments may be only slices of one mass."
        )
    elif criterion == "silhouette" and np.nanmax(table[criterion]) < _FAINT_SILHOUETTE:
        notes.append(
            "Every silhouette is near zero, as is usual for words, so they hardly tell the counts "
            "apart: compare the stability too."
        )
    unsound = "only cuts off stray rows or fits a degenerate component"
    if not eligible[counts == best][0]:
        notes.append(f"Every count {unsound}: remove the strays, or try other counts.")
    elif (passed := preferred(table)[criterion]) != best:
        notes.append(f"{passed} scores better, but {unsound}.")
    if "stability" in votes:
        own, most = (table["stability"][counts == k][0] for k in (best, votes["stability"]))
        if not own < most - _STABILITY_MARGIN:
            votes["stability"] = best
    if others := [f"{name} prefers {k}" for name, k in votes.items() if k != best]:
        notes.append(f"The criteria disagree: {', '.join(others)}.")
    judged = counts[~np.isnan(table[criterion])]
    if best == judged[-1] < n_rows // 2 and best + 1 in possible:
        notes.append(f"{best} is at the end of the range: try larger counts.")
    elif best == judged[0] > (1 if criterion in ("bic", "aic") else 2) and best - 1 in possible:
        notes.append(f"{best} is at the end of the range: try smaller counts.")
    return notes


@dataclass(frozen=True, repr=False)
class Choice:
    """What `choose_k` returns. It prints as a table, with its notes.

    Attributes
    ----------
    best_k : int
    criterion : str
        The one that chose it.
    model : estimator
        Fitted with that count.
    labels : ndarray of shape (n_samples,)
        The model's cluster for each row.
    table : dict of ndarray
        "k", the rows in its "smallest" cluster, and each criterion that applies; NaN where one is
        not defined.
    preferred : dict
        The best count by each criterion.
    notes : list of str
        Whether there are no clusters, a count was passed over, the criteria disagree, the best is
        at an end of the range or has clusters of strays, or anything was left out or sampled.
    clustered : bool or None
        Whether the rows split better than structureless rows of the same shape. It is true of at
        most 1 in 20 uniform or Gaussian tables. None for a graph or a matrix of affinities.

    See Also
    --------
    choose_k : Makes one.
    """

    _uses = ("choose_k",)

    best_k: int
    criterion: str
    model: Any
    labels: Array
    table: dict[str, Array]
    preferred: dict[str, int]
    notes: list[str]
    clustered: bool | None

    def to_frame(self, backend: str = "pandas") -> Any:
        """Return `table` as a pandas or polars frame.

        Returns
        -------
        frame : pandas.DataFrame or polars.DataFrame
        """
        return to_frame(self.table, backend)

    def __repr__(self) -> str:
        lines = [
            [
                *("" if np.isnan(value) else readable(value) for value in line),
                "<- best" * bool(line[0] == self.best_k),
            ]
            for line in zip(*self.table.values(), strict=True)
        ]
        title = f"The best k by {self.criterion} is {self.best_k}."
        if self.clustered:
            title += " The rows form clusters."
        text = format_table(title, [*self.table, ""], lines)
        return "\n".join([*map(str.rstrip, text.splitlines()), *self.notes])
