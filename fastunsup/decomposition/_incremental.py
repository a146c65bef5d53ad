"""PCA of rows that come a batch at a time."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import metadata_routing

from .._base.blas import blas_threads
from .._base.fields import Floats, Whole
from .._base.schema import Schema
from .._base.sklearn_internals import Interval
from .._data.blocks import Rows
from .._data.points import Points
from .._data.validation import check_rows
from .._linalg.axes import Request, find_axes
from .._linalg.moments import check_variances, total_moments
from .._linalg.rounding import column_variances
from .._linalg.summary import Summary, merge_summaries, root_of, summarize
from ._pca import PCA, PCA_FIELDS
from ._projection import AXES_FIELDS

_OF_AXES = {*AXES_FIELDS, "noise_variance_", "scale_"}


class IncrementalPCA(PCA):
    """`PCA` under the name and parameters that scikit-learn gives it for batches.

    The model is exactly that of a fit to all rows so far, whatever the batches. For that it keeps
    a summary of up to ``4 * n_features`` rows, where scikit-learn keeps only the components.
    After `partial_fit`, the components are found when they are first used.

    Parameters
    ----------
    n_components : int, optional
        By default, as many as the first batch has rows or features, whichever is less.
    whiten : bool, default=False
        Scale each output to unit variance.
    copy, batch_size
        Have no effect. `fit` reads a memory-mapped array or Dask collection a block at a time.

    Attributes
    ----------
    var_ : ndarray of shape (n_features,)
        Each feature's variance.
    n_samples_seen_, batch_size_ : int
        The other attributes are those of `PCA`.

    See Also
    --------
    PCA : Has `partial_fit` too.

    References
    ----------
    Chan, Golub and LeVeque, "Algorithms for computing the sample variance", 1983.

    Examples
    --------
    >>> model = IncrementalPCA(1).partial_fit([[0, 0], [3, 4]]).partial_fit([[6, 8]])
    >>> model.components_, model.n_samples_seen_
    (array([[0.6, 0.8]]), 3)
    """

    __metadata_request__partial_fit: ClassVar[dict[str, Any]] = {
        "check_input": metadata_routing.UNUSED
    }
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, None, closed="left"), None],
        "whiten": ["boolean"],
        "copy": ["boolean"],
        "batch_size": [Interval(Integral, 1, None, closed="left"), None],
    }
    _saved = Schema(
        derived="_density _varies",
        **PCA_FIELDS,
        var_=Floats("d", least=0),
        n_samples_seen_=Whole(least=1),
        batch_size_=Whole(least=1),
    )
    standardize = False

    def __init__(
        self,
        n_components: int | None = None,
        *,
        whiten: bool = False,
        copy: bool = True,
        batch_size: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.copy = copy
        self.batch_size = batch_size

    def _store_columns(self, variances: Any) -> None:
        self.var_ = np.maximum(variances, 0)
        self.n_samples_seen_ = self.n_samples_ = self._summary.n_rows
        self.batch_size_ = self.batch_size or 5 * self.n_features_in_

    def _fit_all(self, rows: Rows) -> None:
        super()._fit_all(rows)
        variances = column_variances(self._summary)
        if variances is None:
            variances = total_moments(rows).scatter / self._summary.weight
            if isinstance(rows, Points) and rows.dense:  # so that `partial_fit` can go on
                self._summary = summarize(rows)
        self._store_columns(variances)

    def _add(self, batch: Summary, rows: Rows, resume: bool) -> None:
        """The axes wait until they are asked for, as those of most batches never are."""
        if resume and self.n_components not in (None, self.n_components_):
            raise ValueError(
                f"n_components cannot change between calls of partial_fit, from "
                f"{self.n_components_} to {self.n_components}."
            )
        summary = merge_summaries(self._summary, batch, with_scatter=False) if resume else batch
        if not resume:
            n, d = rows.shape
            self.n_components_ = self._request(n, d, summary.weight, rows.dtype).needed(d)
        self._summary = summary
        self.mean_ = summary.mean.astype(rows.dtype)
        self._store_columns(column_variances(summary))
        check_variances(self.var_.sum(keepdims=True), rows.dtype)
        for name in _OF_AXES | {"_density", "_varies"}:
            self.__dict__.pop(name, None)

    def _find_axes(self) -> None:
        """The rows of the summary's root have the same axes about the origin."""
        k = self.n_components_
        root = root_of(self._summary)
        if len(root) < k:
            root = np.vstack([root, np.zeros((k - len(root), root.shape[1]))])
        with blas_threads(np.inf):
            axes = find_axes(Points.of(check_rows(root)), Request(k, center=False))
        components = np.array(axes.components, self.mean_.dtype, order="C")
        self._store(axes._replace(summary=self._summary), components)

    def __getattr__(self, name: str) -> Any:
        if name not in _OF_AXES or "_summary" not in self.__dict__:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        self._find_axes()
        return self.__dict__[name]

    def __getstate__(self) -> dict[str, Any]:
        if "_summary" in self.__dict__ and "components_" not in self.__dict__:
            self._find_axes()
        return super().__getstate__()

    def partial_fit(  # type: ignore[override]
        self,
        X: ArrayLike,
        y: Any = None,
        check_input: Any = True,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add a batch of rows. They are checked whatever `check_input` is.

        Returns
        -------
        self
        """
        return super().partial_fit(X, sample_weight=sample_weight)
