"""``python -m tests.first_calls`` lists the kernels that each name's first call asks for.

Run it after adding an estimator, or changing a kernel's name or argument types.
"""

import json
import multiprocessing
import re
import warnings

import numpy as np

import fastunsup
from asv_bench.benchmarks.first_call import all_calls
from fastunsup_kernels.runtime.numba_internals import REQUESTED

from .process import ROOT

FILE = ROOT / "fastunsup" / "_base" / "first_calls.json"


def _requested_by(call, dtype):
    warnings.simplefilter("ignore")
    X = np.random.default_rng(0).random((50_000, 8)).astype(dtype)
    eval(call, {"fastunsup": fastunsup, "np": np, "X": X, "Y": X[:, 0] > 0.5})
    return list(REQUESTED)


def _lines(items):
    return ",\n".join(items)


if __name__ == "__main__":
    cases = [
        (call, dtype)
        for call in all_calls().values()
        if call.startswith("fastunsup.")
        for dtype in ("f8", "f4")
    ]
    import fastunsup.cluster

    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        sequences = pool.starmap(_requested_by, cases, 1)
    jobs = sorted({job for sequence in sequences for job in sequence})
    calls = {}
    for (call, _), sequence in zip(cases, sequences, strict=True):
        calls.setdefault(re.findall(r"\w+", call)[1], []).append(list(map(jobs.index, sequence)))
    kernels = _lines(json.dumps([name, *json.loads(key)]) for name, key in jobs)
    named = _lines(f'"{name}": {json.dumps(found)}' for name, found in sorted(calls.items()))
    FILE.write_text(f'{{"kernels": [\n{kernels}\n], "calls": {{\n{named}\n}}}}\n')
