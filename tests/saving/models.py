"""Small fitted models of every kind, and all that can be asked of them.

``python -m tests.saving.models`` writes those of the current format that are not yet kept.
"""

import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import fastunsup as fu
from fastunsup.saving import FORMAT

from ..catalog import CATALOG, answers, groups

KEPT = Path(__file__).parent / "files"

X = groups(24) + np.arange(96).reshape(24, 4) % 7 / 8
Y = np.array(["low", "mid", "high"])[np.arange(24) % 3]
GAPS = np.where(np.arange(24) < 12, Y, None)
COUNTS = X.round()
DISTANCES = np.abs(X[:, None] - X).sum(axis=2)
MIXED = pd.DataFrame(
    {
        "spend": np.where(np.arange(24) == 5, np.nan, X[:, 0]),
        "kind": pd.Categorical(Y, ordered=True),
        "name": Y,
        "visits": pd.array(np.arange(24) % 5, "Int64"),
        "joined": pd.date_range("2020-01-01", periods=24, tz="Europe/Paris"),
        "band": pd.cut(X[:, 1], 3),
    },
    index=[f"row {i}" for i in range(24)],
)
BASKETS = [
    [item for j, item in enumerate(["tea", 7, ("a", 1), 2.5, "jam"]) if (i + 3) >> j & 1]
    for i in range(40)
]

_SMALLER = {
    "IsolationForest": {"n_estimators": 3},
    "Autoencoder": {"hidden_layer_sizes": (5,)},
    "Birch": {"branching_factor": 3},
    "DetectorEnsemble": {"detectors": [fu.IsolationForest(n_estimators=2), fu.DensityDetector()]},
    "DBSCAN": {"min_samples": 2},
}
# Each is how to make the model, the rows to fit it to, and any labels.
CASES = {
    str(entry): (
        partial(entry.make, False, **_SMALLER.get(entry.name, {})),
        COUNTS if entry.counts else X,
        Y if entry.adapter else None,
    )
    for entry in CATALOG
} | {
    "Apriori": (partial(fu.Apriori, 3), BASKETS, None),
    "PseudoLabelClassifier": (fu.PseudoLabelClassifier, X, GAPS),
    "PseudoLabelClassifier-nested": (
        lambda: fu.PseudoLabelClassifier(fu.LinearDiscriminantAnalysis()),
        X,
        GAPS,
    ),
    "KMedoids-gower": (partial(fu.KMedoids, 3, metric="gower", random_state=0), MIXED, None),
    "KMedoids-precomputed": (partial(fu.KMedoids, 3, metric="precomputed"), DISTANCES, None),
    "HDBSCAN-precomputed": (partial(fu.HDBSCAN, metric="precomputed"), DISTANCES, None),
    "HDBSCAN-centers": (partial(fu.HDBSCAN, store_centers="both"), X, None),
    "DBSCAN-gaps": (
        partial(fu.DBSCAN, 9, metric="nan_euclidean"),
        np.where(X[3, 1] == X, np.nan, X),
        None,
    ),
    "DBSCAN-noise": (partial(fu.DBSCAN, 1e-9), X, None),
    "DBSCAN-sparse": (partial(fu.DBSCAN, 9), sparse.csr_array(X), None),
    "KMeans-float32": (
        lambda: fu.KMeans(3, random_state=np.random.RandomState(1)),
        X.astype("f4"),
        None,
    ),
    "KernelPCA-inverse": (
        partial(
            fu.KernelPCA,
            2,
            kernel="rbf",
            gamma=0.01,
            fit_inverse_transform=True,
            n_landmarks=9,
            random_state=0,
        ),
        X,
        None,
    ),
    "PCA-standardize": (
        partial(fu.PCA, 2, standardize=True, whiten=True),
        pd.DataFrame(X, columns=list("abcd")),
        None,
    ),
    "Autoencoder-variational": (
        partial(fu.Autoencoder, 2, (5,), max_iter=2, variational=True),
        X,
        None,
    ),
    "ReconstructionDetector-map": (
        lambda: fu.ReconstructionDetector(fu.SelfOrganizingMap((2, 2))),
        X,
        None,
    ),
}


@cache
def fitted(name):
    make, data, y = CASES[name]
    return make().fit(data, y)


def everything(model, name):
    """Each method's result. Those that go on learning come last, as they change the model."""
    data = CASES[name][1]
    if isinstance(model, fu.Apriori):
        found = [model.itemsets_, model.itemsets_.closed(), model.rules(0.1), model.recommend([7])]
        return {"found": np.array([repr(list(part)) for part in found])}
    results = {key: np.asarray(found) for key, found in answers(model, data).items()}
    calls = {
        "cut": lambda: model.cut(2),
        "dbscan_clustering": lambda: model.dbscan_clustering(9.0, 2),
        "u_matrix": lambda: model.u_matrix(),
        "get_precision": lambda: model.get_precision(),
        "bic": lambda: model.bic(data),
        "radius_neighbors_graph": lambda: model.radius_neighbors_graph(data, 9).toarray(),
    }
    if getattr(model, "fit_inverse_transform", True):
        calls["inverse_transform"] = lambda: model.inverse_transform(results["transform"])
    calls["partial_fit"] = lambda: model.partial_fit(data[::-1]).transform(data)
    with warnings.catch_warnings(action="ignore"):
        return results | {
            key: np.asarray(call()) for key, call in calls.items() if hasattr(model, key)
        }


if __name__ == "__main__":
    folder = KEPT / f"format-{FORMAT}"
    folder.mkdir(parents=True, exist_ok=True)
    for name in CASES:
        if not (folder / f"{name}.npz").exists():
            fu.save(fitted(name), folder / f"{name}.npz")
            np.savez_compressed(folder / f"{name}.answers.npz", **everything(fitted(name), name))
