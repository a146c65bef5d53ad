"""Using idle cores during a first call, for the kernels that it will probably need next.

``first_calls.json`` lists those that each public name asks for with default parameters, in order.
``python -m tests.first_calls`` writes it. A wrong guess costs time on an idle core, and no more.
"""

import inspect
import json
import sys
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path

from fastunsup_kernels.runtime import has_room, thread_count
from fastunsup_kernels.runtime.ahead import Helpers
from fastunsup_kernels.runtime.numba_internals import BEFORE_COMPILING, REQUESTED, STORE, Job

from .load import free_cpus

# Helpers each compile the callees that their kernels share, so that more gain little.
_MAX_HELPERS = 3
_BYTES_PER_HELPER = 2**29
# A helper takes about as long to start as this many kernels take to compile.
_MIN_JOBS = 2


@cache
def _sequences() -> dict[str, list[list[Job]]]:
    """For each public name, one for each dtype."""
    listed = json.loads(files(__package__).joinpath("first_calls.json").read_text())
    jobs = [(name, json.dumps(arguments)) for name, *arguments in listed["kernels"]]
    return {
        name: [[jobs[number] for number in sequence] for sequence in sequences]
        for name, sequences in listed["calls"].items()
    }


def _running_call() -> str | None:
    """The outermost listed estimator or function on this thread's stack."""
    found = None
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__", "").startswith("fastunsup."):
            names = frame.f_code.co_name, type(frame.f_locals.get("self")).__name__
            found = next((name for name in names if name in _sequences()), found)
    return found


def _expected(missing: Job) -> list[Job]:
    """What the running call has yet to compile, by each of its sequences that holds this job."""
    matching = [jobs for jobs in _sequences().get(_running_call() or "", []) if missing in jobs]
    common = [job for jobs in matching[:1] for job in jobs if all(job in m for m in matching)]
    return [job for job in common if job not in REQUESTED and not STORE.read(*job)]


_started: list[Helpers] = []


def _look_ahead(missing: Job) -> None:
    if STORE.reads_own_only:  # as `precompile` does, which keeps to one core
        return
    for helpers in _started:
        helpers.take(missing)
    for helpers in [helpers for helpers in _started if not helpers.working]:
        helpers.stop()
        _started.remove(helpers)
    # In a frozen or embedding program, `sys.executable` is that program.
    if not Path(sys.executable or "").name.startswith("python") or getattr(sys, "frozen", False):
        return
    jobs = [job for job in _expected(missing) if not any(job in h.jobs for h in _started)]
    idle = min(thread_count(), free_cpus()) - 1 - sum(helpers.count for helpers in _started)
    count = min(idle, _MAX_HELPERS, len(jobs) // _MIN_JOBS)
    if count > 0 and has_room(count * _BYTES_PER_HELPER) and (folder := STORE.writable_folder()):
        with suppress(OSError):  # such as where processes may not be started
            _started.append(Helpers(jobs, count, folder))


BEFORE_COMPILING.append(_look_ahead)
