"""The minimum spanning tree that HDBSCAN and single linkage share."""

import numpy as np

from fastunsup_kernels.methods.density.spanning_tree import grow_spanning_tree
from fastunsup_kernels.methods.density.ties import first_of_parts
from fastunsup_kernels.methods.linkage.dendrogram import Edges, empty_edges
from fastunsup_kernels.neighbors.queries import Neighbors, nearest
from fastunsup_kernels.neighbors.search import ANY_ROW
from fastunsup_kernels.runtime import Array, require_memory

from .._base.progress import Task
from .index import Index

# Longer lists of neighbours spare searches later, which matters more with more features.
_MIN_LISTED = 4
_MAX_LISTED = 16
# For the edges, and for each row's part and its best edge.
_BYTES_PER_ROW = 60


def reachability_tree(
    index: Index, min_samples: int, alpha: float, task: Task, given_cores: Array | None = None
) -> tuple[Array, Edges]:
    """Each row's core distance, and the minimum spanning tree under mutual reachability.

    Where distances are unknown, a row with too few has an infinite core distance, and edges of
    infinite weight join the parts of the graph. `given_cores` replace those of `min_samples`.
    """
    min_samples = min_samples if given_cores is None else 1
    source = index.source()
    order = source.tree.order
    n, d = source.tree.rows.shape
    with task.step("core distances"):
        kept = min(_MIN_LISTED + (d or _MAX_LISTED), _MAX_LISTED, n)
        require_memory(n * (20 * kept + _BYTES_PER_ROW), f"A spanning tree of {n:,} rows")
        if found := index.scan(None, max(min_samples, kept)):
            parts = found.indices[:, :kept], found.squares[:, :kept], found.squares[:, -1]
            listed = Neighbors(*(part.take(order, axis=0) for part in parts))
        else:
            listed = nearest(source, max(min_samples, kept), kept)
        units = listed.kth if min_samples > kept else listed.distances[:, min_samples - 1].copy()
        positions = np.append(source.by_row(np.arange(n, dtype=np.int32)), np.int32(ANY_ROW))
        positions.take(listed.indices, out=listed.indices, mode="clip")
    # Dividing lengths by alpha ranks the edges as multiplying the core distances by it does.
    cores = source.to_distances(units) if given_cores is None else given_cores[order]
    units = units if alpha == 1 and given_cores is None else source.to_search_units(alpha * cores)
    edges = task.follow("spanning tree", grow_spanning_tree(source, listed, units))
    ends, weights = edges or empty_edges(1)
    levels = source.to_distances(weights)
    if alpha != 1:
        levels = np.where(
            weights > units[ends].max(axis=1), levels / alpha, cores[ends].max(axis=1)
        )
    if len(ends) < n - 1:
        firsts = np.unique(first_of_parts(ends, n))
        ends = np.vstack([ends, np.column_stack([firsts[:-1], firsts[1:]])])
        levels = np.append(levels, np.full(len(firsts) - 1, np.inf))
    return source.by_row(cores), Edges(order[ends], levels)
