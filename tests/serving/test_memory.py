"""The process's own allowance of memory. Files stand in for a cgroup's."""

import sys
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest

import fastunsup
from fastunsup._base import allowance
from fastunsup_kernels.runtime import memory

from ..cases import groups
from ..catalog import CATALOG
from ..process import python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="cgroups and rlimits are Linux's")

MIB = 2**20
CGROUP = "the cgroup's memory limit"


@pytest.fixture
def cgroup(tmp_path, monkeypatch):
    def make(memberships, files):
        for name, content in {"self": memberships, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    monkeypatch.setattr(allowance, "MEMBERSHIPS", tmp_path / "self")
    monkeypatch.setattr(allowance, "HIERARCHIES", tmp_path)
    return make


def version_2(folder, limit, used):
    return {f"{folder}memory.max": limit, f"{folder}memory.current": used}


def version_1(folder, limit, used):
    stem = f"memory/{folder}memory"
    return {f"{stem}.limit_in_bytes": limit, f"{stem}.usage_in_bytes": used}


@pytest.mark.parametrize(
    ("memberships", "files", "room"),
    [
        ("0::/", version_2("", 900, 200), 700),
        ("0::/", version_2("", "max", 200), None),
        ("0::/", {}, None),
        ("0::/a/b", version_2("a/b/", "max", 10) | version_2("a/", 500, 300), 200),
        ("0::/a/b", version_2("a/b/", 50, 10) | version_2("a/", 500, 300), 40),
        (
            "0::/",
            version_2("", 900, 800) | {"memory.stat": "anon 9\ninactive_file 70\nactive_file 5"},
            175,
        ),
        ("4:memory:/docker/abc\n1:cpu:/\n0::/", version_1("", 900, 200), 700),
        ("4:memory:/job", version_1("job/", 900, 200) | version_1("", 2**63 - 4096, 999), 700),
        ("4:memory:/", version_1("", 2**63 - 4096, 999), None),
        (
            "4:memory:/",
            version_1("", 900, 800)
            | {"memory/memory.stat": "inactive_file 1\ntotal_inactive_file 70"},
            170,
        ),
    ],
)
def test_the_tightest_cgroup_decides_and_cached_files_are_free(cgroup, memberships, files, room):
    cgroup(memberships, files)
    assert memory.ALLOWANCES[CGROUP]() == room


def test_a_result_beyond_the_cgroup_is_refused_and_the_limit_is_named(cgroup, capsys):
    cgroup("0::/", version_2("", 300 * MIB, 250 * MIB))
    with pytest.raises(MemoryError, match=f"needs 69 MiB, but 50 MiB .* by {CGROUP}"):
        fastunsup.pairwise_distances(groups(3000))
    assert fastunsup.pairwise_distances(groups(2400)).shape == (2400, 2400)
    fastunsup.show_config()
    assert f"available: 50 MiB\nmemory limited by: {CGROUP}" in capsys.readouterr().out


def traced_peak(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_medoids_do_without_their_matrix_and_find_the_same(cgroup):
    X = np.random.default_rng(0).normal(size=(2400, 30))
    roomy, lean = (fastunsup.KMedoids(3, random_state=0) for _ in range(2))
    cgroup("0::/", {})
    assert traced_peak(lambda: roomy.fit(X)) > 40 * MIB
    cgroup("0::/", version_2("", 30 * MIB, 0))
    assert traced_peak(lambda: lean.fit(X)) < 10 * MIB
    np.testing.assert_array_equal(lean.medoid_indices_, roomy.medoid_indices_)


_UNDER_RLIMIT = """
import resource, numpy, psutil, fastunsup
fastunsup.pdist([[0], [1]])
resource.setrlimit(resource.{0}, (psutil.Process().memory_info().{1} + 2**29, -1))
try:
    fastunsup.pdist(numpy.zeros((20_000, 1)))
except MemoryError as error:
    print(error)
"""


@pytest.mark.parametrize(("limit", "use"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_an_rlimit_is_seen_before_allocating(limit, use):
    said = python("-c", _UNDER_RLIMIT.format(limit, use))
    assert "needs 1.5 GiB, but 5" in said
    assert said.endswith(f"by {limit}.\n")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
@pytest.mark.parametrize("case", CATALOG, ids=str)
def test_a_fit_raises_before_it_outgrows_its_allowance(case, dtype, monkeypatch):
    """The allowance is half the rows' size. Steps under a quarter of that size go unchecked."""
    noise = np.random.default_rng(0).normal(size=(3000, 256))
    X = case.suited(groups(3000, 256) + noise).astype(dtype)
    allowed = 4 * X.size
    monkeypatch.setattr(memory, "_CHECKED_BYTES", allowed // 2)
    monkeypatch.setitem(
        memory.ALLOWANCES, "test", lambda: allowed - tracemalloc.get_traced_memory()[0]
    )
    model = case.make()

    def fit():
        with suppress(MemoryError):
            model.fit(X)

    fit()  # loads the kernels
    assert traced_peak(fit) < 2 * allowed
