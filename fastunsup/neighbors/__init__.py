"""Nearest neighbours, exact or to a stated recall."""

from ._duplicates import find_duplicates
from ._nearest import NearestNeighbors, kneighbors_graph, radius_neighbors_graph
from ._transformers import KNeighborsTransformer, RadiusNeighborsTransformer

__all__ = [
    "KNeighborsTransformer",
    "NearestNeighbors",
    "RadiusNeighborsTransformer",
    "find_duplicates",
    "kneighbors_graph",
    "radius_neighbors_graph",
]
