"""The asv benchmarks: time, peak memory and quality of every workload, and start-up."""

import subprocess
import sys
import tempfile
from time import perf_counter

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


_DATA = "import numpy as np; X = np.random.default_rng(0).random((50_000, 8))\n"
FIRST_CALLS = {
    "KMeans": "import fastunsup; fastunsup.KMeans().fit(X).predict(X)",
    "MiniBatchKMeans": "import fastunsup; fastunsup.MiniBatchKMeans().fit(X)",
    "DBSCAN": "import fastunsup; fastunsup.DBSCAN(0.1).fit(X)",
    "HDBSCAN": "import fastunsup; fastunsup.HDBSCAN().fit(X[:5000])",
    "MeanShift": "import fastunsup; fastunsup.MeanShift().fit(X[:999])",
    "silhouette_score": "import fastunsup; fastunsup.silhouette_score(X[:999], X[:999, 0] > 0.5)",
    "nearest_center": "import fastunsup_kernels as k\n"
    "k.nearest_center(X, X[:8], np.empty(len(X), np.int32))",
}


class FirstCall:
    """Seconds for a new process to import, make one small call, and exit."""

    params = (list(FIRST_CALLS), ["warm", "empty"])
    param_names = ("call", "cache")
    unit = "seconds"

    def track_first_call(self, call: str, cache: str) -> float:
        with tempfile.TemporaryDirectory() as folder:
            code = (
                f"import os; os.environ['NUMBA_CACHE_DIR'] = {folder!r}\n{_DATA}{FIRST_CALLS[call]}"
            )
            for _ in range(1 if cache == "empty" else 2):
                began = perf_counter()
                subprocess.run([sys.executable, "-c", code], check=True)
            return perf_counter() - began


def timeraw_import() -> tuple[str, str]:
    return "import fastunsup", "import numpy"
