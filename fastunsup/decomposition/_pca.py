"""Principal component analysis."""

import math
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from fastunsup_kernels.methods.fitted.coder import coder_state
from fastunsup_kernels.methods.fitted.stages import Layer, Stages
from fastunsup_kernels.runtime import Array, cached_attribute, require_memory

from .._base.blas import blas_threads
from .._base.estimator import fit_method
from .._base.fields import COUNT, POSITIVE, SCALES, Floats, Number, OrNone, Record, Whole
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, RealNotInt, StrOptions
from .._data.blocks import Rows, mean_and_weight, row_wise, training_rows
from .._data.points import Points
from .._data.validation import ValidatedArray, check_magnitude, check_result
from .._linalg.axes import Axes, Request, axes_of_summary, find_axes
from .._linalg.eigen import with_signs_fixed
from .._linalg.moments import check_variances
from .._linalg.products import project, squared_errors
from .._linalg.rounding import is_real, variance_floors
from .._linalg.summary import Summary, merge_summaries, summarize
from .._mixins.compiled import Encoder
from .._mixins.transformer import Reducer
from ._dimension import count_for_share, likeliest_count
from ._projection import AXES_FIELDS, SOLVER_OPTIONS, component_array, warm_up_projection

PCA_FIELDS: dict[str, Any] = {
    **AXES_FIELDS,
    "mean_": Floats("d"),
    "scale_": OrNone(SCALES),
    "noise_variance_": Number(0),
    "n_components_": Whole("k?"),
    "n_samples_": COUNT,
    "_summary": Record(
        Summary,
        n_rows=Whole(least=1),
        weight=POSITIVE,
        mean=Floats("d", "f8"),
        root=OrNone(Floats("r? d", "f8")),
        scatter=OrNone(Floats("d d", "f8")),
    ),
}


def _weighted_outer(rows: Array, weights: Array) -> Array:
    d = rows.shape[1]
    require_memory(8 * d * d, f"A matrix of {d:,} features by as many")
    with blas_threads(rows.size * d):
        return rows.T * weights @ rows


class PCA(Reducer, Encoder):
    """Project rows onto the axes along which they vary most.

    The result is that of a full singular value decomposition, for any shape and scale of data.
    Sparse input stays sparse.

    Parameters
    ----------
    n_components : int, float or "mle", optional
        A number of components, the share of the variance to keep, or Minka's estimate. By default,
        as many as there are rows or features, whichever is less.
    whiten : bool, default=False
        Scale each output to unit variance.
    standardize : bool, default=False
        Scale each feature to unit variance first, as `StandardScaler` does. Components and
        variances are then in those units; every method takes and returns the data's own.
    copy, svd_solver, tol, iterated_power, n_oversamples, power_iteration_normalizer, random_state
        Have no effect.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        Orthonormal, each with its largest entry positive.
    explained_variance_, explained_variance_ratio_, singular_values_ : ndarray
        One for each component.
    mean_ : ndarray of shape (n_features,)
    scale_ : ndarray of shape (n_features,) or None
        The standard deviations, with `standardize`; 1 for a constant feature.
    noise_variance_ : float
        The mean variance of the components left out.
    n_components_, n_samples_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    TruncatedSVD : Does not centre the columns.
    KernelPCA, Autoencoder : Follow curved structure.

    References
    ----------
    Tipping and Bishop, "Probabilistic principal component analysis", 1999.

    Examples
    --------
    >>> model = PCA(1).fit([[0, 0], [3, 4], [6, 8]])
    >>> model.components_, model.transform([[9, 12]]), model.reconstruction_error([[7, 1]])
    (array([[0.6, 0.8]]), array([[10.]]), array([25.]))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SOLVER_OPTIONS,
        "n_components": [
            Interval(Integral, 0, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="neither"),
            StrOptions({"mle"}),
            None,
        ],
        "copy": ["boolean"],
        "whiten": ["boolean"],
        "standardize": ["boolean"],
        "svd_solver": [StrOptions({"auto", "full", "covariance_eigh", "arpack", "randomized"})],
        "iterated_power": [StrOptions({"auto"}), Interval(Integral, 0, None, closed="left")],
    }
    _saved = Schema(derived="_density _varies", **PCA_FIELDS)

    def __init__(
        self,
        n_components: Any = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        standardize: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: Any = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.standardize = standardize
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def _request(self, n: int, d: int, weight: float, dtype: Any) -> Request:
        count = self.n_components
        estimated = isinstance(self.n_components, str)
        if weight <= 1.0001:  # weights that were scaled to sum to 1 can round to just above it
            raise ValueError(
                f"A variance needs more than 1 sample, got {weight:g}. Weights count as repeated "
                "rows, so they must sum to more than 1."
            )
        if estimated and n < d:
            raise ValueError("n_components='mle' is only supported if n_samples >= n_features")
        if estimated:
            count = partial(likeliest_count, n=weight)
        elif count is None:
            count = min(n, d)
        elif 0 < count < 1:
            count = partial(count_for_share, share=count)
        elif count > min(n, d):
            raise ValueError(
                f"n_components={count} must be between 0 and min(n_samples, "
                f"n_features)={min(n, d)}."
            )
        return Request(count, standardize=self.standardize, all_resolved=estimated, dtype=dtype)

    def _store(self, axes: Axes, components: Array) -> None:
        """`components` are those of `axes`, in the dtype and order to keep."""
        k, d = axes.components.shape
        summary = axes.summary
        dtype = components.dtype
        total = axes.squares.sum() + axes.rest
        left_out = min(summary.n_rows, d) - k
        self.components_ = components
        self.explained_variance_ = check_variances(axes.squares / (summary.weight - 1), dtype)
        self.explained_variance_ratio_ = (axes.squares / (total or 1)).astype(dtype)
        self.singular_values_ = check_result(np.sqrt(axes.squares), dtype)
        self.noise_variance_ = (
            float(axes.rest / (summary.weight - 1) / left_out) if left_out else 0.0
        )
        self.mean_ = summary.mean.astype(dtype)
        self.scale_ = axes.scale.astype(dtype) if self.standardize else None
        self.n_components_ = k
        self.n_samples_ = summary.n_rows
        self._summary: Summary = summary
        for name in "_density", "_varies":
            self.__dict__.pop(name, None)

    def _fit_all(self, rows: Rows) -> None:
        n, d = rows.shape
        axes = find_axes(rows, self._request(n, d, rows.total_weight, rows.dtype))
        self._store(axes, component_array(axes.components, rows))

    def _add(self, batch: Summary, rows: Rows, resume: bool) -> None:
        summary = merge_summaries(self._summary, batch) if resume else batch
        request = self._request(summary.n_rows, rows.shape[1], summary.weight, rows.dtype)
        axes = axes_of_summary(summary, request)
        self._store(axes, component_array(with_signs_fixed(axes.components), rows))

    @fit_method
    def _fit(self, X: Any, sample_weight: Any, resume: bool | None = None) -> Rows:
        """`resume` is None for `fit`, and for `partial_fit` says whether there are earlier rows."""
        rows = training_rows(self, X, sample_weight, reset=not resume, accept_sparse=True)
        task = Task.of_fit(self, 0, X, sample_weight)
        if resume is None:
            self._fit_all(rows)
        else:
            if resume and self._summary.root is None and self._summary.scatter is None:
                raise ValueError(
                    "fit kept only the leading components of this wide or sparse data, so "
                    "partial_fit cannot go on from it: use partial_fit from the first batch."
                )
            check_magnitude(rows.largest)
            self._add(summarize(rows), rows, resume)
        task.end(model=dict)
        return rows

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the components of `X`. Weights count as repeated rows.

        Returns
        -------
        self
        """
        self._fit(X, sample_weight)
        return self

    def partial_fit(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a batch of rows. The model is exactly that of a fit to all rows so far.

        Returns
        -------
        self
        """
        self._fit(X, sample_weight, hasattr(self, "_summary"))
        return self

    def fit_transform(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Array:
        """Fit, and return the rows' coordinates.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_components)
        """
        rows = self._fit(X, sample_weight)
        if isinstance(rows, Points):  # checked already
            return self._transform(ValidatedArray(rows.X, rows.largest))
        return self.transform(X)

    @property
    def _encoder(self) -> Array:
        return self.components_ if self.scale_ is None else self.components_ / self.scale_

    @property
    def _decoder(self) -> Array:
        return self.components_ if self.scale_ is None else self.components_ * self.scale_

    @cached_attribute
    def _varies(self) -> Array:
        """Whether the rows vary along each component by more than rounding."""
        scale = 1.0 if self.scale_ is None else self.scale_
        return is_real(
            self.explained_variance_, self.components_, self._summary, scale, self.mean_.dtype
        )

    def _spreads(self) -> Array:
        """Of the outputs. One that is mere rounding is left as small as it is."""
        spreads = np.sqrt(self.explained_variance_)
        return np.where(self._varies, spreads, spreads[:1] + (spreads[:1] == 0))

    def _output_units(self) -> Array:
        return self._spreads()[:, None] if self.whiten else np.ones((1, 1))

    def _transform(self, rows: ValidatedArray) -> Array:
        return project(
            rows,
            self.mean_,
            self._encoder / self._spreads()[:, None] if self.whiten else self._encoder,
        )

    @row_wise
    def transform(self, X: ArrayLike) -> Array:
        """Return the rows' coordinates along the components.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_components)
        """
        return self._transform(self._check_rows(X))

    @row_wise
    def inverse_transform(self, X: ArrayLike) -> Array:
        """Return the rows that have these coordinates, and nothing along any other axis.

        Returns
        -------
        X_original : ndarray of shape (n_samples, n_features)
        """
        codes = self._check_codes(X)
        decoder = self._decoder * self._spreads()[:, None] if self.whiten else self._decoder
        rows = project(codes, np.zeros(len(decoder)), decoder.T)
        rows += self.mean_
        return rows

    @row_wise
    def reconstruction_error(self, X: ArrayLike) -> Array:
        """Return the squared distance from each row to ``inverse_transform(transform(row))``.

        Returns
        -------
        errors : ndarray of shape (n_samples,)
        """
        rows = self._check_rows(X)
        units = np.repeat([1.0, 0.0], self.components_.shape[::-1])
        return squared_errors(rows, self.mean_, self._encoder, self._decoder, units)

    @property
    def _has_density(self) -> bool:
        k, d = self.components_.shape
        return bool(self.noise_variance_ or (k == d and self.explained_variance_[-1] > 0))

    def _variances(self) -> tuple[Array, float]:
        """Along the components and along every other axis, if they make a density."""
        noise = self.noise_variance_
        variances = np.maximum(self.explained_variance_, noise, dtype=float)
        if not self._has_density:
            raise ValueError(
                "The fitted rows do not vary along some axis, so they have no density: "
                "keep fewer components."
            )
        mean = self.mean_ if self.scale_ is None else self.mean_ / self.scale_
        with blas_threads(self.components_.size):
            least, least_noise = variance_floors(self.explained_variance_, self.components_, mean)
        return np.maximum(variances, least), max(noise, least_noise)

    def get_covariance(self) -> Array:
        """Return the covariance of the features under the model, which is probabilistic PCA.

        Returns
        -------
        covariance : ndarray of shape (n_features, n_features)
        """
        self._require_fitted("components_")
        excess = np.maximum(self.explained_variance_ - self.noise_variance_, 0)
        matrix = _weighted_outer(self._decoder, excess)
        matrix.flat[:: len(matrix) + 1] += self.noise_variance_ * (
            1 if self.scale_ is None else self.scale_**2
        )
        return matrix

    def get_precision(self) -> Array:
        """Return the inverse of `get_covariance`.

        Returns
        -------
        precision : ndarray of shape (n_features, n_features)
        """
        self._require_fitted("components_")
        variances, noise = self._variances()
        inverse = 1 / noise if noise else 0.0
        matrix = _weighted_outer(self._encoder, 1 / variances - inverse).astype(self.mean_.dtype)
        matrix.flat[:: len(matrix) + 1] += inverse / (1 if self.scale_ is None else self.scale_**2)
        return matrix

    @cached_attribute
    def _density(self) -> tuple[Array, float]:
        """The `units` that make a row standard normal, and the log-density at the mean."""
        variances, noise = self._variances()
        k, d = self.components_.shape
        scale = np.ones(d) if self.scale_ is None else self.scale_.astype(float)
        volume = d * math.log(2 * math.pi) + np.log(variances).sum() + 2 * np.log(scale).sum()
        across = 1 / (scale * math.sqrt(noise)) if k < d else np.zeros(d)
        volume += (d - k) * math.log(noise) if k < d else 0
        return np.append(across, 1 / np.sqrt(variances)), -0.5 * float(volume)

    @row_wise
    def score_samples(self, X: ArrayLike) -> Array:
        """Return each row's log-likelihood under probabilistic PCA (Tipping and Bishop, 1999).

        Returns
        -------
        scores : ndarray of shape (n_samples,)
        """
        rows = self._check_rows(X)
        units, peak = self._density
        return peak - 0.5 * squared_errors(rows, self.mean_, self._encoder, self._decoder, units)

    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean log-likelihood of the rows.

        Returns
        -------
        score : float
        """
        return mean_and_weight(self.score_samples(X), sample_weight)[0]

    def _encode(self, stages: Stages) -> Layer:
        return Layer(self.mean_, self._encoder / self._output_units())

    def _compiled_state(self, stages: Stages) -> Any:
        if not self._has_density:
            return super()._compiled_state(stages)
        earlier, decoding = Stages(), Stages()
        decoding.layer(Layer(0, (self._decoder * self._output_units()).T))
        units, peak = self._density
        across, along = np.split(units * math.sqrt(0.5), [decoding.width])
        along = along * self._output_units()[:, 0]
        encoding = earlier, self._encode(earlier)
        return coder_state(stages, encoding, decoding, (1, self.mean_, across), along, peak)

    @classmethod
    def _warm_up(cls) -> None:
        warm_up_projection(cls)
