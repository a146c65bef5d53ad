"""Nearest neighbours, exact or to a stated recall."""

from .._base.mirror import scikit_learn_names
from ._density import KernelDensity
from ._duplicates import find_duplicates
from ._nearest import NearestNeighbors, kneighbors_graph, radius_neighbors_graph
from ._outlier_factor import LocalOutlierFactor
from ._transformers import KNeighborsTransformer, RadiusNeighborsTransformer

__all__ = [
    "KNeighborsTransformer",
    "KernelDensity",
    "LocalOutlierFactor",
    "NearestNeighbors",
    "RadiusNeighborsTransformer",
    "find_duplicates",
    "kneighbors_graph",
    "radius_neighbors_graph",
]
__getattr__ = scikit_learn_names(__name__)
