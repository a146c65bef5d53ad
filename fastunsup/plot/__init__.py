"""Pictures of results, on matplotlib: ``pip install "fastunsup[plot]"``.

Each function draws on `ax`, by default that of a new figure, and returns it.
"""

from ._condensed import condensed_tree
from ._curves import criteria, explained_variance, k_distance, silhouettes
from ._findings import explanation, rules
from ._maps import component_planes, u_matrix
from ._points import mixture, scatter
from ._trees import dendrogram, heatmap

__all__ = [
    "component_planes",
    "condensed_tree",
    "criteria",
    "dendrogram",
    "explained_variance",
    "explanation",
    "heatmap",
    "k_distance",
    "mixture",
    "rules",
    "scatter",
    "silhouettes",
    "u_matrix",
]
