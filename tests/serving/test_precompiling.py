"""What a service relies on: nothing compiled at run time, no threads if asked, and no leaks."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import fastunsup
from fastunsup._base import first_calls

from .. import precompiled
from ..process import python

_FIRST_CALLS = """
import logging, sys, fastunsup
from fastunsup_kernels.runtime.numba_internals import STORE
STORE.others.clear()
logging.basicConfig(stream=sys.stdout, format="%(name)s %(levelname)s")
fastunsup.pdist([[0], [1]])
fastunsup.pdist(__import__("numpy").ones((2, 1), "f4"))
"""


def test_compiling_is_announced_once_and_only_when_it_happens(tmp_path):
    runs = [python("-c", _FIRST_CALLS, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert runs == ["fastunsup WARNING\n", ""]


def test_an_unknown_name_is_refused_with_the_known_ones():
    with pytest.raises(ValueError, match=r"\['kmeans'\].* KMeans,"):
        fastunsup.precompile("kmeans")


def test_precompiling_fails_if_nothing_can_be_kept(tmp_path):
    (blocker := tmp_path / "file").touch()  # a file in a folder's place stops even root
    with pytest.raises(AssertionError, match=r"Cannot write to .* set NUMBA_CACHE_DIR"):
        python("-m", "fastunsup", "precompile", "load", NUMBA_CACHE_DIR=str(blocker))


@pytest.fixture
def record(tmp_path, monkeypatch):
    if precompiled.RECORD not in os.environ:
        precompiled.precompile(tmp_path / "record.json")
        monkeypatch.setenv(precompiled.RECORD, str(tmp_path / "record.json"))


@pytest.mark.usefixtures("record")
def test_after_precompiling_nothing_is_compiled_or_written():
    """The warm-up calls are checked against other data, options and sizes than their own."""
    python("-m", "tests.scenarios", "without_compiling")


def test_that_check_fails_for_a_kernel_that_is_in_the_cache_but_was_not_precompiled(tmp_path):
    fastunsup.pdist([[0], [1]])
    (empty := tmp_path / "record.json").write_text("[]")
    program = (
        "import fastunsup, tests.precompiled as p\n"
        "with p.nothing_more_compiled(): fastunsup.pdist([[0], [1]])"
    )
    with pytest.raises(AssertionError, match=r"No warm-up call compiles these: .*pairwise"):
        python("-c", program, **{precompiled.RECORD: str(empty)})


@pytest.mark.usefixtures("record")
def test_the_list_of_first_calls_is_up_to_date():
    """If not, run ``python -m tests.first_calls``."""
    sequences = first_calls._sequences()
    assert {name for name in fastunsup.__all__ if hasattr(getattr(fastunsup, name), "fit")} <= set(
        sequences
    )
    listed = {" ".join(job) for each in sequences.values() for jobs in each for job in jobs}
    assert listed <= set(json.loads(Path(os.environ[precompiled.RECORD]).read_text()))


_WITH_A_HELPER = """
import numpy as np, psutil, fastunsup
from fastunsup._base import first_calls
from fastunsup_kernels.runtime import ahead
from fastunsup_kernels.runtime.numba_internals import REQUESTED, STORE
STORE.others.clear()
first_calls.free_cpus = lambda: 2
start, write, started, written = ahead.Helpers.__init__, STORE.write, [], []
def start_and_wait(self, *args):
    start(self, *args)
    started.append(self._processes[0].wait())
ahead.Helpers.__init__ = start_and_wait
STORE.write = lambda *args: (written.append(args), write(*args))
X = np.random.default_rng(0).random((999, 8))
print(fastunsup.PCA(2).fit_transform(X).std(), started, len(written) < len(REQUESTED))
"""


@pytest.mark.parametrize(("threads", "helped"), [("2", "[0] True"), ("1", "[] False")])
def test_a_helper_compiles_ahead_where_a_core_is_allowed(threads, helped, tmp_path):
    variables = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_NUM_THREADS": threads}
    spread, rest = python("-c", _WITH_A_HELPER, **variables).strip().split(" ", 1)
    assert rest == helped
    X = np.random.default_rng(0).random((999, 8))
    assert float(spread) == fastunsup.PCA(2).fit_transform(X).std()
    assert {path.suffix for path in tmp_path.glob("*/*/*")} == {".nbc"}


def test_the_command_reports_each_name():
    assert "compiled pdist" in python("-m", "fastunsup", "precompile", "pdist")


@pytest.mark.parametrize(
    ("variables", "lines"),
    [
        ({"NUMBA_THREADING_LAYER": "workqueue"}, ["threading layer: workqueue", "threads: 3"]),
        ({"FASTUNSUP_SERIAL": "1"}, ["threading layer: none (FASTUNSUP_SERIAL)", "threads: 1"]),
        ({"NUMBA_CPU_NAME": "generic"}, ["compiled for: generic", "vector width: 128 bits"]),
    ],
)
def test_show_config_tells_how_this_process_runs(variables, lines, tmp_path):
    shown = python(
        "-m",
        "fastunsup",
        "config",
        NUMBA_NUM_THREADS="3",
        NUMBA_CACHE_DIR=str(tmp_path),
        **variables,
    )
    assert {*lines, f"cache folder: {tmp_path / 'fastunsup'}"} <= set(shown.splitlines())


@pytest.mark.skipif(sys.platform != "linux", reason="threads are counted as on Linux")
def test_the_serial_switch_leaves_all_work_on_the_calling_thread():
    python("-m", "tests.scenarios", "serial", FASTUNSUP_SERIAL="1", NUMBA_NUM_THREADS="5")


@pytest.mark.skipif(sys.platform != "linux", reason="threads are counted as on Linux")
def test_the_process_limit_holds_every_estimator_and_its_blas():
    python("-m", "tests.scenarios", "one_thread_for_the_process")


def test_a_hundred_thousand_calls_leak_nothing():
    python("-m", "tests.scenarios", "no_leaks", NUMBA_NRT_STATS="1")
