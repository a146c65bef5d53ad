"""k-prototypes: k-means for tables of numbers, categories and missing values."""

from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from fastunsup_kernels.k_means.lloyd import MAX_ITER, improves
from fastunsup_kernels.k_means.seeding import Seeding, add_center, usual_trials
from fastunsup_kernels.methods.prototypes import (
    Table,
    move_prototypes,
    nearest_prototypes,
    prototype_costs,
)
from fastunsup_kernels.runtime import Array, read_only

from .._base.estimator import fit_method
from .._base.fields import COUNT, LABELS, SCORE, Field, Floats, Number, Sizes
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval
from .._base.warm_up import exercise, sample_rows
from .._base.warn import warn
from .._data.blocks import mean_and_weight, row_wise
from .._data.frames import frame_columns
from .._data.validation import UNWEIGHTED, ValidatedArray
from .._kmeans.lloyd import warn_of_empty_clusters
from .._kmeans.seeding import check_enough_rows
from .._mixins.rows import RowEstimator
from ._table_coding import SAVED_TABLE_CODING, TableCoding
from ._table_columns import ArrayColumn, split_columns

# A row's chance to become a centre goes by this power of its share of known values. A higher one
# would also overlook a group to which some columns do not apply.
_COMPLETENESS_POWER = 3
_MAX_GAMMA = 1e280


class _Solution(NamedTuple):
    centers: Array
    labels: Array
    inertia: float
    n_iter: int
    converged: bool


class _Search:
    """Lloyd's iteration on one coded table, from any number of starts."""

    def __init__(self, table: Table, coding: TableCoding) -> None:
        self._table = table
        self._typical = coding.typical
        self._n_codes = coding.n_codes
        self._n = table.columns.shape[1]
        known = np.zeros(self._n)
        for column in table.columns:
            known += column == column
        if not (most := known.max()):
            raise ValueError("X has no values at all: every one is missing.")
        complete = known.min() == most
        self._chances = UNWEIGHTED if complete else read_only((known / most) ** _COMPLETENESS_POWER)

    def _as_centers(self, rows: Any) -> Array:
        values = self._table.columns[:, rows].T
        return np.ascontiguousarray(np.where(np.isnan(values), self._typical, values))

    def seed(self, k: int, random: Any) -> Array:
        """Greedy k-means++."""
        chances = self._chances
        seeding = Seeding(chances, np.full(self._n, np.inf), np.empty(k, np.intp), usual_trials(k))
        candidates = random.choice(self._n, 1, p=chances / chances.sum() if len(chances) else None)
        candidates = candidates.astype(np.intp)
        for c in range(k):
            costs = prototype_costs(self._table, self._as_centers(candidates))
            if not len(candidates := add_center(seeding, c, candidates, costs, random)):
                break
        return self._as_centers(seeding.chosen)

    def _assign(self, centers: Array) -> tuple[Array, Array]:
        """Labels and costs. A centre without rows first moves onto the row that costs most."""
        chances = self._chances if len(self._chances) else None
        for _ in range(len(centers)):
            labels, costs = nearest_prototypes(self._table, centers)
            sizes = np.bincount(labels, chances, len(centers))
            if sizes.all() or not costs.any():
                return labels, costs
            for c in np.flatnonzero(sizes == 0):
                centers[c] = self._as_centers(
                    [np.argmax(costs * (1 if chances is None else chances))]
                )
                costs = np.minimum(costs, prototype_costs(self._table, centers[[c]])[0])
        return nearest_prototypes(self._table, centers)

    def solve(self, centers: Array, max_iter: int, tol: float, task: Task) -> _Solution:
        labels, costs = self._assign(centers)

        def report() -> str:
            return f"Iteration {n_iter}, inertia {costs.sum()}."

        for n_iter in range(1, max_iter + 1):  # noqa: B007
            step = task.begin("iteration")
            move_prototypes(self._table, self._n_codes, self._typical, labels, centers)
            before = labels
            labels, costs = self._assign(centers)
            if done := step.end(report) or np.count_nonzero(labels != before) <= tol * self._n:
                break
        return _Solution(centers, labels, float(costs.sum()), n_iter, bool(done))


class KPrototypes(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, RowEstimator):
    """Cluster a table of numbers, categories and missing values, in linear time.

    A centre holds its cluster's mean of each number and its commonest value of each category. A
    row's cost is its squared distance to the centre over the numbers, plus `gamma` for each
    category that differs. With only categories this is k-modes, and with only numbers k-means.

    Text, booleans and columns of a categorical type are categories; dates and durations are
    numbers. A missing value costs nothing and moves no centre, so a row goes by the values that it
    has. A row with none joins cluster 0. Text that looks like an id, or like numbers, is named
    in a warning.

    Parameters
    ----------
    n_clusters : int, default=8
    gamma : float, optional
        The cost of a mismatch. By default it is the mean variance of the numbers that vary, so 1
        if they are standardised or there are none.
    n_init : int, default=10
        How many k-means++ starts to try; the one of least inertia is kept.
    categorical : list of str or int, optional
        The names or positions of further columns of categories, such as those whose numbers are
        codes.
    standardize : bool, default=True
        Measure each number in its column's standard deviations. A few strays far beyond all other
        values, such as a 9999, are left out of that deviation, and count as lying no further from
        the rest than the rest's own range, in costs and in the means of mixed clusters.
    max_iter : int, default=300
        The most iterations from each start.
    tol : float, default=1e-4
        Stop once at most this share of the rows change cluster.
    verbose : int, default=0
        Print a line for each iteration.
    random_state : int or RandomState, optional

    Attributes
    ----------
    cluster_centers_ : data frame or ndarray of shape (n_clusters, n_features)
        In the units of `X`, with times in UTC. It is a frame of the same library if `X` was one.
        Otherwise it is an array, of objects if its columns have different types.
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The sum of the rows' costs.
    gamma_ : float
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    KMedoids : Takes mixed tables by Gower's distance, with rows as centres, in quadratic time.
    choose_k : Compares numbers of clusters.
    describe_clusters : Says what sets each cluster apart.

    References
    ----------
    Huang, "Extensions to the k-means algorithm for clustering large data sets with categorical
    values", 1998.

    Examples
    --------
    >>> people = [[24, "rent"], [30, "rent"], [27, None], [60, "own"], [64, "own"], [None, "own"]]
    >>> model = KPrototypes(2, random_state=0).fit(people)
    >>> sorted(model.cluster_centers_.tolist())
    [[27.0, 'rent'], [62.0, 'own']]
    >>> model.cluster_centers_[model.predict([[58, "houseboat"]])].tolist()
    [[62.0, 'own']]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "gamma": [Interval(Real, 0, _MAX_GAMMA, closed="both"), None],
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "categorical": ["array-like", set, str, Integral, None],
        "standardize": ["boolean"],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, 1, closed="left")],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
    }
    _saved = Schema(
        _coding=SAVED_TABLE_CODING,
        _weights=Floats("d", "f8", least=0),
        cluster_centers_=Field(),
        labels_=LABELS,
        inertia_=SCORE,
        gamma_=Number(0),
        n_iter_=COUNT,
    )
    _accepts_sparse = False
    _accepts_nan = True

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        gamma: float | None = None,
        n_init: int = 10,
        categorical: Any = None,
        standardize: bool = True,
        max_iter: int = MAX_ITER,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.gamma = gamma
        self.n_init = n_init
        self.categorical = categorical
        self.standardize = standardize
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _check_columns(self, X: Any, reset: bool = False) -> list[ArrayColumn]:
        columns: list[ArrayColumn] = []

        def read(X: Any) -> ValidatedArray:
            columns.extend(split_columns(X))
            return ValidatedArray(np.empty((0, len(columns))), 0.0)

        self._check_rows(X, reset=reset, read=read)
        return columns

    def _table_of(self, coded: Array) -> Table:
        caps = np.where(self._coding.nominal, 1.0, np.inf)
        return Table(coded, read_only(self._weights), read_only(caps))

    def _encode(self, X: Any) -> Table:
        columns = self._check_columns(X)
        return self._table_of(self._coding.encode(columns))

    def _coded_centers(self) -> Array:
        """They are read at each use, because users assign their own."""
        coding = self._coding
        try:
            columns = split_columns(self.cluster_centers_)
            names = frame_columns(self.cluster_centers_)
            fitted = getattr(self, "feature_names_in_", None)
            renamed = not (names is None or fitted is None or list(names) == fitted.tolist())
            if renamed or len(columns) != len(coding.kinds):
                raise ValueError("It must have the fitted columns, in the same order.")
            centers = np.ascontiguousarray(coding.encode(columns).T)
            if (np.isnan(centers) > np.isnan(coding.typical)).any():
                raise ValueError("It has missing values.")
            if (centers[:, coding.nominal] < 0).any():
                raise ValueError("It has categories that were not fitted.")
        except (TypeError, ValueError) as error:
            raise ValueError(f"cluster_centers_ cannot be used. {error}") from None
        return centers

    def _weigh_columns(self) -> None:
        variances = self._coding.variances
        varying = variances > 0
        self._weights = np.ones(len(variances))
        self.gamma_ = 1.0
        if self.standardize:
            self._weights = np.divide(1, variances, out=np.zeros(len(variances)), where=varying)
        elif varying.any():
            self.gamma_ = float(variances[varying].mean())
        if self.gamma is not None:
            self.gamma_ = float(self.gamma)
        self._weights[self._coding.nominal] = self.gamma_

    @fit_method
    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of `X`.

        Parameters
        ----------
        X : data frame or array-like of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        columns = self._check_columns(X, reset=True)
        self._coding, coded = TableCoding.learn(columns, self.categorical, self.standardize)
        check_enough_rows(coded.shape[1], self.n_clusters)
        self._weigh_columns()
        table = self._table_of(coded)
        search = _Search(table, self._coding)
        random = check_random_state(self.random_state)
        task = Task.of_fit(self, self.n_init, X)
        best = None
        for _ in range(self.n_init):
            start = task.begin("start", self.max_iter)
            found = search.solve(
                search.seed(self.n_clusters, random), self.max_iter, self.tol, start
            )
            if best is None or improves(found.inertia, best.inertia):
                best = found
            if start.end():
                break
        assert best is not None
        self.cluster_centers_ = self._coding.decode(best.centers, columns, coded, best.labels)
        # Decoding rounds times, and `predict` must agree with `labels_`.
        self.labels_, costs = nearest_prototypes(table, self._coded_centers())
        self.inertia_ = float(costs.sum())
        self.n_iter_ = best.n_iter
        if not best.converged:
            warn(f"Rows still changed cluster after max_iter={self.max_iter}.", ConvergenceWarning)
        warn_of_empty_clusters(int(np.count_nonzero(np.bincount(self.labels_))), self.n_clusters)
        task.end(model=dict)
        return self

    @row_wise
    def predict(self, X: Any) -> Array:
        """Return each row's cheapest centre; of equally cheap ones, the first.

        A category that the fit did not see differs from every centre's.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        return nearest_prototypes(self._encode(X), self._coded_centers())[0]

    @row_wise
    def transform(self, X: Any) -> Array:
        """Return the distance from each row to each centre: the square root of the cost.

        Returns
        -------
        distances : ndarray of shape (n_samples, n_clusters)
        """
        costs = prototype_costs(self._encode(X), self._coded_centers())
        return np.sqrt(costs, out=costs).T

    @row_wise
    def _costs(self, X: Any) -> Array:
        return nearest_prototypes(self._encode(X), self._coded_centers())[1]

    def score(self, X: Any, y: Any = None) -> float:
        """Return the negative inertia of `X`: higher is better.

        Returns
        -------
        score : float
        """
        mean, n = mean_and_weight(self._costs(X))
        return -mean * n

    def _dissimilarities(self, X: Any) -> Array:
        """The square matrix of distances, as `transform` measures them, among the rows of `X`."""
        table = self._encode(X)
        costs = prototype_costs(table, np.ascontiguousarray(table.columns.T))
        return np.sqrt(costs, out=costs)

    def _restore(self, sizes: Sizes) -> None:
        self._coded_centers()

    @classmethod
    def _warm_up(cls) -> None:
        X = sample_rows()
        X[:, 1] = np.arange(len(X)) % 3
        X[0, 0] = np.nan
        exercise(cls(3, n_init=1, categorical=[1], random_state=0), X)
