"""Outliers as rows far from a robust Gaussian."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from fastunsup_kernels.runtime import Array

from .._base.estimator import fit_method
from .._base.fields import REAL
from .._base.sklearn_internals import Interval, as_column
from .._base.warm_up import sample_rows
from .._data.blocks import mean_and_weight, percentile, row_wise
from .._mixins.detector import Detector
from ._robust import MinCovDet, robust_schema


class EllipticEnvelope(Detector, MinCovDet):
    """Flag the rows that lie outside an ellipsoid round the bulk of the data.

    Parameters
    ----------
    store_precision, assume_centered, support_fraction, random_state
        As for `MinCovDet`.
    contamination : float, default=0.1
        The share of the fitted rows to flag.

    Attributes
    ----------
    offset_ : float
        Rows that score below it are flagged. The other attributes are those of `MinCovDet`.

    See Also
    --------
    MinCovDet : The estimate alone.
    DetectorEnsemble : For data of any shape.

    References
    ----------
    Rousseeuw and Van Driessen, "A fast algorithm for the minimum covariance determinant
    estimator", 1999.

    Examples
    --------
    >>> EllipticEnvelope(random_state=0).fit_predict([[1], [2], [3], [4], [5], [900]])
    array([ 1,  1,  1,  1,  1, -1])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **MinCovDet._parameter_constraints,
        "contamination": [Interval(Real, 0, 0.5, closed="right")],
    }
    _saved = robust_schema(offset_=REAL)
    _uses = ("MinCovDet",)

    def __init__(
        self,
        *,
        store_precision: bool = True,
        assume_centered: bool = False,
        support_fraction: float | None = None,
        contamination: float = 0.1,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            store_precision=store_precision,
            assume_centered=assume_centered,
            support_fraction=support_fraction,
            random_state=random_state,
        )
        self.contamination = contamination

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Estimate the mean and covariance, and the distance beyond which rows are flagged.

        Returns
        -------
        self
        """
        task = self._fit(X)
        self.offset_ = percentile(-self.dist_, 100 * self.contamination)
        task.end(model=dict)
        return self

    @row_wise
    def score_samples(self, X: ArrayLike) -> Array:
        """Return minus each row's squared Mahalanobis distance: lower is stranger.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
        """
        return -self.mahalanobis(X)

    def score(  # type: ignore[override]
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the share of rows for which `predict` gives `y`.

        Returns
        -------
        accuracy : float
        """
        return mean_and_weight(np.equal(self.predict(X), as_column(y, "y")), sample_weight)[0]

    @classmethod
    def _warm_up(cls) -> None:
        cls().fit(sample_rows())
