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
from unittest.mock import patch

import fastunsup
from fastunsup_kernels.runtime.numba_internals import STORE

# Names the record's file, for the workers and for the processes that tests start.
RECORD = "FASTUNSUP_TESTS_PRECOMPILED"


@contextmanager
def _requests():
    """Yields a set, to which each request for a kernel's code is added."""
    asked, read = set(), STORE.read

    def recording(name, key):
        asked.add(f"{name} {key}")
        return read(name, key)

    with patch.object(STORE, "read", recording):
        yield asked


def _precompile(name):
    with _requests() as asked:
        fastunsup.precompile(name)
    return asked


def precompile(record: Path):
    """Share out the public names among new processes, and write the record."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(min(os.cpu_count(), 4), spawn) as pool:
        record.write_text(
            json.dumps(sorted(set().union(*pool.map(_precompile, fastunsup.__all__))))
        )


@contextmanager
def nothing_more_compiled():
    with _requests() as asked:
        yield
    missed = asked - set(json.loads(Path(os.environ[RECORD]).read_text())) if asked else None
    assert not missed, f"No warm-up call compiles these: {sorted(missed)}"
