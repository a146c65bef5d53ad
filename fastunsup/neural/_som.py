"""The batch map. Kohonen, "Essentials of the self-organizing map", 2013."""

from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from fastunsup_kernels.k_means.sums import portable, sum_by_label
from fastunsup_kernels.methods.fitted.stages import Stages
from fastunsup_kernels.runtime import Array, require_memory

from .._base.blas import blas_threads
from .._base.estimator import fit_method
from .._base.fields import COUNT, FLAG, LABELS, Floats, Record, Sizes, Whole, require
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import NARROW, WIDE, exercise, sample_rows
from .._data.blocks import Rows, mean_and_weight, row_wise, training_rows
from .._data.draws import random_rows
from .._data.points import Points
from .._data.validation import ValidatedArray, check_magnitude, check_rows
from .._distance.matrix import distance_matrix
from .._distance.metric import EUCLIDEAN_DISTANCE
from .._linalg.axes import Request, find_axes
from .._mixins.compiled import Compilable, state_of_centers
from .._mixins.transformer import Reducer
from .._search.index import Index
from ._grid import Grid


def _totals(points: Points, nodes: Array) -> Array:
    """For each node, the sum of the rows that are nearest to it, and then their weight."""
    sums = sum_by_label(points.X, points.weights, points.nearest(nodes), len(nodes))
    return portable(sums, nodes.shape[1]).sum(axis=1)[:, :-1]


class SelfOrganizingMap(Reducer, Compilable):
    """Drape a grid of nodes over the rows, so that adjacent nodes stand for similar rows.

    In each epoch every row finds its nearest node, and every node moves to the mean of the rows
    that chose nodes near it on the grid. Distances are Euclidean, so scale the columns first.

    Parameters
    ----------
    shape : (int, int), default=(10, 10)
        The grid's rows and columns. Node ``i`` is at ``divmod(i, columns)``.
    max_iter : int, default=20
        The number of epochs.
    topology : {"rectangular", "hexagonal"}, default="rectangular"
    sigma : float, optional
        The width of a neighbourhood in the first epoch, in nodes. By default, a third of the
        grid's longer side.
    final_sigma : float, default=0.8
        Its width in the last. Less fits the rows more closely, and keeps less of their order.
    init : {"pca", "random"} or array-like of shape (rows, columns, n_features), default="pca"
        Start on the plane of the first two principal components, or from random rows.
    verbose : int, default=0
    random_state : int or RandomState, optional
        For ``init="random"``.

    Attributes
    ----------
    weights_ : ndarray of shape (rows, columns, n_features)
    positions_ : ndarray of shape (rows * columns, 2)
        Each node's x and y on the grid.
    labels_ : ndarray of shape (n_samples,)
        The node of each row in the last call of `fit` or `partial_fit`.
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    KMeans : Centres without a grid.
    UMAP : A picture in which each row has its own place.

    References
    ----------
    Kohonen, "Essentials of the self-organizing map", 2013.

    Examples
    --------
    >>> X = np.linspace(0, 1, 100)[:, None]
    >>> model = SelfOrganizingMap((1, 5)).fit(X)
    >>> model.predict([[0], [0.5], [1]]), model.topographic_error(X)
    (array([0, 2, 4], dtype=int32), 0.0)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "shape": ["array-like"],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "topology": [StrOptions({"rectangular", "hexagonal"})],
        "sigma": [Interval(Real, 1e-3, None, closed="left"), None],
        "final_sigma": [Interval(Real, 1e-3, None, closed="left")],
        "init": [StrOptions({"pca", "random"}), "array-like"],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
    }
    _saved = Schema(
        optional="labels_",
        _grid=Record(Grid, rows=Whole("r"), columns=Whole("c"), hexagonal=FLAG),
        weights_=Floats("r c d"),
        positions_=Floats("g 2"),
        _past=Floats("g d+1").held_as("_past_totals"),
        labels_=LABELS,
        n_iter_=COUNT,
    )
    _uses = ("PCA",)

    def __init__(
        self,
        shape: Any = (10, 10),
        *,
        max_iter: int = 20,
        topology: str = "rectangular",
        sigma: float | None = None,
        final_sigma: float = 0.8,
        init: Any = "pca",
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.shape = shape
        self.max_iter = max_iter
        self.topology = topology
        self.sigma = sigma
        self.final_sigma = final_sigma
        self.init = init
        self.verbose = verbose
        self.random_state = random_state

    @property
    def _n_features_out(self) -> int:
        return len(self.positions_)

    def _make_grid(self, d: int) -> Grid:
        sides = np.asarray(self.shape)
        if sides.shape != (2,) or sides.dtype.kind not in "iu" or sides.min() < 1:
            raise ValueError(f"shape must be two whole numbers from 1, got {self.shape!r}.")
        rows, columns = sides.tolist()
        require_memory(
            64 * rows * columns * (d + 8) + 32 * max(rows, columns) ** 2,
            f"A map of shape {rows, columns}",
        )
        return Grid(rows, columns, self.topology == "hexagonal")

    def _first_nodes(self, points: Rows, grid: Grid) -> Array:
        count = grid.rows * grid.columns
        n, d = points.shape
        if not isinstance(self.init, str):
            if np.shape(self.init) != (grid.rows, grid.columns, d):
                raise ValueError(
                    f"init must have shape {grid.rows, grid.columns, d}, got {np.shape(self.init)}."
                )
            nodes, largest = check_rows(np.reshape(self.init, (count, d)), name="init")
            check_magnitude(max(largest, points.largest))
            return nodes
        if self.init == "random":
            random = check_random_state(self.random_state)
            return points.take(np.resize(random_rows(points, min(count, n), random), count))
        axes = find_axes(points, Request(min(2, n, d)))
        places = grid.positions() - grid.positions().mean(axis=0)
        places = places[:, :: 1 if grid.columns >= grid.rows else -1][:, : len(axes.squares)]
        spreads = np.sqrt(axes.squares / points.total_weight) / places.std(axis=0).clip(1e-9)
        return axes.summary.mean + np.einsum("ik,kj->ij", places * spreads, axes.components)

    def _move(self, nodes: Array, totals: Array, sigma: float) -> Array:
        """A node that no row's neighbourhood reaches stays where it is."""
        with blas_threads():
            smooth = self._grid.smooth(totals, sigma)
        reached = smooth[:, -1:] > 1e-100 * totals[:, -1].max()
        return np.divide(
            smooth[:, :-1], smooth[:, -1:], out=nodes.copy(), where=reached, casting="same_kind"
        )

    def _learn(self, X: Any, sample_weight: Any, resume: bool) -> Self:
        dtype = self.weights_.dtype if resume else np.float32
        points = training_rows(
            self, X, sample_weight, reset=not resume, min_dtype=dtype, accept_sparse=True
        )
        grid = self._make_grid(points.shape[1])
        if resume and grid != self._grid:
            raise ValueError("shape and topology cannot change between calls of partial_fit.")
        check_magnitude(points.largest)
        first = self.sigma or max(grid.rows / 3, grid.columns / 3, self.final_sigma)
        sigmas = np.geomspace(self.final_sigma, first, 1 if resume else self.max_iter)[::-1]
        self._grid: Grid = grid
        task = Task.of_fit(self, len(sigmas), X, sample_weight)
        past = self._past_totals if resume else 0
        nodes = (self._nodes().X if resume else self._first_nodes(points, grid)).astype(
            points.dtype
        )
        for epoch, sigma in enumerate(sigmas, 1):
            step = task.begin("epoch")
            totals = past + points.total(_totals, nodes)
            nodes = self._move(nodes, totals, sigma)
            if step.end(partial("Epoch {}, sigma {:.3g}.".format, epoch, sigma)):
                break
        self._past_totals: Array = totals
        self.weights_: Array = nodes.reshape(grid.rows, grid.columns, -1)
        self.positions_ = grid.positions()
        self.labels_ = points.nearest(nodes) if isinstance(points, Points) else self.predict(X)
        self.n_iter_: int = epoch + (self.n_iter_ if resume else 0)
        task.end(model=dict)
        return self

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Train a new map on the rows of `X`.

        Returns
        -------
        self
        """
        return self._learn(X, sample_weight, False)

    @fit_method
    def partial_fit(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train on a first batch as `fit` does. Later ones join the means, at `final_sigma`.

        Returns
        -------
        self
        """
        return self._learn(X, sample_weight, hasattr(self, "weights_"))

    def fit_predict(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Array:
        """Fit, and return the node of each row.

        Returns
        -------
        nodes : ndarray of shape (n_samples,)
            Numbered along the grid's rows.
        """
        return self.fit(X, sample_weight=sample_weight).labels_

    def _nodes(self) -> ValidatedArray:
        """Checked at each use, because users assign their own."""
        self._require_fitted("weights_")
        shape = self._grid.rows, self._grid.columns, self.n_features_in_
        if self.weights_.shape != shape:
            raise ValueError(f"weights_ has shape {self.weights_.shape}, but the map has {shape}.")
        return check_rows(self.weights_.reshape(-1, shape[2]), name="weights_")

    def _rows_and_nodes(self, X: Any) -> tuple[ValidatedArray, ValidatedArray]:
        return self._check_rows(X), self._nodes()

    @row_wise
    def predict(self, X: ArrayLike) -> Array:
        """Return each row's nearest node.

        Returns
        -------
        nodes : ndarray of shape (n_samples,)
            Numbered along the grid's rows.
        """
        points, nodes = Points.for_predict(*self._rows_and_nodes(X))
        return points.nearest(nodes)

    @row_wise
    def transform(self, X: ArrayLike) -> Array:
        """Return the distance from each row to each node.

        Returns
        -------
        distances : ndarray of shape (n_samples, n_nodes)
        """
        return distance_matrix(*self._rows_and_nodes(X)).computed()

    @row_wise
    def _distances(self, X: Any) -> Array:
        points, nodes = Points.for_predict(*self._rows_and_nodes(X))
        return np.sqrt(points.costs(nodes))

    def quantization_error(self, X: ArrayLike) -> float:
        """Return the mean distance from a row to its nearest node.

        Returns
        -------
        error : float
        """
        return mean_and_weight(self._distances(X))[0]

    @row_wise
    def _is_torn(self, X: Any) -> Array:
        rows, nodes = self._rows_and_nodes(X)
        pairs = Index(nodes).neighbors(rows, min(2, len(nodes.X)))[0]
        return ~self._grid.adjacent(pairs[:, 0], pairs[:, -1])

    def topographic_error(self, X: ArrayLike) -> float:
        """Return the share of rows whose two nearest nodes do not touch, even at a corner.

        Returns
        -------
        error : float
        """
        return mean_and_weight(self._is_torn(X))[0]

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Return the negative `quantization_error`: higher is better.

        Returns
        -------
        score : float
        """
        return -self.quantization_error(X)

    def u_matrix(self) -> Array:
        """Return each node's mean distance to those that it touches. Ridges part clusters.

        Returns
        -------
        distances : ndarray in the grid's shape
        """
        nodes = self._nodes().X
        first, second = self._grid.edges()
        lengths = np.linalg.norm(np.subtract(nodes[first], nodes[second], dtype=float), axis=1)
        means = np.bincount(first, lengths, len(nodes)) / np.bincount(
            first, minlength=len(nodes)
        ).clip(1)
        return means.reshape(self.weights_.shape[:2])

    def _compiled_state(self, stages: Stages) -> Any:
        return state_of_centers(stages, self._nodes(), EUCLIDEAN_DISTANCE)

    def _restore(self, sizes: Sizes) -> None:
        require(sizes["g"] == sizes["r"] * sizes["c"], "has nodes that do not fill its grid.")

    @classmethod
    def _warm_up(cls) -> None:
        for d in NARROW, WIDE:
            exercise(cls(max_iter=1), sample_rows(d=d))
