"""Compiling once for a whole run of the tests, and then refusing to compile anything more.

The cache may be warm, and other tests write to it. So `precompile` runs with a record of the code
that it asks the cache for, and what is refused is any request outside that record.
"""

import json
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import fastunsup
from fastunsup_kernels.runtime.numba_internals import REQUESTED

# Names the record's file, for the workers and for the processes that tests start.
RECORD = "FASTUNSUP_TESTS_PRECOMPILED"


def _requested():
    return {" ".join(job) for job in REQUESTED}


def _precompile(name):
    fastunsup.precompile(name)
    return _requested()


def precompile(record: Path):
    """Share out the public names among new processes, and write the record."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(min(os.cpu_count(), 4), spawn) as pool:
        record.write_text(
            json.dumps(sorted(set().union(*pool.map(_precompile, fastunsup.__all__))))
        )


@contextmanager
def nothing_more_compiled():
    before = _requested()
    yield
    asked = _requested() - before
    missed = asked - set(json.loads(Path(os.environ[RECORD]).read_text())) if asked else None
    assert not missed, f"No warm-up call compiles these: {sorted(missed)}"
