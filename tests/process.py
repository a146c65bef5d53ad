"""Running Python in a new process, from the repository's root."""

import os
import subprocess
import sys
from pathlib import Path

from fastunsup_kernels.runtime.numba_internals import REGISTER_BYTES

ROOT = Path(__file__).parent.parent
OTHER_X86 = {"FASTUNSUP_REGISTER_BYTES": "32" if REGISTER_BYTES == 64 else "64"}


def python(*arguments, timeout=900, **variables):
    """Return the output of a run that must succeed."""
    environment = {
        # A Dask cluster leaves limits on threads behind in the process that started it.
        **{name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")},
        "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "kernels")]),
        **variables,
    }
    environment.pop("PYTEST_CURRENT_TEST", None)
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=ROOT,
        env=environment,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def passes_at_other_width(*paths):
    """Whether the tests there that are marked `any_width` do."""
    tests = "-m", "pytest", "-q", "-p", "no:cacheprovider", "-m", "any_width", *paths
    return " passed" in python(*tests, timeout=1500, **OTHER_X86)
