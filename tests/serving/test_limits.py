"""The limits on threads: OpenMP's, the CPUs', joblib's, and the library's own."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numba
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import fastunsup
from fastunsup._base import blas, load
from fastunsup_kernels.runtime import thread_count
from fastunsup_kernels.runtime.crowding import ACCOUNT

from ..process import python

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or joblib.cpu_count() < 2, reason="needs two CPUs, as Linux counts them"
)

# joblib reads a cgroup's quota from a fixed path.
_QUOTA = """
import builtins, io
exists, real_open, path = os.path.exists, open, "/sys/fs/cgroup/cpu.max"
os.path.exists = lambda p: p == path or exists(p)
quota = "90000 100000"
builtins.open = lambda p, *a, **k: io.StringIO(quota) if p == path else real_open(p, *a, **k)
"""
_PROGRAM = """
import os, numba, threadpoolctl, fastunsup
{}
from tests.scenarios import works_alone
fastunsup.show_config()
print("alone:", works_alone())
"""


@pytest.mark.parametrize(
    ("setup", "variables", "limit"),
    [
        ("", {"OMP_NUM_THREADS": "1"}, "OMP_NUM_THREADS"),
        ("", {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "4"}, "OMP_NUM_THREADS"),
        ("", {"NUMBA_NUM_THREADS": "1"}, "NUMBA_NUM_THREADS"),
        ("numba.set_num_threads(1)", {}, "numba.set_num_threads"),
        ("fastunsup.set_num_threads(1)", {}, "fastunsup.set_num_threads"),
        ("fastunsup.KMeans; threadpoolctl.threadpool_limits(1)", {}, "threadpoolctl"),
        ("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])", {}, "CPU affinity"),
        (
            "fastunsup.pdist(__import__('numpy').ones((999, 9)));"
            "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])",
            {},
            "CPU affinity",
        ),
        (_QUOTA, {}, "the cgroup's CPU quota"),
    ],
    ids=lambda value: value if value in ("CPU affinity", "threadpoolctl") else "",
)
def test_each_limit_holds_and_is_named(setup, variables, limit):
    shown = python("-c", _PROGRAM.format(setup), **variables).splitlines()
    assert {"threads: 1", f"threads limited by: {limit}", "alone: True"} <= set(shown)


def test_with_no_limit_other_threads_take_part():
    assert "alone: False" in python("-c", _PROGRAM.format(""))


def test_threads_beyond_a_limit_are_not_even_woken():
    python("-m", "tests.scenarios", "masked", NUMBA_NUM_THREADS="8")


def _threads_in_worker():
    fastunsup.KMeans  # noqa: B018 (a worker imports what it unpickles)
    return thread_count()


def test_joblib_caps_its_workers():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)([joblib.delayed(_threads_in_worker)()]) == [1]


def test_threadpool_limits_end_with_their_block():
    before = thread_count()
    with threadpool_limits(1, "blas"):
        assert thread_count() == before > 1
    with threadpool_limits(1):
        assert thread_count() == 1
    assert thread_count() == before


@pytest.fixture
def one_thread():
    previous = fastunsup.set_num_threads(1)
    yield
    assert fastunsup.set_num_threads(previous) == 1


def blas_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.usefixtures("one_thread")
def test_the_process_limit_reaches_other_threads_and_leaves_other_code_alone():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(thread_count).result() == 1
    fastunsup.PCA().fit(np.eye(50))
    assert numba.get_num_threads() > 1
    assert min(blas_counts()) > 1


@pytest.mark.parametrize("n", [0, -1, 1.5, "2", True])
def test_a_bad_count_is_refused(n):
    with pytest.raises(ValueError, match="whole number from 1"):
        fastunsup.set_num_threads(n)


def test_blas_steps_overlap_and_the_last_to_leave_restores_the_count():
    before = blas_counts()
    inside, first_left = threading.Barrier(2, timeout=60), threading.Event()

    def second():
        with blas.blas_threads():
            inside.wait()
            assert first_left.wait(60)
            return blas_counts()

    with ThreadPoolExecutor(1) as pool:
        with blas.blas_threads():
            later = pool.submit(second)
            inside.wait()
        first_left.set()
        assert later.result() == {1}
        assert blas_counts() == before != {1}


def test_a_users_blas_limit_survives_a_step_in_another_thread():
    def step():
        with blas.blas_threads():
            pass

    before = blas_counts()
    with ThreadPoolExecutor(1) as pool, threadpool_limits(1, "blas"):
        pool.submit(step).result()
        assert blas_counts() == {1}
    assert blas_counts() == before


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_step_gets_its_blas_threads_back():
    before = blas_counts()
    with blas.blas_threads():
        if not (child := os.fork()):
            os._exit(blas_counts() != before)
    assert os.waitpid(child, 0)[1] == 0


def test_a_large_factorisation_takes_only_the_free_cores(monkeypatch):
    monkeypatch.setattr(ACCOUNT, "crowded", False)
    for free in 1, 2:
        monkeypatch.setattr(blas, "free_cpus", lambda free=free: free)
        with blas.lapack_threads(1e12):
            assert blas_counts() == {free}


@pytest.mark.parametrize(
    ("own", "busy", "free"),
    [(0, [0, 0, 0, 0], 3), (6, [2, 2, 2, 2], 3), (2, [2, 2, 0.4, 2], 2), (0, [2, 2, 2, 0], 1)],
)
def test_free_cores_are_those_of_the_affinity_that_others_do_not_use(own, busy, free, monkeypatch):
    readings = iter([(0, 0, [0, 0, 0, 0]), (2, own, busy)])
    monkeypatch.setattr(load._Meter, "_reading", lambda _: next(readings))
    monkeypatch.setattr(load, "own_cpus", lambda: {0, 1, 2})
    assert load._Meter().free_cpus() == free
