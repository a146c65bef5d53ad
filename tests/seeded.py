"""What every seeded method draws. ``python -m tests.seeded FILE`` writes it to an ``.npz`` file."""

import sys
import warnings

import numpy as np

import fastunsup as fu
from asv_bench.benchmarks.workloads.datasets import embeddings

from .cases import answers, groups
from .catalog import CATALOG


def seeded_answers(every_estimator=False):
    # No vector is filled by these sizes, and the clusters overlap enough for a start to matter.
    X = groups(301, 19) + 9 * np.random.default_rng(0).normal(size=(301, 19))
    results = {"kmeans_plusplus": fu.kmeans_plusplus(X, 40, random_state=0)[1]}
    wide = embeddings(2**15, 37).astype(np.float32)
    search = fu.NearestNeighbors(recall=0.7).fit(wide)
    assert search.recall_ < 1
    results["approximate neighbours"] = search.kneighbors(wide[:300] + 0.1)[1]
    for case in CATALOG:
        if not (every_estimator or "random_state" in case.make().get_params()):
            continue
        for options in [{}, *case.drawing]:
            with warnings.catch_warnings(action="ignore"):
                model = case.make(**case.brief | options).fit(case.suited(X))
            found = {"embedding_": model.embedding_} if case.chaotic else {}
            if not case.places_without_draws:
                found |= answers(model, case.suited(X))
            if hasattr(model, "sample"):
                drawn = model.sample(9)
                found["sample"] = drawn[0] if isinstance(drawn, tuple) else drawn
            results |= {f"{case} {options} {name}": value for name, value in found.items()}
    return results


if __name__ == "__main__":
    np.savez(sys.argv[1], **seeded_answers())
