"""Mixtures of Gaussians."""

from typing import Any, ClassVar

import numpy as np

from fastunsup_kernels.blocks.linear.moments import Moments

from .._base.fields import Floats
from .._base.schema import Schema
from .._data.blocks import Rows
from ._components import GaussianComponents
from ._em import MIXTURE_FIELDS, LikelihoodMixture, Parameters, check_given, proportions


class GaussianMixture(GaussianComponents, LikelihoodMixture):
    """Model the density of the rows as a weighted sum of Gaussians.

    An iteration is one pass over the rows, and stores no responsibilities.

    Parameters
    ----------
    n_components : int, default=1
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
        A matrix for each component, one for all, a variance for each feature and component, or
        one for each component.
    tol : float, default=1e-3
        Stop when the mean log-likelihood changes by less.
    reg_covar : float, default=1e-6
        Added to every variance, in the data's squared units. Unless it is 0, more is added where
        columns cancel so exactly that rounding would outweigh it.
    max_iter : int, default=100
    n_init : int, default=1
        How many starts to try.
    init_params : {"kmeans", "k-means++", "random", "random_from_data"}, default="kmeans"
        Start from k-means' clusters, its seeds, a random partition after three steps of k-means,
        or random rows.
    weights_init, means_init, precisions_init : array-like, optional
        Starting values, shaped as the attributes are.
    random_state : int or RandomState, optional
        For the starts, and for `sample`.
    warm_start : bool, default=False
        Go on from the last fit.
    verbose : int, default=0
    verbose_interval : int, default=10
        The iterations between printed lines.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
    means_ : ndarray of shape (n_components, n_features)
    covariances_, precisions_, precisions_cholesky_ : ndarray
        Of shape (n_components, n_features, n_features), (n_features, n_features),
        (n_components, n_features) or (n_components,), by `covariance_type`.
    lower_bounds_ : list of float
        The mean log-likelihood at the start of each iteration; `lower_bound_` is the last.
    converged_ : bool
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    KMeans : Hard, round clusters.
    BayesianGaussianMixture : Leaves components that it does not need empty.
    BinomialMixture : For counts and yes/no answers.

    References
    ----------
    Dempster, Laird and Rubin, "Maximum likelihood from incomplete data via the EM algorithm", 1977.

    Examples
    --------
    >>> model = GaussianMixture(2, random_state=0).fit([[0], [2], [100], [104]])
    >>> np.sort(model.covariances_.ravel()).round(3), model.score_samples([[1]]).round(3)
    (array([1., 4.]), array([-1.612]))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **GaussianComponents._parameter_constraints,
        **LikelihoodMixture._parameter_constraints,
        "means_init": ["array-like", None],
        "precisions_init": ["array-like", None],
    }
    # Users also make one by assigning the arrays that predicting needs.
    _saved = Schema(
        optional="n_features_in_ covariances_ precisions_ lower_bounds_ lower_bound_ "
        "n_iter_ converged_",
        **MIXTURE_FIELDS,
        covariances_=Floats(None),
        precisions_=Floats(None),
        precisions_cholesky_=Floats(None),
    )
    _model = "weights_", "means_", "precisions_cholesky_"

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    def _prepare(self, points: Rows) -> tuple[Parameters, float]:
        k = self.n_components
        d = points.shape[1]
        given = {}
        self._require_room(d)
        if self.means_init is not None:
            given["means_"] = check_given(self.means_init, (k, d), "means_init")
        if self.precisions_init is not None:
            precisions = check_given(self.precisions_init, self._shape(k, d), "precisions_init")
            problem = "precisions_init should be symmetric and positive-definite."
            if self._has_matrices and not np.allclose(precisions, precisions.mT):
                raise ValueError(problem)
            given["covariances_"] = self._square(self._invert(precisions, problem))
            given["precisions_cholesky_"] = self._invert(given["covariances_"], problem)
        return given, 0.0

    def _maximize(self, found: Moments, dtype: Any) -> Parameters:
        weight, means, scatter = found
        kind = self.covariance_type
        divisors = np.where(weight > 0, weight, 1).reshape(-1, *[1] * (scatter.ndim - 1))
        covariances = scatter.sum(axis=0) / weight.sum() if kind == "tied" else scatter / divisors
        covariances = covariances.mean(axis=1) if kind == "spherical" else covariances
        covariances += (
            self.reg_covar * np.eye(means.shape[1]) if self._has_matrices else self.reg_covar
        )
        covariances, factors = self._factorize(covariances, found, dtype)
        return {
            "weights_": proportions(weight),
            "means_": means,
            "covariances_": covariances,
            "precisions_cholesky_": factors,
        }

    def _step(self, points: Rows, parameters: Parameters) -> tuple[float, Parameters]:
        likelihood, found = self._expect(points, self._gaussians(parameters, points.shape[1]))
        return likelihood, self._maximize(found, points.dtype)

    def _n_parameters(self) -> int:
        k, d = self.means_.shape
        matrix = d * (d + 1) // 2
        counts = {"full": k * matrix, "tied": matrix, "diag": k * d, "spherical": k}
        return k - 1 + k * d + counts[self.covariance_type]
