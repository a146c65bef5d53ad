"""Training a classifier on a few labels, and on the labels that those suggest for other rows."""

import math
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from fastunsup_kernels.runtime import Array

from .._base.estimator import Estimator, fit_method
from .._base.fields import COUNT, TEXT, Fitted, Table
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import (
    HasMethods,
    Interval,
    StrOptions,
    check_feature_names,
    num_samples,
)
from .._base.warm_up import exercise, sample_rows
from .._data.blocks import row_wise
from .._data.constant import is_constant
from .._data.frames import take_rows, unbatched
from .._data.targets import read_labels
from .._data.validation import UNWEIGHTED, check_rows, refuse_dask, refuse_mapping, refuse_unordered
from .._distance.metric import resolve_metric
from .._linalg.moments import column_moments
from ._logistic import LogisticModel
from ._spreading import UNKNOWN, LabelGraph

_FOLDS = 5
# A few columns dominate if the variance lies, in effect, in fewer than one in this many.
_MIN_SKEW = 3


def _has(method: str) -> Any:
    return lambda self: hasattr(vars(self).get("estimator_", self._base()), method)


class PseudoLabelClassifier(ClassifierMixin, MetaEstimatorMixin, Estimator):
    """Give labels to the rows that have none, and train a classifier on all of them.

    Parameters
    ----------
    estimator : classifier, optional
        A clone is trained; by default, logistic regression. If it is a pipeline, neighbours are
        found among the rows as its last step sees them, so `X` may be text or a mixed frame.
    method : {"auto", "spreading", "self_training"}, default="auto"
        "spreading" passes labels along the graph of neighbours. "self_training" lets the classifier
        label the rows that it is sure of, round after round. "auto" spreads, unless that predicts
        held-out labels worse than the classifier alone does; it then adds no labels.
    n_neighbors : int, default=10
    metric : str or callable, default="euclidean"
        For the graph, as for `NearestNeighbors`.
    max_share : float, default=0.8
        Self-training ends with up to this share of the rows labelled. Each class takes its surest
        rows, in proportion to its given labels, so that no class crowds out the others.
    max_iter : int, default=5
        The rounds of self-training.

    Attributes
    ----------
    estimator_ : classifier
    method_ : {"spreading", "self_training", "none"}
    classes_ : ndarray
    transduction_ : ndarray of shape (n_samples,)
        Each fitted row's label: given, taken, or else predicted.
    pseudo_labelled_ : ndarray of bool
        The rows that were trained on with a label that was not given.
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    suggest_labels : Chooses the rows most worth labelling.

    References
    ----------
    Zhou, Bousquet, Lal, Weston and Schölkopf, "Learning with local and global consistency", 2004.

    Examples
    --------
    >>> X = [[0], [1], [2], [3], [10], [11], [12], [13]]
    >>> y = ["low", None, None, None, None, None, None, "high"]
    >>> PseudoLabelClassifier(n_neighbors=2).fit(X, y).predict([[4], [9]]).tolist()
    ['low', 'high']
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "estimator": [HasMethods(["fit", "predict"]), None],
        "method": [StrOptions({"auto", "spreading", "self_training"})],
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "metric": [str, callable],
        "max_share": [Interval(Real, 0, 1, closed="right")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
    }
    _saved = Schema(
        optional="n_features_in_",
        estimator_=Fitted("classes_"),
        classes_=Table("c"),
        transduction_=Table("n"),
        pseudo_labelled_=Table("n", "b1"),
        method_=TEXT,
        n_iter_=COUNT,
    )
    _uses = ("NearestNeighbors",)

    def __init__(
        self,
        estimator: Any = None,
        *,
        method: str = "auto",
        n_neighbors: int = 10,
        metric: Any = "euclidean",
        max_share: float = 0.8,
        max_iter: int = 5,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.max_share = max_share
        self.max_iter = max_iter

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = get_tags(self._base()).input_tags.sparse
        return tags

    def _base(self) -> Any:
        return LogisticModel() if self.estimator is None else self.estimator

    def _train(self, X: Any, codes: Array) -> Any:
        rows = np.flatnonzero(codes != UNKNOWN)
        return clone(self._base()).fit(take_rows(X, rows), self.classes_[codes[rows]])

    def _graphs(self, X: Any, codes: Array) -> list[LabelGraph]:
        """Of the rows as they are; for "auto", also standardised if a few columns dominate."""
        base = self._base()
        if isinstance(base, Pipeline) and len(base) > 1:
            front = clone(base[:-1])
            known = np.flatnonzero(codes != UNKNOWN)
            try:
                X = front.fit_transform(X)
            except (TypeError, ValueError):  # a step needs labels, which its tags need not say
                X = front.fit(take_rows(X, known), self.classes_[codes[known]]).transform(X)
        metric = resolve_metric(self.metric)
        versions = [check_rows(X, accept_sparse=True, dense_frames=not metric.accepts_sparse)]
        values = versions[0].X
        if self.method == "auto" and metric.euclidean and not sparse.issparse(values):
            n, mean, squares = column_moments(values, UNWEIGHTED)
            constant = is_constant(np.sqrt(squares / n), mean, values.dtype)
            squares = np.where(constant, 0, squares)
            shares = squares / (squares.sum() or 1)
            if np.count_nonzero(shares) * np.square(shares).sum() > _MIN_SKEW:
                versions.append(
                    check_rows((values - mean) / np.where(constant, np.inf, np.sqrt(squares)))
                )
        return [LabelGraph(rows, self.n_neighbors, metric) for rows in versions]

    def _best_graph(self, X: Any, codes: Array, graphs: list[LabelGraph]) -> LabelGraph | None:
        """On held-out labels. None if it loses to the classifier by over half a standard error."""
        known = np.flatnonzero(codes != UNKNOWN)
        known = known[codes[known].argsort(kind="stable")]
        known = known[np.bincount(codes[known])[codes[known]] > 1]  # every fold keeps every class
        right = np.zeros((len(graphs) + 1, len(codes)), bool)
        for held in (known[fold::_FOLDS] for fold in range(min(_FOLDS, len(known)))):
            rest = codes.copy()
            rest[held] = UNKNOWN
            right[:-1, held] = [
                g.spread(rest, len(self.classes_))[held] == codes[held] for g in graphs
            ]
            right[-1, held] = (
                self._train(X, rest).predict(take_rows(X, held)) == self.classes_[codes[held]]
            )
        best = int(right[:-1].sum(axis=1).argmax())
        lead = right[-1].sum() - right[best].sum()
        contested = np.sum(right[-1] != right[best])
        return None if lead > math.sqrt(contested) / 2 else graphs[best]

    def _spread(self, X: Any, codes: Array) -> Array:
        graphs = self._graphs(X, codes)
        graph = self._best_graph(X, codes, graphs) if self.method == "auto" else graphs[0]
        if graph is None:
            return codes
        self.method_ = "spreading"
        return np.where(codes == UNKNOWN, graph.spread(codes, len(self.classes_)), codes)

    def _self_train(self, X: Any, codes: Array, task: Task) -> Array:
        if not hasattr(self._base(), "predict_proba"):
            raise ValueError("method='self_training' needs an estimator with predict_proba.")
        self.method_, given, rows = "self_training", codes, np.flatnonzero(codes == UNKNOWN)
        counts = np.bincount(given[given != UNKNOWN]) + 1
        for self.n_iter_ in range(1, self.max_iter + 1):  # noqa: B020
            step = task.begin("round")
            chances = self._train(X, codes).predict_proba(take_rows(X, rows))
            quotas = (
                counts / counts.sum() * len(given) * self.max_share * self.n_iter_ / self.max_iter
            )
            codes = given.copy()
            likeliest = chances.argmax(axis=1)
            for c, quota in enumerate(quotas):
                own = np.flatnonzero(likeliest == c)
                codes[rows[own[np.argsort(-chances[own, c], kind="stable")[: int(quota)]]]] = c
            if step.end():
                break
        return codes

    @fit_method
    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learn from `y`, in which -1, a missing value or blank text marks an unlabelled row.

        Returns
        -------
        self
        """
        refuse_dask(X, type(self).__name__)
        refuse_mapping(X)
        X = X if hasattr(X, "shape") or isinstance(X, list) else np.asarray(X)
        check_feature_names(self, unbatched(X))
        self.classes_, given = read_labels(y, num_samples(X))
        if len(self.classes_) < 2:
            raise ValueError(
                f"The labelled rows hold {len(self.classes_)} class(es), but two are needed. "
                "-1 marks a row without a label, so classes -1 and 1 must be renumbered."
            )
        task = Task.of_fit(self, None, X)
        codes = given
        self.method_ = "none"
        self.n_iter_ = 1
        if (given == UNKNOWN).any():
            codes = (
                self._self_train(X, given, task)
                if self.method == "self_training"
                else self._spread(X, given)
            )
        self.estimator_ = self._train(X, codes)
        self.pseudo_labelled_ = codes != given
        self.transduction_ = self.classes_[codes]
        if len(left := np.flatnonzero(codes == UNKNOWN)):
            self.transduction_[left] = self.estimator_.predict(take_rows(X, left))
        task.end(model=dict)
        return self

    def _delegate(self, method: str, X: Any) -> Array:
        self._require_fitted("estimator_")
        return getattr(self.estimator_, method)(X)

    @row_wise
    def predict(self, X: Any) -> Array:
        """Return the trained classifier's class for each row.

        Returns
        -------
        classes : ndarray of shape (n_samples,)
        """
        return self._delegate("predict", X)

    @available_if(_has("predict_proba"))
    @row_wise
    def predict_proba(self, X: Any) -> Array:
        """Return the trained classifier's probabilities.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
        """
        return self._delegate("predict_proba", X)

    @available_if(_has("decision_function"))
    @row_wise
    def decision_function(self, X: Any) -> Array:
        """Return the trained classifier's scores.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_classes) or (n_samples,)
        """
        return self._delegate("decision_function", X)

    def score(self, X: Any, y: ArrayLike, sample_weight: Any = None) -> float:
        """Return the accuracy on the rows that have a label.

        Returns
        -------
        score : float
        """
        predicted = self.predict(X)
        classes, codes = read_labels(y, len(predicted))
        if not (known := codes != UNKNOWN).any():
            raise ValueError("No row has a label to score.")
        refuse_unordered(sample_weight, "sample_weight")
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average(predicted[known] == classes[codes[known]], weights=weights))

    @classmethod
    def _warm_up(cls) -> None:
        exercise(cls(), sample_rows(), np.where(np.arange(80) < 20, np.arange(80) % 2, -1))
