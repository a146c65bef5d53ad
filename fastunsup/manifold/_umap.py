"""UMAP. McInnes, Healy and Melville, "Uniform manifold approximation and projection", 2018."""

from functools import lru_cache
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, sparse
from scipy.sparse.csgraph import connected_components

from fastunsup_kernels.blocks.distance.sparse import Csr
from fastunsup_kernels.methods.layout.umap import ForceParameters, optimize_layout
from fastunsup_kernels.runtime import Array, limit_threads, read_only, require_memory

from .._base.fields import COUNT, Of, Record
from .._base.progress import SILENT, Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._data.blocks import row_wise
from .._data.fields import Matrix
from .._data.validation import ValidatedArray, check_rows, densified
from .._distance.metric import ResolvedMetric, resolve_metric
from .._distance.precomputed import read_with_unknown
from .._linalg.laplacian import eigenmap
from .._search.fuzzy import as_graph, fuzzy_graph, linked_rows, memberships, related_neighbors
from .._search.index import Index
from ._embedding import EMBEDDING_FIELDS, Embedding, among, with_isolated_rows
from ._given_neighbors import read_neighbors
from ._supervision import supervised

# New rows start near their places, so they take fewer and shorter steps.
_NEW_ROW_EPOCHS = 50
_NEW_ROW_RATE = 0.1
# So many times a row's farthest known neighbour, a distance adds nothing to its weights.
_FAR = 1e3


@lru_cache
def _curve(spread: float, min_dist: float) -> tuple[float, float]:
    """The `a` and `b` of the curve nearest to one that is 1 up to `min_dist` and then decays."""
    x = np.linspace(0, 3, 300)
    target = np.exp(np.minimum(min_dist / spread - x, 0))
    a, b = optimize.least_squares(
        lambda p: 1 / (1 + p[0] * x ** (2 * p[1])) - target, [1, 1], bounds=(1e-3, np.inf)
    ).x
    return float(a / spread ** (2 * b)), float(b)


def _roots(rows: ValidatedArray) -> ValidatedArray:
    if rows.X.min() < 0:
        raise ValueError("Negative values in data: metric='hellinger' needs counts or shares.")
    X = rows.X.sqrt() if sparse.issparse(rows.X) else read_only(np.sqrt(rows.X))
    return ValidatedArray(X, rows.largest**0.5)


def _without_unknown(
    distances: Array, related: Array | None, largest: float
) -> tuple[Array, Array | None]:
    """Distances beyond the `largest` are unknown. They become unrelated, and merely far."""
    known = distances <= largest
    if known.all():
        return distances, related
    if not known.any():
        return np.ones_like(distances), known
    far = _FAR * distances.max(axis=1, keepdims=True, where=known, initial=0)
    return np.where(
        known, distances, far + (far == 0)
    ), known if related is None else known & related


class UMAP(Embedding):
    """Draw rows as points in a few dimensions, so that near rows stay near.

    One seed gives the same picture on any number of threads, and uses them all. Rows that have
    nothing in common with any other, such as empty documents under "cosine", are set aside in the
    picture's upper corner.

    Given `y`, `fit` also draws rows of one class, or of like values, together. Such a picture shows
    classes apart even if the features cannot tell them apart.

    Parameters
    ----------
    n_neighbors : int, default=15
        The size of a neighbourhood, counting the row itself. Larger ones show broader structure.
    n_components : int, default=2
        At most 100.
    metric : str or callable, default="euclidean"
        As for `NearestNeighbors`, or "hellinger" for counts. A dense precomputed matrix may hold
        infinity for pairs that are not to be linked.
    metric_kwds : dict, optional
    n_epochs : int, optional
        By default 500, or 200 for more than 10,000 rows.
    learning_rate : float, default=1
    init : {"spectral", "pca", "random"} or array-like, default="spectral"
        If the graph falls into parts, "spectral" is "pca", or "random" for precomputed distances.
    min_dist : float, default=0.1
    spread : float, default=1
        How tightly neighbours pack, and the scale on which they spread beyond that.
    set_op_mix_ratio : float, default=1
        1 links two rows if either lists the other, and 0 only if both do.
    local_connectivity : float, default=1
        How many of each row's neighbours count fully.
    repulsion_strength : float, default=1
    negative_sample_rate : int, default=5
        How many random rows repel for each neighbour that attracts.
    a, b : float, optional
        Together, they replace `min_dist` and `spread`.
    neighbors : {"auto", "exact", "approximate"}, default="auto"
        How to find the neighbours. "approximate" finds at least 95% of them, in `transform` too.
        "auto" does so from 65,000 rows, where that is quicker, and is otherwise exact.
    target_metric : str or callable, default="auto"
        "categorical" reads `y` as classes, with -1 or a missing value for a row that has none. Any
        other metric reads it as numbers. "auto" is Euclidean if `y` has fractions, several
        columns, or more distinct numbers than half the rows, and otherwise "categorical". Numbers
        may not be missing.
    target_weight : float, default=0.5
        From 0 to 1: how much `y` counts. Classes still count at 0. From about 0.25 a numeric `y`
        overrides the features, so try 0.1 for a blend.
    target_n_neighbors : int, default=-1
        For a numeric `y`; by default `n_neighbors`.
    precomputed_knn : tuple (indices, distances), optional
        Arrays with each row's nearest rows under `metric`, in place of the search. A row may list
        itself, and -1 marks a neighbour that was not found. Any third entry is not used.
    low_memory : bool, default=True
        Has no effect.
    verbose : int, default=0
    random_state : int or RandomState, optional
    n_jobs : int, optional
        The most threads; by default all.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
    graph_ : sparse array of shape (n_samples, n_samples)
        How strongly each pair of rows is linked, from 0 to 1.
    neighbors_ : {"exact", "approximate", "precomputed"}
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    TSNE : Another picture of the same neighbourhoods.
    trustworthiness : Scores a picture.

    References
    ----------
    McInnes, Healy and Melville, "UMAP: uniform manifold approximation and projection for dimension
    reduction", 2018.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 9)) + np.repeat([[0], [9]], 100, axis=0)
    >>> UMAP(random_state=0).fit_transform(X).shape
    (200, 2)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Embedding._parameter_constraints,
        "n_components": [Interval(Integral, 1, 100, closed="both")],
        "n_neighbors": [Interval(Integral, 2, None, closed="left")],
        "metric_kwds": [dict, None],
        "n_epochs": [Interval(Integral, 0, None, closed="left"), None],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "init": [StrOptions({"spectral", "pca", "random"}), "array-like"],
        "min_dist": [Interval(Real, 0, None, closed="left")],
        "spread": [Interval(Real, 0, None, closed="neither")],
        "set_op_mix_ratio": [Interval(Real, 0, 1, closed="both")],
        "local_connectivity": [Interval(Real, 0, None, closed="left")],
        "repulsion_strength": [Interval(Real, 0, None, closed="left")],
        "negative_sample_rate": [Interval(Integral, 0, None, closed="left")],
        "a": [Interval(Real, 0, None, closed="neither"), None],
        "b": [Interval(Real, 0, None, closed="neither"), None],
        "target_metric": [str, callable],
        "target_weight": [Interval(Real, 0, 1, closed="both")],
        "target_n_neighbors": [
            Interval(Integral, 2, None, closed="left"),
            Interval(Integral, -1, 0, closed="left"),
        ],
        "precomputed_knn": [tuple, list, None],
        "low_memory": ["boolean"],
    }
    _saved = Schema(
        **EMBEDDING_FIELDS,
        _law=Record(
            ForceParameters, a=Of(float), b=Of(float), repulsion=Of(float), negatives=Of(float)
        ).held_as("_force_parameters"),
        _seed=COUNT,
        graph_=Matrix("n n"),
    )

    def __init__(
        self,
        n_neighbors: int = 15,
        n_components: int = 2,
        metric: Any = "euclidean",
        *,
        metric_kwds: dict[str, Any] | None = None,
        n_epochs: int | None = None,
        learning_rate: float = 1.0,
        init: Any = "spectral",
        min_dist: float = 0.1,
        spread: float = 1.0,
        set_op_mix_ratio: float = 1.0,
        local_connectivity: float = 1.0,
        repulsion_strength: float = 1.0,
        negative_sample_rate: int = 5,
        a: float | None = None,
        b: float | None = None,
        neighbors: str = "auto",
        target_metric: Any = "auto",
        target_weight: float = 0.5,
        target_n_neighbors: int = -1,
        precomputed_knn: Any = None,
        low_memory: bool = True,
        verbose: int = 0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.metric = metric
        self.metric_kwds = metric_kwds
        self.n_epochs = n_epochs
        self.learning_rate = learning_rate
        self.init = init
        self.min_dist = min_dist
        self.spread = spread
        self.set_op_mix_ratio = set_op_mix_ratio
        self.local_connectivity = local_connectivity
        self.repulsion_strength = repulsion_strength
        self.negative_sample_rate = negative_sample_rate
        self.a = a
        self.b = b
        self.neighbors = neighbors
        self.target_metric = target_metric
        self.target_weight = target_weight
        self.target_n_neighbors = target_n_neighbors
        self.precomputed_knn = precomputed_knn
        self.low_memory = low_memory
        self.verbose = verbose
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _resolve_metric(self) -> ResolvedMetric:
        """Hellinger's distance is the root of the cosine distance between the rows' roots."""
        return resolve_metric("cosine" if self._hellinger else self.metric, self.metric_kwds)

    @property
    def _hellinger(self) -> bool:
        return self.metric == "hellinger"

    def _read(self, metric: ResolvedMetric, X: Any) -> ValidatedArray:
        if metric.precomputed:
            return read_with_unknown(X)
        return _roots(metric.check_rows(X)) if self._hellinger else super()._read(metric, X)

    def _links(
        self, queries: ValidatedArray | None, distances: Array
    ) -> tuple[Array, Array | None]:
        distances, related = super()._links(queries, distances)
        if self._index.metric.precomputed:
            return _without_unknown(distances, related, (queries or self._index.rows).largest)
        return np.sqrt(distances) if self._hellinger else distances, related

    def _linked_lists(self, k: int, random: Any, task: Task) -> tuple[Array, Array, Array | None]:
        given = self.precomputed_knn
        if given is None or all(part is None for part in given):
            indices, distances = self._neighbor_lists(k, random, task)
            return indices, *self._links(None, distances)
        self.neighbors_ = "precomputed"
        indices, distances = read_neighbors(given, self._index.size, k)
        related = related_neighbors(self._index, None, distances)
        return indices, *_without_unknown(distances, related, np.finfo(float).max)

    def _make_force_parameters(self) -> ForceParameters:
        if (self.a is None) != (self.b is None):
            raise ValueError("a and b must be given together.")
        if self.min_dist > self.spread:
            raise ValueError("min_dist must be less than or equal to spread.")
        a, b = (self.a, self.b) if self.a and self.b else _curve(self.spread, self.min_dist)
        return ForceParameters(
            float(a),
            float(b),
            float(self.repulsion_strength),
            float(self.negative_sample_rate),
        )

    def _start(self, rows: ValidatedArray, linked: Array, graph: Any, random: Any) -> Array:
        """The first points for the `linked` rows, which `graph` joins."""
        init = self.init
        k = self.n_components
        if not (isinstance(init, str) and init == "spectral"):
            layout = self._first_layout(rows, random, init)[linked]
        elif len(linked) > k + 1 and connected_components(graph, connection="strong")[0] == 1:
            layout = eigenmap(graph, k + 1, rough=True)[0][:, 1:]
            layout = layout / layout.std(axis=0).max() + 1e-4 * random.standard_normal(layout.shape)
            layout = np.ascontiguousarray(layout)
        else:
            init = "random" if self._index.metric.precomputed else "pca"
            layout = self._first_layout(rows, random, init)[linked]
        if isinstance(self.init, str):
            layout = 10 * (layout - layout.mean(axis=0)) / np.ptp(layout, axis=0)
        return np.ascontiguousarray(layout, np.float32)

    def _lay_out(self, rows: ValidatedArray, y: Any, random: Any, task: Task) -> Array:
        n = rows.X.shape[0]
        self._force_parameters = self._make_force_parameters()
        indices, distances, related = self._linked_lists(min(self.n_neighbors, n) - 1, random, task)
        if related is not None and not related.any():
            raise ValueError("No row has a neighbour at a finite distance.")
        self.graph_ = fuzzy_graph(
            indices, distances, related, self.local_connectivity, self.set_op_mix_ratio
        )
        if y is not None:
            k = min(self.n_neighbors if self.target_n_neighbors < 0 else self.target_n_neighbors, n)
            self.graph_ = supervised(self.graph_, y, self.target_metric, self.target_weight, k - 1)
        graph, linked = among(self.graph_, linked_rows(indices, related))
        Y = self._start(rows, linked, graph, random)
        self._seed = int(random.randint(2**31))
        epochs = self.n_epochs if self.n_epochs is not None else 500 if n <= 10_000 else 200
        steps = task.begin("layout", epochs)
        layouts = optimize_layout(
            self._force_parameters,
            Csr.of(graph),
            Y,
            None,
            epochs,
            float(self.learning_rate),
            self._seed,
        )
        for epoch, Y in enumerate(layouts, 1):  # noqa: B007
            if steps.begin("epoch").end(
                None if epoch % 50 else f"Epoch {epoch} of {epochs}.".format
            ):
                break
        steps.end()
        return with_isolated_rows(Y, linked, n)

    @property
    def _new_row_neighbors(self) -> int:
        return int(self.n_neighbors)

    def _place(self, indices: Array, distances: Array, related: Array | None) -> Array:
        weights = memberships(distances, indices.shape[1], max(self.local_connectivity - 1, 0))
        graph = as_graph(indices, weights if related is None else weights * related)
        start = self._points[indices[:, 0]]
        rate = _NEW_ROW_RATE * self.learning_rate
        return SILENT.follow(
            "layout",
            optimize_layout(
                self._force_parameters,
                graph,
                start,
                self._points,
                _NEW_ROW_EPOCHS,
                rate,
                self._seed,
            ),
        )

    @row_wise
    def inverse_transform(self, X: ArrayLike) -> Array:
        """Return a row for each point: the weighted mean of the fitted rows drawn nearest to it.

        Returns
        -------
        X_original : ndarray of shape (n_samples, n_features)
        """
        self._require_fitted("embedding_")
        if self._index.metric.precomputed:
            raise ValueError("With metric='precomputed', there are no rows to return.")
        if self._index.metric.gower:
            raise ValueError("With metric='gower' there is no inverse: categories have no mean.")
        points = check_rows(X)
        n, dims = self._points.shape
        if points.X.shape[1] != dims:
            raise ValueError(
                f"X has {points.X.shape[1]} columns, but the model has {dims} components."
            )
        k = min(int(self.n_neighbors), n)
        with limit_threads(self.n_jobs):
            indices, distances = Index(check_rows(self._points)).neighbors(points, k)
        weights = memberships(distances, k**2, 1).astype(np.float64)
        weights /= weights.sum(axis=1, keepdims=True)
        used, places = np.unique(indices, return_inverse=True)
        rows = self._index.rows.X[used]
        means = sparse.csr_array((weights.ravel(), places.ravel(), np.arange(len(weights) + 1) * k))
        require_memory(8 * len(weights) * rows.shape[1], "The rows for {:,} points", len(weights))
        return densified(means @ (rows**2 if self._hellinger else rows), points.dtype).copy()

    @classmethod
    def _warm_up(cls) -> None:
        cls._warm_up_layouts({}, n_epochs=2)
