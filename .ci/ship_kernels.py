"""Compile kernels for each level of x86-64 into the package that Python imports.

``python .ci/ship_kernels.py [names]``; with no names, everything. It runs the warm-up calls at the
lowest level to learn their argument types, and only compiles for the others.
"""

import logging
import multiprocessing
import os
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import joblib
import numpy as np

import fastunsup
import fastunsup_kernels as kernels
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
    """With writable arrays. Users' code can ask for other types, which then compile."""
    STORE.read_own_only()
    rows = np.random.default_rng(0).random((9, 2))
    index = kernels.build_index(rows)
    forest = fastunsup.IsolationForest().fit(rows).forest_
    for X, labels in product((rows, rows.astype("f4")), (np.empty(9, "i4"), np.empty(9, "i8"))):
        kernels.distances(X, X, np.empty((9, 9), X.dtype))
        kernels.distances(X, X, np.empty((9, 9), X.dtype), kernels.Metric.COSINE)
        kernels.lloyd_step(X, X[:2].copy(), labels)
        kernels.rows_within(index, X[0], 1.0, labels)
        kernels.nearest_rows(index, X[0], labels, np.empty(9))
        kernels.isolation_score(forest, X[0])


def jobs_of(name):
    logging.getLogger("fastunsup").setLevel(logging.ERROR)
    if name == PUBLIC_KERNELS:
        call_public_kernels()
    else:
        fastunsup.precompile(name)
    return set(REQUESTED)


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
    with ProcessPoolExecutor(PROCESSES, multiprocessing.get_context("spawn")) as pool:
        jobs = sorted(set().union(*pool.map(jobs_of, names)))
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
