"""Spreading labels over the graph of neighbours. Zhou, Bousquet, Lal et al., 2004."""

import numpy as np

from fastunsup_kernels.blocks.linear.project import sparse_product
from fastunsup_kernels.runtime import Array, require_memory

from .._data.targets import UNKNOWN
from .._data.validation import ValidatedArray
from .._distance.metric import ResolvedMetric
from .._search.fuzzy import fuzzy_graph, related_neighbors
from .._search.index import Index

# The share of a label that goes on at each step. Nearer 1, labels reach farther, in more
# iterations.
_ALPHA = 0.9
# A row counts as reached if what it gets is ten times the solver's relative tolerance.
_TOLERANCE = 1e-10
_MAX_ITERATIONS = 200


class LabelGraph:
    def __init__(self, rows: ValidatedArray, n_neighbors: int, metric: ResolvedMetric) -> None:
        k = min(n_neighbors, rows.X.shape[0] - 1)
        index = Index(rows, metric)
        indices, distances = index.neighbors(None, k)
        related = related_neighbors(index, None, distances)
        graph = fuzzy_graph(indices, distances, related).astype(np.float64)
        degrees = graph.sum(axis=1)
        self._roots = np.sqrt(np.where(degrees > 0, degrees, 1))
        graph.data *= _ALPHA / (
            self._roots.repeat(np.diff(graph.indptr)) * self._roots[graph.indices]
        )
        self._graph = graph

    def _solve(self, B: Array) -> Array:
        """``(I - graph) @ F = B`` by conjugate gradients, for all columns at once."""

        def dots(U: Array, V: Array) -> Array:
            return np.einsum("ij,ij->j", U, V) + 1e-300

        F = np.zeros_like(B)
        residual = B.copy()
        direction = B.copy()
        image = np.empty_like(B)
        first = square = dots(B, B)
        for _ in range(_MAX_ITERATIONS):
            sparse_product(self._graph, direction, self._roots, np.zeros(B.shape[1]), image)
            np.subtract(direction, image, out=image)
            step = square / dots(direction, image)
            F += step * direction
            residual -= step * image
            last = square
            square = dots(residual, residual)
            if (square <= _TOLERANCE**2 * first + 1e-290).all():
                break
            direction *= square / last
            direction += residual
        return F

    def spread(self, codes: Array, n_classes: int) -> Array:
        """Each row's class, or `UNKNOWN` if no label reaches it.

        Each class's total is then set (Zhu, Ghahramani and Lafferty, 2003), halfway between its
        share of the labels and an equal share, so that central labels do not flood the graph.
        """
        require_memory(56 * len(codes) * n_classes, f"Spreading {n_classes:,} classes")
        known = np.flatnonzero(codes != UNKNOWN)
        seeds = np.zeros((len(codes), n_classes))
        seeds[known, codes[known]] = 1 / self._roots[known]
        amounts = np.maximum(self._solve(seeds), 0) / self._roots[:, None]
        reached = amounts.max(axis=1) > 10 * _TOLERANCE * amounts.max()
        shares = np.bincount(codes[known], minlength=n_classes) / len(known) + 1 / n_classes
        return np.where(
            reached, (amounts * (shares / amounts.sum(axis=0).clip(1e-300))).argmax(axis=1), UNKNOWN
        )
