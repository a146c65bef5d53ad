"""Sharing the cores and the GIL. How quick that is, `asv_bench.contention` measures."""

import ctypes
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastunsup
from fastunsup._search import index
from fastunsup_kernels.runtime import kernel, threads
from fastunsup_kernels.runtime.crowding import PoolAccount

from ..cases import groups

holds_gil = ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", ctypes.pythonapi))


@kernel
def note_gil(block, held):
    held[block] = holds_gil()


@pytest.fixture
def account(monkeypatch):
    monkeypatch.setattr(threads, "ACCOUNT", account := PoolAccount())
    return account


@pytest.mark.parametrize("crowded", [False, True])
@pytest.mark.parametrize(
    ("n_blocks", "nanoseconds", "held"),
    [(1, 1e3, 1), (9, 1e3, 1), (1, 1e5, 1), (1, 1e6, 0), (9, 1e6, 0), (9, 1e8, 0)],
)
def test_only_brief_calls_keep_the_gil(n_blocks, nanoseconds, held, crowded, account):
    account.record(0, crowded)
    found = np.full(n_blocks, -1)
    note_gil(n_blocks, nanoseconds, found)
    assert set(found) == {held}


@pytest.mark.skipif(not getattr(sys, "_is_gil_enabled", lambda: True)(), reason="there is no GIL")
@pytest.mark.parametrize(
    "name",
    [
        "KMeans",
        "KMedoids",
        "GaussianMixture",
        "IsolationForest",
        "PCA",
        "Autoencoder",
        "SelfOrganizingMap",
        "HDBSCAN",
        "LinearDiscriminantAnalysis",
        "NearestNeighbors",
        "TSNE",
    ],
)
def test_no_other_thread_runs_during_calls_for_one_row(name):
    X = groups()
    model = getattr(fastunsup, name)().fit(X, np.arange(len(X)) % 3)
    call = next(
        getattr(model, m) for m in ("predict", "transform", "kneighbors") if hasattr(model, m)
    )
    call(X[:1])
    interval, go, ran = sys.getswitchinterval(), threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    sys.setswitchinterval(100)
    try:
        other.start()
        go.set()
        for _ in range(3000):
            call(X[:1])
        assert not ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_a_stall_closes_the_pool_until_work_has_repaid_it(account):
    account.record(1e-4, 4e-3)
    assert account.crowded
    account.record(0.05)
    assert account.crowded
    account.record(0.05)
    assert not account.crowded


def test_an_idle_machine_is_forgiven_slow_wakings_and_a_rare_stall(account):
    for call in range(1, 10_000):
        account.record(1e-4, 2e-4 if call % 2000 else 3e-3)
        assert not account.crowded


def test_neither_a_long_calm_nor_a_long_stall_is_remembered_for_long(account):
    account.record(1e4)
    account.record(0, 60)
    assert account.crowded
    account.record(0.25)
    assert not account.crowded


def test_crowded_calls_avoid_the_pool_and_give_the_same_bits(account, monkeypatch):
    X = np.random.default_rng(0).random((40_000, 16))
    expected = fastunsup.KMeans(32, random_state=0, max_iter=9).fit(X).cluster_centers_
    account.record(0, 1)
    monkeypatch.setattr(account, "record", lambda *_: None)
    monkeypatch.setattr(threads, "_on_numba_threads", None)
    found = fastunsup.KMeans(32, random_state=0, max_iter=9).fit(X).cluster_centers_
    np.testing.assert_array_equal(found, expected)


def test_two_fits_build_their_trees_at_once(monkeypatch):
    both, build = threading.Barrier(2, timeout=30), index.build_tree
    monkeypatch.setattr(index, "build_tree", lambda *args: (both.wait(), build(*args))[1])
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda X: fastunsup.DBSCAN(3).fit_predict(X), [groups()] * 2)
    np.testing.assert_array_equal(first, second)
