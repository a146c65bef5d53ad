import ast
import shutil
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import joblib
import numba
import numpy as np
import pytest

from fastunsup_kernels.runtime import kernel, limit_threads, thread_count
from fastunsup_kernels.runtime.cache import Store, sources_of

from ..process import ROOT, python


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


def test_the_cache_ignores_damaged_files(tmp_path):
    store = Store(str(tmp_path), "")
    name = "fastunsup_kernels.runtime.function"
    store.write(name, "key", b"payload")
    assert (store.read(name, "key"), store.read(name, "other")) == (b"payload", None)
    (file,) = (tmp_path / "fastunsup").iterdir()
    file.write_bytes(file.read_bytes()[:-1] + b"!")
    assert store.read(name, "key") is None


def test_the_cache_sees_every_import_that_python_does():
    root = ROOT / "kernels"
    for file in (root / "fastunsup_kernels").rglob("*.py"):
        package = ".".join(file.parent.relative_to(root).parts)
        seen = sources_of(package if file.stem == "__init__" else f"{package}.{file.stem}")
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert "fastunsup" not in ast.unparse(node), file
            if isinstance(node, ast.ImportFrom) and node.level:
                module = import_module(resolve_name("." * node.level + node.module, package))
                assert Path(module.__file__) in seen, file
                assert all(type(getattr(module, n.name)) is not type(ast) for n in node.names), file


_PROBE = """
import numpy as np
from fastunsup_kernels.blocks.magnitude import largest_in_range as f
print(f(np.array([-3.0, 2.0]), 0, 2), len(f.stats.cache_hits))
"""


@pytest.fixture
def copied_package(tmp_path):
    package = tmp_path / "fastunsup_kernels"
    shutil.copytree(
        ROOT / "kernels" / package.name, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    return package


def test_the_cache_is_reused_until_a_file_that_the_kernel_imports_changes(copied_package):
    def probe():
        return python(
            "-c", _PROBE, PYTHONPATH=str(copied_package.parent), NUMBA_CACHE_DIR=""
        ).split()

    assert [probe(), probe()] == [["3.0", "0"], ["3.0", "1"]]
    unrelated = copied_package / "methods" / "layout" / "tsne.py"
    unrelated.write_text(unrelated.read_text() + "\n")
    assert probe() == ["3.0", "1"]
    callee = copied_package / "vector" / "arithmetic.py"
    callee.write_text(callee.read_text().replace('_llvm("fabs")(builder, *values)', "values[0]"))
    assert probe() == ["2.0", "0"]


def test_it_runs_when_no_folder_can_be_written(copied_package):
    blocker = copied_package / "__pycache__"
    blocker.touch()  # a file in a folder's place stops even root
    folders = {"HOME": str(blocker), "XDG_CACHE_HOME": str(blocker), "NUMBA_CACHE_DIR": ""}
    assert python("-c", _PROBE, PYTHONPATH=str(copied_package.parent), **folders) == "3.0 0\n"
