"""Isomap: a picture that keeps the distances along the neighbour graph."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from fastunsup_kernels.blocks.distance.sparse import Csr
from fastunsup_kernels.methods.geodesics import all_shortest_paths, halved_squares_through
from fastunsup_kernels.runtime import Array, limit_threads, read_only, require_memory

from .._base.estimator import fit_method
from .._base.fields import Floats, Record, Sizes, require
from .._base.progress import SILENT, Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import exercise, sample_rows
from .._base.warn import warn
from .._data.blocks import row_wise
from .._data.labels import members_of
from .._data.validation import ValidatedArray, as_floats, check_magnitude, check_result
from .._distance.matrix import distance_matrix
from .._distance.precomputed import check_symmetric, with_entries
from .._linalg.products import project
from .._mixins.indexed import SEARCH_CONSTRAINTS, IndexedModel
from .._mixins.transformer import FloatTransformer
from .._search.field import SavedIndex
from .._search.index import Index
from ..decomposition import KernelPCA
from ._classical import Scaling, classical_scaling

# New rows' distances to the fitted ones are held this many at a time, to stay in the cache.
_STRIP_VALUES = 2**20
# Each two parts of the graph are joined by an edge, whose copies take about this much.
_BRIDGE_BYTES = 144


def _bridges(index: Index, parts: Array) -> tuple[Array, ...]:
    """The nearest pair of rows between each two parts of the graph, and their distance."""
    matrix = distance_matrix(index.rows, None, index.metric)
    sizes = np.bincount(parts)
    starts = np.cumsum(sizes) - sizes
    found = []
    for part, members in enumerate(members_of(parts, sizes)[:-1]):
        least = np.full(index.size, np.inf)
        nearest = np.zeros(index.size, np.intp)
        for rows, strip in matrix.strips_of(members):
            lows = strip.min(axis=0)
            nearest = np.where(lows < least, rows[strip.argmin(axis=0)], nearest)
            least = np.minimum(lows, least)
        others = np.lexsort((least, parts))[starts[part + 1 :]]
        found.append((nearest[others], others, least[others]))
    return tuple(map(np.concatenate, zip(*found, strict=True)))


def _near_together(graph: Any) -> Array:
    """An order of the nodes in which most lie close to the last: a walk round a spanning tree."""
    lengths = graph.data + graph.data.mean() + 1e-300
    # Unlike an array, a matrix narrows its indices to int32, as SciPy 1.15's tree needs.
    ranks = sparse.csr_matrix((lengths, graph.indices, graph.indptr), graph.shape)
    return csgraph.depth_first_order(csgraph.minimum_spanning_tree(ranks), 0, False, False)


class Isomap(FloatTransformer, IndexedModel):
    """Unroll a curved sheet of rows, by keeping the lengths of the paths between them.

    It holds a matrix of all pairs. A graph in several parts is joined by the nearest pair of rows
    between each two, with a warning.

    Parameters
    ----------
    n_neighbors : int or None, default=5
    radius : float, optional
        Link each row to its nearest few or, with ``n_neighbors=None``, to all within this radius.
    n_components : int, default=2
    metric, p, metric_params, n_jobs
        As for `NearestNeighbors`.
    eigen_solver, tol, max_iter, path_method, neighbors_algorithm
        Have no effect.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
    dist_matrix_ : ndarray of shape (n_samples, n_samples)
        The lengths of the shortest paths.
    kernel_pca_ : KernelPCA
        The same embedding, with its eigenvalues. It is fitted anew whenever it is asked for.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    See Also
    --------
    MDS : Keeps the straight distances.
    UMAP : Keeps neighbourhoods, for any number of rows.

    References
    ----------
    Tenenbaum, de Silva and Langford, "A global geometric framework for nonlinear dimensionality
    reduction", 2000.

    Examples
    --------
    >>> bend = [[0, 3], [0, 0], [4, 0]]
    >>> np.ptp(Isomap(n_neighbors=1, n_components=1).fit_transform(bend)).round(6)
    np.float64(7.0)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **{name: SEARCH_CONSTRAINTS[name] for name in ("metric", "metric_params", "n_jobs")},
        "neighbors_algorithm": SEARCH_CONSTRAINTS["algorithm"],
        "n_neighbors": [Interval(Integral, 1, None, closed="left"), None],
        "radius": [Interval(Real, 0, None, closed="both"), None],
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "eigen_solver": [StrOptions({"auto", "arpack", "dense"})],
        "tol": [Interval(Real, 0, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left"), None],
        "path_method": [StrOptions({"auto", "FW", "D"})],
        "p": [Interval(Real, 0, None, closed="right"), None],
    }
    _saved = Schema(
        index=SavedIndex("n").held_as("_index"),
        embedding_=Floats("n k"),
        dist_matrix_=Floats("n n", least=0),
        scaling=Record(
            Scaling,
            eigenvalues=Floats("k", "f8", least=0),
            origin=Floats("n", "f8"),
            encoder=Floats("k n", "f8"),
        ).held_as("_scaling"),
    )
    _uses = ("NearestNeighbors", "pairwise_distances")

    def __init__(
        self,
        *,
        n_neighbors: int | None = 5,
        radius: float | None = None,
        n_components: int = 2,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        path_method: str = "auto",
        neighbors_algorithm: str = "auto",
        n_jobs: int | None = None,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.n_components = n_components
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.path_method = path_method
        self.neighbors_algorithm = neighbors_algorithm
        self.n_jobs = n_jobs
        self.metric = metric
        self.p = p
        self.metric_params = metric_params

    @property
    def _n_features_out(self) -> int:
        return self.embedding_.shape[1]

    def _links(self, queries: ValidatedArray | None, task: Task = SILENT) -> Any:
        """The distances to each row's neighbours, with zeros stored."""
        if self.n_neighbors is None:
            starts, indices, distances = self._index.within(queries, self.radius)
        else:
            indices, distances = self._index.neighbors(queries, int(self.n_neighbors), task)
            starts = np.arange(len(indices) + 1) * indices.shape[1]
        shape = len(starts) - 1, self._index.size
        return sparse.csr_array((distances.ravel(), indices.ravel(), starts), shape)

    def _connected_graph(self, task: Task) -> Any:
        graph = self._links(None, task)
        count, parts = csgraph.connected_components(graph, directed=False)
        if count > 1:
            problem = (
                f"The number of connected components of the neighbors graph is {count}, and paths "
                "between them are guesses: raise n_neighbors or radius."
            )
            if self._index.metric.precomputed and sparse.issparse(self._index.rows.X):
                raise RuntimeError(f"{problem} Sparse distances cannot join them.")
            require_memory(_BRIDGE_BYTES * count**2 // 2, f"Joining {count:,} parts of the graph")
            warn(problem)
            graph = with_entries(graph, *_bridges(self._index, parts))
        check_magnitude(graph.data.max(initial=0))
        return check_symmetric(ValidatedArray(graph, 0)).X

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Find the paths between the rows, and embed them.

        Returns
        -------
        self
        """
        if (self.n_neighbors is None) == (self.radius is None):
            raise ValueError(
                "Give exactly one of n_neighbors and radius: with a radius, set n_neighbors=None."
            )
        rows, metric = self._check_fit_rows(X)
        n = rows.X.shape[0]
        if n < max(self.n_components, 2):
            raise ValueError(f"n_components={self.n_components} needs more than n_samples={n}.")
        require_memory((8 + rows.dtype.itemsize) * n * n, f"All paths between {n:,} rows")
        task = Task.of_fit(self, 3, X)
        self._index = Index(rows.copy(X), metric)
        graph = self._connected_graph(task)
        with task.step("paths"):
            self.dist_matrix_ = np.empty((n, n), rows.dtype)
            all_shortest_paths(Csr.of(graph), _near_together(graph), self.dist_matrix_)
        with task.step("axes"):
            embedding, self._scaling = classical_scaling(self.dist_matrix_, self.n_components)
        self.embedding_ = check_result(embedding, rows.dtype)
        task.end(model=dict)
        return self

    def fit_transform(self, X: ArrayLike, y: Any = None) -> Array:
        """Fit, and return the rows' coordinates.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_components)
        """
        return self.fit(X).embedding_.copy()

    @row_wise
    def transform(self, X: ArrayLike) -> Array:
        """Place rows by their paths to the fitted ones, which start at their neighbours.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_components)
        """
        queries = self._check_rows(X)
        _, origin, encoder = self._scaling
        # Users assign their own, and kernels do not check.
        paths = np.asarray(self.dist_matrix_)
        if paths.shape != (len(origin),) * 2:
            raise ValueError("dist_matrix_ no longer has the shape that was fitted.")
        paths = as_floats(paths, np.float32 if paths.dtype == np.float32 else np.float64)
        with limit_threads(self.n_jobs):
            links = Csr.of(self._links(queries))
            if not (counts := np.diff(links.indptr)).all():
                raise ValueError(f"Row {counts.argmin()} has no fitted row within the radius.")
            out = np.empty((len(counts), len(encoder)))
            step = max(_STRIP_VALUES // len(origin), 64)
            for top in range(0, len(out), step):
                some = links._replace(indptr=links.indptr[top : top + step + 1])
                products = read_only(halved_squares_through(some, paths))
                out[top : top + step] = project(ValidatedArray(products, 0), origin, encoder)
        return check_result(out, np.promote_types(queries.dtype, self.embedding_.dtype))

    def reconstruction_error(self) -> float:
        """Return the root mean square of what the embedding misses of the paths' centred kernel.

        Returns
        -------
        error : float
        """
        self._require_fitted("embedding_")
        eigenvalues, origin, _ = self._scaling
        n = len(origin)
        unit = np.abs(origin).max() or 1.0  # keeps fourth powers of the distances in range
        total = -np.square(eigenvalues / unit).sum()
        step = max(_STRIP_VALUES // n, 1)
        for top in range(0, n, step):
            strip = np.square(self.dist_matrix_[top : top + step], dtype=float) / -2 - origin
            strip -= (origin - origin.mean())[top : top + step, None]
            total += np.square(strip / unit).sum()
        return float(unit * np.sqrt(max(total, 0)) / n)

    @property
    def kernel_pca_(self) -> KernelPCA:
        products = np.square(self.dist_matrix_) / -2
        model = KernelPCA(self._n_features_out, kernel="precomputed")
        return model.set_output(transform="default").fit(products)

    def _restore(self, sizes: Sizes) -> None:
        require((self.n_neighbors is None) != (self.radius is None), "has no kind of neighbour.")

    @classmethod
    def _warm_up(cls) -> None:
        for n in 80, 300:
            exercise(cls(), sample_rows(n))
