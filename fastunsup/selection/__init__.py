"""Choosing a number of clusters, and describing them."""

from ._choice import Choice
from ._describe import describe_clusters
from ._report import ClusterReport
from ._sweep import choose_k

__all__ = ["Choice", "ClusterReport", "choose_k", "describe_clusters"]
