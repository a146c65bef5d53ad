"""Exact nearest neighbours."""

from ._nearest import NearestNeighbors, kneighbors_graph, radius_neighbors_graph

__all__ = ["NearestNeighbors", "kneighbors_graph", "radius_neighbors_graph"]
