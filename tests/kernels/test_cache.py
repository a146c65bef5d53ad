"""Compiled code on disk: what is reused, and what never is."""

import ast
import json
import platform
import shutil
import sys
from importlib import import_module
from importlib.util import resolve_name

import numba
import numpy as np
import pytest

from fastunsup_kernels import Metric, build_index
from fastunsup_kernels.runtime import read_only, targets
from fastunsup_kernels.runtime.cache import Store
from fastunsup_kernels.runtime.numba_internals import STORE
from fastunsup_kernels.runtime.signatures import describe, rebuild
from fastunsup_kernels.runtime.sources import sources_of

from ..process import ROOT, python

NAME = "fastunsup_kernels.runtime.function"


def test_the_cache_ignores_damaged_and_renamed_files(tmp_path):
    store = Store(str(tmp_path), "", "target", [])
    store.write(NAME, "key", b"payload")
    assert (store.read(NAME, "key"), store.read(NAME, "other")) == (b"payload", None)
    (file,) = store.own[0].iterdir()
    store.write(NAME, "other", b"other payload")
    (other,) = set(store.own[0].iterdir()) - {file}
    shutil.copy(file, other)
    file.write_bytes(file.read_bytes()[:-1] + b"!")
    assert (store.read(NAME, "key"), store.read(NAME, "other")) == (None, None)


def test_the_cache_sees_every_import_that_python_does():
    root = ROOT / "kernels"
    for file in (root / "fastunsup_kernels").rglob("*.py"):
        package = ".".join(file.parent.relative_to(root).parts)
        if (
            package == "fastunsup_kernels"
        ):  # it only lists the public names, and no kernel imports it
            continue
        seen = sources_of(package if file.stem == "__init__" else f"{package}.{file.stem}")
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert "fastunsup" not in ast.unparse(node), file
            if isinstance(node, ast.ImportFrom) and node.level:
                module = import_module(resolve_name("." * node.level + node.module, package))
                assert tuple(module.__name__.split(".")[1:]) in seen, file
                assert all(type(getattr(module, n.name)) is not type(ast) for n in node.names), file


def test_argument_types_survive_as_plain_data():
    X = np.zeros((4, 3), np.float32)
    values = X, X.T, X[:, 1], read_only(X), X > 0, True, 1, 1.0, None, (X, 1), (), Metric.COSINE
    kinds = [*map(numba.typeof, (*values, build_index(X))), numba.types.Omitted(Metric.COSINE)]
    plain = json.loads(json.dumps([describe(kind, strict=True) for kind in kinds]))
    assert list(map(rebuild, plain)) == kinds
    assert rebuild(plain[-1]).value is Metric.COSINE
    assert describe(kinds[0]) == describe(kinds[3])


@pytest.mark.parametrize(
    ("owner", "name", "value", "wheel_suits"),
    [
        (sys, "abiflags", "d" if sys.abiflags else "t", False),
        (sys, "platform", "darwin", False),
        (sys, "maxsize", 2**31 - 1, False),
        (sys, "version_info", (3, 15, 0), False),
        (sys, "version_info", (3, 12 + (sys.version_info[1] == 12), 0), True),
        (platform, "machine", lambda: "riscv64", False),
        (numba, "__version__", "0.99.0", False),
        (numba, "__version__", numba.__version__.rpartition(".")[0] + ".99", True),
        (targets.llvmlite, "__version__", "0.99.0", False),
        (np, "__version__", "3.0.0", False),
        (np, "__version__", "2.99.0", True),
        (numba.config, "BOUNDSCHECK", not numba.config.BOUNDSCHECK, False),
    ],
)
def test_another_abi_or_version_has_another_folder(owner, name, value, wheel_suits, monkeypatch):
    def folders():
        return targets.native_target("cpu", []), targets.shipped_target("level")

    native, shipped = folders()
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, value)
        other_native, other_shipped = folders()
    assert other_native != native
    assert (other_shipped == shipped) == wheel_suits


V3, V4 = (targets.LEVELS[f"x86-64-v{n}"].features for n in (3, 4))


@pytest.mark.parametrize(
    ("features", "width", "levels"),
    [
        (V3, 32, ["v3"]),
        ([*V3, "+avxvnni"], 32, ["v3-vnni", "v3"]),
        ([*V3, "-avxvnni"], 32, ["v3"]),
        (V4, 64, ["v4"]),
        ([*V4, "+avx512vnni", "+avxvnni"], 64, ["v4-vnni", "v4"]),
        (V4, 32, ["v3"]),
        ([*V3, "+avx512f"], 64, []),
        (V3, 64, []),
        (V3, 16, []),
        ([flag for flag in V3 if flag != "+movbe"], 32, []),
        (["+neon"], 16, []),
    ],
)
def test_a_cpu_gets_the_best_level_that_it_can_run_at_its_width(features, width, levels):
    assert targets.levels_for(features, width) == [f"x86-64-{level}" for level in levels]


_PROBE = """
import numpy as np
from fastunsup_kernels.blocks.magnitude import largest_in_range as f
print(f(np.array([-3.0, 2.0]), 0, 2), "compiled" if f.stats.cache_misses else "loaded")
"""
COMPILED, LOADED = "3.0 compiled", "3.0 loaded"


@pytest.fixture
def package(tmp_path):
    copy = tmp_path / "site" / "fastunsup_kernels"
    ignored = shutil.ignore_patterns("__pycache__", "shipped")
    return shutil.copytree(ROOT / "kernels" / copy.name, copy, ignore=ignored)


@pytest.fixture
def probe(package, tmp_path):
    def run(**variables):
        defaults = {
            "PYTHONPATH": str(package.parent),
            "NUMBA_CACHE_DIR": "",
            "XDG_CACHE_HOME": str(tmp_path / "home"),
        }
        return python("-c", _PROBE, **defaults | variables).strip()

    return run


def drop_the_sign(package):
    callee = package / "vector" / "arithmetic.py"
    source = callee.read_text()
    callee.write_text(source.replace('_llvm("fabs")(builder, *values)', "values[0]"))
    return lambda: callee.write_text(source)


def test_code_is_reused_until_a_file_that_it_imports_changes(package, probe):
    assert [probe(), probe()] == [COMPILED, LOADED]
    unrelated = package / "methods" / "layout" / "tsne.py"
    unrelated.write_text(unrelated.read_text() + "\n")
    assert probe() == LOADED
    undo = drop_the_sign(package)
    assert probe() == "2.0 compiled"
    undo()
    assert probe() == LOADED  # so two releases can share a folder


def test_a_cache_folder_chosen_later_hides_nothing(probe, tmp_path):
    assert [probe(), probe(NUMBA_CACHE_DIR=str(tmp_path / "later"))] == [COMPILED, LOADED]


def test_it_runs_when_no_folder_can_be_written(package, probe):
    (blocker := package / "__pycache__").touch()  # a file in a folder's place stops even root
    assert probe(XDG_CACHE_HOME=str(blocker)) == COMPILED


def test_a_zip_archive_is_cached_by_the_source_inside_it(package, probe, tmp_path):
    def zipped():
        return shutil.make_archive(str(tmp_path / "archive"), "zip", package.parent)

    assert [probe(PYTHONPATH=zipped()), probe(PYTHONPATH=zipped())] == [COMPILED, LOADED]
    drop_the_sign(package)
    assert probe(PYTHONPATH=zipped()) == "2.0 compiled"


def test_without_the_jit_compiling_is_refused_by_name(probe):
    with pytest.raises(AssertionError, match=r"RuntimeError: .* unset NUMBA_DISABLE_JIT"):
        probe(NUMBA_DISABLE_JIT="1")


def test_unoptimised_code_works_and_is_kept_from_other_processes():
    program = (
        "import numpy as np, fastunsup_kernels.blocks.magnitude as m\n"
        "from fastunsup_kernels.runtime.numba_internals import STORE\n"
        "print(m.largest_not_nan(np.array([[np.nan, -2.0]])), STORE.own[0].name)"
    )
    largest, folder = python("-c", program, NUMBA_OPT="0").split()
    assert largest == "2.0"
    assert folder != STORE.own[0].name


_CALLERS = """
import sys
import numba
import numpy as np
from fastunsup_kernels import count_itemsets

@numba.njit(cache=True)
def status(n):
    ends = np.arange(2)
    return count_itemsets(ends, ends, ends, ends, np.empty(n, np.int64))

@numba.njit(cache=True, parallel=True)
def outer(n):
    out = np.empty(4, np.int64)
    for i in numba.prange(4):
        out[i] = status(n)
    return out[3]

def loop(n, out):
    out[0] = status(n)

for name in sys.argv[1:]:
    if name == "gufunc":
        print(numba.guvectorize(["i8, i8[:]"], "()->()", cache=True)(loop)(5))
    else:
        function = globals()[name]
        print(function(5), "compiled" if function.stats.cache_misses else "loaded")
"""


def test_a_users_cached_functions_follow_an_upgrade_and_outlive_our_cache(package, tmp_path):
    (script := tmp_path / "callers.py").write_text(_CALLERS)
    variables = {"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run(*names):
        return python(script, *names, **variables).splitlines()

    assert run("status") == ["-4 compiled"]
    assert run("gufunc", "outer") == ["-4", "-4 compiled"]  # they link to what was cached
    shutil.rmtree(tmp_path / "cache" / "fastunsup")
    assert run("outer", "gufunc") == ["-4 loaded", "-4"]
    source = package / "api" / "association.py"
    source.write_text(source.read_text().replace("return WRONG_SHAPE", "return 7"))
    assert run("outer", "gufunc") == ["7 compiled", "7"]
    assert run("gufunc", "outer") == ["7", "7 loaded"]
