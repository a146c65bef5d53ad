"""A description of clusters, as objects, as a frame and as text."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._data.tables import contrasted, plain, to_frame

_SHOWN_CLUSTERS = 30


def _as_column(values: list[Any]) -> Any:
    if len(set(map(type, values))) == 1 and not isinstance(values[0], tuple):
        return np.array(values)
    return np.fromiter(values, object, len(values))


class Trait(NamedTuple):
    feature: str
    category: Any  # None unless the feature is categorical
    inside: Any
    overall: Any
    strength: float  # negative if the cluster has less of it
    measure: str  # of `inside` and `overall`: "median", "mean" if the medians hide it, or "share"
    between: tuple[Any, Any] | None = None  # for a middle tier, the range that has those shares

    def __str__(self) -> str:
        name = plain(self.feature)
        if self.measure != "share":
            direction = "higher" if self.strength > 0 else "lower"
            inside, overall = contrasted(self.inside, self.overall)
            usually = "typically" if self.measure == "median" else "on average"
            return f"{name} is {direction}: {usually} {inside}, against {overall} overall"
        if self.between:
            low, high = contrasted(*self.between)
            subject = f"{name} is {low}" if low == high else f"{name} is between {low} and {high}"
        elif self.category is None:
            subject = f"{name} appears"
        else:
            subject = f"{name} is {plain(self.category)}"
        return f"{subject} in {self.inside:.0%} of rows, against {self.overall:.0%} overall"


class Cluster(NamedTuple):
    label: Any
    size: int
    share: float
    typical: dict[str, Any]
    traits: list[Trait]
    examples: list[int]  # positions
    example_labels: list[Any]  # in a pandas frame's index, or else the positions again


@dataclass(frozen=True, repr=False)
class ClusterReport:
    """What `describe_clusters` returns: clusters by label, which print as prose.

    Each has `label`, `size`, `share`, `typical` (a dict by feature), `traits`, `examples` (row
    positions) and `example_labels` (the same rows in a pandas frame's index). Each trait has
    `feature`, `category`, `inside`, `overall`, their `measure` ("median", "mean" or "share"),
    `strength`, and for a middle tier the range that it lies `between`. The strength is Cliff's
    delta, negative if the cluster has less; for sparse rows, it is the excess of the mean weight.

    See Also
    --------
    describe_clusters : Makes one.
    """

    _uses = ("describe_clusters",)

    _clusters: dict[Any, Cluster]

    def __len__(self) -> int:
        return len(self._clusters)

    def __iter__(self) -> Iterator[Cluster]:
        return iter(self._clusters.values())

    def __getitem__(self, label: Any) -> Cluster:
        return self._clusters[label]

    def __contains__(self, label: Any) -> bool:
        return label in list(self) if isinstance(label, Cluster) else label in self._clusters

    def to_frame(self, backend: str = "pandas") -> Any:
        """Return a pandas or polars frame: a line for each cluster, with its typical values.

        Returns
        -------
        frame : pandas.DataFrame or polars.DataFrame
        """
        columns = {
            "cluster": [cluster.label for cluster in self],
            "size": [cluster.size for cluster in self],
            "share": [cluster.share for cluster in self],
            "traits": ["; ".join(map(str, cluster.traits)) for cluster in self],
        }
        for feature in next(iter(self)).typical:
            name = feature
            while name in columns:
                name += "_"
            columns[name] = [cluster.typical[feature] for cluster in self]
        return to_frame({name: _as_column(values) for name, values in columns.items()}, backend)

    def __repr__(self) -> str:
        lines = []
        for cluster in sorted(self, key=lambda cluster: -cluster.size)[:_SHOWN_CLUSTERS]:
            title = "Noise" if cluster.label == -1 else f"Cluster {plain(cluster.label)}"
            lines.append(
                f"{title}: {cluster.size:,} row{'s' * (cluster.size > 1)} ({cluster.share:.1%})"
            )
            lines.extend([f"  {trait}" for trait in cluster.traits] or ["  nothing sets it apart"])
            if cluster.examples:
                where = "positions" if cluster.example_labels == cluster.examples else "index"
                named = ", ".join(
                    repr(e) if isinstance(e, str) else plain(e) for e in cluster.example_labels
                )
                lines.append(f"  for example, at {where} {named}")
        if len(self) > _SHOWN_CLUSTERS:
            lines.append(f"... and {len(self) - _SHOWN_CLUSTERS:,} smaller clusters")
        return "\n".join(lines)
