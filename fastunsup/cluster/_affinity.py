"""Affinity propagation: rows choose exemplars among themselves by passing messages."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from fastunsup_kernels.blocks.copies import are_first
from fastunsup_kernels.methods.exemplars.affinity import break_ties, pass_messages, zero_messages
from fastunsup_kernels.runtime import Array, read_only, require_memory

from .._base.estimator import fit_method
from .._base.fields import COUNT, LABELS, Floats, Ints
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import warmed_up
from .._base.warn import warn
from .._data.blocks import row_wise
from .._data.labels import members_of
from .._data.validation import ValidatedArray, check_rows, dense_rows
from .._distance.matrix import distance_matrix
from .._distance.metric import SQUARED_DISTANCE
from .._mixins.rows import RowEstimator
from ._centers import check_centers

# A message sums up to n similarities, which must stay finite.
_LARGEST_SIMILARITY = 1e290


def _join(S: Array, exemplars: Array) -> Array:
    labels = S[:, exemplars].argmax(axis=1)
    labels[exemplars] = np.arange(len(exemplars))
    return labels


def _refine(S: Array, exemplars: Array) -> Array:
    """Replace each exemplar with the member that its cluster finds most similar."""
    labels = _join(S, exemplars)
    clusters = members_of(labels, np.bincount(labels))
    return np.sort([rows[S[np.ix_(rows, rows)].sum(axis=0).argmax()] for rows in clusters])


def _first_copies(S: Array) -> Array:
    """For each row, the first that has the same similarities, both to others and from them."""
    firsts = np.arange(len(S))
    seen: dict[int, list[int]] = {}
    for i, row in enumerate(S):
        alike = seen.setdefault(hash((row + 0.0).tobytes()), [])
        same = (j for j in alike if (row == S[j]).all() and (S[:, i] == S[:, j]).all())
        firsts[i] = next(same, i)
        if firsts[i] == i:
            alike.append(i)
    return firsts


def _merge_copies(S: Array, firsts: Array) -> tuple[Array, Array]:
    """The most preferred row of each set of copies, and similarities that count the whole set.

    Any choice of exemplars scores as it does among all the rows. But copies would tie as
    exemplars, and their messages would oscillate, or elect several of them.
    """
    ranking = np.lexsort([-S.diagonal(), firsts])
    _, starts, counts = np.unique(firsts[ranking], return_index=True, return_counts=True)
    kept = ranking[starts]
    require_memory(24 * len(kept) ** 2, f"Affinity propagation of {len(kept):,} distinct rows")
    merged = S[np.ix_(kept, kept)].astype(np.float64, copy=False)
    preferences = merged.diagonal().copy()
    merged *= counts[:, None]
    np.fill_diagonal(merged, preferences + (counts - 1) * S[ranking[starts + counts - 1], kept])
    return kept, merged


def _all_alike(S: Array) -> bool:
    """Whether all similarities are equal, and all preferences: messages could not choose."""
    n = len(S)
    others = S.reshape(-1)[1:].reshape(n - 1, n + 1)[:, :n]
    return n == 1 or not (np.ptp(S.diagonal()) or np.ptp(others[0]) or np.ptp(others))


class AffinityPropagation(ClusterMixin, RowEstimator):
    """Find exemplar rows, and with them the number of clusters.

    It holds three n x n arrays, and each iteration reads them all. Equal rows act as one row of
    greater weight, so they share a cluster; a fourth array then holds the distinct rows.

    Parameters
    ----------
    damping : float, default=0.5
        The share of each message that is kept from the last iteration, from 0.5 up to 1.
    max_iter : int, default=200
    convergence_iter : int, default=15
        Stop once the exemplars have been the same for this many iterations.
    copy : bool, default=True
        Has no effect: `X` is never written to.
    preference : float or array-like of shape (n_samples,), optional
        Higher values give more clusters. By default, the median of the similarities.
    affinity : {"euclidean", "precomputed"}, default="euclidean"
        Negative squared Euclidean distances, or a square matrix of similarities given as `X`.
    verbose : bool, default=False
    random_state : int or RandomState, optional
        Breaks ties between similarities.

    Attributes
    ----------
    cluster_centers_indices_ : ndarray of shape (n_clusters,)
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Unless `affinity` is "precomputed".
    labels_ : ndarray of shape (n_samples,)
        All -1 if no row became an exemplar.
    affinity_matrix_ : ndarray of shape (n_samples, n_samples)
        The similarities, with the preferences on the diagonal. Ties in it may have been broken.
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    KMedoids : Also chooses rows as centres, given their number, in linear memory.
    MeanShift : Also finds the number of clusters itself.

    References
    ----------
    Frey and Dueck, "Clustering by passing messages between data points", 2007.

    Examples
    --------
    >>> AffinityPropagation().fit([[0], [1], [3], [20], [22], [23]]).cluster_centers_indices_
    array([1, 4])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "damping": [Interval(Real, 0.5, 1, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "convergence_iter": [Interval(Integral, 1, None, closed="left")],
        "copy": ["boolean"],
        "preference": ["array-like", Interval(Real, None, None, closed="neither"), None],
        "affinity": [StrOptions({"euclidean", "precomputed"})],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
    }
    _saved = Schema(
        optional="cluster_centers_",
        affinity_matrix_=Floats("n n"),
        cluster_centers_indices_=Ints("c?", least=0, below="n"),
        cluster_centers_=Floats("k? d"),
        labels_=LABELS,
        n_iter_=COUNT,
    )

    def __init__(
        self,
        *,
        damping: float = 0.5,
        max_iter: int = 200,
        convergence_iter: int = 15,
        copy: bool = True,
        preference: Any = None,
        affinity: str = "euclidean",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.damping = damping
        self.max_iter = max_iter
        self.convergence_iter = convergence_iter
        self.copy = copy
        self.preference = preference
        self.affinity = affinity
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.affinity == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def _similarities(self, rows: ValidatedArray) -> tuple[Array, Array]:
        """The matrix, with preferences on its diagonal, and each row's first copy."""
        n = rows.X.shape[0]
        require_memory((16 + rows.X.dtype.itemsize) * n * n, f"Affinity propagation of {n:,} rows")
        if self.affinity == "precomputed":
            if rows.X.shape != (n, n):
                raise ValueError(
                    f"The matrix of similarities must be a square array, got {rows.X.shape}."
                )
            S = rows.X.copy()
            largest = rows.largest
        else:
            matrix = distance_matrix(rows, None, SQUARED_DISTANCE)
            S = matrix.computed(matrix.X.dtype)
            largest = 0.0
            np.negative(S, out=S)
        given = np.median(S) if self.preference is None else self.preference
        preferences, most = check_rows(np.reshape(given, (1, -1)), name="preference")
        if preferences.size not in (1, n):
            raise ValueError(f"preference must be one number or {n}, got {preferences.size}.")
        if max(largest, most) > min(_LARGEST_SIMILARITY, float(np.finfo(S.dtype).max) / 2):
            raise ValueError("The similarities or the preference are too large: rescale them.")
        firsts = _first_copies(S)
        np.fill_diagonal(S, preferences)
        return S, firsts

    def _propagate(self, S: Array, task: Task) -> Array:
        if _all_alike(S):
            self.n_iter_ = 0
            return np.arange(len(S) if S[0, 0] > S[0, -1] else 1)
        break_ties(S, int(check_random_state(self.random_state).randint(2**31)))
        messages = zero_messages(len(S))
        view = read_only(S)
        chosen = np.arange(0)
        steady = 0
        for self.n_iter_ in range(1, self.max_iter + 1):  # noqa: B020
            step = task.begin("iteration")
            last = chosen
            chosen = np.flatnonzero(pass_messages(view, float(self.damping), messages))
            steady = steady + 1 if np.array_equal(chosen, last) else 1
            settled = steady >= self.convergence_iter < self.n_iter_ and len(chosen)
            if step.end() or settled:
                break
        else:
            outcome = "may return degenerate" if len(chosen) else "will not have any"
            warn(
                f"Affinity propagation did not converge, and this model {outcome} cluster centers: "
                "raise damping or max_iter.",
                ConvergenceWarning,
            )
        del messages
        return _refine(S, chosen) if len(chosen) else chosen

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Cluster the rows of `X`, or by the similarities in it.

        Returns
        -------
        self
        """
        given = self.affinity == "precomputed"
        rows = self._check_rows(X, reset=True, read=check_rows if given else None)
        S, firsts = self._similarities(rows)
        self.affinity_matrix_ = S
        if _all_alike(S):
            warn("All samples have mutually equal similarities: the exemplars are arbitrary.")
        task = Task.of_fit(self, self.max_iter, X)
        if are_first(firsts).all():
            exemplars = self._propagate(S, task)
        else:
            kept, merged = _merge_copies(S, firsts)
            exemplars = np.sort(kept[self._propagate(merged, task)])
        self.cluster_centers_indices_ = exemplars
        self.__dict__.pop("cluster_centers_", None)
        if not given:
            self.cluster_centers_ = dense_rows(rows.X, exemplars)
        if not len(exemplars):
            self.labels_ = np.full(len(S), -1)
        else:  # by the same rule as `predict`, where rows are equally near two exemplars
            self.labels_ = _join(S, exemplars) if given else self._nearest(rows)
            self.labels_[firsts[exemplars]] = np.arange(len(exemplars))
            self.labels_ = self.labels_[firsts]
        task.end(lambda: f"Stopped after {self.n_iter_} iterations.", dict)
        return self

    def _nearest(self, rows: ValidatedArray) -> Array:
        return distance_matrix(rows, check_centers(self, rows)).nearest()[0]

    @row_wise
    def predict(self, X: ArrayLike) -> Array:
        """Return the cluster of each row's nearest exemplar.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        self._require_fitted("labels_")
        if not hasattr(self, "cluster_centers_"):
            raise ValueError("Predict method is not supported when affinity='precomputed'.")
        rows = self._check_rows(X)
        if len(self.cluster_centers_):
            return self._nearest(rows)
        warn(
            "This model does not have any cluster centers, so every row is labelled -1.",
            ConvergenceWarning,
        )
        return np.full(rows.X.shape[0], -1)


@warmed_up(uses=("AffinityPropagation",))
def affinity_propagation(
    S: ArrayLike, *, return_n_iter: bool = False, **parameters: Any
) -> tuple[Any, ...]:
    """Fit `AffinityPropagation` to similarities, and return the exemplars' rows and the labels.

    Returns
    -------
    cluster_centers_indices : ndarray of shape (n_clusters,)
    labels : ndarray of shape (n_samples,)
    n_iter : int
        Only with `return_n_iter`.

    Examples
    --------
    >>> x = np.array([0, 1, 3, 20, 22, 23])
    >>> affinity_propagation(-((x[:, None] - x) ** 2))
    (array([1, 4]), array([0, 0, 0, 1, 1, 1]))
    """
    model = AffinityPropagation(affinity="precomputed", **parameters).fit(S)
    result = model.cluster_centers_indices_, model.labels_
    return (*result, model.n_iter_) if return_n_iter else result
