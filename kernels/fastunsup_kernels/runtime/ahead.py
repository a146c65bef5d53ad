"""Compiling in other processes, which leave their code in the store.

Numba compiles on one core, and only once a call has shown it the types. Where the types are known
beforehand, helpers work back from the end of the list while the caller works from its start.
"""

import atexit
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from .numba_internals import STORE, Job, compile_job

_PROGRAM = f"import sys, {__name__} as ahead; ahead.help_with(sys.argv[1])"
_POLL_SECONDS = 0.01


def _claim(folder: Path, number: int) -> bool:
    try:
        (folder / f"{number}.claimed").touch(exist_ok=False)
    except OSError:
        return False
    return True


def help_with(path: str) -> None:
    STORE.read_own_only()
    logging.getLogger("fastunsup").setLevel(logging.ERROR)
    folder = Path(path)
    jobs = json.loads((folder / "jobs").read_text())
    for number in reversed(range(len(jobs))):
        if _claim(folder, number):
            try:
                compile_job(jobs[number])
            finally:
                (folder / f"{number}.done").touch()


class Helpers:
    """`count` processes that share out `jobs`, with these environment `variables` added."""

    def __init__(
        self, jobs: list[Job], count: int, within: Path, quiet: bool = True, **variables: str
    ) -> None:
        self.jobs = jobs
        self.count = count
        self._owner = os.getpid()
        self._processes: list[subprocess.Popen[bytes]] = []
        self._folder = Path(tempfile.mkdtemp(dir=within))
        atexit.register(self.stop)
        (self._folder / "jobs").write_text(json.dumps(jobs))
        # With -P, the working folder is searched for modules only if this process searches it.
        command = [sys.executable, "-P", "-c", _PROGRAM, str(self._folder)]
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        environment = os.environ | {"PYTHONPATH": path, **variables}
        output = subprocess.DEVNULL if quiet else None
        for _ in range(count):
            self._processes.append(
                subprocess.Popen(
                    command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
                )
            )

    @property
    def working(self) -> bool:
        own = self._owner == os.getpid()
        return own and any([process.poll() is None for process in self._processes])  # noqa: C419

    def take(self, job: Job) -> None:
        """Return once a helper has finished this job, or no helper will begin it."""
        if job in self.jobs and not _claim(self._folder, number := self.jobs.index(job)):
            while self.working and not (self._folder / f"{number}.done").exists():
                time.sleep(_POLL_SECONDS)

    def finish(self) -> None:
        failed = [process for process in self._processes if process.wait()]
        self.stop()
        if failed:
            raise subprocess.CalledProcessError(failed[0].returncode, failed[0].args)

    def stop(self) -> None:
        if self._owner == os.getpid():
            for process in self._processes:
                with suppress(OSError):
                    process.kill()
                process.wait()
            shutil.rmtree(self._folder, ignore_errors=True)
