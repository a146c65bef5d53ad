"""The singular value decomposition without centring: latent semantic analysis."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from fastunsup_kernels.methods.fitted.stages import Layer, Stages
from fastunsup_kernels.runtime import Array, read_only

from .._base.estimator import fit_method
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._data.blocks import row_wise
from .._data.points import Points
from .._data.validation import UNWEIGHTED, check_result
from .._linalg.axes import Request, find_axes
from .._linalg.moments import check_variances, column_moments
from .._linalg.products import project
from .._mixins.compiled import Encoder
from .._mixins.transformer import Reducer
from ._projection import AXES_FIELDS, SOLVER_OPTIONS, component_array, warm_up_projection


class TruncatedSVD(Reducer, Encoder):
    """Project rows, such as sparse counts of words, onto their leading right singular vectors.

    The iteration runs to convergence, so the result depends on no seed.

    Parameters
    ----------
    n_components : int, default=2
        At most the number of features. With fewer rows than this, there is one for each row.
    algorithm, n_iter, n_oversamples, power_iteration_normalizer, random_state, tol
        Have no effect.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    singular_values_, explained_variance_, explained_variance_ratio_ : ndarray
        One for each component.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    PCA : Centres the columns first, sparse ones too.

    References
    ----------
    Deerwester, Dumais, Furnas, Landauer and Harshman, "Indexing by latent semantic analysis", 1990.

    Examples
    --------
    >>> TruncatedSVD(1).fit_transform([[3, 4], [6, 8]])
    array([[ 5.],
           [10.]])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SOLVER_OPTIONS,
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "algorithm": [StrOptions({"arpack", "randomized"})],
        "n_iter": [Interval(Integral, 0, None, closed="left")],
    }
    _saved = Schema(**AXES_FIELDS)

    def __init__(
        self,
        n_components: int = 2,
        *,
        algorithm: str = "randomized",
        n_iter: int = 5,
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        tol: float = 0.0,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.n_iter = n_iter
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.tol = tol

    @fit_method
    def _fit(self, X: Any) -> Array:
        rows = self._check_rows(X, reset=True)
        n, d = rows.X.shape
        dtype = rows.X.dtype
        task = Task.of_fit(self, 0, X)
        if self.n_components > d:
            raise ValueError(f"n_components={self.n_components} must be at most n_features={d}.")
        points = Points.of(rows)
        axes = find_axes(points, Request(min(self.n_components, n), center=False))
        self.components_ = component_array(axes.components, points)
        self.singular_values_ = check_result(np.sqrt(axes.squares), dtype)
        codes = project(rows, np.zeros(d), self.components_)
        explained, total = (
            column_moments(Z, UNWEIGHTED).scatter for Z in (read_only(codes), rows.X)
        )
        self.explained_variance_ = check_variances(explained / n, dtype)
        self.explained_variance_ratio_ = (explained / (total.sum() or np.inf)).astype(dtype)
        task.end(model=dict)
        return codes

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Find the components of `X`.

        Returns
        -------
        self
        """
        self._fit(X)
        return self

    def fit_transform(self, X: ArrayLike, y: Any = None) -> Array:
        """Fit, and return the rows' coordinates.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_components)
        """
        return self._fit(X)

    @row_wise
    def transform(self, X: ArrayLike) -> Array:
        """Return the rows' coordinates along the components.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_components)
        """
        rows = self._check_rows(X)
        return project(rows, np.zeros(rows.X.shape[1]), self.components_)

    @row_wise
    def inverse_transform(self, X: ArrayLike) -> Array:
        """Return the dense rows that have these coordinates.

        Returns
        -------
        X_original : ndarray of shape (n_samples, n_features)
        """
        return project(self._check_codes(X), np.zeros(len(self.components_)), self.components_.T)

    def _encode(self, stages: Stages) -> Layer:
        return Layer(0, self.components_)

    @classmethod
    def _warm_up(cls) -> None:
        warm_up_projection(cls)
