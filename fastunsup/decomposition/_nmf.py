"""Non-negative matrix factorisation."""

from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from fastunsup_kernels.blocks.magnitude import suits_single
from fastunsup_kernels.methods.factors.narrow import NarrowDescent, Penalty
from fastunsup_kernels.methods.factors.rows import padded
from fastunsup_kernels.runtime import Array

from .._base.estimator import fit_method
from .._base.fields import COUNT, Floats, Number, Whole
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import exercise, sample_rows
from .._base.warn import warn
from .._data.blocks import row_wise
from .._data.validation import ValidatedArray, check_magnitude, check_result
from .._linalg.products import project
from ._counts import NonNegativeReducer, check_non_negative, compressed
from ._factor_starts import first_factors
from ._factor_steps import Side

_BETAS = {"frobenius": 2, "kullback-leibler": 1, "itakura-saito": 0}
# Dense rows with under this share of values that are not zero are fitted sooner as sparse ones.
_MAX_SPARSE_SHARE = 0.3
# Multiplicative updates are judged after this many, as the error costs as much as an update.
_STEPS_PER_CHECK = 10
# Under a divergence, `transform` may take this many updates, even if the fit had fewer.
_MIN_STEPS = 200
# One pass for both factors is the quicker while the components have up to this many values.
_MAX_NARROW_VALUES = 8192

_Sweep = Callable[[Array, Array], float]


class NMF(NonNegativeReducer):
    """Write each row as a sum of a few parts, with no negative part or amount.

    It minimises the divergence of ``W @ H`` from `X`, plus any penalties. `H` is `components_`, and
    `transform` gives the best `W` for it. `X` may be dense or sparse.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        By default, as many as a custom `H` has, or else as there are features.
    init : {"nndsvda", "nndsvd", "nndsvdar", "random", "custom"}, optional
        The first three start from the singular vectors, and set their negative parts to the data's
        mean, to zero, or to small random values. The default is the first, or "random" if there are
        more components than rows or features. "custom" takes `W` and `H` in `fit`.
    solver : {"cd", "mu"}, default="cd"
        Coordinate descent, or multiplicative updates, which take any `beta_loss`.
    beta_loss : float or str, default="frobenius"
        Or "kullback-leibler" (1) or "itakura-saito" (0). From 0 down, `X` must have no zeros.
    tol : float, default=1e-4
        Stop once the gradient is this share of the first one; with "mu", once ten updates gain this
        share of the first error.
    max_iter : int, default=200
    random_state : int or RandomState, optional
    alpha_W : float, default=0
    alpha_H : float or "same", default="same"
        The penalties on each factor, for each feature and for each row of `X` respectively.
    l1_ratio : float, default=0
        The share of the penalties that is on absolute values, and not on half the squares.
    verbose : int, default=0
    shuffle : bool, default=False
        Descend along the components in a random order.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    reconstruction_err_ : float
        The Frobenius norm of the error, or the root of twice the divergence.
    n_components_, n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of str

    See Also
    --------
    LatentDirichletAllocation : Topics as probabilities.
    TruncatedSVD : The least error, with negative values.

    References
    ----------
    Lee and Seung, "Learning the parts of objects by non-negative matrix factorization", 1999.

    Examples
    --------
    >>> model = NMF(2).fit([[2, 2, 0], [1, 1, 0], [0, 0, 3]])
    >>> model.inverse_transform(model.transform([[4, 4, 1]])).round(2)
    array([[4., 4., 1.]])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"}), None],
        "init": [StrOptions({"random", "nndsvd", "nndsvda", "nndsvdar", "custom"}), None],
        "solver": [StrOptions({"cd", "mu"})],
        "beta_loss": [StrOptions(set(_BETAS)), Interval(Real, None, None, closed="neither")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
        "alpha_W": [Interval(Real, 0, None, closed="left")],
        "alpha_H": [Interval(Real, 0, None, closed="left"), StrOptions({"same"})],
        "l1_ratio": [Interval(Real, 0, 1, closed="both")],
        "verbose": ["verbose"],
        "shuffle": ["boolean"],
    }
    _saved = Schema(
        components_=Floats("k d", least=0),
        n_components_=Whole("k"),
        reconstruction_err_=Number(0),
        n_iter_=COUNT,
        largest=Number(0).held_as("_largest"),
    )
    _uses = ("TruncatedSVD",)

    def __init__(
        self,
        n_components: Any = "auto",
        *,
        init: str | None = None,
        solver: str = "cd",
        beta_loss: Any = "frobenius",
        tol: float = 1e-4,
        max_iter: int = 200,
        random_state: Any = None,
        alpha_W: float = 0.0,
        alpha_H: Any = "same",
        l1_ratio: float = 0.0,
        verbose: int = 0,
        shuffle: bool = False,
    ) -> None:
        self.n_components = n_components
        self.init = init
        self.solver = solver
        self.beta_loss = beta_loss
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.alpha_W = alpha_W
        self.alpha_H = alpha_H
        self.l1_ratio = l1_ratio
        self.verbose = verbose
        self.shuffle = shuffle

    @property
    def _beta(self) -> float:
        return float(_BETAS.get(self.beta_loss, self.beta_loss))

    @property
    def _alpha_H(self) -> float:
        return self.alpha_W if self.alpha_H == "same" else self.alpha_H

    def _penalty(self, alpha: float, size: int) -> Penalty:
        weight = float(alpha) * size
        return Penalty(weight * float(self.l1_ratio), weight * (1 - float(self.l1_ratio)))

    def _side(self, X: Any, k: int, alpha: float) -> Side:
        side = Side(X, k, self._beta, self._penalty(alpha, X.shape[1]), self._largest)
        if self._beta <= 0 and side.X.nnz < X.shape[0] * X.shape[1]:
            raise ValueError(
                "When beta_loss <= 0 and X contains zeros, the divergence is infinite: add a small "
                "value to X, or use a positive beta_loss."
            )
        return side

    def _in_range(self, rows: ValidatedArray) -> Any:
        """The rows in a dtype that their products with a factor fit."""
        check_magnitude(max(rows.largest, self._largest))
        narrow = suits_single(rows.largest) and suits_single(self._largest)
        return rows.X if narrow else rows.astype(np.float64).X

    def _start(self, rows: ValidatedArray, W: Any, H: Any, random: Any) -> tuple[Array, Array]:
        n, d = rows.X.shape
        k = d if self.n_components in ("auto", None) else self.n_components
        if self.init != "custom":
            if W is not None or H is not None:
                warn("When init!='custom', provided W or H are ignored.", RuntimeWarning)
            if self.solver == "mu" and self.init == "nndsvd":
                warn("The 'mu' solver cannot move the zeros of init='nndsvd': use 'nndsvda'.")
            return first_factors(rows, k, self.init, random)
        if W is None or H is None:
            raise ValueError("init='custom' needs both W and H.")
        left, right = check_non_negative(W, "W"), check_non_negative(H, "H")
        k = len(right.X) if self.n_components == "auto" else k
        for name, factor, shape in ("H", right, (k, d)), ("W", left, (n, k)):
            if factor.X.shape != shape:
                raise ValueError(f"{name} must have shape {shape}, got {factor.X.shape}.")
            if not factor.largest:
                raise ValueError(f"{name} is full of zeros.")
        return left.X, right.X.T

    def _sweeper(self, rows: Side, W: Array, F: Array) -> _Sweep:
        """One iteration of coordinate descent, given each factor's order of components."""
        X, k = rows.X, rows.k
        if isinstance(X, np.ndarray) and X.shape[1] * k <= _MAX_NARROW_VALUES:
            penalty = self._penalty(self._alpha_H, len(X))
            return NarrowDescent(X, W[:, :k], F, rows.penalty, penalty).sweep
        columns = self._side(X.T, k, self._alpha_H)
        return lambda order, then: rows.descend(W, F, order) + columns.descend(F, W, then)

    def _descend(self, rows: Side, W: Array, F: Array, random: Any, task: Task) -> bool:
        order = partial(random.permutation if self.shuffle else np.arange, rows.k)
        sweep = self._sweeper(rows, W, F)
        first = 0.0
        for n_iter in range(1, self.max_iter + 1):
            self.n_iter_ = n_iter
            step = task.begin("iteration")
            violation = sweep(order(), order())
            first = first or violation
            line = partial("Iteration {}, violation {:.3g}.".format, n_iter, violation)
            if step.end(line) or violation <= self.tol * first:
                return True
        return False

    def _multiply(self, rows: Side, W: Array, F: Array, task: Task) -> bool:
        columns = self._side(rows.X.T, rows.k, self._alpha_H)
        first = last = rows.error(W, F)
        for n_iter in range(1, self.max_iter + 1):
            self.n_iter_ = n_iter
            step = task.begin("iteration")
            rows.multiply(W, F)
            columns.multiply(F, W)
            line = None
            gain = np.inf
            if self.tol and not n_iter % _STEPS_PER_CHECK:
                gain, last = last, rows.error(W, F)
                gain -= last
                line = partial("Iteration {}, error {:.6g}.".format, n_iter, last)
            if step.end(line) or gain <= self.tol * first:
                return True
        return False

    def _solve(self, side: Side) -> tuple[Array, Array]:
        F = padded(self._checked_components(self.components_).T)
        return side.solve(F, max(int(self.max_iter), _MIN_STEPS), float(self.tol)), F

    @fit_method
    def fit_transform(self, X: ArrayLike, y: Any = None, W: Any = None, H: Any = None) -> Array:
        """Fit, from `W` and `H` if ``init="custom"``, and return what `transform` would.

        Returns
        -------
        W : ndarray of shape (n_samples, n_components)
        """
        if self.solver == "cd" and self._beta != 2:
            raise ValueError(
                f"solver 'cd' does not handle beta_loss = {self.beta_loss!r}: use 'mu'."
            )
        rows = self._check_rows(X, reset=True)
        self._largest = rows.largest
        data = self._in_range(rows)
        if not sparse.issparse(data) and np.count_nonzero(data) < _MAX_SPARSE_SHARE * data.size:
            data = compressed(data)
        random = check_random_state(self.random_state)
        task = Task.of_fit(self, self.max_iter, X)
        start = self._start(rows, W, H, random)
        k = start[0].shape[1]
        W, F = map(padded, start)
        side = self._side(data, k, self.alpha_W)
        if self.solver == "cd":
            converged = self._descend(side, W, F, random, task)
        else:
            converged = self._multiply(side, W, F, task)
        self.components_ = check_result(np.ascontiguousarray(F[:, :k].T), rows.dtype)
        self.n_components_ = k
        W, F = self._solve(side)
        self.reconstruction_err_ = side.error(W, F)
        if self.tol and not converged:
            message = (
                f"Maximum number of iterations {self.max_iter} reached: raise max_iter or tol."
            )
            warn(message, ConvergenceWarning)
        codes = check_result(np.ascontiguousarray(W[:, :k]), rows.dtype)
        task.end(model=dict)
        return codes

    def fit(self, X: ArrayLike, y: Any = None, **params: Any) -> Self:
        """Find the components. `params` can be the `W` and `H` of `fit_transform`.

        Returns
        -------
        self
        """
        self.fit_transform(X, **params)
        return self

    @row_wise
    def transform(self, X: ArrayLike) -> Array:
        """Return the amounts of the components that best make each row.

        Returns
        -------
        W : ndarray of shape (n_samples, n_components)
        """
        rows = self._check_rows(X)
        k = len(self.components_)
        W = self._solve(self._side(self._in_range(rows), k, self.alpha_W))[0]
        dtype = np.promote_types(rows.dtype, self.components_.dtype)
        return check_result(np.ascontiguousarray(W[:, :k]), dtype)

    @row_wise
    def inverse_transform(self, X: Any) -> Array:
        """Return the rows that these amounts of the components make.

        Returns
        -------
        X_original : ndarray of shape (n_samples, n_features)
        """
        codes = self._check_codes(X.toarray() if sparse.issparse(X) else X)
        return project(codes, np.zeros(len(self.components_)), self.components_.T)

    @classmethod
    def _warm_up(cls) -> None:
        for solver, beta in ("cd", 2), ("mu", 1):
            exercise(cls(2, solver=solver, beta_loss=beta, max_iter=2), sample_rows())
