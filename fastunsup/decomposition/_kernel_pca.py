"""Kernel principal component analysis. Schölkopf, Smola and Müller, 1998."""

from functools import reduce
from itertools import product
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from fastunsup_kernels.blocks.distance.pairwise import asymmetry
from fastunsup_kernels.blocks.linear.moments import merge, moments
from fastunsup_kernels.blocks.linear.symmetric import symmetric_product
from fastunsup_kernels.runtime import Array, allocate, limit_threads, read_only, require_memory

from .._base.blas import blas_threads, lapack_threads
from .._base.estimator import fit_method
from .._base.fields import REAL, TEXT, Floats, Of, Record, Sizes, require
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import exercise, forms, sample_rows
from .._data.blocks import row_wise
from .._data.fields import Matrix
from .._data.points import Points
from .._data.validation import (
    UNWEIGHTED,
    ValidatedArray,
    check_magnitude,
    check_result,
    check_rows,
    densified,
    stored_bytes,
)
from .._distance.kernel_matrix import KINDS, KernelFunction
from .._linalg.axes import Request, find_axes
from .._linalg.eigen import Pairs, leading_of_matrix, with_signs_fixed, worth_iterating
from .._linalg.moments import check_variances
from .._linalg.products import project
from .._linalg.rounding import is_real
from .._mixins.transformer import Reducer

# As shares of the greatest eigenvalue: smaller ones are zero, and more negative ones are an error.
_MIN_EIGENVALUE = 1e-12
_MAX_NEGATIVE = 1e-5
# The landmarks' matrix is inverted down to this share of its greatest eigenvalue.
_MIN_INVERTED = 1e-9


def _finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise ValueError(
            "The kernel is not finite on this data: rescale it, or change gamma or degree."
        )
    return values


def _without_rounding(values: Array, rounding: float) -> Array:
    if values[-1] < -max(_MAX_NEGATIVE * values[0], rounding):
        raise ValueError(
            "There are significant negative eigenvalues: the kernel is not positive semi-definite "
            "on this data. Ask for fewer components."
        )
    return np.where(values > max(_MIN_EIGENVALUE * values[0], rounding), values, 0)


def _inverse_roots(values: Array) -> Array:
    return 1 / np.sqrt(np.where(values > 0, values, np.inf))[:, None]


class KernelPCA(Reducer):
    """PCA in the space of a kernel, where curved structure can become straight.

    An exact fit holds one n x n array of float64. The linear kernel needs none.

    Parameters
    ----------
    n_components : int, optional
        By default, all whose eigenvalue is not zero.
    kernel : {"linear", "poly", "rbf", "sigmoid", "cosine", "precomputed"} or callable
        A callable is given two rows and `kernel_params`.
    gamma : float, optional
        For "poly", "rbf" and "sigmoid"; by default ``1 / n_features``.
    degree : float, default=3
    coef0 : float, default=1
    kernel_params : dict, optional
    alpha : float, default=1.0
        The ridge penalty of the inverse transform.
    fit_inverse_transform : bool, default=False
        Learn to map components back to rows (Bakir, Weston and Schölkopf, 2004).
    remove_zero_eig : bool, default=False
        Drop components whose eigenvalue is zero, even if `n_components` asks for them.
    n_landmarks : int, optional
        Approximate (Nyström): describe each row by its kernel with this many random rows. Time is
        then linear in the rows, and no n x n array is made. The inverse is learned on those rows.
    random_state : int or RandomState, optional
        Chooses the landmarks.
    n_jobs : int, optional
        The most threads; by default all.
    eigen_solver, tol, max_iter, iterated_power, copy_X
        Have no effect.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
    eigenvectors_ : ndarray of shape (n_samples, n_components)
        Of the centred kernel matrix.
    X_fit_ : ndarray or sparse matrix
        The fitted rows, or the landmarks.
    dual_coef_, X_transformed_fit_ : ndarray
        With `fit_inverse_transform`.
    gamma_ : float
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    PCA : The linear case.
    UMAP : Keeps neighbourhoods, for many more rows.

    References
    ----------
    Schölkopf, Smola and Müller, "Nonlinear component analysis as a kernel eigenvalue problem",
    1998.

    Examples
    --------
    >>> angles = np.linspace(0, 2 * np.pi, 50, endpoint=False)
    >>> ring = np.column_stack([np.cos(angles), np.sin(angles)])
    >>> codes = KernelPCA(1, kernel="rbf", gamma=10).fit_transform(np.vstack([ring, ring / 9]))
    >>> len(set(codes[:50, 0] > 0)), len(set(codes[:, 0] > 0))
    (1, 2)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, None, closed="left"), None],
        "kernel": [StrOptions({*KINDS, "precomputed"}), callable],
        "gamma": [Interval(Real, 0, None, closed="left"), None],
        "degree": [Interval(Real, 0, None, closed="left")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "kernel_params": [dict, None],
        "alpha": [Interval(Real, 0, None, closed="left")],
        "fit_inverse_transform": ["boolean"],
        "eigen_solver": [StrOptions({"auto", "dense", "arpack", "randomized"})],
        "tol": [Interval(Real, 0, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left"), None],
        "iterated_power": [Interval(Integral, 0, None, closed="left"), StrOptions({"auto"})],
        "remove_zero_eig": ["boolean"],
        "n_landmarks": [Interval(Integral, 1, None, closed="left"), None],
        "random_state": ["random_state"],
        "copy_X": ["boolean"],
        "n_jobs": [None, Integral],
    }
    _saved = Schema(
        optional="dual_coef_ X_transformed_fit_",
        derived="_basis",
        _function=Record(
            KernelFunction,
            kernel=TEXT,
            gamma=Of(float),
            coef0=Of(float),
            degree=Of(float),
            options=Of(dict),
        ),
        gamma_=REAL,
        X_fit_=Matrix("m d"),
        _origin=Floats("b"),
        _encoder=Floats("k? b"),
        eigenvalues_=Floats("k?", least=0),
        eigenvectors_=Floats("n k?"),
        dual_coef_=Floats("m d"),
        X_transformed_fit_=Floats("m k?"),
    )

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: Any = "auto",
        remove_zero_eig: bool = False,
        n_landmarks: int | None = None,
        random_state: Any = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.n_landmarks = n_landmarks
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def _read_rows(self, X: Any) -> ValidatedArray:
        return check_rows(X, accept_sparse=True, dense_frames=self.kernel not in tuple(KINDS))

    # Each route returns the eigenpairs, and sets the `_origin` and `_encoder` that `_encode`
    # applies.

    def _by_matrix(self, rows: ValidatedArray, k: int) -> Pairs:
        n = rows.X.shape[0]
        if not worth_iterating(n, k):
            require_memory(32 * n * n, f"Finding {k:,} components of {n:,} rows")
        if self.kernel != "precomputed":
            K = self._function.among(self._basis)
        elif (
            rows.X.shape != (n, n) or asymmetry(K := densified(rows.X, float)) > 1e-5 * rows.largest
        ):
            raise ValueError(
                f"A precomputed kernel must be square and symmetric; got shape {rows.X.shape}."
            )
        self._origin = _finite(symmetric_product(K, np.ones((n, 1)))[:, 0] / n)
        values, vectors = leading_of_matrix(K, k, self._origin)
        precision = np.finfo(rows.X.dtype if self.kernel == "precomputed" else float).eps
        values = _without_rounding(values, 4 * n * precision * np.abs(K.diagonal()).max())
        # Rounding leaves a little of the constant vector in each, which a row's own mean would
        # meet.
        self._encoder = (vectors - vectors.mean(axis=1, keepdims=True)) * _inverse_roots(values)
        return values, vectors

    def _by_features(self, rows: ValidatedArray, k: int) -> Pairs:
        wide = self._function.coordinates(rows)
        axes = find_axes(Points.of(wide), Request(min(k, rows.X.shape[1])))
        variances = axes.squares / axes.summary.weight
        real = is_real(variances, axes.components, axes.summary, 1.0, rows.X.dtype, _MIN_EIGENVALUE)
        order = np.argsort(~real, kind="stable")
        values = np.where(real, axes.squares, 0)[order]
        self._origin = axes.summary.mean
        self._encoder = (axes.components * real[:, None])[order]
        return values, self._encode(rows).T * _inverse_roots(values)

    def _by_landmarks(self, rows: ValidatedArray, k: int) -> Pairs:
        """Williams and Seeger, 2001: PCA of the kernel with the landmarks, whitened by theirs."""
        m = self._basis.X.shape[0]
        require_memory(64 * m * m, f"Using {m:,} landmarks")
        values, vectors = leading_of_matrix(_finite(self._function.among(self._basis)), m)
        whitening = vectors * _inverse_roots(
            np.where(values > _MIN_INVERTED * values[0], values, 0)
        )
        strips = self._function.strips(self._function.coordinates(rows), self._basis)
        n, self._origin, scatter = reduce(
            merge, (moments(strip, UNWEIGHTED, True) for strip in strips)
        )
        with blas_threads(m**3):
            values, axes = leading_of_matrix(whitening @ _finite(scatter) @ whitening.T, min(k, m))
            values = _without_rounding(values, 1e-14 * float(n) * np.abs(self._origin).max())
            self._encoder = axes @ whitening * (values > 0)[:, None]
        return values, self._encode(rows).T * _inverse_roots(values)

    @fit_method
    def _fit(self, X: Any) -> None:
        if self.kernel == "precomputed" and (self.fit_inverse_transform or self.n_landmarks):
            raise ValueError(
                "A precomputed kernel allows neither fit_inverse_transform nor n_landmarks."
            )
        rows = self._check_rows(X, reset=True)
        n, d = rows.X.shape
        dtype = rows.X.dtype
        task = Task.of_fit(self, 0, X)
        check_magnitude(rows.largest)
        k = min(self.n_components or n, n)
        sampled = (self.n_landmarks or n) < n
        self.gamma_ = 1 / d if self.gamma is None else self.gamma
        options = (
            float(self.gamma_),
            float(self.coef0),
            float(self.degree),
            self.kernel_params or {},
        )
        self._function: KernelFunction = KernelFunction(self.kernel, *options)
        chosen = (
            np.sort(check_random_state(self.random_state).choice(n, self.n_landmarks, False))
            if sampled
            else np.arange(n)
        )
        require_memory(stored_bytes(rows.X) * len(chosen) / n, "The model's copy of the rows")
        self.X_fit_ = rows.X[chosen]
        self._basis: ValidatedArray = self._function.coordinates(rows._replace(X=self.X_fit_))
        route = (
            self._by_features
            if self.kernel == "linear"
            else self._by_landmarks
            if sampled
            else self._by_matrix
        )
        values, vectors = route(rows, k)
        k = np.count_nonzero(values) if self.remove_zero_eig or not self.n_components else k
        values, vectors, encoder = (
            np.concatenate([part[:k], np.zeros((max(k - len(part), 0), *part.shape[1:]))])
            for part in (values, vectors, self._encoder)
        )
        signed = with_signs_fixed(vectors)
        self._encoder = encoder * np.where((signed == vectors).all(axis=1), 1, -1)[:, None]
        self.eigenvalues_ = check_variances(values, dtype)
        self.eigenvectors_ = np.ascontiguousarray(signed.T, dtype)
        for name in "dual_coef_", "X_transformed_fit_":
            self.__dict__.pop(name, None)
        if self.fit_inverse_transform:
            self._fit_inverse(self.eigenvectors_[chosen] * np.sqrt(self.eigenvalues_))
        task.end(model=dict)

    def _fit_inverse(self, codes: Array) -> None:
        K = _finite(self._function.among(self._function.coordinates(check_rows(codes))))
        K.flat[:: len(K) + 1] += self.alpha
        with lapack_threads(len(K) ** 3):
            try:
                factor = linalg.cho_factor(K.T, lower=True, overwrite_a=True, check_finite=False)
            except linalg.LinAlgError:
                raise ValueError(
                    "The inverse transform's kernel is singular: raise alpha."
                ) from None
            self.dual_coef_ = check_result(
                np.ascontiguousarray(linalg.cho_solve(factor, densified(self.X_fit_, float))),
                codes.dtype,
            )
        self.X_transformed_fit_ = codes

    def _through_kernel(
        self, rows: ValidatedArray, basis: ValidatedArray, origin: Array, encoder: Array
    ) -> Array:
        out = allocate((rows.X.shape[0], len(encoder)), float)
        top = 0
        encoder = np.ascontiguousarray(encoder, float)
        for strip in self._function.strips(self._function.coordinates(rows), basis):
            out[top : top + len(strip)] = project(ValidatedArray(strip, 0), origin, encoder)
            top += len(strip)
        return _finite(out)

    def _encode(self, rows: ValidatedArray) -> Array:
        if self._function.kernel in ("linear", "precomputed"):
            return project(rows, self._origin, self._encoder)
        basis = (
            self._basis._replace(X=read_only(self._basis.X))
            if isinstance(self._basis.X, np.ndarray)
            else self._basis
        )
        return self._through_kernel(rows, basis, self._origin, self._encoder)

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Find the components of the rows of `X`, or of the kernel matrix in it.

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
        self._fit(X)
        return self.eigenvectors_ * np.sqrt(self.eigenvalues_)

    @row_wise
    def transform(self, X: ArrayLike) -> Array:
        """Return the rows' coordinates along the components.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_components)
        """
        rows = self._check_rows(X)
        with limit_threads(self.n_jobs):
            return check_result(
                self._encode(rows), np.promote_types(rows.X.dtype, self.eigenvalues_.dtype)
            )

    @row_wise
    def inverse_transform(self, X: ArrayLike) -> Array:
        """Return rows that would have about these coordinates.

        Returns
        -------
        X_original : ndarray of shape (n_samples, n_features)
        """
        codes = self._check_codes(X)
        if not hasattr(self, "dual_coef_"):
            raise NotFittedError(
                "The inverse transform needs a fit with fit_inverse_transform=True."
            )
        basis = self._function.coordinates(check_rows(self.X_transformed_fit_))
        with limit_threads(self.n_jobs):
            rows = self._through_kernel(codes, basis, np.zeros(len(basis.X)), self.dual_coef_.T)
        return check_result(rows, np.promote_types(codes.X.dtype, self.dual_coef_.dtype))

    def _restore(self, sizes: Sizes) -> None:
        kernel = self._function.kernel
        require(kernel in (*KINDS, "precomputed"), f"has the unknown kernel {kernel!r}.")
        width = sizes["d" if kernel in ("linear", "precomputed") else "m"]
        require(sizes["b"] == width, "has a basis of another size.")
        whole = hasattr(self, "dual_coef_") == hasattr(self, "X_transformed_fit_")
        require(whole, "has half an inverse.")
        self._basis = self._function.coordinates(check_rows(self.X_fit_, accept_sparse=True))

    @classmethod
    def _warm_up(cls) -> None:
        for kernel, landmarks in product(("linear", "rbf", "cosine"), (None, 10)):
            model = cls(2, kernel=kernel, n_landmarks=landmarks, fit_inverse_transform=True)
            exercise(model, sample_rows(260))
        for X in forms(sample_rows() @ sample_rows().T):
            cls(2, kernel="precomputed").fit(X).transform(X)
