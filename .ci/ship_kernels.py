"""Compile kernels for each level of x86-64 into the package that Python imports.

``python .ci/ship_kernels.py [names]``; with no names, everything. It runs the warm-up calls at the
lowest level to learn their argument types, and only compiles for the others.
"""

import multiprocessing
import os
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import joblib
import numpy as np

import fastunsup
import fastunsup_kernels as kernels
from fastunsup.serving._precompile import precompile_on_all_cores
from fastunsup_kernels.runtime.ahead import Helpers
from fastunsup_kernels.runtime.cache import SHIPPED_FOLDER
from fastunsup_kernels.runtime.numba_internals import REQUESTED, STORE
from fastunsup_kernels.runtime.sources import sources_of
from fastunsup_kernels.runtime.targets import LEVELS, shipped_target

PROCESSES = min(joblib.cpu_count(), 8)
PUBLIC_KERNELS = "fastunsup_kernels"
# The one module whose instructions differ with VNNI.
BYTE_TILE = "blocks", "distance", "byte_codes"


def call_public_kernels():
    """On writable, contiguous float64. Other types then compile."""
    STORE.read_own_only()
    X = np.random.default_rng(0).random((9, 2))
    row, out, labels = X[0], np.empty(2), np.empty(9, np.int64)
    index = kernels.build_index(X)
    kernels.distances(X, X, np.empty((9, 9)))
    kernels.rows_within(index, row, 1.0, labels)
    kernels.nearest_rows(index, row, labels, np.empty(9))
    kernels.nearest_center(X, X[:2], labels)
    kernels.lloyd_step(X, X[:2].copy(), labels)
    kernels.kmeans(X, X[:2].copy(), labels)
    kernels.dbscan(X, 1.0, 2, labels)
    forest = kernels.grow_forest(X)
    kernels.replace_tree(forest, 0, X, 0)
    for trees in forest, fastunsup.IsolationForest().fit(X).forest_:
        kernels.isolation_score(trees, row)
    for model in fastunsup.KMeans(2), fastunsup.GaussianMixture(2), fastunsup.IsolationForest():
        kernels.predict_row(model.fit(X).compiled(), row)
        kernels.score_row(model.compiled(), row)
    for model in fastunsup.PCA(), fastunsup.KMeans(2):
        kernels.transform_row(model.fit(X).compiled(), row, out)
    kernels.count_itemsets(*[np.arange(2)] * 4, np.empty(1, np.int64))
    kernels.query_workspace(index)
    return {job for job in REQUESTED if job[0].startswith("fastunsup_kernels.api.")}


def jobs_of(names):
    jobs = set().union(*precompile_on_all_cores([name for name in names if name != PUBLIC_KERNELS]))
    if PUBLIC_KERNELS in names:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            jobs |= pool.submit(call_public_kernels).result()
    return sorted(jobs)


def variables_for(level, work):
    return {
        "NUMBA_CPU_NAME": LEVELS[level].cpu,
        "NUMBA_CPU_FEATURES": ",".join(LEVELS[level].features),
        "NUMBA_CACHE_DIR": str(work / level),
    }


def main(names, work):
    shipped = Path(kernels.__file__).parent / SHIPPED_FOLDER
    shutil.rmtree(shipped, ignore_errors=True)
    # The pool's kernels are asked for only where there are two threads.
    os.environ |= variables_for(list(LEVELS)[-1], work) | {"NUMBA_NUM_THREADS": "2"}
    jobs = jobs_of(names)
    tile_jobs = [job for job in jobs if BYTE_TILE in sources_of(job[0].rpartition(".")[0])]
    for level, (_, _, base) in LEVELS.items():
        if own := tile_jobs if base else jobs:
            Helpers(own, PROCESSES, work, quiet=False, **variables_for(level, work)).finish()
            (built,) = (work / level / "fastunsup").iterdir()
            assert len(list(built.iterdir())) == len(own), level
            shutil.copytree(built, shipped / shipped_target(level))
        print(f"{level}: {len(own)} kernels", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1:] or [PUBLIC_KERNELS, *fastunsup.__all__], Path(folder))
