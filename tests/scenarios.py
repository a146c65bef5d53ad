"""Programs that test_process.py runs, each in a process of its own."""

import ctypes
import gc
import hashlib
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, product
from pathlib import Path

import numba
import numpy as np
from numba.core import event
from numba.core.runtime import rtsys
from scipy import sparse
from threadpoolctl import threadpool_info


def digest(_=None):
    """A hash of every estimator's answers on data large enough to use the threads."""
    import fastunsup

    from .cases import answers, groups
    from .catalog import CATALOG

    X = groups(6000) + np.random.default_rng(0).normal(size=(6000, 4))
    results = [fastunsup.silhouette_samples(X[:2000], np.arange(2000) % 3)]
    rules = fastunsup.Apriori(0.05).fit(np.tile(X, 3) > 4).rules(0.6).to_frame()
    results.append(rules["lift"].to_numpy())
    wide = np.random.default_rng(0).normal(size=(2**15, 5)).repeat(7, axis=1)
    for recall, rows in (0.7, wide), (1, wide[:2500]):
        results.append(fastunsup.kneighbors_graph(rows, 3, recall=recall).indices)
    labels = np.where(np.arange(1500) < 90, np.arange(1500) % 3, -1)
    results.append(fastunsup.PseudoLabelClassifier().fit(X[:1500], labels).predict_proba(X))
    for case in CATALOG:
        some = case.suited(X[: case.most_rows])
        results.extend(answers(case.make().fit(some), some).values())
    return hashlib.sha256(b"".join(result.tobytes() for result in results)).hexdigest()


def threads_used():
    """How many threads share a kernel's blocks: each block waits until two have started."""
    from fastunsup_kernels.runtime import kernel

    sleep = ctypes.CDLL(None).usleep
    sleep.argtypes, sleep.restype = [ctypes.c_uint], ctypes.c_int

    @kernel
    def meet(block, started, met):
        started[block] = 1
        for _ in range(5000):
            if started[1 - block]:
                met[block] = 1
                return
            sleep(1000)

    met = np.zeros(2, np.int64)
    meet(2, 1e7, np.zeros(2, np.int64), met)
    return met.sum()


@numba.njit(parallel=True, nogil=True)
def users_own_prange(n):
    total = 0.0
    for i in numba.prange(n):
        total += np.sqrt(i)
    return total


def any_thread_count():
    digests = set()
    for count in 1, 2, 3, 5:
        numba.set_num_threads(count)
        digests.add(digest())
    assert len(digests) == 1


def many_threads():
    from .cases import answers, assert_same_answers, groups
    from .catalog import CATALOG

    expected, X = digest(), groups(6000)
    pools = threadpool_info()
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(digest, range(8))) == {expected}
        for model in (case.make().fit(X[: case.most_rows]) for case in CATALOG):
            for result in pool.map(answers, [model] * 8, [X[:1500]] * 8):
                assert_same_answers(result, answers(model, X[:1500]))
    assert threadpool_info() == pools


def notebook():
    """Another thread is alive, and runs parallel Numba code of its own."""
    expected, done = digest(), threading.Event()

    def background():
        while not done.wait(0.002):
            users_own_prange(100_000)

    users_own_prange(10)
    threading.Thread(target=background, daemon=True).start()
    assert digest() == expected
    assert threads_used() == 2
    done.set()


def _in_forked_child(function):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(function).get(timeout=500)


def fork_after_fit():
    assert digest() == _in_forked_child(digest)
    assert _in_forked_child(threads_used) == 2


def fork_before_import():
    users_own_prange(100_000)
    assert "fastunsup_kernels" not in sys.modules
    assert _in_forked_child(digest) == digest()


def start_method_stays_open():
    digest()
    assert multiprocessing.get_start_method(allow_none=True) is None


def interrupt():
    """Each job would run for minutes, so finishing within the test's time limit shows the cut."""
    from .catalog import declared

    expected, X = digest(), np.random.default_rng(0).random((1_000_000, 16))
    jobs = chain.from_iterable(declared("LONG_JOBS"))
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for job in jobs:
        job(X[:2000])
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            job(X)
        except KeyboardInterrupt:
            continue
        raise AssertionError("The job was not interrupted.")
    assert digest() == expected


def without_compiling():
    from sklearn.utils import get_tags

    import fastunsup
    from fastunsup_kernels.runtime.numba_internals import STORE

    from .cases import answers, groups
    from .catalog import CATALOG
    from .precompiled import nothing_more_compiled
    from .saving.models import MODELS, everything, fitted

    STORE.write = None
    warnings.simplefilter("ignore")
    with (
        nothing_more_compiled(),
        event.install_recorder("numba:compile") as compiled,
        tempfile.TemporaryDirectory() as folder,
    ):
        digest()
        for case, d in product(CATALOG, (37, 210)):
            X = case.suited(groups(200, d))
            forms = [X.astype("f4"), X, sparse.csc_array(X.astype("f4"))]
            forms = forms[: 2 + get_tags(case.make()).input_tags.sparse]
            for model in (case.make().fit(rows) for rows in forms):
                for rows, count in product(forms, (1, 5, 200)):
                    answers(model, rows[:count])
        for name in MODELS:
            fastunsup.save(fitted(name), Path(folder, "model"))
            everything(fastunsup.load(Path(folder, "model")), name)
    assert not compiled.buffer


def _other_threads():
    """The nanoseconds for which each has run."""
    tasks = (task for task in Path("/proc/self/task").iterdir() if task.name != str(os.getpid()))
    return {task.name: int((task / "schedstat").read_text().split()[0]) for task in tasks}


def _woken_by(work):
    """The other threads that ran while `work` was done again, once all had gone to sleep."""
    work()
    before = None
    while before != (before := _other_threads()):
        time.sleep(0.05)
    work()
    time.sleep(0.02)
    return {name for name, spent in _other_threads().items() if spent != before.get(name)}


def _as_if_idle():
    from fastunsup_kernels.runtime.crowding import ACCOUNT

    ACCOUNT.record = lambda *_: None
    ACCOUNT.crowded = False


def works_alone():
    import fastunsup

    _as_if_idle()
    X = np.random.default_rng(0).random((40_000, 16))
    return not _woken_by(lambda: fastunsup.KMeans(32, max_iter=5).fit(X))


def masked():
    import fastunsup

    _as_if_idle()
    fastunsup.set_num_threads(2)
    assert len(_woken_by(lambda: fastunsup.pdist(np.ones((3000, 9))))) == 1
    assert numba.get_num_threads() == 8


def _all_kinds_of_work():
    import fastunsup

    digest()
    fastunsup.PCA().fit(np.random.default_rng(0).random((3000, 700))).get_precision()
    fastunsup.pdist(np.random.default_rng(0).random((900, 300)), "mahalanobis")


def serial():
    assert not _woken_by(_all_kinds_of_work)
    assert threading.active_count() == 1
    assert not numba.np.ufunc.parallel._is_initialized


def one_thread_for_the_process():
    import fastunsup

    fastunsup.set_num_threads(1)
    assert not _woken_by(_all_kinds_of_work)


def no_leaks():
    """Exact counts of Numba's allocations, and of the bytes that Python and NumPy hold."""
    import fastunsup
    import fastunsup_kernels as kernels
    from fastunsup._base.warm_up import takes_rows

    from .cases import ROW_METHODS, groups
    from .catalog import CATALOG

    X = groups()
    index, forest = kernels.build_index(X), fastunsup.IsolationForest().fit(X).forest_
    calls = [
        lambda row: kernels.distances(row, X, np.empty((1, len(X))), kernels.Metric.COSINE),
        lambda row: kernels.lloyd_step(row, X[:3].copy(), np.empty(1, int)),
        lambda row: kernels.rows_within(index, row[0], 5.0, np.empty(9, int)),
        lambda row: kernels.nearest_rows(index, row[0], np.empty(2, int), np.empty(2)),
        lambda row: kernels.isolation_score(forest, row[0]),
        lambda row: kernels.isolation_score(kernels.grow_forest(row, 2, 9, 0), row[0]),
        lambda row: kernels.kmeans(X + row, X[:3].copy(), np.empty(len(X), int), 0, 2),
    ]
    for model in (case.make().fit(X) for case in CATALOG):
        calls += [getattr(model, n) for n in (*ROW_METHODS, "kneighbors") if takes_rows(model, n)]

    def held_after(call, count):
        for i in range(count):
            with suppress(ValueError):
                call(X[:1] + (np.inf if i % 10 == 9 else 0))
        gc.collect()
        sys._clear_type_cache()  # it holds the names that C code looks up
        counts = rtsys.get_allocation_stats()
        return counts.mi_alloc - counts.mi_free, tracemalloc.get_traced_memory()[0]

    count = 50_000 // len(calls) + 1
    gc.freeze()
    for call in calls:
        held_after(call, 10)
        tracemalloc.start()
        allocations, held = zip(*(held_after(call, n) for n in (10, count, count)), strict=True)
        tracemalloc.stop()
        assert len(set(allocations)) == 1, call
        # The interpreter's caches can grow in one round. A leak grows in each.
        assert np.diff(held).min() < 12 * count, (call, held)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
