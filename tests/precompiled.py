"""Compiling once for a whole run of the tests, and then refusing to compile anything more.

The cache may be warm, and other tests write to it. So `precompile` runs with a record of the code
that it asks the cache for, and what is refused is any request outside that record.
"""

import json
import os
from contextlib import contextmanager
from pathlib import Path

from fastunsup.serving._precompile import known_names, precompile_on_all_cores
from fastunsup_kernels.runtime.numba_internals import REQUESTED

# Names the record's file, for the workers and for the processes that tests start.
RECORD = "FASTUNSUP_TESTS_PRECOMPILED"


def _requested():
    return {" ".join(job) for job in REQUESTED}


def precompile(record: Path):
    jobs = set().union(*precompile_on_all_cores(known_names(())))
    record.write_text(json.dumps(sorted(map(" ".join, jobs))))


@contextmanager
def nothing_more_compiled():
    before = _requested()
    yield
    asked = _requested() - before
    missed = asked - set(json.loads(Path(os.environ[RECORD]).read_text())) if asked else None
    assert not missed, f"No warm-up call compiles these: {sorted(missed)}"
