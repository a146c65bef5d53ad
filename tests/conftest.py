import os
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

from asv_bench.benchmarks.workloads import datasets

from . import optional, precompiled

matplotlib.use("Agg")

# No deadline: an example's first call may compile.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    """A run of all the tests compiles first. One of a few files compiles only what they need."""
    config = session.config
    if hasattr(config, "workerinput"):
        return
    chosen = config.option.keyword or config.option.markexpr or config.option.collectonly
    if chosen or config.args_source != config.ArgsSource.TESTPATHS:
        os.environ.pop(precompiled.RECORD, None)
        return
    folder = TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    os.environ[precompiled.RECORD] = record = f"{folder.name}/record.json"
    precompiled.precompile(Path(record))


def _may_compile(item):
    in_kernels = {"kernels", "compiled-code.md"} & set(item.nodeid.partition("::")[0].split("/"))
    return bool(in_kernels or item.get_closest_marker("compiles"))


def pytest_collection_modifyitems(items):
    """Long tests go first, to share out well. Those that compile go last, to hide nothing."""
    items.sort(key=lambda item: (not item.get_closest_marker("long"), _may_compile(item)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    if any(value is optional.pl for value in getattr(item, "funcargs", {}).values()):
        optional.pl()
    strict = precompiled.RECORD in os.environ and not _may_compile(item)
    try:
        with precompiled.nothing_more_compiled() if strict else nullcontext():
            return (yield)
    except datasets.MissingDataError as error:
        pytest.skip(str(error))
    except ImportError as error:
        if not optional.is_missing(error):
            raise
        pytest.skip(str(error))
