from importlib import import_module

import joblib
import numba
import numpy as np
import pytest

from fastunsup_kernels.runtime import kernel, limit_threads, thread_count


@kernel
def count_visits(block, visits, failing):
    if block == failing:
        raise ValueError("raised in a block")
    visits[block] += 1


@pytest.mark.parametrize("nanoseconds", [0, 1e6, 1e12])
@pytest.mark.parametrize("n", [0, 1, 2, 1001])
def test_each_block_runs_once(n, nanoseconds):
    visits = np.zeros(n, int)
    count_visits(n, nanoseconds, visits, -1)
    assert visits.tolist() == [1] * n


@pytest.mark.parametrize("failing", [0, 500, 999])
def test_an_exception_in_any_thread_is_raised(failing):
    with pytest.raises(ValueError, match="raised in a block"):
        count_visits(1000, 1e6, np.zeros(1000, int), failing)


def test_long_work_returns_to_python_between_slices(monkeypatch):
    module, slices = import_module("fastunsup_kernels.runtime.kernel"), []
    monkeypatch.setattr(module, "run_on_threads", lambda _, *span: slices.append(span[:2]) or 0)
    count_visits(10_000, 1e11, np.zeros(1, int), -1)
    assert slices[0][1] <= 10 * thread_count()
    assert [first for first, _ in slices[1:]] == [stop for _, stop in slices[:-1]]


def test_n_jobs_caps_numbas_threads():
    everything = thread_count()
    assert everything == min(numba.get_num_threads(), joblib.cpu_count())
    for n_jobs, expected in (
        (None, everything),
        (-1, everything),
        (1, 1),
        (999, everything),
        (-999, 1),
    ):
        with limit_threads(n_jobs):
            assert thread_count() == expected
    with pytest.raises(ValueError, match="n_jobs"), limit_threads(0):
        pass
