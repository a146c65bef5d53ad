"""The asv benchmarks: time, peak memory and quality of every workload, and start-up."""

import subprocess
import sys
import tempfile

from .workloads import WORKLOADS


class Workloads:
    params = (list(WORKLOADS),)
    param_names = ("workload",)

    def setup(self, name: str) -> None:
        self.data = WORKLOADS[name].data()
        self.run = WORKLOADS[name].ours(self.data)
        self.run()

    def time_call(self, name: str) -> None:
        self.run()

    def peakmem_call(self, name: str) -> None:
        self.run()

    def track_quality(self, name: str) -> float:
        return WORKLOADS[name].quality(self.data, self.run())


_PROGRAM = """
import os, time
os.environ["NUMBA_CACHE_DIR"] = {folder!r}
began = time.perf_counter()
import numpy as np
X = np.random.default_rng(0).random((50_000, 8))
{call}
print(time.perf_counter() - began)
"""
FIRST_CALLS = {
    "KMeans": "import fastunsup; fastunsup.KMeans().fit(X).predict(X)",
    "MiniBatchKMeans": "import fastunsup; fastunsup.MiniBatchKMeans().fit(X)",
    "DBSCAN": "import fastunsup; fastunsup.DBSCAN(0.1).fit(X)",
    "HDBSCAN": "import fastunsup; fastunsup.HDBSCAN().fit(X[:5000])",
    "MeanShift": "import fastunsup; fastunsup.MeanShift().fit(X[:999])",
    "linkage-ward": "import fastunsup; fastunsup.linkage(X[:9999], 'ward')",
    "linkage-average": "import fastunsup; fastunsup.linkage(X[:999], 'average')",
    "KMedoids": "import fastunsup; fastunsup.KMedoids().fit(X[:999])",
    "Birch": "import fastunsup; fastunsup.Birch().fit(X)",
    "AffinityPropagation": "import fastunsup; fastunsup.AffinityPropagation().fit(X[:300])",
    "GaussianMixture": "import fastunsup; fastunsup.GaussianMixture(3).fit(X[:999]).predict(X)",
    "BinomialMixture": "import fastunsup; fastunsup.BinomialMixture(3).fit(X[:999] > 0.5)",
    "PCA": "import fastunsup; fastunsup.PCA(2).fit_transform(X)",
    "KernelPCA": "import fastunsup; fastunsup.KernelPCA(2, kernel='rbf').fit(X[:999])",
    "TSNE": "import fastunsup; fastunsup.TSNE().fit(X[:200])",
    "UMAP": "import fastunsup; fastunsup.UMAP().fit(X[:200])",
    "SelfOrganizingMap": "import fastunsup; fastunsup.SelfOrganizingMap().fit(X[:999])",
    "Autoencoder": "import fastunsup; fastunsup.Autoencoder().fit_transform(X[:200])",
    "IsolationForest": "import fastunsup; fastunsup.IsolationForest().fit_predict(X)",
    "Apriori": "import fastunsup; fastunsup.Apriori().fit(X > 0.5).rules()",
    "NearestNeighbors": "import fastunsup; fastunsup.NearestNeighbors().fit(X).kneighbors(X[:9])",
    "TruncatedSVD": "import fastunsup; fastunsup.TruncatedSVD().fit(X)",
    "LinearDiscriminantAnalysis": "import fastunsup\n"
    "fastunsup.LinearDiscriminantAnalysis().fit(X, X[:, 0] > 0.5).predict(X)",
    "DetectorEnsemble": "import fastunsup; fastunsup.DetectorEnsemble().fit(X[:999])",
    "PseudoLabelClassifier": "import fastunsup\n"
    "fastunsup.PseudoLabelClassifier().fit(X[:999], np.arange(999) % 3 - 1)",
    "silhouette_score": "import fastunsup; fastunsup.silhouette_score(X[:999], X[:999, 0] > 0.5)",
    "nearest_center": "import fastunsup_kernels as k\n"
    "k.nearest_center(X, X[:8], np.empty(len(X), np.int32))",
}


def first_calls(call: str, count: int) -> list[float]:
    """In new processes that share a cache, which is empty for the first."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", _PROGRAM.format(folder=folder, call=FIRST_CALLS[call])]
        return [float(subprocess.check_output(command)) for _ in range(count)]


class FirstCall:
    """Seconds in a new process from before any import to the result of one small call."""

    params = (list(FIRST_CALLS), ["warm", "empty"])
    param_names = ("call", "cache")
    unit = "seconds"

    def track_first_call(self, call: str, cache: str) -> float:
        return first_calls(call, 1 if cache == "empty" else 2)[-1]


def timeraw_import() -> tuple[str, str]:
    return "import fastunsup", "import numpy"
