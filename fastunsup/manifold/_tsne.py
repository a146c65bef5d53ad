"""t-SNE. van der Maaten and Hinton, "Visualizing data using t-SNE", 2008."""

import math
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from fastunsup_kernels.blocks.distance.sparse import Csr
from fastunsup_kernels.blocks.magnitude import LARGEST_SINGLE, largest_magnitude
from fastunsup_kernels.methods.layout.affinities import calibrated_weights
from fastunsup_kernels.methods.layout.tsne import (
    Cells,
    Forces,
    fitted_cells,
    new_cells,
    new_state,
    place,
    take_step,
)
from fastunsup_kernels.runtime import Array, read_only

from .._base.fields import COUNT, REAL, SCORE, Sizes
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._data.validation import ValidatedArray
from .._search.fuzzy import as_graph, graph_of_lists, linked_rows, related_neighbors
from ._embedding import EMBEDDING_FIELDS, MIN_RENUMBERED, Embedding, among, with_isolated_rows

_EXAGGERATED_STEPS = 250
_STEPS_PER_CHECK = 50
# A new row follows fewer neighbours, or it would settle between clusters.
_NEW_ROW_PERPLEXITY = 5


def conditional_weights(distances: Array, perplexity: float, related: Array | None = None) -> Array:
    """For each row, Gaussian weights of its neighbours that have this perplexity."""
    relative = distances / (distances[:, -1:] + (distances[:, -1:] == 0))
    weights = calibrated_weights(relative**2 - relative[:, :1] ** 2, math.log(perplexity), True)
    if related is not None:
        padded = ~related[:, -1]
        kept = weights[padded] * related[padded]
        totals = kept.sum(axis=1, keepdims=True)
        weights[padded] = kept / np.where(totals > 0, totals, 1)
    return weights


def joint_probabilities(
    indices: Array, distances: Array, perplexity: float, related: Array | None = None
) -> Any:
    # Squaring would make a negative distance a large one. A metric's rounding may pass.
    if distances[:, 0].min() < -1e-6 * distances[:, -1].max(initial=0):
        raise ValueError("The metric returned negative distances.")
    P = graph_of_lists(indices, conditional_weights(distances, perplexity, related))
    P = P + P.T
    P.data /= 2 * (len(indices) if related is None else np.count_nonzero(related[:, 0]))
    return P


class TSNE(Embedding):
    """Draw rows as points in the plane, so that near rows stay near.

    Distances between the clusters of the picture, and their sizes, mean little. Rows that have
    nothing in common with any other, such as empty documents under "cosine", are set aside in the
    picture's upper corner, unless all pairs are weighed.

    Parameters
    ----------
    n_components : int, default=2
        At most 3, unless `method` is "exact".
    perplexity : float, default=30
        About how many neighbours each row attends to. It must be less than the number of rows.
    early_exaggeration : float, default=12
        How much harder neighbours pull in the first 250 iterations.
    learning_rate : float or "auto", default="auto"
        "auto" is ``max(n_samples / early_exaggeration / 4, 50)``.
    max_iter : int, default=1000
    n_iter_without_progress : int, default=300
    min_grad_norm : float, default=1e-7
        Two reasons to stop sooner, checked every 50 iterations.
    metric : str or callable, default="euclidean"
        As for `NearestNeighbors`.
    metric_params : dict, optional
    init : {"pca", "random"} or array-like of shape (n_samples, n_components), default="pca"
    method : {"barnes_hut", "exact"}, default="barnes_hut"
        "exact" weighs all pairs, in quadratic time and memory.
    angle : float, default=0.5
        A cell that spans a smaller angle repels as one point. Less is slower and more accurate.
        From 0.4, two components use interpolation on a mesh wherever that is quicker.
    neighbors : {"auto", "exact", "approximate"}, default="auto"
        How to find the neighbours. "approximate" finds at least 95% of them, in `transform` too.
        "auto" does so from 65,000 rows, where that is quicker, and is otherwise exact.
    verbose : int, default=0
    random_state : int or RandomState, optional
    n_jobs : int, optional
        The most threads; by default all. It does not change the result.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
    neighbors_ : {"exact", "approximate"}
    kl_divergence_, learning_rate_ : float
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    UMAP : Another picture of the same neighbourhoods.
    trustworthiness : Scores a picture.

    References
    ----------
    van der Maaten and Hinton, "Visualizing data using t-SNE", 2008.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 9)) + np.repeat([[0], [9]], 100, axis=0)
    >>> model = TSNE(random_state=0).fit(X)
    >>> model.embedding_.shape, model.neighbors_, model.transform(X[:3]).shape
    ((200, 2), 'exact', (3, 2))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Embedding._parameter_constraints,
        "perplexity": [Interval(Real, 0, None, closed="neither")],
        "early_exaggeration": [Interval(Real, 1, None, closed="left")],
        "learning_rate": [StrOptions({"auto"}), Interval(Real, 0, None, closed="neither")],
        "max_iter": [Interval(Integral, _EXAGGERATED_STEPS, None, closed="left")],
        "n_iter_without_progress": [Interval(Integral, -1, None, closed="left")],
        "min_grad_norm": [Interval(Real, 0, None, closed="left")],
        "metric_params": [dict, None],
        "init": [StrOptions({"pca", "random"}), "array-like"],
        "method": [StrOptions({"barnes_hut", "exact"})],
        "angle": [Interval(Real, 0, 1, closed="both")],
    }
    _saved = Schema(
        derived="_cells",
        **EMBEDDING_FIELDS,
        learning_rate_=REAL,
        kl_divergence_=SCORE,
        n_iter_=COUNT,
    )

    def __init__(
        self,
        n_components: int = 2,
        *,
        perplexity: float = 30.0,
        early_exaggeration: float = 12.0,
        learning_rate: Any = "auto",
        max_iter: int = 1000,
        n_iter_without_progress: int = 300,
        min_grad_norm: float = 1e-7,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        init: Any = "pca",
        method: str = "barnes_hut",
        angle: float = 0.5,
        neighbors: str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.perplexity = perplexity
        self.early_exaggeration = early_exaggeration
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.n_iter_without_progress = n_iter_without_progress
        self.min_grad_norm = min_grad_norm
        self.metric = metric
        self.metric_params = metric_params
        self.init = init
        self.method = method
        self.angle = angle
        self.neighbors = neighbors
        self.verbose = verbose
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def _angle(self) -> float:
        return 0.0 if self.method == "exact" else self.angle

    def _descend(self, Y: Array, forces: Forces, first: int, task: Task) -> bool:
        """Run the early phase, from 0, or the late one. Returns whether a callback stopped it."""
        stop = self.max_iter
        exaggeration = 1.0
        momentum = 0.8
        patience = self.n_iter_without_progress
        if not first:
            stop = _EXAGGERATED_STEPS
            exaggeration = self.early_exaggeration
            momentum = 0.5
            patience = _EXAGGERATED_STEPS
        state = new_state(Y)
        best = math.inf
        best_step = first
        for i in range(first, stop):
            step = task.begin("iteration")
            checked = (i + 1) % _STEPS_PER_CHECK == 0
            cost = forces.update(Y, checked)
            factors = float(forces.factor * exaggeration), forces.factor / forces.total
            square = take_step(
                Y, forces.pulls, forces.pushes, factors, self.learning_rate_, momentum, state
            )
            if not largest_magnitude(read_only(Y)) < LARGEST_SINGLE:
                raise ValueError("The layout diverged: lower learning_rate.")
            self.n_iter_ = i
            if step.end(
                partial("Iteration {}, divergence {:.5f}.".format, i + 1, cost) if checked else None
            ):
                return True
            if checked and cost < best:
                best = cost
                best_step = i
            if checked and (
                i - best_step > max(patience, 0) or math.sqrt(square) <= self.min_grad_norm
            ):
                break
        return False

    def _probabilities(self, k: int, random: Any, task: Task) -> tuple[Any, Array]:
        """The joint probabilities among the rows that are linked to any other, and those rows."""
        indices, distances = self._neighbor_lists(k, random, task)
        related = related_neighbors(self._index, None, distances)
        linked = linked_rows(indices, related)
        P = joint_probabilities(indices, distances, self.perplexity, related)
        return among(P, linked)

    def _lay_out(self, rows: ValidatedArray, y: Any, random: Any, task: Task) -> Array:
        n = rows.X.shape[0]
        exact = self.method == "exact"
        if self.perplexity >= n:
            raise ValueError(f"perplexity ({self.perplexity}) must be less than n_samples ({n})")
        if self.n_components > 3 and not exact:
            raise ValueError("n_components must be at most 3, unless method='exact'.")
        Y = self._first_layout(rows, random, self.init) * (
            1e-4 if isinstance(self.init, str) else 1
        )
        Y = Y.astype(np.float32)
        k = n - 1 if exact else min(n - 1, int(3 * self.perplexity + 1))
        P, linked = self._probabilities(k, random, task)
        Y = Y[linked]
        n = len(linked)
        automatic = max(n / self.early_exaggeration / 4, 50)
        self.learning_rate_: float = float(
            automatic if self.learning_rate == "auto" else self.learning_rate
        )
        steps = task.begin("layout", self.max_iter)
        order = np.arange(n)
        forces = Forces(Csr.of(P), self.n_components, self._angle)
        if not self._descend(Y, forces, 0, steps):
            if n >= MIN_RENUMBERED:
                order = new_cells(Y).order
                Y = Y[order]
                P = P[order]
                P.indices = order.argsort().astype(np.int32)[P.indices]
                forces = Forces(Csr.of(P), self.n_components, self._angle)
            self._descend(Y, forces, self.n_iter_ + 1, steps)
        steps.end()
        self.kl_divergence_, Y = forces.update(Y, True), Y[order.argsort()]
        Y = with_isolated_rows(Y, linked, rows.X.shape[0])
        self._cells: Cells = fitted_cells(Y)
        return Y

    @property
    def _new_row_neighbors(self) -> int:
        return int(3 * min(self.perplexity, _NEW_ROW_PERPLEXITY) + 1)

    def _place(self, indices: Array, distances: Array, related: Array | None) -> Array:
        perplexity = min(self.perplexity, _NEW_ROW_PERPLEXITY)
        graph = as_graph(indices, conditional_weights(distances, perplexity, related))
        return place(graph, self._cells, self._angle, self._points)

    def _restore(self, sizes: Sizes) -> None:
        self._cells = fitted_cells(self._points)

    @classmethod
    def _warm_up(cls) -> None:
        cls._warm_up_layouts({"method": "exact"}, perplexity=5, max_iter=_EXAGGERATED_STEPS)
