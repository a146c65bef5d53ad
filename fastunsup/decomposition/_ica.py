"""Independent component analysis."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from fastunsup_kernels.methods import independence
from fastunsup_kernels.methods.fitted.stages import Layer, Stages
from fastunsup_kernels.runtime import Array

from .._base.blas import blas_threads
from .._base.estimator import fit_method
from .._base.fields import COUNT, Floats
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, Options, StrOptions
from .._base.warm_up import exercise, sample_rows
from .._base.warn import warn
from .._data.blocks import row_wise
from .._data.points import Points
from .._data.validation import ValidatedArray, check_magnitude, check_result, check_rows
from .._linalg.axes import Request, find_axes
from .._linalg.products import project
from .._linalg.rounding import is_real
from .._mixins.compiled import Encoder
from .._mixins.transformer import Reducer

_CONTRASTS = {"logcosh": independence.LOGCOSH, "exp": independence.EXP, "cube": independence.CUBE}
# For each unmixing vector `w`, the means of ``g(w @ z) * z`` and of ``g'(w @ z)``.
_Means = Callable[[Array], tuple[Array, Array]]


def _orthonormal(W: Array, earlier: Array) -> Array:
    """The nearest orthonormal rows that are also at right angles to the `earlier` ones."""
    if not np.isfinite(W).all():
        raise ValueError("The iteration overflowed: whiten or rescale the data.")
    with blas_threads():
        U, _, V = np.linalg.svd(W - W @ earlier.T @ earlier, full_matrices=False)
        return U @ V


class FastICA(Reducer, Encoder):
    """Unmix the rows into sources that are as independent, and so as far from Gaussian, as can be.

    Parameters
    ----------
    n_components : int, optional
        By default, and at most, the number of directions in which the rows vary.
    algorithm : {"parallel", "deflation"}, default="parallel"
        Find all sources together, or one after another.
    whiten : "unit-variance", "arbitrary-variance" or False, default="unit-variance"
        The second gives sources of unit length. False takes the rows as white already.
    fun : "logcosh", "exp", "cube" or callable, default="logcosh"
        The contrast. A function returns its derivative at each value, and the mean of its second
        derivative along the last axis.
    fun_args : dict, optional
        Keywords for `fun`. "logcosh" takes `alpha`, from 1 to 2.
    max_iter : int, default=200
    tol : float, default=1e-4
        Stop when no unmixing vector's cosine with its last value is further than this from ±1.
    w_init : array-like of shape (n_components, n_components), optional
    whiten_solver
        Has no effect.
    random_state : int or RandomState, optional
        For the start.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        From centred rows to sources.
    mixing_ : ndarray of shape (n_features, n_components)
        From sources back.
    mean_, whitening_ : ndarray
        Only with `whiten`.
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of str

    See Also
    --------
    PCA : Components that are merely uncorrelated.

    References
    ----------
    Hyvärinen and Oja, "Independent component analysis: algorithms and applications", 2000.

    Examples
    --------
    >>> sources = np.random.default_rng(0).random((2000, 2))
    >>> found = FastICA(random_state=0).fit_transform(sources @ [[1, 1], [0.5, 2]])
    >>> np.abs(np.corrcoef(sources.T, found.T)[:2, 2:]).max(axis=1).round(2)
    array([1., 1.])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, None, closed="left"), None],
        "algorithm": [StrOptions({"parallel", "deflation"})],
        "whiten": [StrOptions({"arbitrary-variance", "unit-variance"}), Options(bool, {False})],
        "fun": [StrOptions(set(_CONTRASTS)), callable],
        "fun_args": [dict, None],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "w_init": ["array-like", None],
        "whiten_solver": [StrOptions({"eigh", "svd"})],
        "random_state": ["random_state"],
    }
    _saved = Schema(
        optional="mean_ whitening_",
        components_=Floats("k d"),
        mixing_=Floats("d k"),
        mean_=Floats("d"),
        whitening_=Floats("k d"),
        n_iter_=COUNT,
    )
    _uses = ("PCA",)
    _accepts_sparse = False

    def __init__(
        self,
        n_components: int | None = None,
        *,
        algorithm: str = "parallel",
        whiten: Any = "unit-variance",
        fun: Any = "logcosh",
        fun_args: dict[str, Any] | None = None,
        max_iter: int = 200,
        tol: float = 1e-4,
        w_init: Any = None,
        whiten_solver: str = "svd",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.whiten = whiten
        self.fun = fun
        self.fun_args = fun_args
        self.max_iter = max_iter
        self.tol = tol
        self.w_init = w_init
        self.whiten_solver = whiten_solver
        self.random_state = random_state

    def _axes(self, rows: ValidatedArray) -> tuple[Array, Array, Array]:
        """The mean, the principal axes with their first entries positive, and their lengths."""
        n, d = rows.X.shape
        request = Request(min(self.n_components or d, n, d), dtype=rows.dtype)
        squares, axes, _, _, summary = find_axes(Points.of(rows.astype(np.float64)), request)
        real = is_real(squares / n, axes, summary, 1.0, rows.dtype)
        if not real.any():
            raise ValueError(f"All {n} rows are alike, so they have no sources.")
        if (self.n_components or 0) > real.sum():
            warn(f"n_components is too large: the rows vary in only {real.sum()} directions.")
        signs = np.where(axes[real, :1] < 0, -1, 1)
        return summary.mean, axes[real] * signs, np.sqrt(squares[real])[:, None]

    def _means_over(self, Z: Array) -> _Means:
        options = self.fun_args or {}
        if not callable(self.fun):
            if not 1 <= (alpha := options.get("alpha", 1.0)) <= 2:
                raise ValueError(f"alpha must be in [1,2], got {alpha}.")
            contrast = _CONTRASTS[self.fun]
            return lambda W: independence.contrast_means(Z, W, contrast, float(alpha))

        def by_function(W: Array) -> tuple[Array, Array]:
            one = self.algorithm == "deflation"
            slopes, curvatures = self.fun(Z @ W[0] if one else W @ Z.T, **options)
            return np.atleast_2d(slopes) @ Z / len(Z), np.reshape(curvatures, (len(W), -1)).mean(1)

        return by_function

    def _iterate(
        self, means: _Means, W: Array, earlier: Array, task: Task
    ) -> tuple[Array, int, bool]:
        W = _orthonormal(W, earlier[:0])
        for n_iter in range(1, self.max_iter + 1):
            step = task.begin("iteration")
            slopes, curvatures = means(W)
            W, last = _orthonormal(slopes - curvatures[:, None] * W, earlier), W
            turn = np.abs(np.abs((W * last).sum(axis=1)) - 1).max()
            if step.end() or turn < self.tol:
                return W, n_iter, True
        return W, self.max_iter, False

    def _unmix(self, Z: Array, task: Task) -> Array:
        k = Z.shape[1]
        if self.w_init is None:
            start = check_random_state(self.random_state).normal(size=(k, k))
        elif np.shape(self.w_init) != (k, k):
            raise ValueError(f"w_init has invalid shape: it should be {(k, k)}.")
        else:
            start = check_rows(self.w_init, name="w_init").X.astype(float)
        means = self._means_over(Z)
        found = np.empty((0, k))
        self.n_iter_ = 0
        converged = True
        for W in [start] if self.algorithm == "parallel" else start[:, None]:
            iterations = task.begin("sources", self.max_iter)
            W, n_iter, done = self._iterate(means, W, found, iterations)
            iterations.end()
            found = np.vstack([found, W])
            self.n_iter_ = max(self.n_iter_, n_iter)
            converged &= done
        if not converged:
            advice = "raise tol or max_iter, or lower n_components if some sources are Gaussian"
            warn(f"FastICA did not converge: {advice}.", ConvergenceWarning)
        return found

    @fit_method
    def _fit(self, X: Any) -> ValidatedArray:
        rows = self._check_rows(X, reset=True)
        n = len(rows.X)
        if n < 2:
            raise ValueError("Sources need more than 1 sample.")
        check_magnitude(rows.largest)
        task = Task.of_fit(self, None, X)
        if self.whiten:
            mean, axes, lengths = self._axes(rows)
            whitening = axes / lengths
            W = self._unmix(project(rows.astype(np.float64), mean, whitening * math.sqrt(n)), task)
            gain = math.sqrt(n) if self.whiten == "unit-variance" else 1.0
            with blas_threads(W.size * axes.shape[1]):
                found = {
                    "components_": gain * W @ whitening,
                    "mixing_": (axes * lengths).T @ W.T / gain,
                }
            found |= {"mean_": mean, "whitening_": whitening}
        else:
            if self.n_components is not None:
                warn("Ignoring n_components with whiten=False.")
            W = self._unmix(rows.astype(np.float64).X, task)
            found = {"components_": W, "mixing_": W.T}
            for name in "mean_", "whitening_":
                self.__dict__.pop(name, None)
        for name, values in found.items():
            setattr(self, name, check_result(np.array(values, order="C"), rows.dtype))
        task.end(model=dict)
        return rows

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Find how to unmix the rows.

        Returns
        -------
        self
        """
        self._fit(X)
        return self

    def fit_transform(self, X: ArrayLike, y: Any = None) -> Array:
        """Fit, and return the sources.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_components)
        """
        return project(self._fit(X), self._origin, self.components_)

    @property
    def _origin(self) -> Array:
        return self.mean_ if hasattr(self, "mean_") else np.zeros(self.n_features_in_)

    @row_wise
    def transform(self, X: ArrayLike, copy: bool = True) -> Array:
        """Return the sources. `X` is never written to, whatever `copy` is.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_components)
        """
        return project(self._check_rows(X), self._origin, self.components_)

    @row_wise
    def inverse_transform(self, X: ArrayLike, copy: bool = True) -> Array:
        """Mix sources into rows.

        Returns
        -------
        X_original : ndarray of shape (n_samples, n_features)
        """
        rows = project(self._check_codes(X), np.zeros(len(self.components_)), self.mixing_)
        rows += self._origin
        return rows

    def _encode(self, stages: Stages) -> Layer:
        return Layer(self._origin, self.components_)

    @classmethod
    def _warm_up(cls) -> None:
        exercise(cls(max_iter=2), sample_rows())
