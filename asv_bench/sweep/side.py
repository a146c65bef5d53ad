"""Time one side's cases in a process of their own, printing a line of JSON for each."""

import json
import resource
import statistics
import sys
import time
import warnings
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fastunsup._base.timing import timed

from ..benchmarks.workloads.workload import resolve
from ..contender import MEMORY_CAP, OURS, with_peak
from .calls import METHODS, Job
from .inputs import INPUTS
from .workflows import WORKFLOWS

CALLS = METHODS | WORKFLOWS

# A call is repeated until it has taken this long. One that takes longer needs no warm-up but ours.
_ENOUGH_SECONDS = 0.08
# BLAS's threads spin for a while after one case, and would slow the next.
_PAUSE_SECONDS = 0.15


def prepared(call_name: str, input_name: str, ours: bool) -> Any:
    call, kind = CALLS[call_name], INPUTS[input_name]
    X = kind.make(kind.rows(call.n), kind.d)
    weights = np.random.default_rng(4).random(X.shape[0]) + 0.5
    job = Job(X, kind.k, {"sample_weight": weights} if kind.needs == "weights" else {})
    if ours:
        return call.prepare(resolve(f"{OURS}.{call.ours}"), job)
    return (call.prepare_peer or call.prepare)(resolve(call.peer), job)


def measure(call_name: str, input_name: str, ours: bool) -> tuple[float, int] | str:
    if not ours and input_name == "10x rows" and "scales" not in CALLS[call_name].traits:
        return "too slow"
    run = prepared(call_name, input_name, ours)
    time.sleep(_PAUSE_SECONDS)
    seconds, extra = with_peak(run)
    times = [] if ours or input_name == "usual" or seconds < _ENOUGH_SECONDS else [seconds]
    while sum(times) < _ENOUGH_SECONDS:
        times.append(timed(run))
    return statistics.median(times), extra


def main(side: str, cases: list[tuple[str, str]]) -> None:
    import numba

    warnings.simplefilter("ignore")
    for call_name, input_name in cases:
        threads = INPUTS[input_name].threads
        if side == OURS or call_name == "UMAP":
            numba.set_num_threads(threads or numba.config.NUMBA_NUM_THREADS)
        try:
            with threadpool_limits(threads) if threads else warnings.catch_warnings():
                result: Any = measure(call_name, input_name, side == OURS)
        except Exception as error:  # a peer can refuse an input, or be missing
            result = f"{type(error).__name__}: {error}"[:80]
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    main(sys.argv[1], json.load(sys.stdin))
