"""PCA of rows that come a batch at a time."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import metadata_routing

from .._base.fields import Floats, Whole
from .._base.schema import Schema
from .._base.sklearn_internals import Interval
from .._data.blocks import Rows
from .._data.points import Points
from .._linalg.axes import Axes, Request
from .._linalg.moments import total_moments
from .._linalg.rounding import column_variances
from .._linalg.summary import summarize
from ._pca import PCA, PCA_FIELDS


class IncrementalPCA(PCA):
    """`PCA` under the name and parameters that scikit-learn gives it for batches.

    The model is exactly that of a fit to all rows so far, whatever the batches. For that it keeps
    a summary of up to ``4 * n_features`` rows, where scikit-learn keeps only the components.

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

    def _resumed(self, request: Request) -> Request:
        """The outputs keep their number from one batch to the next."""
        if self.n_components not in (None, self.n_components_):
            raise ValueError(
                f"n_components cannot change between calls of partial_fit, from "
                f"{self.n_components_} to {self.n_components}."
            )
        return Request(self.n_components_, dtype=request.dtype)

    def _store(self, axes: Axes, rows: Rows) -> None:
        variances = column_variances(axes.summary)
        if variances is None:
            if isinstance(rows, Points) and rows.dense:  # so that `partial_fit` can go on
                axes = axes._replace(summary=summarize(rows))
            variances = total_moments(rows).scatter / axes.summary.weight
        super()._store(axes, rows)
        self.var_ = np.maximum(variances, 0)
        self.n_samples_seen_ = self.n_samples_
        self.batch_size_ = self.batch_size or 5 * self.n_features_in_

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
