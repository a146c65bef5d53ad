"""The estimators that the shared tests cover. A new estimator joins by adding its entry."""

from dataclasses import dataclass, field

import numpy as np

import fastunsup

ROW_METHODS = (
    "predict",
    "transform",
    "score_samples",
    "decision_function",
    "explain",
    "predict_proba",
    "reconstruction_error",
)
_DRAWS_ROWS = "Random draws of weighted rows and of repeated rows differ."
_WEIGHT_CHECKS = {
    "check_sample_weight_equivalence_on_dense_data": _DRAWS_ROWS,
    "check_sample_weight_equivalence_on_sparse_data": _DRAWS_ROWS,
}

_SPARSE_PROBABILITIES = dict.fromkeys(
    ["check_estimator_sparse_array", "check_estimator_sparse_matrix"],
    "The check takes whatever has predict_proba for a classifier.",
)

_NEW_ROW_CHECKS = dict.fromkeys(
    ["check_transformer_general", "check_transformer_data_not_an_array"],
    "transform places every row as a new one.",
)

MAGNITUDES = dict.fromkeys(["huge", "tiny"], "largest magnitude.* rescale")
ONE_ROW = {"one row": r"1 sample|n_samples(_fit)? ?= ?1\b"}


@dataclass
class Entry:
    name: str
    parameters: dict = field(default_factory=dict)
    # Each of these, laid over the parameters, must raise ValueError.
    out_of_range: tuple = ()
    shift_invariant: bool = True
    expected_failed_checks: dict = field(default_factory=dict)
    # Laid over the parameters for scikit-learn's checks, whose data has another scale.
    for_checks: dict = field(default_factory=dict)
    # The most rows that the tests of threads and forks give it.
    most_rows: int = 6000
    # A subclass through which an estimator takes the shared tests' plain rows.
    adapter: type | None = None
    # How far `fit_transform` may be from `transform`.
    rounding: float = 0.0
    # Whether it takes only small whole numbers.
    counts: bool = False
    # Whether it is a picture that rounding can rearrange, whose `transform` takes rows as new.
    chaotic: bool = False
    # The kinds of extreme data that it refuses, each with the cause that its message must name.
    refuses: dict = field(default_factory=lambda: MAGNITUDES)

    def make(self, adapted=True, **changes):
        cls = self.adapter if adapted and self.adapter else getattr(fastunsup, self.name)
        model = cls(**{**self.parameters, **changes})
        return model.set_params(random_state=0) if "random_state" in model.get_params() else model

    def suited(self, X):
        return np.abs(X).round().clip(max=200) if self.counts else X

    def __str__(self):
        return "-".join([self.name, *(v for v in self.parameters.values() if isinstance(v, str))])


class WithClasses(fastunsup.LinearDiscriminantAnalysis):
    def fit(self, X, y=None):
        return super().fit(X, np.arange(X.shape[0] if hasattr(X, "shape") else len(X)) % 3)


# The checks want a row flagged in data that has no anomalies.
_FLAG_SOME = {"contamination": 0.1}
_BAD_MIXTURE = (
    {"n_components": 0},
    {"n_components": 151},
    {"tol": np.nan},
    {"weights_init": [1, 1, 1]},
)
_BAD_CENTERS = {"n_clusters": 0}, {"n_clusters": 10**6}, {"tol": np.nan}, {"metric": "manhattan"}
CATALOG = [
    Entry(
        "AffinityPropagation",
        {"damping": 0.7},
        ({"damping": 1}, {"preference": [0, 1]}, {"preference": np.nan}),
        most_rows=400,
    ),
    Entry(
        "AgglomerativeClustering",
        {"n_clusters": 3},
        (
            {"n_clusters": 151},
            {"distance_threshold": 1},
            {"metric": "cosine"},
            {"connectivity": [[1]]},
        ),
        refuses=MAGNITUDES | ONE_ROW,
    ),
    Entry(
        "AgglomerativeClustering",
        {"n_clusters": 3, "linkage": "average"},
        most_rows=1500,
        refuses=MAGNITUDES | ONE_ROW,
    ),
    Entry(
        "Birch",
        {"threshold": 2.1},
        ({"threshold": 0}, {"branching_factor": 1}),
        for_checks={"threshold": 0.5},
    ),
    Entry(
        "KMedoids",
        {"n_clusters": 3},
        ({"n_clusters": 151}, {"init": [0, 1, 150]}, {"sample_size": 2}, {"metric": "unknown"}),
        expected_failed_checks=_WEIGHT_CHECKS,
        most_rows=1500,
        refuses=MAGNITUDES | ONE_ROW,
    ),
    Entry(
        "KMeans",
        {"n_clusters": 3},
        _BAD_CENTERS,
        expected_failed_checks=_WEIGHT_CHECKS,
        refuses=MAGNITUDES | ONE_ROW,
    ),
    Entry(
        "KMeans",
        {"n_clusters": 3, "metric": "cosine"},
        (),
        False,
        _WEIGHT_CHECKS,
        refuses=ONE_ROW | {"zero": "not all zeros"},
    ),
    Entry(
        "MiniBatchKMeans",
        {"n_clusters": 3},
        _BAD_CENTERS,
        expected_failed_checks=_WEIGHT_CHECKS,
        refuses=MAGNITUDES | ONE_ROW,
    ),
    Entry(
        "DBSCAN",
        {"eps": 4.5},
        ({"eps": np.nan}, {"eps": 0}, {"min_samples": 0}, {"metric": "unknown"}),
        for_checks={"eps": 0.5},
    ),
    Entry("DBSCAN", {"eps": 0.01, "metric": "cosine"}, shift_invariant=False, refuses={}),
    Entry(
        "HDBSCAN",
        {},
        ({"min_cluster_size": 1}, {"min_samples": 151}, {"alpha": 0}),
        refuses=MAGNITUDES | ONE_ROW,
    ),
    Entry(
        "IsolationForest",
        {},
        (
            {"n_estimators": 0},
            {"max_samples": 1.5},
            {"max_features": 5},
            {"max_features": 0},
            {"contamination": 0.6},
        ),
        expected_failed_checks=_WEIGHT_CHECKS,
        refuses={},
    ),
    Entry(
        "GaussianMixture",
        {"n_components": 3},
        (*_BAD_MIXTURE, {"means_init": [[0]]}, {"precisions_init": np.zeros((3, 4, 4))}),
        expected_failed_checks=_WEIGHT_CHECKS,
        refuses=MAGNITUDES | ONE_ROW,
    ),
    Entry(
        "GaussianMixture",
        {"n_components": 3, "covariance_type": "diag"},
        expected_failed_checks=_WEIGHT_CHECKS,
        refuses=MAGNITUDES | ONE_ROW,
    ),
    Entry(
        "BinomialMixture",
        {"n_components": 3, "n_trials": 200},
        (*_BAD_MIXTURE, {"n_trials": 9}, {"n_trials": [200]}),
        False,
        _WEIGHT_CHECKS | _SPARSE_PROBABILITIES,
        counts=True,
        refuses=MAGNITUDES | ONE_ROW,
    ),
    Entry(
        "PCA",
        {"n_components": 2},
        ({"n_components": 5}, {"n_components": 1.5}),
        refuses=MAGNITUDES
        | ONE_ROW
        | dict.fromkeys(["constant", "zero"], "do not vary")
        | {"one column": "n_components=2"},
    ),
    Entry(
        "TruncatedSVD",
        {},
        ({"n_components": 5},),
        shift_invariant=False,
        refuses=MAGNITUDES | {"one column": "n_components"},
    ),
    Entry("KernelPCA", {"n_components": 2}, ({"n_components": 0}, {"gamma": -1}), rounding=1e-9),
    Entry(
        "KernelPCA",
        {"n_components": 2, "kernel": "rbf", "gamma": 0.01},
        most_rows=1500,
        rounding=1e-9,
    ),
    Entry(
        "LinearDiscriminantAnalysis",
        {},
        ({"n_components": 3}, {"priors": [1]}),
        adapter=WithClasses,
        refuses=MAGNITUDES | ONE_ROW | dict.fromkeys(["constant", "zero"], "do not vary within"),
    ),
    Entry(
        "TSNE",
        {"perplexity": 3, "max_iter": 250},
        ({"perplexity": 150}, {"n_components": 4}, {"init": [[0, 0]]}),
        expected_failed_checks=_NEW_ROW_CHECKS,
        most_rows=800,
        chaotic=True,
        refuses=MAGNITUDES | ONE_ROW,
    ),
    Entry(
        "UMAP",
        {"n_epochs": 30},
        ({"n_neighbors": 1}, {"min_dist": 2}, {"init": [[0, 0]]}),
        expected_failed_checks=_NEW_ROW_CHECKS,
        most_rows=1500,
        chaotic=True,
        refuses=MAGNITUDES | ONE_ROW,
    ),
    Entry(
        "SelfOrganizingMap",
        {"shape": (3, 4), "max_iter": 5},
        ({"shape": (0, 2)}, {"shape": (2,)}, {"init": [[0]]}),
    ),
    Entry(
        "Autoencoder",
        {"hidden_layer_sizes": (40,), "max_iter": 2},
        ({"hidden_layer_sizes": (0,)}, {"noise": -1}),
    ),
    Entry(
        "DensityDetector",
        {},
        ({"contamination": 0.6}, {"mixture": "gaussian"}),
        for_checks=_FLAG_SOME,
        refuses=MAGNITUDES | ONE_ROW,
    ),
    Entry(
        "ReconstructionDetector",
        {},
        ({"estimator": fastunsup.PCA()},),
        for_checks=_FLAG_SOME,
        refuses=MAGNITUDES | ONE_ROW | {"one column": "keeps a component"},
    ),
    Entry("DetectorEnsemble", {}, ({"detectors": []},), refuses=MAGNITUDES | ONE_ROW),
    Entry("MeanShift", {}, ({"bandwidth": -1}, {"seeds": [[0]]})),
    Entry(
        "NearestNeighbors",
        {},
        ({"n_neighbors": 0}, {"radius": np.nan}, {"n_jobs": 0}),
        refuses=MAGNITUDES | ONE_ROW,
    ),
]


def answers(model, X):
    """What a fitted model says of the rows that it was fitted to."""
    results = {name: getattr(model, name)(X) for name in ROW_METHODS if hasattr(model, name)}
    if hasattr(model, "kneighbors"):
        results["kneighbors"] = model.kneighbors(X)[0]
    return results | ({"labels_": model.labels_} if hasattr(model, "labels_") else {})


def assert_same_answers(actual, expected, rtol=0.0):
    assert actual.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(actual[name], expected[name], rtol=rtol, atol=rtol, err_msg=name)


def groups(n=150, d=4, seed=0):
    """Three groups of whole numbers, which every dtype holds exactly."""
    random = np.random.default_rng(seed)
    return (random.integers(0, 9, (n, d)) + 30 * np.eye(3, d)[np.arange(n) % 3]).astype(float)
