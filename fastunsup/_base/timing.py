"""Timing a call fairly: warmed up, repeated, and in a process of its own, under limits."""

import pickle
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import Any, BinaryIO

import psutil
from joblib import wrap_non_picklable_objects

# Calls are repeated until they have taken this long, and at least three times if that is bearable.
_ENOUGH_SECONDS = 0.7
_TOO_LONG_SECONDS = 3.0
# How often the other process's memory is read.
_WATCH_SECONDS = 0.05
# The other process finds its modules, this one too, where this process does.
_PROGRAM = (
    "import pickle, sys; file = open(sys.argv[1], 'rb'); sys.path[:] = pickle.load(file); "
    f"import {__name__} as timing; timing.serve(file, sys.argv[2])"
)


class Failed(Exception):
    """Why a contender has no result."""


def timed(run: Callable[[], Any]) -> float:
    began = perf_counter()
    run()
    return perf_counter() - began


def median_seconds(run: Callable[[], Any], first: float) -> float:
    """Of a call that is warm, and has been timed once."""
    times = [first]
    total = first
    while total < (_TOO_LONG_SECONDS if len(times) < 3 else _ENOUGH_SECONDS):
        times.append(timed(run))
        total += times[-1]
    return statistics.median(times)


def _watch(process: psutil.Popen, seconds: float, memory: float) -> None:
    deadline = perf_counter() + seconds
    while True:
        with suppress(psutil.TimeoutExpired):
            process.wait(_WATCH_SECONDS)
            return
        with suppress(psutil.NoSuchProcess):
            if process.memory_info().rss > memory:
                raise Failed("out of memory")
        if perf_counter() > deadline:
            raise Failed("out of time")


def run_apart(
    job: Callable[[], Any],
    seconds: float,
    memory: float,
    environment: Mapping[str, str] | None = None,
) -> Any:
    """The result of a job, from a new process that is killed past these seconds or bytes."""
    with tempfile.TemporaryDirectory() as folder:
        given, answer, log = (Path(folder, name) for name in ("job", "answer", "log"))
        with given.open("wb") as file:
            pickle.dump(sys.path, file)
            pickle.dump(wrap_non_picklable_objects(job, keep_wrapper=False), file)
        command = [sys.executable, "-c", _PROGRAM, str(given), str(answer)]
        with log.open("wb") as file:
            process = psutil.Popen(
                command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=environment
            )
        try:
            _watch(process, seconds, memory)
        finally:
            with suppress(psutil.NoSuchProcess):
                for member in *process.children(recursive=True), process:
                    member.kill()
                process.wait()
        if not answer.exists():
            last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise Failed(f"its process died. {last_words}".strip())
        result = pickle.loads(answer.read_bytes())
    if isinstance(result, Failed):
        raise result
    return result


def serve(given: BinaryIO, answer: str) -> None:
    try:
        result = pickle.load(given)()
    except Failed as failure:
        result = failure
    except MemoryError:
        result = Failed("out of memory")
    except ModuleNotFoundError:
        result = Failed("not installed")
    except Exception as error:
        result = Failed(f"{type(error).__name__}: {error}")
    Path(answer).write_bytes(pickle.dumps(result))
