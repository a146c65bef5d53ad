"""Birch: summarise rows in one pass as small subclusters, then cluster those."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClusterMixin, clone
from sklearn.exceptions import ConvergenceWarning

from fastunsup_kernels.methods.feature_tree import (
    MIN_BRANCHING,
    FeatureTree,
    insert_rows,
    leaf_means,
    new_tree,
    nodes_needed,
    resized,
)
from fastunsup_kernels.runtime import Array, require_memory

from .._base.estimator import fit_method
from .._base.fields import LABELS, Floats, Ints, Record, require
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval
from .._base.warm_up import NARROW, WIDE, exercise, sample_rows
from .._base.warn import warn
from .._data.blocks import row_wise
from .._data.validation import (
    ValidatedArray,
    check_magnitude,
    check_rows,
    densified,
)
from .._distance.matrix import distance_matrix
from .._mixins.rows import RowEstimator
from .._mixins.transformer import FloatTransformer
from .._search.field import SavedIndex
from .._search.index import Index
from ._agglomerative import AgglomerativeClustering

# Rows are inserted until they have met about this many entries' features, so that Ctrl-C is seen.
_WORK_PER_CALL = 2**25
# From this many subclusters, a search of the index beats measuring them all.
_MIN_INDEXED = 1024


def _insert(tree: FeatureTree, X: Any, threshold: float, branching_factor: int) -> FeatureTree:
    """`tree` is written to, until it has to grow."""
    done = 0
    while (done := insert_rows(tree, X, done, threshold, branching_factor)) < len(X):
        nodes = 2 * nodes_needed(tree)
        require_memory(nodes * tree.means[0].nbytes, "Birch's tree, at this threshold,")
        tree = resized(tree, nodes)
    return tree


def validate_feature_tree(**parts: Any) -> FeatureTree:
    """Kernels walk it without checks, so one from a file must be proved well formed."""
    tree = FeatureTree(**parts)
    nodes, slots = tree.counts.shape
    used, root, height = tree.state
    _, panels, _, width = tree.means.shape
    require(panels == -(-slots // width) and slots > 2, "has nodes of the wrong size.")
    require(used == nodes > root and 0 < height <= nodes, "has no root.")
    present = np.arange(slots) < tree.filled[:, None]
    require(tree.filled.max() < slots and tree.counts[present].min() >= 1, "has a misfilled node.")
    levels = [np.array([root])]
    count = 1
    while len(levels) < height and count <= nodes:
        levels.append(tree.children[levels[-1]][present[levels[-1]]])
        count += len(levels[-1])
    require(np.array_equal(np.sort(np.concatenate(levels)), np.arange(nodes)), "is not a tree.")
    leaves = [0]
    following = tree.following.tolist()
    while following[leaves[-1]] >= 0 and len(leaves) <= nodes:
        leaves.append(following[leaves[-1]])
    require(sorted(leaves) == sorted(levels[-1].tolist()), "has leaves that are not in one chain.")
    return resized(tree)


class Birch(FloatTransformer, ClusterMixin, RowEstimator):
    """Cluster a stream, or more rows than other methods can take, through a tree of summaries.

    Parameters
    ----------
    threshold : float, default=0.5
        The largest radius of a subcluster: the root mean square of its rows' distances from its
        mean, in the data's units.
    branching_factor : int, default=50
        The most entries in a node of the tree. 2 acts as 3 once the tree has 32 levels.
    n_clusters : int, clusterer or None, default=3
        How to group the subclusters: into this many by Ward's method, by a clone of this
        estimator, or not at all.
    compute_labels : bool, default=True
        Whether a fit also labels its rows.

    Attributes
    ----------
    subcluster_centers_ : ndarray of shape (n_subclusters, n_features)
    subcluster_labels_ : ndarray of shape (n_subclusters,)
    labels_ : ndarray of shape (n_samples,)
        Of the rows in the last call of `fit` or `partial_fit`.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    MiniBatchKMeans : Also takes a stream, with a fixed number of centres.
    AgglomerativeClustering : Groups the subclusters, by default.

    References
    ----------
    Zhang, Ramakrishnan and Livny, "BIRCH: an efficient data clustering method for very large
    databases", 1996.

    Examples
    --------
    >>> model = Birch(threshold=1, n_clusters=None).partial_fit([[0], [1]]).partial_fit([[8], [9]])
    >>> model.subcluster_centers_.ravel(), model.predict([[7]])
    (array([0.5, 8.5]), array([1]))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "threshold": [Interval(Real, 0, None, closed="neither")],
        "branching_factor": [Interval(Integral, 1, None, closed="neither")],
        "n_clusters": [None, ClusterMixin, Interval(Integral, 1, None, closed="left")],
        "compute_labels": ["boolean"],
    }
    _saved = Schema(
        optional="labels_",
        _tree=Record(
            validate_feature_tree,
            means=Floats("t p d v", "f8"),
            counts=Floats("t s", "f8", least=0),
            spreads=Floats("t s", "f8", least=0),
            children=Ints("t s", "i8", least=0, below="t"),
            filled=Ints("t", "i8", least=1),
            following=Ints("t", "i8", least=-1, below="t"),
            state=Ints("3", "i8", least=0),
        ),
        _index=SavedIndex("k"),
        subcluster_centers_=Floats("k d"),
        subcluster_labels_=Ints("k"),
        labels_=LABELS,
    )
    _uses = ("linkage",)

    def __init__(
        self,
        *,
        threshold: float = 0.5,
        branching_factor: int = 50,
        n_clusters: Any = 3,
        compute_labels: bool = True,
    ) -> None:
        self.threshold = threshold
        self.branching_factor = branching_factor
        self.n_clusters = n_clusters
        self.compute_labels = compute_labels

    @property
    def _n_features_out(self) -> int:
        return len(self.subcluster_centers_)

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Build a new tree from the rows of `X`.

        Returns
        -------
        self
        """
        return self._learn(X, first=True)

    @fit_method
    def partial_fit(self, X: ArrayLike | None = None, y: Any = None) -> Self:
        """Add rows to the tree, and group its subclusters again; without `X`, only the latter.

        Returns
        -------
        self
        """
        if X is not None:
            return self._learn(X, first=not hasattr(self, "_tree"))
        self._require_fitted("subcluster_centers_")
        self._group()
        return self

    def _learn(self, X: Any, first: bool) -> Self:
        rows = self._check_rows(X, reset=first)
        size = max(self.branching_factor, MIN_BRANCHING)
        n, d = rows.X.shape
        task = Task.of_fit(self, 2, X)
        check_magnitude(rows.largest if first else max(rows.largest, self._index.rows.largest))
        if not first and max(self._tree.counts.shape[1] - 1, MIN_BRANCHING) != size:
            raise ValueError("branching_factor cannot change between calls of partial_fit.")
        require_memory(16 * size * (d + 3), f"A node with branching_factor={size}")
        tree = new_tree(d, size) if first else resized(self._tree)
        step = _WORK_PER_CALL // (size * d) + 1
        inserting = task.begin("tree", -(-n // step))
        for top in range(0, n, step):
            with inserting.step("rows"):
                some = densified(rows.X[top : top + step], np.float64)
                tree = _insert(tree, some, float(self.threshold), self.branching_factor)
        inserting.end()
        # A copy without spare nodes, and the subclusters' centres, which fill about half of it.
        require_memory(2 * nodes_needed(tree) * tree.means[0].nbytes, "Birch's finished tree")
        self._tree: FeatureTree = resized(tree)
        self.subcluster_centers_ = leaf_means(tree).astype(rows.X.dtype, copy=False)
        self._index: Index = Index(check_rows(self.subcluster_centers_.copy()))
        with task.step("clusters"):
            self._group()
            self.__dict__.pop("labels_", None)
            if self.compute_labels:
                self.labels_ = self._label(rows)
        task.end(model=dict)
        return self

    def _group(self) -> None:
        centers = self.subcluster_centers_
        wanted = self.n_clusters
        self.subcluster_labels_ = np.arange(len(centers))
        if isinstance(wanted, ClusterMixin):
            self.subcluster_labels_ = np.asarray(clone(wanted).fit_predict(centers))
        elif wanted and len(centers) < wanted:
            warn(
                f"Number of subclusters found ({len(centers)}) by BIRCH is less than ({wanted}). "
                "Decrease the threshold.",
                ConvergenceWarning,
            )
        elif wanted and len(centers) > 1:
            self.subcluster_labels_ = AgglomerativeClustering(wanted).fit_predict(centers)

    def _label(self, rows: ValidatedArray) -> Array:
        if sparse.issparse(rows.X) or self._index.size < _MIN_INDEXED:
            closest = distance_matrix(rows, self._index.rows).nearest()[0]
        else:
            closest = self._index.nearest(rows, 1)[0][:, 0]
        return self.subcluster_labels_[closest]

    @row_wise
    def predict(self, X: ArrayLike) -> Array:
        """Return the label of each row's nearest subcluster.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        return self._label(self._check_rows(X))

    @row_wise
    def transform(self, X: ArrayLike) -> Array:
        """Return the distance from each row to each subcluster's centre.

        Returns
        -------
        distances : ndarray of shape (n_samples, n_subclusters)
        """
        rows = self._check_rows(X)
        return distance_matrix(rows, self._index.rows).computed(rows.X.dtype)

    def fit_predict(self, X: ArrayLike, y: Any = None) -> Array:
        """Fit, and return the cluster of each row.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        self.fit(X)
        return self.labels_ if self.compute_labels else self.predict(X)

    @classmethod
    def _warm_up(cls) -> None:
        for d in NARROW, WIDE:
            exercise(cls(threshold=0.01), sample_rows(_MIN_INDEXED + 80, d))
        exercise(cls(), sample_rows())
