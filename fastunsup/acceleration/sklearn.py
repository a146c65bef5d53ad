"""The stand-ins for scikit-learn's classes and functions, each made when it is first asked for."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ._estimators import StandIn, stand_in_class
from ._functions import stand_in_function
from ._names import REPLACEABLE, package_of

# PyOD asks a search for its tree, and scikit-learn's own has none when it compares all pairs.
_SEARCH = {"_tree": None, "_fit_method": "brute"}
_COVARIANCE = {"_read_only": frozenset({"precision_"})}


def _count_trees(self: Any) -> int:
    """Also what ``if forest:`` asks."""
    return len(self.estimators_) if self._ours is None else self._n_trees


def _attributes_of_forest(self: StandIn, model: Any, X: Any) -> dict[str, Any]:
    return StandIn._attributes_of(self, model, X) | {"_n_trees": model.n_estimators}


_MEMBERS: dict[str, dict[str, Any]] = {
    "BayesianGaussianMixture": {
        "_read_only": frozenset({"mean_precision_", "degrees_of_freedom_"})
    },
    "Birch": {"_read_only": frozenset({"subcluster_centers_"})},
    "EllipticEnvelope": _COVARIANCE,
    "IsolationForest": {"__len__": _count_trees, "_attributes_of": _attributes_of_forest},
    "KernelPCA": {"_read_only": frozenset({"eigenvalues_", "eigenvectors_", "X_fit_"})},
    "LinearDiscriminantAnalysis": {"_read_only": frozenset({"coef_", "intercept_"})},
    "MinCovDet": _COVARIANCE,
    "LocalOutlierFactor": _SEARCH,
    "NearestNeighbors": _SEARCH,
}


def __getattr__(name: str) -> Any:
    for module, names in REPLACEABLE.items():
        listed = package_of(module) == "sklearn" and name in names and find_spec(module)
        if listed and (original := vars(import_module(module)).get(name)):
            if isinstance(original, type):
                made = stand_in_class(original, __name__, **_MEMBERS.get(name, {}))
            else:
                made = stand_in_function(original, __name__)
            return globals().setdefault(name, made)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
