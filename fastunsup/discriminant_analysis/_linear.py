"""Linear discriminant analysis: the axes that best separate known classes. Fisher, 1936."""

from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.base import clone
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from fastunsup_kernels.blocks.linear.moments import moments
from fastunsup_kernels.runtime import Array, require_memory

from .._base.blas import lapack_threads
from .._base.estimator import fit_method
from .._base.fields import COUNT, FLAG, Floats, Sizes, require
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import HasMethods, Interval, StrOptions
from .._base.warm_up import NARROW, exercise, sample_rows
from .._base.warn import warn
from .._data.blocks import row_wise
from .._data.constant import column_scales, is_constant, relative_rounding
from .._data.labels import members_of
from .._data.validation import (
    UNWEIGHTED,
    check_magnitude,
    check_result,
    refuse_dask,
)
from .._linalg.eigen import leading_of_matrix, with_signs_fixed
from .._linalg.products import project
from .._mixins.classifier import LINEAR_FIELDS, LinearClassifier
from .._mixins.rows import RowEstimator
from .._mixins.transformer import FloatTransformer

# Standardised rows that spread under this share of their greatest spread are lost in the rounding
# of a covariance.
_UNRESOLVED = 2e-7
# A direction that is dropped for its small spread within classes is put back if their means spread
# this many times the limit. Chance leaves the means a spread below that of the rows.
_SEPARATING = 10


class _Directions(NamedTuple):
    """Each is a column of weights for the features."""

    varying: Array  # the rows have unit variance along these, within their classes
    dropped: Array  # they have none along these
    separating: Array  # those of the dropped in which classes differ, scaled by `_separation`


def _separation(dtype: Any) -> float:
    """The spread of the class means along a direction that has none within classes.

    In truth it is infinite. Scores hold its square, so this leaves half their digits to the other
    directions, which decide between classes that agree in this one.
    """
    return float(np.finfo(dtype).eps) ** -0.25


def _class_spreads(means: Array, dtype: Any) -> Array:
    """How much each column's class means differ, beyond rounding."""
    spreads = (means - means[0]).std(axis=0)
    return np.where(is_constant(spreads, np.abs(means).max(axis=0), dtype), 0, spreads)


def _ledoit_wolf(X: Array, mean: Array, covariance: Array) -> Array:
    """Ledoit and Wolf, 2004, on the standardised features."""
    n, d = X.shape
    spreads = column_scales(covariance.diagonal(), mean, X.dtype)
    correlation = covariance / spreads / spreads[:, None]
    standard = (X - mean) / spreads
    level = correlation.trace() / d
    squares = np.square(correlation).sum()
    error = (np.square(np.einsum("ij,ij->i", standard, standard)).mean() - squares) / n
    distance = squares - d * level**2
    share = np.clip(error / distance, 0, 1) if distance > 0 else 0
    return (1 - share) * covariance + np.diag(share * level * spreads**2)


def _with_perfect_columns(within: Array, X: Array, members: list[Array], means: Array) -> Array:
    """Ledoit and Wolf's rule gives a column that is constant in a class a variance near 1.

    This takes it back from columns that differ only between classes, whatever their units.
    """
    squares = sum(moments(X, UNWEIGHTED, False, rows).scatter for rows in members)
    constant = is_constant(np.sqrt(squares / len(X)), np.abs(means).max(axis=0), X.dtype)
    others = ~constant | (_class_spreads(means, X.dtype) == 0)
    return within * np.outer(others, others)


class LinearDiscriminantAnalysis(LinearClassifier, FloatTransformer, RowEstimator):
    """Classify rows, or project them, as Gaussian classes that share one covariance.

    Parameters
    ----------
    solver : {"svd", "lsqr", "eigen"}, default="svd"
        As in scikit-learn: "svd" drops directions without variance and takes no shrinkage, "lsqr"
        only classifies, and "eigen" needs a covariance of full rank.
    shrinkage : float or "auto", optional
        How far to move each class's covariance towards a sphere; "auto" is Ledoit and Wolf's rule.
    priors : array-like of shape (n_classes,), optional
        By default, the classes' shares of the rows.
    n_components : int, optional
        The columns of `transform`; at most, and by default, ``min(n_classes - 1, n_features)``.
    store_covariance : bool, default=False
        Keep `covariance_` with "svd" too.
    tol : float, default=1e-4
        With "svd", directions in which the standardised rows spread less are dropped, unless they
        separate the classes.
    covariance_estimator : estimator, optional
        A clone is fitted to each class, in place of `shrinkage`.

    Attributes
    ----------
    classes_, priors_ : ndarray of shape (n_classes,)
    means_ : ndarray of shape (n_classes, n_features)
    coef_, intercept_ : ndarray
        Of the decision function: one row for two classes, else one for each.
    scalings_, explained_variance_ratio_ : ndarray
        The axes, as columns, and their shares of the variance between classes. Not with "lsqr".
    xbar_ : ndarray of shape (n_features,)
        The mean under the priors; with "svd".
    covariance_ : ndarray of shape (n_features, n_features)
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    PCA : Finds axes without labels.

    References
    ----------
    Fisher, "The use of multiple measurements in taxonomic problems", 1936.

    Examples
    --------
    >>> X, y = [[0], [2], [8], [10]], ["low", "low", "high", "high"]
    >>> model = LinearDiscriminantAnalysis().fit(X, y)
    >>> model.predict([[4]]), model.transform([[4]])
    (array(['low'], dtype='<U4'), array([[-1.]]))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "solver": [StrOptions({"svd", "lsqr", "eigen"})],
        "shrinkage": [StrOptions({"auto"}), Interval(Real, 0, 1, closed="both"), None],
        "priors": ["array-like", None],
        "n_components": [Interval(Integral, 1, None, closed="left"), None],
        "store_covariance": ["boolean"],
        "tol": [Interval(Real, 0, None, closed="left")],
        "covariance_estimator": [HasMethods("fit"), None],
    }
    _saved = Schema(
        optional="scalings_ explained_variance_ratio_ xbar_ covariance_",
        **LINEAR_FIELDS,
        priors_=Floats("c"),
        means_=Floats("c d"),
        _center=Floats("d"),
        _slopes=Floats("s d"),
        _levels=Floats("s"),
        _is_centered=FLAG,
        _most_components=COUNT.held_as("_max_components"),
        _n_features_out=COUNT,
        scalings_=Floats("d a?"),
        explained_variance_ratio_=Floats("e?"),
        xbar_=Floats("d"),
        covariance_=Floats("d d"),
    )

    _accepts_sparse = False

    means_: Array
    priors_: Array
    coef_: Array
    intercept_: Array

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: Any = None,
        priors: Any = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator

    def _members(self, y: Any, n: int) -> list[Array]:
        """Set `classes_`, and return the row numbers of each."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        refuse_dask(y)
        plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuU"
        if not plain:
            y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        if len(y) != n:
            raise ValueError(f"Found inconsistent numbers of samples: {n} in X and {len(y)} in y.")
        self.classes_, counts = np.unique(y, return_counts=True)
        if not plain or 2 * len(counts) > n:  # it warns if these may be no classes at all
            check_classification_targets(y)
        if n <= len(counts) or len(counts) < 2:
            raise ValueError(
                f"There must be at least 2 classes and more samples, "
                f"got {len(counts)} class(es) in {n} sample(s)."
            )
        return members_of(self.classes_.searchsorted(y), counts)

    def _priors(self, shares: Array) -> Array:
        priors = shares if self.priors is None else np.array(self.priors, float)
        if priors.shape != shares.shape or not (priors.min() >= 0 and 0 < priors.sum() < np.inf):
            raise ValueError(
                f"priors must be {len(shares)} non-negative numbers, one for each class."
            )
        if abs(priors.sum() - 1) > 1e-5:
            warn("The priors do not sum to 1. Renormalizing")
        return priors / priors.sum()

    def _estimate(self, X: Array, rows: Array) -> tuple[Array, Array]:
        """The mean and the shrunk covariance of some rows."""
        weight, mean, scatter = moments(X, UNWEIGHTED, True, rows)
        covariance = scatter / weight
        if self.covariance_estimator is not None:
            fitted = clone(self.covariance_estimator, safe=False)
            fitted.fit(X[rows])
            if not hasattr(fitted, "covariance_"):
                raise ValueError("covariance_estimator does not have a covariance_ attribute.")
            covariance = fitted.covariance_
        elif self.shrinkage == "auto":
            covariance = _ledoit_wolf(X[rows], mean, covariance)
        elif self.shrinkage:
            sphere = np.eye(len(mean)) * covariance.diagonal().mean()
            covariance += self.shrinkage * (sphere - covariance)
        return mean, covariance

    def _directions(
        self, X: Array, members: list[Array], means: Array, pooled: Array | None
    ) -> _Directions:
        n, d = X.shape
        if pooled is None:
            centered = np.vstack(
                [X[rows] - mean for rows, mean in zip(members, means, strict=True)]
            )
            spreads = np.sqrt(np.square(centered).mean(axis=0))
        else:
            spreads = np.sqrt(np.maximum(pooled.diagonal(), 0))
        # A shrunk variance is not the data's, so the data's rounding says nothing about it.
        shrunk = self.shrinkage or self.covariance_estimator is not None
        levels = np.zeros(d) if shrunk else np.abs(means).max(axis=0)
        constant = is_constant(spreads, levels, X.dtype)
        divisors = np.where(constant, np.inf, spreads)
        if pooled is None:
            vectors, roots, _ = linalg.svd((centered / (divisors * n**0.5)).T, full_matrices=False)
        else:
            values, vectors = leading_of_matrix(pooled / divisors / divisors[:, None], d)
            vectors = vectors.T
            roots = np.sqrt(np.maximum(values, 0))
        rounding = relative_rounding(X.dtype) * np.sqrt(np.square(levels / divisors) @ vectors**2)
        least = max(self.tol if self.solver == "svd" else 0, _UNRESOLVED * roots[0])
        limits = np.maximum(rounding, least)
        kept = roots > limits
        varying = vectors[:, kept] / divisors[:, None] / roots[kept]

        class_spreads = _class_spreads(means, X.dtype)
        perfect = np.flatnonzero(constant & (class_spreads > 0))
        candidates = np.zeros((d, len(perfect)))
        candidates[perfect, np.arange(len(perfect))] = _separation(float) / class_spreads[perfect]
        # With fewer rows, some combination of the columns separates any classes at all.
        if n - len(means) > np.count_nonzero(~constant) and least:
            combinations = vectors[:, ~kept] / divisors[:, None] / limits[~kept]
            candidates = np.hstack([candidates, combinations])
        separating = candidates
        if candidates.size:
            codes = (means - means[0]) @ candidates
            _, gaps, mixes = linalg.svd((codes - codes.mean(axis=0)) / len(codes) ** 0.5, False)
            real = gaps > _SEPARATING
            separating = candidates @ mixes[real].T * (_separation(X.dtype) / gaps[real])
        if not (varying.size or separating.size):
            raise ValueError("The rows do not vary within their classes, or between them.")
        # A trace of rounding on a column in small units would outweigh the columns that cancel.
        dropped = np.where(np.abs(vectors) > np.minimum(limits, 1e-3), vectors, 0)[:, ~kept]
        dropped /= np.where(constant, 1, spreads)[:, None]
        return _Directions(varying, dropped, separating)

    def _axes_by_svd(
        self, whitening: Array, offsets: Array, priors: Array, separated: bool
    ) -> tuple[Array, Array]:
        _, roots, vectors = linalg.svd(
            np.sqrt(priors)[:, None] * offsets @ whitening, full_matrices=False
        )
        # The size of a separating direction is arbitrary, so it is no measure for the others.
        unit = min(roots[0], 1) if separated else roots[0]
        return roots**2, whitening @ vectors[roots > self.tol * unit].T

    def _axes_by_eigen(self, whitening: Array, X: Array, within: Array) -> tuple[Array, Array]:
        if whitening.shape[1] < len(within):
            raise ValueError(
                "The covariance within classes is singular: use shrinkage, or solver='svd'."
            )
        between = self._estimate(X, np.arange(len(X)))[1] - within
        values, vectors = leading_of_matrix(whitening.T @ between @ whitening, len(within))
        return values, whitening @ vectors.T

    def _solve(self, X: Array, members: list[Array], priors: Array) -> dict[str, Array]:
        """The fitted arrays, in float64."""
        n, d = X.shape
        svd = self.solver == "svd"
        means = np.empty((len(members), d))
        found = {}
        matrices = not svd or self.store_covariance or n >= d
        require_memory(64 * d * (d if matrices else n), f"Discriminant analysis of {d:,} features")
        pooled, within = np.zeros((2, d, d) if matrices else (2, 0, 0))
        for c, rows in enumerate(members):
            means[c], covariance = (
                self._estimate(X, rows)
                if matrices
                else (moments(X, UNWEIGHTED, False, rows).mean, 0.0)
            )
            pooled += len(rows) / n * covariance
            within += priors[c] * covariance
        center = means[0] + priors @ (means - means[0])
        if self.shrinkage == "auto":
            within = _with_perfect_columns(within, X, members, means)
        varying, dropped, separating = self._directions(
            X, members, means, within if not svd else pooled if n >= d else None
        )
        if self.solver == "lsqr" and dropped.size:  # the solution of least norm
            basis = np.linalg.qr(dropped)[0]
            varying = varying - basis @ (basis.T @ varying)
        whitening = np.hstack([varying, separating])
        if self.solver != "lsqr":
            values, axes = (
                self._axes_by_svd(whitening, means - center, priors, separating.size > 0)
                if svd
                else self._axes_by_eigen(whitening, X, within)
            )
            whitening = found["scalings_"] = with_signs_fixed(axes.T).T
            found["explained_variance_ratio_"] = (values / (values.sum() or 1))[
                : self._max_components
            ]
        found |= {"means_": means, "priors_": priors} | ({"xbar_": center} if svd else {})
        found |= {"covariance_": within} if self.store_covariance or not svd else {}
        return found | self._decisions(means, center, whitening, priors)

    def _decisions(
        self, means: Array, center: Array, whitening: Array, priors: Array
    ) -> dict[str, Array]:
        """Predictions use offsets from the centre, which do not cancel far from the origin."""

        def linear_form(offsets: Array) -> tuple[Array, Array]:
            codes = offsets @ whitening
            logs = np.log(np.maximum(priors, 1e-300))
            return codes @ whitening.T, logs - np.square(codes).sum(axis=1) / 2

        slopes, levels = linear_form(means - center)
        if len(means) == 2:
            slopes = np.diff(slopes, axis=0)
            levels = np.diff(levels)
        self._center = center
        self._slopes = slopes
        self._levels = levels
        self._is_centered = self.solver == "svd" or len(means) == 2
        coef, intercept = (
            (slopes, levels - slopes @ center) if self._is_centered else linear_form(means)
        )
        return {"coef_": coef, "intercept_": intercept}

    @fit_method
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the classes `y` of the rows of `X`.

        Returns
        -------
        self
        """
        if self.solver == "svd" and self.shrinkage is not None:
            raise NotImplementedError("shrinkage not supported with 'svd' solver.")
        if self.covariance_estimator is not None and (self.solver == "svd" or self.shrinkage):
            raise ValueError("covariance_estimator goes with neither solver='svd' nor shrinkage.")
        rows = self._check_rows(X, reset=True)
        task = Task.of_fit(self, 0, X)
        check_magnitude(rows.largest)
        n, d = rows.X.shape
        members = self._members(y, len(rows.X))
        most = min(len(members) - 1, d)
        self._max_components = self.n_components or most
        if self._max_components > most:
            raise ValueError(
                f"n_components cannot be larger than min(n_features, n_classes - 1) = {most}."
            )
        priors = self._priors(np.array([len(some) for some in members]) / n)
        with lapack_threads(min(n, d) ** 2 * d if self.covariance_estimator is None else np.inf):
            found = self._solve(rows.X, members, priors)
        for name in "scalings_", "explained_variance_ratio_", "xbar_", "covariance_":
            self.__dict__.pop(name, None)
        self.__dict__.update(
            {
                name: check_result(np.array(values, order="C"), rows.X.dtype)
                for name, values in found.items()
            }
        )
        self._n_features_out = (
            min(self._max_components, found["scalings_"].shape[1]) if "scalings_" in found else most
        )
        task.end(model=dict)
        return self

    @row_wise
    def transform(self, X: ArrayLike) -> Array:
        """Return the rows' coordinates along the axes that best separate the classes.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_components)
        """
        if self.solver == "lsqr":
            raise NotImplementedError(
                "transform not implemented for 'lsqr' solver (use 'svd' or 'eigen')."
            )
        rows = self._check_rows(X)
        state = vars(self)
        origin = state["xbar_"] if "xbar_" in state else np.zeros(rows.X.shape[1])
        return project(rows, origin, state["scalings_"][:, : self._n_features_out].T)

    def _scores(self, X: Any) -> Array:
        scores = project(self._check_rows(X), self._center, self._slopes)
        scores += self._levels
        return scores

    @row_wise
    def decision_function(self, X: ArrayLike) -> Array:
        """Return ``X @ coef_.T + intercept_``, as one column for two classes.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_classes) or (n_samples,)
        """
        self._require_fitted("coef_")
        if not self._is_centered:
            return (
                project(self._check_rows(X), np.zeros(len(self._center)), self.coef_)
                + self.intercept_
            )
        scores = self._scores(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def _restore(self, sizes: Sizes) -> None:
        super()._restore(sizes)
        require(self.solver == "lsqr" or "a" in sizes, "lacks scalings_.")

    @classmethod
    def _warm_up(cls) -> None:
        for d in NARROW, 260:
            exercise(cls(), sample_rows(300, d), np.arange(300) % 3)
