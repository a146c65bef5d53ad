"""A sparse stand-in for all distances, on which a spanning tree takes near linear time."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._base.progress import SILENT, Task
from .._data.validation import ValidatedArray
from .._distance.metric import PRECOMPUTED_DISTANCE
from .index import Index
from .spanning_tree import reachability_tree

# The neighbour graph leaves clusters apart, or joins them only through a remote row. The exact
# spanning tree of this many rows, and of one from each part, joins them at about the right level.
_SAMPLE = 4096
# Stands for a distance of zero while SciPy would drop it.
_TINY = np.finfo(float).smallest_subnormal


def sketch_distances(index: Index, k: int, task: Task) -> Index:
    """An index of the true distances to each row's `k` neighbours, and along links between them."""
    n = index.size
    indices, distances = index.neighbors(None, k, task)
    entries = np.maximum(distances, _TINY).ravel(), indices.ravel(), np.arange(n + 1) * k
    graph = sparse.csr_array(entries, (n, n))
    graph.sort_indices()
    parts = connected_components(graph, directed=False)[1]
    densest_first = distances[:, -1].argsort(kind="stable")
    sample = np.union1d(
        densest_first[np.unique(parts[densest_first], return_index=True)[1]],
        np.random.default_rng(0).choice(n, min(_SAMPLE, n), replace=False),
    )
    ends, lengths = reachability_tree(Index(index.rows.take(sample), index.metric), 1, 1, SILENT)[1]
    graph = graph.maximum(sparse.csr_array((np.maximum(lengths, _TINY), sample[ends].T), (n, n)))
    graph = graph.maximum(graph.T)
    graph.data[graph.data == _TINY] = 0
    return Index(ValidatedArray(graph, float(graph.data.max())), PRECOMPUTED_DISTANCE)
