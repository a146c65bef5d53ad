"""Kernels that ship with the package, on a copy of it that holds a few."""

import os
import shutil

import pytest

from fastunsup_kernels.runtime.numba_internals import STORE

from ..process import ROOT, python

pytestmark = [
    pytest.mark.skipif(not STORE.shipped, reason="no level of the wheel suits this CPU"),
    pytest.mark.long,
]

_CALL = """
import numpy as np, fastunsup
from fastunsup_kernels.runtime.numba_internals import BEFORE_COMPILING
BEFORE_COMPILING.append(lambda job: print("compiles"))
print(fastunsup.calinski_harabasz_score(np.array([[0.0], [2], [10], [12]]), [0, 0, 1, 1]))
"""
NAME = "calinski_harabasz_score"


def test_shipped_kernels(tmp_path):
    """One test, as building takes most of its time."""
    site = tmp_path / "site"
    ignored = shutil.ignore_patterns("__pycache__", "shipped")
    for package in ROOT / "fastunsup", ROOT / "kernels" / "fastunsup_kernels":
        shutil.copytree(package, site / package.name, ignore=ignored)
    (blocker := site / "fastunsup_kernels" / "__pycache__").touch()
    shipped = site / "fastunsup_kernels" / "shipped"

    def run(*arguments, **variables):
        read_only = {"PYTHONPATH": str(site), "XDG_CACHE_HOME": str(blocker), "NUMBA_CACHE_DIR": ""}
        return python("-P", *arguments, **read_only | variables)

    def check(*names, **variables):
        return run("-m", "fastunsup", "precompile", "--check", *names, **variables)

    with pytest.raises(AssertionError, match=f"would compile on this machine: {NAME}"):
        check(NAME)
    run(ROOT / ".ci" / "ship_kernels.py", NAME)
    built = sorted(folder.name.rpartition("-")[0] for folder in shipped.iterdir())
    assert built == ["x86-64-v3", "x86-64-v4"]

    assert run("-c", _CALL) == "50.0\n"
    assert check(NAME) == "Nothing would compile.\n"
    assert "kernels in the wheel: x86-64-v" in run("-m", "fastunsup", "config")
    with pytest.raises(AssertionError, match=r"would compile on this machine: DBSCAN\n"):
        check(NAME, "DBSCAN")
    archive = shutil.make_archive(str(tmp_path / "archive"), "zip", site)
    assert run("-c", _CALL, PYTHONPATH=archive) == "50.0\n"
    assert run("-c", _CALL, NUMBA_CPU_NAME="generic").endswith("compiles\n50.0\n")

    # `precompile` builds native code, even for what its process has loaded, and that is preferred.
    native = {"NUMBA_CACHE_DIR": str(tmp_path / "native")}
    run("-c", f"{_CALL}fastunsup.precompile({NAME!r})", **native)
    opened = "import sys; sys.addaudithook(lambda event, args: event == 'open' and print(args[0]))"
    read = [line for line in run("-c", opened + _CALL, **native).split() if line.endswith(".nbc")]
    assert read
    assert all(path.startswith(native["NUMBA_CACHE_DIR"] + os.sep) for path in read)
