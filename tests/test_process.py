"""The process around the library: threads, forks, Ctrl-C, imports and other CPUs."""

import sys
from importlib import import_module

import pytest

import fastunsup

from .process import passes_at_other_width, python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks and signals as on Linux")


@pytest.mark.parametrize("layer", ["omp", "workqueue"])
@pytest.mark.parametrize(
    "scenario",
    [
        "any_thread_count",
        "many_threads",
        "notebook",
        "fork_after_fit",
        "fork_before_import",
        "start_method_stays_open",
        "interrupt",
    ],
)
def test_scenario(scenario, layer):
    if layer == "omp":
        pytest.importorskip("numba.np.ufunc.omppool", exc_type=ImportError)
    python(
        "-m",
        "tests.scenarios",
        scenario,
        NUMBA_THREADING_LAYER=layer,
        NUMBA_NUM_THREADS="5",
        timeout=600,
    )


@pytest.mark.long
def test_the_shared_blocks_match_their_references_at_the_other_x86_width():
    assert passes_at_other_width("tests/kernels", "--ignore=tests/kernels/api")


def test_importing_loads_nothing_heavy():
    loaded = python("-c", "import sys, fastunsup; print(*sys.modules)").split()
    assert not {"numba", "scipy", "sklearn"} & set(loaded)


def test_kernels_work_without_scikit_learn():
    loaded = python("-c", "import sys, fastunsup_kernels; print(*sys.modules)").split()
    assert not {"fastunsup", "sklearn"} & set(loaded)


def test_every_public_name_is_at_the_top_level():
    for module, names in fastunsup._EXPORTS.items():
        assert sorted(names) == sorted(import_module(f"fastunsup.{module}").__all__)
    assert set(fastunsup.__all__) <= set(dir(fastunsup))
    assert not hasattr(fastunsup, "missing")


def test_one_clusterer_loads_no_other():
    loaded = python("-c", "import sys; from fastunsup.cluster import KMeans; print(*sys.modules)")
    assert "fastunsup.cluster._kmeans" in loaded.split()
    assert "fastunsup.cluster._spectral" not in loaded.split()
